"""The queue's tables. Times are seconds since the epoch, and days are local dates, as YYYY-MM-DD."""

from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import JSON, Boolean, Column, Double, Index, Integer, MetaData, Table, Text, UniqueConstraint, text
from sqlalchemy.schema import SchemaItem

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

metadata = MetaData()
T = TypeVar("T", bound="DataclassInstance")


def _table(name: str, *parts: SchemaItem) -> Table:
    return Table(name, metadata, *parts)


def _numbered_table(name: str, *parts: SchemaItem) -> Table:
    """Define a table whose rows get an `id` that is never reused."""
    return Table(name, metadata, Column("id", Integer, primary_key=True), *parts, sqlite_autoincrement=True)


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True)


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _counters(*names: str) -> list[Column[int]]:
    return [Column(name, Integer, nullable=False, server_default="0") for name in names]


projects = _table("projects", _key("id"), *_required(Text, "name", "key", "main"), Column("head", Text))

aliases = _table("aliases", _key("alias"), Column("project", Text, nullable=False, index=True))

former_keys = _table("former_keys", _key("project"), _key("key"))

sessions = _table(
    "sessions",
    _key("id"),
    Column("project", Text, nullable=False, index=True),
    Column("folder", Text, nullable=False),
    *(Column(name, Text, nullable=False, server_default="") for name in ("transcript", "last_prompt", "last_reply")),
    Column("overrides", JSON, nullable=False, server_default="{}"),
    *_required(Double, "started_at", "seen_at"),
    Column("ended_at", Double),
    Column("muted", Boolean, nullable=False, server_default="0"),
    *(Column(name, Double, nullable=False, server_default="0") for name in ("second_pass_at", "spend")),
    *_counters("offset", "heard", "epoch", "nudged", "prompts", "injections", "hits", "nudges", "last_number"),
    Column("host", Text, nullable=False, server_default="claude"),
    Index("sessions_by_time", "seen_at"),
)

pauses = _table("pauses", _key("session"), _key("start", Integer), Column("end", Integer, nullable=False))
"""Finished pauses whose lines capture has yet to skip. An ongoing pause starts at its muted session's `heard`."""

progress = _table("capture_progress", _key("session"), Column("state", JSON, nullable=False))

lines = _table(
    "captured_lines",
    Column("line", Integer, primary_key=True, autoincrement=False),
    Column("skipped", Boolean, nullable=False),
)
"""The transcript lines that capture has handled, by a hash of the uuid. A fork has the same uuids as its parent."""

excerpts = _numbered_table(
    "excerpts",
    Column("session", Text, nullable=False, index=True),
    *_counters("characters", "attempts"),
    *_required(JSON, "earlier", "turns"),
)

candidates = _numbered_table(
    "candidates",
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
)
"""`revision` goes up across the table with every change, so that a watcher reads only what changed."""

sightings = _table("sightings", _key("candidate", Integer), _key("session"))
"""The sessions, other than its own, in which a candidate came up."""

dispositions = _numbered_table(
    "dispositions",
    Column("candidate", Integer, index=True),
    *_required(Text, "outcome", "actor", "title", "reason", "target", "verified", "previous", "folder", "store"),
    Column("asked_in", Text, nullable=False),
    Column("batch", Text, nullable=False, index=True),
    Column("undoes", Integer, index=True),
    Column("at", Double, nullable=False),
    Column("effects", JSON, nullable=False),
)

claims = _table("claims", _key("key"), Column("candidate", Integer, unique=True), *_required(JSON, "disposition"))
"""Dispositions in progress. Each is saved before its effects, so that a crash can be recovered from."""

recalls = _numbered_table(
    "recalls",
    Column("session", Text, nullable=False, index=True),
    *_required(Text, "context", "trigger", "excerpt", "silence"),
    Column("missed", JSON, nullable=False),
    Column("milliseconds", Double, nullable=False),
    Column("at", Double, nullable=False, index=True),
)

servings = _numbered_table(
    "servings",
    Column("recall", Integer, nullable=False, index=True),
    *_required(Text, "session", "context", "record", "title"),
    *_required(Double, "score", "similarity"),
    Column("words", JSON, nullable=False),
    Column("tokens", Integer, nullable=False),
    Column("feedback", Text),
    Column("reason", Text, nullable=False, server_default=""),
    Index("servings_by_session", "session", "context", "record"),
    Index("servings_by_record", "record"),
)

served_records = _table(
    "served_records",
    _key("record"),
    Column("title", Text, nullable=False),
    *_counters("servings", "sessions", "tokens", "helpful", "noise"),
    Column("last_at", Double, nullable=False),
    Column("recent", JSON, nullable=False),
)
"""Totals that outlive the servings. `recent` maps each of the last days on which it was served to a count."""

days = _table(
    "days",
    _key("day"),
    *_counters("prompts", "injections", "servings", "tokens", "captures", "proposed", "calls"),
    *_counters("input_tokens", "output_tokens"),
    Column("spend", Double, nullable=False, server_default="0"),
)

noise = _table("noise", _key("serving", Integer), *_required(Text, "record", "prompt"))
"""The prompts for which a person called a record noise. Kept when their servings are reaped."""

staged = _table("staged", _key("session"), *_required(JSON, "records"), *_required(Text, "query"))
"""The records that the model picked, kept until the session's next hook injects them."""

captures = _numbered_table(
    "captures",
    Column("session", Text, nullable=False, index=True),
    Column("distiller", Text, nullable=False),
    *_counters("characters", "proposed", "folded", "dropped"),
    Column("at", Double, nullable=False, index=True),
)

model_calls = _numbered_table(
    "model_calls",
    Column("session", Text, nullable=False, index=True),
    *_required(Text, "purpose", "model"),
    *_counters("input_tokens", "output_tokens"),
    Column("ok", Boolean, nullable=False),
    Column("cost", Double, nullable=False),
    Column("at", Double, nullable=False, index=True),
)

faults = _numbered_table(
    "faults",
    *_required(Text, "area", "message"),
    Column("count", Integer, nullable=False),
    *_required(Boolean, "quiet", "told", "cleared"),
    *_required(Double, "first_at", "at"),
)

marks = _table("marks", _key("key"), Column("value", JSON, nullable=False), Column("expires_at", Double))
"""Small named values: debounce times, back-offs, agents' scratch pads."""

citations = _table("citations", _key("checkout"), _key("name"), *_required(Text, "path"), *_required(Double, "at"))
"""The file in which a cited path or symbol was last seen. Empty when the repository never had it."""

team_records = _table(
    "team_records",
    _key("store"),
    _key("record"),
    *(Column(name, JSON(none_as_null=True)) for name in ("latest", "shown", "writing")),
    *_required(JSON, "known"),
    *_required(Boolean, "own", "waiting"),
    *_required(Integer, "position"),
    Index("team_records_by_position", "store", "position"),
    Index("team_records_being_written", "store", sqlite_where=text("writing IS NOT NULL")),
)
"""Each row is a `state.team.Entry`."""


def build(kind: type[T], row: Mapping[Any, Any], **rest: Any) -> T:
    """Make a dataclass from the columns that have its fields' names. `rest` gives the fields that need converting."""
    return kind(**{field.name: row[field.name] for field in fields(kind) if field.name in row} | rest)


def values(table: Table, value: object, **rest: Any) -> dict[str, Any]:
    """Return the attributes of `value` that the table has columns for, except `id`, which the database assigns."""
    names = (column.name for column in table.c)
    return {name: getattr(value, name) for name in names if name != "id" and hasattr(value, name)} | rest
