"""Converting records to and from Vectros's `memory` schema. Fields that it lacks are kept in `memdesk:` tags."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from memdesk.model.records import KINDS, MAX_TITLE, VISIBILITIES, Kind, Record, Status, format_iso, parse_iso
from memdesk.text.json_values import as_object
from memdesk.text.strings import shorten, storable, string, title_of

FIELDS = ("title", "body", "kind", "tags", "agent", "status", "threadId", "updatedOn", "priority", "sourceRef")

_PREFIX = "memdesk:"
_PINNED_PRIORITY = 10
_THEIR_KINDS: dict[Kind, str] = {
    "fact": "reference", "decision": "project", "constraint": "project", "convention": "feedback",
    "preference": "user", "gotcha": "observation", "fix": "observation", "strategy": "feedback",
    "insight": "observation", "status": "project", "task": "project", "project": "project", "session": "observation",
}  # fmt: skip
_OUR_KINDS: dict[str, Kind] = {"user": "preference", "feedback": "convention", "observation": "insight"}


def parse_time(value: object) -> float:
    with suppress(ValueError, OverflowError):
        return parse_iso(string(value))
    return 0.0


def id_of(row: Mapping[str, Any]) -> str:
    return string(row.get("externalId")) or string(row.get("id"))


def is_foreign(payload: Mapping[str, Any]) -> bool:
    """Whether memdesk has never written its tags."""
    return "kind" not in _parse_tags(payload)


def project_of(payload: Mapping[str, Any]) -> str | None:
    return next(iter(_parse_tags(payload)["project"]), None)


def to_payload(record: Record, *, dated: bool) -> dict[str, Any]:
    """None stands for a field that is absent. With `dated`, the record's own times are kept."""
    extras = [
        ("kind", record.kind),
        ("project", record.project),
        ("visibility", None if record.visibility == "private" else record.visibility),
        ("workflow", record.workflow),
        ("author", record.author),
        ("superseded-by", record.superseded_by),
        ("created", format_iso(record.created_at) if dated and record.created_at else None),
        ("updated", format_iso(record.updated_at) if dated and record.updated_at else None),
        *(("file", file) for file in record.files),
        *(("link", link) for link in record.links),
        *(("cue", cue) for cue in record.cues),
        *(("command", command) for command in record.commands),
        *(("error", error) for error in record.errors),
        ("guard", "true" if record.guard else None),
    ]
    tags = [f"{_PREFIX}tag={tag}" if tag.startswith(_PREFIX) else tag for tag in record.tags]
    return {
        "title": record.title,
        "body": record.body,
        "kind": _THEIR_KINDS[record.kind],
        "tags": tags + [f"{_PREFIX}{name}={value}" for name, value in extras if value is not None],
        "agent": record.agent,
        "threadId": record.session,
        "sourceRef": record.origin,
        "priority": _PINNED_PRIORITY if record.pinned else None,
        "status": "superseded" if record.status == "superseded" else "active",
    }


def to_patch(row: Mapping[str, Any], record: Record) -> dict[str, Any]:
    """Return only the changed fields, so that another tool's values, such as a priority of 30, survive an edit."""
    old = to_payload(from_row(row), dated=False)
    new = to_payload(record, dated=False)
    patch = {field: value for field, value in new.items() if value != old[field]}
    if "tags" in patch:
        created = _parse_tags(as_object(row.get("payload")))["created"]
        patch |= {"tags": new["tags"] + [f"{_PREFIX}created={time}" for time in created]}
    if "body" in patch or "title" in patch:  # Either may have been standing in for the other.
        patch |= {"title": record.title, "body": record.body}
    patch.pop("status", None)
    return patch if record.status == "archived" else patch | {"status": new["status"]}


def from_row(row: Mapping[str, Any]) -> Record:
    """Convert a row from the API, whichever tool wrote it."""
    payload = as_object(row.get("payload"))
    extras = _parse_tags(payload)
    first = {name: values[0] for name, values in extras.items()}
    tags, links = extras["tag"], extras["link"]
    if "kind" not in first:
        tags = list(dict.fromkeys(filter(None, [*tags, string(payload.get("area"))])))
        links += filter(None, [string(payload.get("relatedTo"))])
    title, body = string(payload.get("title")), string(payload.get("body"))
    successor = string(payload.get("supersededBy")) or first.get("superseded-by")
    status: Status = "superseded" if payload.get("status") == "superseded" else "active"
    if successor and not payload.get("status"):
        status = "superseded"
    priority, version = payload.get("priority"), row.get("version") or 1
    created = parse_time(first.get("created")) or parse_time(row.get("createdAt"))
    return Record(
        id=id_of(row),
        title=shorten(title, MAX_TITLE) if title.strip() else title_of(body) or "untitled",
        body=body if body.strip() else title or "untitled",
        kind=_read_kind(string(payload.get("kind")), first.get("kind")),
        tags=tuple(tags),
        files=tuple(extras["file"]),
        links=tuple(links),
        cues=tuple(extras["cue"]),
        commands=tuple(extras["command"]),
        errors=tuple(extras["error"]),
        guard=first.get("guard") == "true",
        project=first.get("project"),
        visibility=next((name for name in VISIBILITIES if name == first.get("visibility")), "private"),
        pinned=isinstance(priority, int | float) and priority >= _PINNED_PRIORITY,
        author=first.get("author"),
        agent=_optional_text(payload.get("agent")),
        workflow=first.get("workflow"),
        session=_optional_text(payload.get("threadId")),
        origin=_optional_text(payload.get("sourceRef")),
        status="archived" if row.get("status") == "ARCHIVED" else status,
        superseded_by=successor,
        version=version,
        created_at=created,
        updated_at=(version == 1 and parse_time(first.get("updated"))) or parse_time(row.get("updatedAt")) or created,
    )


def _parse_tags(payload: Mapping[str, Any]) -> defaultdict[str, list[str]]:
    """Group the values of the `memdesk:` tags by name, and the plain tags under `tag`."""
    found = defaultdict(list)
    tags = payload.get("tags")
    for tag in tags if isinstance(tags, list) else [tags]:
        if isinstance(tag, str):
            name, _, value = tag[len(_PREFIX) :].partition("=") if tag.startswith(_PREFIX) else ("tag", "", tag)
            found[name].append(storable(value))
    return found


def _read_kind(theirs: str, tagged: str | None) -> Kind:
    """Trust the `memdesk:kind` tag only while it agrees with Vectros's own `kind` field."""
    fitting = (kind for kind in KINDS if kind == tagged and theirs in (_THEIR_KINDS[kind], ""))
    return next(fitting, _OUR_KINDS.get(theirs, "fact"))


def _optional_text(value: object) -> str | None:
    return string(value) if isinstance(value, str) else None
