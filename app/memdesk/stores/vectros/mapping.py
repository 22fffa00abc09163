"""Between a record and the declared fields of the `memory` schema. What has no field rides in `memdesk:` tags."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from memdesk.model.records import KINDS, MAX_TITLE, VISIBILITIES, Kind, Record, Status, iso, seconds
from memdesk.text.strings import shorten, storable, title_of

FIELDS = ("title", "body", "kind", "tags", "agent", "status", "threadId", "updatedOn", "priority", "sourceRef")

_PREFIX = "memdesk:"
_PINNED = 10
_THEIR_KINDS: dict[Kind, str] = {
    "fact": "reference", "decision": "project", "constraint": "project", "convention": "feedback",
    "preference": "user", "gotcha": "observation", "fix": "observation", "strategy": "feedback",
    "insight": "observation", "status": "project", "task": "project", "project": "project", "session": "observation",
}  # fmt: skip
_OUR_KINDS: dict[str, Kind] = {"user": "preference", "feedback": "convention", "observation": "insight"}


def text(value: object) -> str:
    """Other tools' fields may hold anything."""
    return storable(value) if isinstance(value, str) else ""


def mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def moment(value: object) -> float:
    with suppress(ValueError, OverflowError):
        return seconds(text(value))
    return 0.0


def id_of(row: Mapping[str, Any]) -> str:
    return text(row.get("externalId")) or text(row.get("id"))


def is_foreign(payload: Mapping[str, Any]) -> bool:
    """Whether memdesk has never written its tags."""
    return "kind" not in _unpack(payload)


def project_of(payload: Mapping[str, Any]) -> str | None:
    return next(iter(_unpack(payload)["project"]), None)


def to_payload(record: Record, *, dated: bool) -> dict[str, Any]:
    """None stands for a field that is absent. With `dated`, the record's own times are kept."""
    extras = [
        ("kind", record.kind),
        ("project", record.project),
        ("visibility", None if record.visibility == "private" else record.visibility),
        ("workflow", record.workflow),
        ("author", record.author),
        ("superseded-by", record.superseded_by),
        ("created", iso(record.created_at) if dated and record.created_at else None),
        ("updated", iso(record.updated_at) if dated and record.updated_at else None),
        *(("file", file) for file in record.files),
        *(("link", link) for link in record.links),
        *(("cue", cue) for cue in record.cues),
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
        "priority": _PINNED if record.pinned else None,
        "status": "superseded" if record.status == "superseded" else "active",
    }


def to_patch(row: Mapping[str, Any], record: Record) -> dict[str, Any]:
    """Only what differs, so that another tool's finer values, such as a priority of 30, outlive an edit."""
    old = to_payload(from_row(row), dated=False)
    new = to_payload(record, dated=False)
    patch = {field: value for field, value in new.items() if value != old[field]}
    if "tags" in patch:
        created = _unpack(mapping(row.get("payload")))["created"]
        patch |= {"tags": new["tags"] + [f"{_PREFIX}created={time}" for time in created]}
    if "body" in patch or "title" in patch:  # Either may have been standing in for the other.
        patch |= {"title": record.title, "body": record.body}
    patch.pop("status", None)
    return patch if record.status == "archived" else patch | {"status": new["status"]}


def from_row(row: Mapping[str, Any]) -> Record:
    """From a record as the API gives it, whoever wrote it."""
    payload = mapping(row.get("payload"))
    extras = _unpack(payload)
    one = {name: values[0] for name, values in extras.items()}
    tags, links = extras["tag"], extras["link"]
    if "kind" not in one:
        tags = list(dict.fromkeys(filter(None, [*tags, text(payload.get("area"))])))
        links += filter(None, [text(payload.get("relatedTo"))])
    title, body = text(payload.get("title")), text(payload.get("body"))
    successor = text(payload.get("supersededBy")) or one.get("superseded-by")
    priority, version = payload.get("priority"), row.get("version") or 1
    created = moment(one.get("created")) or moment(row.get("createdAt"))
    return Record(
        id=id_of(row),
        title=shorten(title, MAX_TITLE) if title.strip() else title_of(body) or "untitled",
        body=body if body.strip() else title or "untitled",
        kind=_kind(text(payload.get("kind")), one.get("kind")),
        tags=tuple(tags),
        files=tuple(extras["file"]),
        links=tuple(links),
        cues=tuple(extras["cue"]),
        project=one.get("project"),
        visibility=next((name for name in VISIBILITIES if name == one.get("visibility")), "private"),
        pinned=isinstance(priority, int | float) and priority >= _PINNED,
        author=one.get("author"),
        agent=_optional(payload.get("agent")),
        workflow=one.get("workflow"),
        session=_optional(payload.get("threadId")),
        origin=_optional(payload.get("sourceRef")),
        status=_status(row, payload.get("status") or ("superseded" if successor else "active")),
        superseded_by=successor,
        version=version,
        created_at=created,
        updated_at=(version == 1 and moment(one.get("updated"))) or moment(row.get("updatedAt")) or created,
    )


def _unpack(payload: Mapping[str, Any]) -> defaultdict[str, list[str]]:
    """The values of each extra, and the plain tags under `tag`."""
    found = defaultdict(list)
    tags = payload.get("tags")
    for tag in tags if isinstance(tags, list) else [tags]:
        if isinstance(tag, str):
            name, _, value = tag[len(_PREFIX) :].partition("=") if tag.startswith(_PREFIX) else ("tag", "", tag)
            found[name].append(storable(value))
    return found


def _kind(theirs: str, tagged: str | None) -> Kind:
    """The tag holds only while nobody has changed the field under it."""
    fitting = (kind for kind in KINDS if kind == tagged and theirs in (_THEIR_KINDS[kind], ""))
    return next(fitting, _OUR_KINDS.get(theirs, "fact"))


def _status(row: Mapping[str, Any], inner: object) -> Status:
    return "archived" if row.get("status") == "ARCHIVED" else "superseded" if inner == "superseded" else "active"


def _optional(value: object) -> str | None:
    return text(value) if isinstance(value, str) else None
