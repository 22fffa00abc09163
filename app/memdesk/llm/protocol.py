"""Requests to a model, its responses and errors, and how turns and records are written out for it."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from memdesk.llm.condense import condense
from memdesk.model.conversation import Turn
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.redact.typed import for_model
from memdesk.text.json_values import Json, as_object
from memdesk.text.strings import one_line, shorten

Cause = Literal["login", "limit", "offline", "timeout", "answer", "too long", "too dear", "flagged", "other"]
"""The model was reached but gave nothing usable ("answer"), the request does not fit its context ("too long"), the call
was stopped at `Request.max_cost` ("too dear"), or a content filter refused this text ("flagged")."""

CHARS_PER_TOKEN = 3.5
MAX_BYTES = 8 * 2**20
"""The most that is read of a response."""
MAX_COST = 0.5
"""The most dollars that one call may cost."""

_MAX_COMMAND = 400
_MAX_ERROR = 700
_MAX_OUTPUT = 120


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    instructions: str
    text: str
    """Must start with a heading, because Claude Code would run a leading slash as a command."""
    properties: Json
    """The JSON schema of each field of the answer."""
    max_cost: float = MAX_COST

    @property
    def characters(self) -> int:
        return len(self.instructions) + len(self.text)

    @property
    def schema(self) -> Json:
        return object_schema(self.properties)


@dataclass(frozen=True, slots=True)
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0


@dataclass(frozen=True, slots=True)
class Response:
    value: object
    """A JSON value, or a text that holds one."""
    usage: Usage = Usage()


class ModelError(MemdeskError):
    """A failed model call."""

    def __init__(self, message: str, cause: Cause = "other", usage: Usage | None = None) -> None:
        super().__init__(message)
        self.cause, self.usage = cause, usage or Usage()


@dataclass(frozen=True, kw_only=True)
class Model(ABC):
    """A model at one endpoint, with the credential that pays for it."""

    distiller: str
    name: str
    payer: str
    """Who pays, in words for the user."""
    route: str
    """`ENDPOINT/CREDENTIAL`, each a short hash."""
    prices: tuple[float, float]
    """Dollars per million input tokens and output tokens."""
    env: Mapping[str, str] = field(repr=False)
    timeout: float

    @abstractmethod
    def ask(self, request: Request) -> Response:
        """Make one call. Raises `ModelError` if it fails."""


def price_of(model: Model, input_tokens: float, output_tokens: float) -> float:
    """Return the list price in dollars."""
    return (input_tokens * model.prices[0] + output_tokens * model.prices[1]) / 1e6


def object_schema(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def read_number(data: object, key: str) -> float:
    """Return the number under `key`, or 0 unless it is a plausible count or cost."""
    value = as_object(data).get(key)
    return value if isinstance(value, int | float) and 0 <= value < 1e12 else 0


def format_turns(turns: Iterable[Turn]) -> str:
    """Write turns out for a model. Continuation lines are indented, so no text can pose as another speaker."""
    return "\n".join(_format_turn(turn).replace("\n", "\n  ") for turn in turns)


def formatted_length(turns: Iterable[Turn]) -> int:
    """Return how many characters of the turns a distiller's model is sent."""
    return len(format_turns(condense(turns)))


def format_section(heading: str, entries: Iterable[dict[str, str]]) -> str:
    lines = [json.dumps(entry, ensure_ascii=False) for entry in entries]
    return "\n".join([f"# {heading}", *lines, "", ""]) if lines else ""


def summarize_record(record: Record) -> dict[str, str]:
    """Return what a model sees of a record. It is redacted here, because an imported or edited one never was."""
    clean = for_model(record)
    return {"title": clean.title, "body": one_line(clean.body, 300)}


def _format_turn(turn: Turn) -> str:
    if turn.role != "tool":
        speaker = "USER" if turn.role == "user" else "AGENT"
        return f"{speaker} (interrupting): {turn.text}" if turn.interrupted else f"{speaker}: {turn.text}"
    call = f"TOOL {turn.tool}: {shorten(turn.command or turn.file, _MAX_COMMAND)}"
    if turn.interrupted:
        return f"{call}\nstopped by the user"
    if turn.failed:
        half = _MAX_ERROR // 2
        ends = turn.text if len(turn.text) <= _MAX_ERROR else f"{turn.text[:half]} … {turn.text[-half:]}"
        return f"{call}\nfailed: {ends}"
    return f"{call}\nok: {shorten(turn.text, _MAX_OUTPUT)}" if turn.tool_kind == "shell" and turn.text else call
