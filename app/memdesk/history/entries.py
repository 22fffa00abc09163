"""What the index keeps of a transcript: what was said, each call's command and file, and its errors, all redacted.

It needs no database, so that other processes can share the work.
"""

import os
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from multiprocessing.process import BaseProcess, parent_process
from pathlib import Path
from typing import NamedTuple, cast

from memdesk.hosts import get_host
from memdesk.hosts.turns import MAX_MESSAGE, PLAN_TOOL
from memdesk.model.conversation import Turn
from memdesk.redact.redaction import excerpt, redacted_texts
from memdesk.redact.spans import drop_private, fold, private_texts
from memdesk.text.words import terms
from memdesk.threads import in_thread

_STRETCH_CHARS = 4_000_000
_EARLIER_BYTES = 2**18
"""How far to look back for what makes a word a secret. Folder rules need the whole exchange, so four times as far."""
_ENDS = 750
"""How much is looked at of each end of the output of a call that succeeded."""
_LAST_TIME = 2**32
_MAX_ERROR_LINES = 5
_ERROR_HINTS = ("error", "fail", "panic", "fatal", "exception")
_ERROR = re.compile(r"(?:\berror|Error|ERROR|Exception|\bpanic|\bfatal)(?:: | TS\d|\[)|\bFAIL")
_SECRET_HINTS = ("pass", "pw", "secret", "token", "key", "auth", "cred", "://")
_LABELLED = re.compile(r"""(?:pass|pw|secret|token|key|auth|cred)\w{0,12}["']?(?: ?[:=]| is )|://[^\s/]+@""")


class Source(NamedTuple):
    host: str
    transcript: Path
    offset: int
    root: str
    """The top of the session's working tree. Files are kept relative to it."""
    started_at: float
    for_rules: bool
    """Whether any folder has a stricter rule than the session's."""


class Entry(NamedTuple):
    uuid: str
    at: float
    is_plan: bool
    terms: str
    row: tuple[object, ...]
    """The values of `index.TURN_COLUMNS`."""


class Reading(NamedTuple):
    entries: list[Entry]
    end: int
    turns: list[Turn]
    """For the folder rules: these turns and some before them, without their text."""


def read(source: Source) -> Reading | OSError:
    """Read the next stretch. An error is returned, since one unreadable transcript must not stop the others.

    Earlier turns, and output that is not kept, still show which words are secrets.
    """
    host, offset = get_host(source.host), source.offset
    look_back = 4 * _EARLIER_BYTES if source.for_rules else _EARLIER_BYTES
    try:
        stretch = host.read_whole_turns(source.transcript, offset, _STRETCH_CHARS)
        earlier = host.tail_turns(source.transcript, look_back, offset) if offset and stretch.turns else []
    except OSError as error:
        return error
    unique = {turn.uuid: turn for turn in (*earlier, *stretch.turns)}  # A resumed session repeats lines.
    turns = [_as_reply(turn) if turn.tool == PLAN_TOOL else turn for turn in unique.values()]
    texts = [text for turn in turns for text in (_text(turn), turn.command, _file(turn, source.root))]
    labelled = [line for turn in turns if turn.role == "tool" and not turn.failed for line in _labelled(turn.text)]
    clean = redacted_texts([*texts, *labelled], turns)
    new, entries = {turn.uuid for turn in stretch.turns}, []
    for turn in turns:
        text, command, file = islice(clean, 3)
        at = min(turn.at or source.started_at, _LAST_TIME)
        if turn.uuid in new and (text.strip() or command or file) and not _is_bookkeeping(turn):
            facts = (turn.role, at, turn.tool_kind, turn.failed, turn.interrupted, turn.tool, turn.cwd)
            row = (*facts, turn.called_in, file, command, text)
            entries.append(Entry(turn.uuid, at, turn.tool == PLAN_TOOL, terms_of(command, file, text), row))
    return Reading(entries, stretch.end, [replace(turn, text="") for turn in turns] if source.for_rules else [])


def start_reader() -> None:
    """Set up a process that only reads. It gives way to prompts, leaves Ctrl+C to its parent, and ends with it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(5)
    in_thread(_end_with_parent)


def _end_with_parent() -> None:
    cast(BaseProcess, parent_process()).join()
    os._exit(1)


def terms_of(*texts: str) -> str:
    return " ".join(terms("\n".join(texts)))


def _as_reply(plan: Turn) -> Turn:
    """A plan is the agent's own words, though a tool call or a prompt carries it."""
    text = excerpt(max(plan.arguments, key=len, default=""), MAX_MESSAGE)
    return replace(plan, role="assistant", text=text, failed=False, interrupted=False)


def _text(turn: Turn) -> str:
    """Of a command that succeeded, keep only the lines that report an error: a pipe or a `;` hides a failure."""
    if turn.role != "tool" or turn.failed:
        return turn.text
    if turn.tool_kind != "shell" or "memdesk " in turn.command:  # memdesk's output quotes history and records.
        return ""
    return "\n".join([line for line in _lines_with(turn.text, _ERROR_HINTS) if _ERROR.search(line)][:_MAX_ERROR_LINES])


def _file(turn: Turn, root: str) -> str:
    """A search names no file, so the folder that it looked in is kept."""
    searched = turn.arguments[0] if turn.tool_kind == "read" and turn.arguments[:1] not in ((), (".",)) else ""
    return (turn.file or searched).removeprefix(f"{root}/" if turn.cwd == root else "")


def _labelled(output: str) -> list[str]:
    """Return the parts of an output that mark a secret, such as lines of `.env`. A later turn may repeat it bare."""
    lines = [line for line in _lines_with(output, _SECRET_HINTS) if _LABELLED.search(fold(line))]
    return lines + [f"<private>{hidden}" for hidden in private_texts(output)]


def _is_bookkeeping(turn: Turn) -> bool:
    """A call of memdesk's own tools, or one with structured input, such as a list of tasks."""
    return turn.tool_kind == "other" and ("memdesk" in turn.tool or turn.command.startswith("{"))


def _lines_with(output: str, hints: Sequence[str]) -> Iterator[str]:
    """Yield the lines near its ends that hold one of the words, in a tenth of the time of a regular expression."""
    text = drop_private(output)
    if len(text) > 2 * _ENDS:  # Whole lines only, since a cut could part a secret from what marks it.
        text = text[:_ENDS].rpartition("\n")[0] + "\n" + text[-_ENDS:].partition("\n")[2]
    folded, starts = fold(text), set()
    for hint in hints:
        at = folded.find(hint)
        while at >= 0:
            starts.add(folded.rfind("\n", 0, at) + 1)
            at = folded.find(hint, at + 1)
    return (text[start:].partition("\n")[0] for start in sorted(starts))
