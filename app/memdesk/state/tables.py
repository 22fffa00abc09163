"""The queue's tables. Times are seconds since the epoch, and days are the user's own, as YYYY-MM-DD."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import JSON, Boolean, Column, Double, Index, Integer, MetaData, Table, Text, UniqueConstraint

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

metadata = MetaData()
T = TypeVar("T", bound="DataclassInstance")


def _serial() -> Column[int]:
    return Column("id", Integer, primary_key=True)


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _counters(*names: str) -> list[Column[int]]:
    return [Column(name, Integer, nullable=False, server_default="0") for name in names]


projects = Table(
    "projects",
    metadata,
    Column("id", Text, primary_key=True),
    *_required(Text, "name", "key", "main"),
    Column("head", Text),
)

aliases = Table(
    "aliases",
    metadata,
    Column("alias", Text, primary_key=True),
    Column("project", Text, nullable=False, index=True),
)

former_keys = Table(
    "former_keys",
    metadata,
    Column("project", Text, primary_key=True),
    Column("key", Text, primary_key=True),
)

sessions = Table(
    "sessions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("project", Text, nullable=False, index=True),
    Column("folder", Text, nullable=False),
    *(Column(name, Text, nullable=False, server_default="") for name in ("transcript", "last_prompt", "last_reply")),
    Column("overrides", JSON, nullable=False, server_default="{}"),
    *_required(Double, "started_at", "seen_at"),
    Column("ended_at", Double),
    Column("muted", Boolean, nullable=False, server_default="0"),
    *(Column(name, Double, nullable=False, server_default="0") for name in ("second_pass_at", "spend")),
    *_counters("offset", "heard", "epoch", "nudged", "prompts", "injections", "hits", "nudges", "last_number"),
    Index("sessions_by_time", "seen_at"),
)

pauses = Table(
    "pauses",
    metadata,
    Column("session", Text, primary_key=True),
    Column("start", Integer, primary_key=True),
    Column("end", Integer, nullable=False),
)
"""Those that have ended, until capture has marked their lines. One that lasts starts at its muted session's `heard`."""

progress = Table(
    "capture_progress",
    metadata,
    Column("session", Text, primary_key=True),
    Column("state", JSON, nullable=False),
)

lines = Table(
    "captured_lines",
    metadata,
    Column("line", Integer, primary_key=True, autoincrement=False),
    Column("skipped", Boolean, nullable=False),
)
"""By a hash of the line's uuid, which a forked session shares with its parent."""

excerpts = Table(
    "excerpts",
    metadata,
    _serial(),
    Column("session", Text, nullable=False, index=True),
    *_counters("characters", "attempts"),
    *_required(JSON, "earlier", "turns"),
    sqlite_autoincrement=True,
)

candidates = Table(
    "candidates",
    metadata,
    _serial(),
    *_required(Text, "session", "project", "status", "title", "kind", "source", "folder"),
    *_required(Integer, "number", "repeats"),
    *_required(Boolean, "correction", "edited"),
    *(Column(name, Text) for name in ("relapse", "revises", "remote", "offered_on")),
    Column("key", Text, unique=True),
    *_counters("offered_days"),
    Column("created_at", Double, nullable=False),
    Column("revision", Integer, nullable=False, index=True),
    *_required(Text, "evidence", "context"),
    Column("draft", JSON, nullable=False),
    UniqueConstraint("session", "number"),
    Index("candidates_by_title", "title"),
    Index("candidates_by_status", "status", "project", "session"),
    sqlite_autoincrement=True,
)
"""`revision` goes up across the table with every change, so that a watcher reads only what changed."""

sightings = Table(
    "sightings",
    metadata,
    Column("candidate", Integer, primary_key=True),
    Column("session", Text, primary_key=True),
)
"""The sessions, other than its own, in which a candidate came up."""

dispositions = Table(
    "dispositions",
    metadata,
    _serial(),
    Column("candidate", Integer, index=True),
    *_required(Text, "outcome", "actor", "title", "reason", "target", "verified", "previous", "folder", "store"),
    Column("asked_in", Text, nullable=False),
    Column("batch", Text, nullable=False, index=True),
    Column("undoes", Integer, index=True),
    Column("at", Double, nullable=False),
    Column("effects", JSON, nullable=False),
    sqlite_autoincrement=True,
)

claims = Table(
    "claims",
    metadata,
    Column("key", Text, primary_key=True),
    Column("candidate", Integer, unique=True),
    Column("disposition", JSON, nullable=False),
)
"""A disposition under way, written down before any of its effects."""

recalls = Table(
    "recalls",
    metadata,
    _serial(),
    Column("session", Text, nullable=False, index=True),
    *_required(Text, "context", "trigger", "excerpt", "silence"),
    Column("missed", JSON, nullable=False),
    Column("milliseconds", Double, nullable=False),
    Column("at", Double, nullable=False, index=True),
    sqlite_autoincrement=True,
)

servings = Table(
    "servings",
    metadata,
    _serial(),
    Column("recall", Integer, nullable=False, index=True),
    *_required(Text, "session", "context", "record", "title"),
    *_required(Double, "score", "similarity"),
    Column("words", JSON, nullable=False),
    Column("tokens", Integer, nullable=False),
    Column("feedback", Text),
    Index("servings_by_session", "session", "context", "record"),
    Index("servings_by_record", "record"),
    sqlite_autoincrement=True,
)

served_records = Table(
    "served_records",
    metadata,
    Column("record", Text, primary_key=True),
    Column("title", Text, nullable=False),
    *_counters("servings", "sessions", "tokens", "helpful", "noise"),
    Column("last_at", Double, nullable=False),
    Column("recent", JSON, nullable=False),
)
"""Totals that outlive the servings. `recent` maps each of the last days on which it was served to a count."""

days = Table(
    "days",
    metadata,
    Column("day", Text, primary_key=True),
    *_counters("prompts", "injections", "servings", "tokens", "captures", "proposed", "calls"),
    *_counters("input_tokens", "output_tokens"),
    Column("spend", Double, nullable=False, server_default="0"),
)

noise = Table(
    "noise",
    metadata,
    Column("serving", Integer, primary_key=True),
    *_required(Text, "record", "prompt"),
)
"""The prompts for which a person called a record noise. Kept when their servings are reaped."""

staged = Table(
    "staged",
    metadata,
    Column("session", Text, primary_key=True),
    Column("records", JSON, nullable=False),
    Column("query", Text, nullable=False),
)
"""What the second pass found, until the session's next hook."""

captures = Table(
    "captures",
    metadata,
    _serial(),
    Column("session", Text, nullable=False, index=True),
    Column("distiller", Text, nullable=False),
    *_counters("characters", "proposed", "folded", "dropped"),
    Column("at", Double, nullable=False, index=True),
    sqlite_autoincrement=True,
)

model_calls = Table(
    "model_calls",
    metadata,
    _serial(),
    Column("session", Text, nullable=False, index=True),
    *_required(Text, "purpose", "model"),
    *_counters("input_tokens", "output_tokens"),
    Column("ok", Boolean, nullable=False),
    Column("cost", Double, nullable=False),
    Column("at", Double, nullable=False, index=True),
    sqlite_autoincrement=True,
)

faults = Table(
    "faults",
    metadata,
    _serial(),
    *_required(Text, "area", "message"),
    Column("count", Integer, nullable=False),
    *_required(Boolean, "quiet", "told", "cleared"),
    *_required(Double, "first_at", "at"),
    sqlite_autoincrement=True,
)

marks = Table(
    "marks",
    metadata,
    Column("key", Text, primary_key=True),
    Column("value", JSON, nullable=False),
    Column("expires_at", Double),
)
"""Small named values: debounce times, back-offs, agents' scratch pads."""

citations = Table(
    "citations",
    metadata,
    Column("checkout", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("path", Text, nullable=False),
    Column("at", Double, nullable=False),
)
"""The file in which a cited path or symbol was last seen. Empty when the repository never had it."""


def build(kind: type[T], row: Mapping[Any, Any], **rest: Any) -> T:
    """Make a dataclass from the columns that have its fields' names. `rest` gives the fields that need converting."""
    return kind(**{field.name: row[field.name] for field in fields(kind) if field.name in row} | rest)


def values(table: Table, value: object, **rest: Any) -> dict[str, Any]:
    """The columns that `value` has. Its id is left to the database."""
    names = (column.name for column in table.c)
    return {name: getattr(value, name) for name in names if name != "id" and hasattr(value, name)} | rest
