"""A conversation as a model reads it. Most tool output is left out: it is the bulk, and rarely the lesson."""

import json
from collections.abc import Iterable

from memdesk.model.talk import Turn
from memdesk.model.text import shorten

_COMMAND = 400
_ERROR = 700
_OUTPUT = 120


def script(turns: Iterable[Turn]) -> str:
    """Every line of a turn but its first is indented, so that no text can pass for another speaker's."""
    return "\n".join(_line(turn).replace("\n", "\n  ") for turn in turns)


def size(turns: Iterable[Turn]) -> int:
    return len(script(turns))


def listing(heading: str, entries: Iterable[dict[str, str]]) -> str:
    lines = [json.dumps(entry, ensure_ascii=False) for entry in entries]
    return "\n".join([f"# {heading}", *lines, "", ""]) if lines else ""


def _line(turn: Turn) -> str:
    if turn.role != "tool":
        return f"{'USER' if turn.role == 'user' else 'AGENT'}{' (interrupting)' * turn.interrupted}: {turn.text}"
    call = f"TOOL {turn.tool}: {shorten(turn.command or turn.file, _COMMAND)}"
    if turn.interrupted:
        return f"{call}\nstopped by the user"
    if turn.failed:
        ends = turn.text if len(turn.text) <= _ERROR else f"{turn.text[: _ERROR // 2]} … {turn.text[-_ERROR // 2 :]}"
        return f"{call}\nfailed: {ends}"
    return f"{call}\nok: {shorten(turn.text, _OUTPUT)}" if turn.tool == "Bash" and turn.text else call
