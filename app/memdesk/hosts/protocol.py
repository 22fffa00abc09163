"""What memdesk needs from a coding agent, in terms that are the same for all of them."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal, Protocol

from memdesk.config.caller import Caller
from memdesk.model.conversation import Turn

FIRST_PROMPTS = 5
LAST_PROMPTS = 3
_ENDING_BYTES = 4096
STARTS: dict[str, Literal["resumed", "compacted", "forked"]] = {
    "resume": "resumed",
    "compact": "compacted",
    "fork": "forked",
}
"""By the `source` of a session's start."""
Findings = Iterator[tuple[Literal["ok", "warning", "broken"], str]]
EventKind = Literal["session_start", "subagent_start", "prompt", "command", "tool", "stop", "compaction", "session_end"]


@dataclass(frozen=True, slots=True)
class Stretch:
    turns: tuple[Turn, ...]
    end: int
    """The byte offset to resume from."""


@dataclass(frozen=True, slots=True)
class Origin:
    session: str
    folder: str
    started_at: float
    scripted: bool = False
    """It was begun by a headless call, on a host that says so for the whole session."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """What a host tells a hook. A field that does not apply to the kind of event is empty."""

    kind: EventKind
    name: str
    """The host's own name for the event."""
    session: str
    transcript: str = ""
    folder: Path
    """The folder in which the session began."""
    cwd: str = ""
    """The folder that the agent is working in now."""
    attended: bool = True
    """False in a headless session, where nobody reads a message."""
    subagent: str = ""
    start: Literal["new", "resumed", "compacted", "forked"] = "new"
    prompt: str = ""
    automatic: bool = False
    """The host wrote the prompt, not the user."""
    reply: str = ""
    calls: tuple[Turn, ...] = ()
    """The round of tool calls that has ended, or the shell command that is about to run."""
    ends_round: bool = False
    """No other event tells of these calls. Claude Code tells of a failure first, and then of the whole round."""


class Host(Protocol):
    """The adapter for one coding agent. It translates formats and holds no logic of memdesk's own.

    Turns come back unredacted: pass them through `redact_turns` before they are kept or sent.
    """

    name: str
    """As in `init --agent NAME`."""
    title: str
    """As its makers write it."""
    events: Mapping[str, EventKind]
    """The events that memdesk has hooks for, by the host's names for them."""
    context_limit: int = 10_000
    """The most that one hook may inject, in UTF-16 units."""
    resumes_context: bool = True
    """A resumed session still has what its hooks injected earlier."""
    writes_late: bool = False
    """Any part of a turn may reach the transcript after the hook for its end has run."""

    def is_present(self, caller: Caller) -> bool:
        """Say whether the agent is on this machine."""

    def detect(self, caller: Caller) -> bool:
        """Say whether memdesk's hooks are installed in this host."""

    def install(self, caller: Caller, *, dry_run: bool = False) -> list[str]:
        """Add memdesk to the host's settings. Returns a line for the user about each step."""

    def uninstall(self, caller: Caller) -> list[str]: ...

    def check_hooks(self, caller: Caller, root: Path) -> Findings:
        """For `doctor`: run each hook as it is installed, and yield findings. `root` is the caller's checkout."""

    def problems(self, caller: Caller) -> list[str]:
        """For `doctor`: say what is wrong with the rest of what `install` adds."""

    def parse(self, name: str, payload: bytes, caller: Caller) -> Event:
        """Read a hook's input. Raises `MemdeskError` when it is not an event of this host."""

    def reply(self, event: Event, context: str, message: str) -> str:
        """Return what the hook prints. `context` is for the model, and `message` for the user.

        Before a command, a context holds the command back and is given as the reason.
        """
        reply: dict[str, Any] = {"systemMessage": message} if message else {}
        if context:
            reply |= self.denial(event, context) if event.kind == "command" else self.context(event, context)
        return json.dumps(reply) if reply else ""

    def context(self, event: Event, text: str) -> dict[str, Any]:
        return {"hookSpecificOutput": {"hookEventName": event.name, "additionalContext": text}}

    def denial(self, event: Event, reason: str) -> dict[str, Any]:
        decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
        return {"hookSpecificOutput": {"hookEventName": event.name, **decision}}

    def find_in_context(self, transcript: Path, texts: Iterable[str]) -> set[str]:
        """Return those of the texts that the transcript holds after its last compaction."""
        return set()  # Only a fork asks, which at worst is given a record again.

    def transcripts(self, caller: Caller) -> Iterable[Path]:
        """List the transcripts on this machine. One in a database is no file, so only its host can tell about it."""

    def beside(self, transcript: Path) -> Iterable[Path]:
        """List the transcripts that this one may be a fork of."""
        return transcript.parent.glob(f"*{transcript.suffix}")

    def model_options(self, transcript: Path, env: Mapping[str, str]) -> dict[str, str] | None:
        """Return the `provider` and `model` that a headless call must name to reach the conversation's own vendor.

        None means that a call could reach another vendor.
        """
        return {}

    def session_of(self, transcript: Path) -> str:
        return transcript.stem

    def find_transcript(self, caller: Caller, session: str) -> str:
        """Return the session's transcript, on a host whose events do not name it."""
        return ""

    def origin(self, transcript: Path) -> Origin | None: ...

    def size(self, transcript: Path) -> int:
        """Return the offset of the transcript's end, or zero if it is gone. It grows with the conversation."""
        try:
            return transcript.stat().st_size
        except OSError:
            return 0

    def modified(self, transcript: Path) -> float:
        """Return when the transcript last changed, or zero if it is gone."""
        try:
            return transcript.stat().st_mtime
        except OSError:
            return 0.0

    def ending(self, transcript: Path, size: int) -> str:
        """Return a digest of what stands just before that offset. It changes when the transcript is rewritten."""
        with suppress(OSError), transcript.open("rb") as file:
            start = file.seek(max(size - _ENDING_BYTES, 0))
            return hashlib.sha256(file.read(size - start)).hexdigest()[:16]
        return ""

    def unread(self, transcript: Path, offset: int) -> int:
        """Return how much follows the offset. A last line that was cut short does not count: it will never be read."""
        if (size := self.size(transcript)) <= offset:
            return 0 if size == offset else size
        with suppress(OSError), transcript.open("rb") as file:
            file.seek(offset)
            if any(b"\n" in chunk for chunk in iter(partial(file.read, 2**16), b"")):
                return size - offset
        return 0

    def resume_command(self, session: str) -> list[str]:
        """Return the command that continues the session, when it is run in the session's folder."""

    def read_turns(self, transcript: Path, offset: int, limit: int) -> Stretch:
        """Read the turns from a byte offset on, until they hold about `limit` characters."""

    def read_whole_turns(self, transcript: Path, offset: int, limit: int) -> Stretch:
        """As `read_turns`, but the output of a call that succeeded need not be cut. Cutting it safely is slow."""
        return self.read_turns(transcript, offset, limit)

    def tail_turns(self, transcript: Path, size: int, end: int | None = None) -> list[Turn]:
        """Read the turns in the `size` bytes before `end`, which by default is the end of the file."""

    def skim(self, transcript: Path) -> tuple[list[Turn], bool]:
        """Read only the turns that a brief needs. Also says whether the middle of the transcript was left out."""
