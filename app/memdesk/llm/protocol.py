"""What a model is asked, with conversations and records as it reads them, and how it answers or fails."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from memdesk.model.conversation import Turn
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record, digest
from memdesk.redact.redaction import redact
from memdesk.text.strings import one_line, shorten

Json = dict[str, Any]
Cause = Literal["login", "limit", "offline", "answer", "other"]

CHARS_PER_TOKEN = 3.5

_COMMAND = 400
_ERROR = 700
_OUTPUT = 120


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    instructions: str
    text: str
    """Starts with a heading: Claude Code would run a leading slash as a command."""
    properties: Json
    """The JSON schema of each field of the answer."""

    @property
    def schema(self) -> Json:
        return object_of(self.properties)

    def accepts(self, answer: Json) -> bool:
        """Not every endpoint enforces the schema."""
        kinds = {"array": list, "string": str}
        return all(isinstance(answer.get(name), kinds[field["type"]]) for name, field in self.properties.items())


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0


@dataclass(frozen=True, slots=True)
class Response:
    value: Json
    usage: Usage = Usage()


class ModelError(MemdeskError):
    """The cause "answer" means that the model was reached and gave nothing usable."""

    def __init__(self, message: str, cause: Cause = "other", usage: Usage | None = None) -> None:
        super().__init__(message)
        self.cause, self.usage = cause, usage or Usage()


class Model(Protocol):
    @property
    def distiller(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def payer(self) -> str:
        """In words for the user."""

    @property
    def route(self) -> str:
        """`ENDPOINT/CREDENTIAL`, each a short hash."""

    @property
    def prices(self) -> tuple[float, float]:
        """Dollars per million tokens in and out."""

    def ask(self, question: Request) -> Response:
        """Raises `ModelError`."""


def price_of(model: Model, read: float, written: float) -> float:
    """In dollars, for so many tokens."""
    return (read * model.prices[0] + written * model.prices[1]) / 1e6


def object_of(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def route_of(endpoint: object, credential: object) -> str:
    return f"{digest(endpoint, 8)}/{digest(credential, 8)}"


def amount(data: object, key: str) -> float:
    """Zero for anything but a plain, finite number."""
    value = data.get(key) if isinstance(data, dict) else None
    return value if isinstance(value, int | float) and 0 <= value < 1e12 else 0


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
    return f"{call}\nok: {shorten(turn.text, _OUTPUT)}" if turn.tool_kind == "shell" and turn.text else call


def shown(record: Record) -> dict[str, str]:
    """An imported or hand-edited record has not been through redaction."""
    return {"title": redact(record.title), "body": one_line(redact(record.body[:4000]), 300)}
