"""What a model is asked, and how it answers or fails."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

from memdesk.model.codec import digest
from memdesk.model.errors import MemdeskError

Json = dict[str, Any]
Cause = Literal["login", "limit", "offline", "answer", "other"]

CHARS_PER_TOKEN = 3.5


@dataclass(frozen=True, slots=True, kw_only=True)
class Question:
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
class Answer:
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

    def ask(self, question: Question) -> Answer:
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
