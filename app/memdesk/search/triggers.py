"""A record's triggers, a step of the agent's work, and whether one matches the other."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice, product
from typing import Literal, NamedTuple

from memdesk.model.records import Record
from memdesk.text.words import EVERYDAY_TERMS, terms

Field = Literal["cue", "file", "command", "error", "guard"]

_MAX_PER_FIELD = 50
_MAX_PATTERN = 300
_MAX_TEXT = 8000
"""Of each end of a prompt, a command or an output."""

_WORD = re.compile(r"[a-z0-9]+|[^\W_]")
_CAMEL_CASE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_PREFIXES = (10, 6, 3)
"""A trigger may end in the middle of a word, so its last word is looked up by a start of one of these lengths."""

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_PATH = re.compile(r"(?<![\w./@*:-])[\w./@*-]{3,200}")
_FILE_NAME = re.compile(r"(?:[\w*]\w?\.[A-Za-z]\w{0,9}|(?:^|/)\.\w[\w.-]+|[a-z]file|\w/)$")
_DISTINCTIVE_NAME = re.compile(r"[^\W_][-_.][^\W_].*\.|[a-z][A-Z]")
_PROGRAMS = """alembic ansible aws az bazel biome brew bun bundle bunx cargo cmake composer deno docker dotnet flutter
    gcloud gem gh git go gradle gradlew helm just kubectl make mise mix mvn nix npm npx nx pip pipenv pnpm poetry prisma
    pulumi rails rake swift systemctl terraform tox turbo uv wrangler yarn"""
_COMMAND = re.compile(
    rf"(?<![\w/.-])(?:{'|'.join(_PROGRAMS.split())})(?: (?:run|exec|pr|compose))? [a-z](?:[\w:.-]*\w)?"
    r"|(?<=`)[\w./-]+ [a-z-][\w:.-]+(?=[^`\n]*`)"
)
_QUOTED = re.compile(r"(?<!\w)['\"“‘]([^'\"“”‘’\n]{10,120})['\"”’](?!\w)")

_EVERYDAY_TEXT = frozenset("cat cd echo error errors fail failed find git grep head ls run sed tail test".split())


class Trigger(NamedTuple):
    field: Field
    pattern: str
    """The text in the form in which it is compared."""
    derived: bool
    """It was read from the record's text, so it only hints that the record applies."""

    @property
    def is_glob(self) -> bool:
        return self.field == "file" and "*" in self.pattern

    @property
    def is_everyday(self) -> bool:
        """Whether nearly every session matches it, whatever the work is about."""
        if self.field == "file":
            return not self.pattern.strip("*/.")
        if self.field == "cue":
            return self.pattern in EVERYDAY_TERMS
        return self.pattern in _EVERYDAY_TEXT

    @property
    def keys(self) -> list[str]:
        """Words that every matching step has among its own keys. The index files the trigger under one of them."""
        if self.field == "cue":
            return self.pattern.split()
        if self.field == "file":
            return _WORD.findall(re.sub(r"[^\W_]*[*?][^\W_]*", " ", self.pattern).lower()) or [""]
        *whole, last = _WORD.findall(self.pattern) or [""]
        return [*whole, next((last[:size] for size in _PREFIXES if size <= len(last)), last)]


@dataclass(frozen=True)
class Step:
    """What a hook sees of the work: a prompt, or a round of tool calls."""

    words: str = ""
    """The user's prompt, or what the agent said before its calls."""
    files: tuple[str, ...] = ()
    """Paths from the repository's root."""
    command: str = ""
    error: str = ""

    def keys(self) -> set[str]:
        found = {"", *self._phrase.split(), *_WORD.findall(" ".join(self.files).lower())}
        text = f"{_ends(self.command)} {_ends(self.error)}"
        for word in {*_WORD.findall(text.lower()), *_WORD.findall(_CAMEL_CASE.sub(" ", text).lower())}:
            found.update((word, *(word[:size] for size in _PREFIXES)))
        return found

    def matches(self, field: Field, pattern: str) -> bool:
        if field == "cue":
            return f" {pattern} " in self._phrase
        if field == "file":
            return any(_path_matches(pattern, path) for path in self.files)
        text, split = self._error if field == "error" else self._command
        return _starts_a_word(pattern, text) or _starts_a_word(pattern, split)

    @cached_property
    def _phrase(self) -> str:
        return f" {' '.join(terms(_ends(self.words)))} "

    @cached_property
    def _command(self) -> tuple[str, str]:
        return _spellings(_ends(self.command))

    @cached_property
    def _error(self) -> tuple[str, str]:
        return _spellings(_ends(self.error))


def triggers_of(record: Record) -> dict[Trigger, str]:
    """Return the record's own triggers and those derived from its text, each with the text that a person sees."""
    text = f"{record.title}\n{record.body[:_MAX_TEXT]}"
    paths = (word.rstrip(".") for word in _PATH.findall(text))
    sources: list[tuple[Field, bool, list[str] | tuple[str, ...]]] = [
        ("cue", False, record.cues),
        ("file", False, record.files),
        ("command", False, record.commands),
        ("error", False, record.errors),
        ("guard", False, record.commands if record.guard else ()),
        ("file", True, [path for path in paths if _FILE_NAME.search(path) or "/" in path]),
        ("command", True, _COMMAND.findall(text)),
        ("error", True, [quote for quote in _QUOTED.findall(text) if " " in quote]),
    ]
    return {
        Trigger(field, pattern, derived): written
        for field, derived, texts in sources
        for written in texts[:_MAX_PER_FIELD]
        for pattern in _patterns(field, written[:_MAX_PATTERN])
        if pattern
    }


def _patterns(field: Field, text: str) -> Iterator[str]:
    if field == "cue":
        yield " ".join(terms(text))
    elif field == "file":
        path = text.strip().replace("\\", "/").removeprefix("./").strip("/")
        choices = (part.split(",") if at % 2 else [part] for at, part in enumerate(_BRACES.split(path)))
        yield from map("".join, islice(product(*choices), _MAX_PER_FIELD))
    else:
        yield _fold(text)


def _path_matches(pattern: str, path: str) -> bool:
    """Match a file, a folder above it or a glob. A path may lack its first folders, unless it is only a common name."""
    if "*" not in pattern and "?" not in pattern:
        if "/" in pattern or _DISTINCTIVE_NAME.search(pattern):
            return f"/{pattern}/" in f"/{path}/"
        return f"{path}/".startswith(f"{pattern}/")
    names = path.split("/")
    reached = {0} if "/" in pattern else set(range(len(names)))
    for part in pattern.replace("[", "[[]").split("/"):
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(names) and fnmatchcase(names[at], part)}
        if not reached:
            return False
    return True


def _starts_a_word(pattern: str, text: str) -> bool:
    """Say whether the text holds the pattern, and not as the end of a longer word: `go test` is not in `cargo test`."""
    return pattern in text and bool(re.search(rf"(?:(?<![a-z0-9])|(?![a-z0-9])){re.escape(pattern)}", text))


def _spellings(text: str) -> tuple[str, str]:
    """Return the text as it is compared, and again with the words of each camel-case name apart."""
    return _fold(text), _fold(_CAMEL_CASE.sub(" ", text))


def _fold(text: str) -> str:
    return " ".join(text.lower().split())


def _ends(text: str) -> str:
    return text if len(text) <= 2 * _MAX_TEXT else f"{text[:_MAX_TEXT]}\n{text[-_MAX_TEXT:]}"
