"""Reading a note as a record, whether memdesk, Cortex, Basic Memory or a person wrote it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from memdesk.model.codec import LISTS, derived_id, read_field, seconds
from memdesk.model.errors import MemdeskError
from memdesk.model.records import MAX_TITLE, Kind, Record, check
from memdesk.model.text import shorten, storable, title_of
from memdesk.model.vocabulary import BASIC_MEMORY, CORTEX, kind_of
from memdesk.stores.vault.habits import Mentions, hash_tags, mentions, without_fillers
from memdesk.stores.vault.layout import Layout, split

OWN = "memdesk_"
"""Before a key, it wins over the plain one, which is then left to whoever else uses it."""
KEYS = {
    "id": f"{OWN}id", "title": "title", "kind": "kind", "tags": "tags", "files": "files", "links": "links",
    "cues": "cues", "project": "project", "visibility": "visibility", "pinned": "pinned", "author": "author",
    "agent": "agent", "workflow": "workflow", "session": "session", "origin": "origin", "status": "status",
    "superseded_by": "superseded_by", "version": f"{OWN}version", "created_at": "created", "updated_at": "updated",
}  # fmt: skip
"""The front matter's key for each field of a record."""

_FIELDS = {prefix + key: name for name, key in KEYS.items() for prefix in ("", OWN)}
_PROJECT_KEY = re.compile(r"(?:commit|local|path):.+|[\w-]+\.[\w.-]+/\S+")


@dataclass(frozen=True, slots=True, kw_only=True)
class Note:
    record: Record
    """Its id is empty, and its times are zero, where the note does not give them."""
    layout: Layout
    given: frozenset[str]
    """The fields that the front matter gives."""
    foreign: frozenset[str]
    """The fields whose keys hold something that is not a value for them."""
    doubts: tuple[str, ...]
    """Why, in a note that memdesk has written, where that is probably a slip."""

    @property
    def is_ours(self) -> bool:
        return "id" in self.given


def read_note(data: bytes, path: str) -> Note | None:
    """`path` is from the vault's root. None for a note that says nothing."""
    layout = split(data)
    values = layout.front.values
    given, faults = _fields(layout)
    ours = "id" in given
    *folders, name = path.split("/")
    title = given.get("title") or layout.title
    body = _body(layout, title, ours=ours)
    if not body.strip():
        return None
    found = mentions(body)
    labelled = _unique(hash_tags(layout.labels["tags"])) if "tags" in layout.labels else ()
    title = title or (name.rpartition(".")[0] if "." in name else name).strip() or title_of(body)
    permalink = values.get("permalink")
    implied: dict[str, Any] = {
        "id": derived_id("permalink", permalink) if permalink and isinstance(permalink, str) else "",
        "kind": _kind(values, folders, labelled, found),
        "tags": _unique([*given.get("tags", ()), *labelled, *found.tags]),
        "files": _unique(found.files),
        "links": _unique(found.links),
        "created_at": _time(layout.labels.get("captured") or values.get("date")),
        "updated_at": _time(layout.labels.get("updated") or values.get("modified")),
    }
    wording: dict[str, Any] = {"title": storable(shorten(title, MAX_TITLE)), "body": body}
    record = Record(**implied | given | wording | ({} if ours else {"tags": implied["tags"]}))
    return Note(
        record=check(record),
        layout=layout,
        given=frozenset(given),
        foreign=frozenset(faults),
        doubts=tuple(faults.values()) if ours else (),
    )


def _fields(layout: Layout) -> tuple[dict[str, Any], dict[str, str]]:
    values = layout.front.values
    ours = bool(values.get(KEYS["id"]))
    given, faults = {}, {}
    for key, value in values.items():
        if (name := _FIELDS.get(key)) is None or OWN + key in values:
            continue
        if value is None and name == "tags":
            # `tags: #a #b` is a comment to YAML, and tags to whoever typed it.
            line = layout.front.text[layout.front.spans[key][1] :].partition("\n")[0].strip()
            value = line if re.match(r"#\w", line) else None
        if value is None:
            continue
        if name == "project" and not ours and not (isinstance(value, str) and _PROJECT_KEY.fullmatch(value)):
            faults[name] = ""
            continue
        try:
            given[name] = read_field(name, _typed(name, value))
        except MemdeskError as error:
            faults[name] = str(error)
    if not given.get("title", "?").strip():
        del given["title"]
    return given, faults


def _typed(name: str, value: Any) -> object:
    if name in LISTS and isinstance(value, list):
        value = [item for item in value if item is not None]
    elif name == "tags" and isinstance(value, str):
        value = _unique(tag for part in value.split(",") for tag in hash_tags(part))
    return value


def _body(layout: Layout, title: str, *, ours: bool) -> str:
    if layout.front.values.get(f"{OWN}verbatim") == "true":
        return layout.text.removesuffix("\n")
    text = without_fillers(layout.text) if layout.labels else layout.text
    if layout.title and (layout.title != title or len(title) > MAX_TITLE):
        text = layout.heading + text
    first = len(text) - len(text.lstrip())
    text = text[text.rfind("\n", 0, first) + 1 :].rstrip()
    summary = None if ours else layout.front.values.get("description")
    return text or (storable(summary).strip() if isinstance(summary, str) else "") or title


def _kind(values: dict[str, Any], folders: list[str], tags: tuple[str, ...], found: Mentions) -> Kind:
    """The most telling of: its type, Cortex's folder or first tag, a folder such as `decisions`, its observations."""
    folders = [name.lower() for name in reversed(folders)]
    observed = [kind_of(category, BASIC_MEMORY) for category in found.categories]
    kinds = (
        kind_of(values.get("type"), BASIC_MEMORY),
        *(kind_of(word, CORTEX) for word in (*tags, *folders)),
        *(kind_of(folder.removesuffix("s"), BASIC_MEMORY) for folder in folders),
        *(kind for kind in set(observed) if observed.count(kind) * 2 > len(observed)),
    )
    return next((kind for kind in kinds if kind not in (None, "fact")), None) or "fact"


def _time(value: object) -> float:
    with suppress(ValueError, OverflowError):
        return seconds(str(value).strip()) if value else 0.0
    return 0.0


def _unique(items: Iterable[str]) -> tuple[str, ...]:
    return tuple({word: None for item in items if (word := item.strip().removeprefix("#"))})
