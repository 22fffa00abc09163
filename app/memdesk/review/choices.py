"""What a reviewer can decide about a candidate."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Store:
    """Create a record."""

    supersedes: str | None = None


@dataclass(frozen=True, slots=True)
class Cite:
    """A record that exists already says it."""

    record: str


@dataclass(frozen=True, slots=True)
class Document:
    """A file in the project says it or, with `write`, is made to."""

    target: str
    """`PATH` or `PATH#ANCHOR`, from the repository's root."""
    write: bool = False


@dataclass(frozen=True, slots=True)
class Ignore:
    reason: str = ""
    covered_by: str = ""
    """A record's id or a document, which must exist."""


@dataclass(frozen=True, slots=True)
class Reopen:
    """Back to pending. What was written stays."""

    reason: str = ""


Choice = Store | Cite | Document | Ignore | Reopen
