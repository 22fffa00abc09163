"""Reading a note as a record, whether memdesk, Cortex, Basic Memory or a person wrote it."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from memdesk.model.errors import MemdeskError
from memdesk.model.kinds import BASIC_MEMORY, CORTEX, NOTE_TYPES, kind_of
from memdesk.model.records import FIELDS, LISTS, MAX_TITLE, TIMES, Kind, Record, check, derived_id, digest, iso, seconds
from memdesk.stores.fields import read_field
from memdesk.stores.vault.inline_fields import Mentions, hash_tags, mentions, without_fillers
from memdesk.stores.vault.layout import Layout, conflict_markers, split
from memdesk.text.strings import shorten, storable, title_of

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

_BLANK = Record(id="", title="", body="", version=0)
_STATED = ("id", "kind", "version", *TIMES)
_NAME_BYTES = 80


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


def file_name(record: Record, *, digits: int = 6) -> str:
    """Words of the title, then a mark of the id: no two machines, and no case-blind disk, make two notes collide."""
    folder = next(name for name, kinds in NOTE_TYPES.items() if record.kind in kinds)
    title = unicodedata.normalize("NFKC", record.title).lower()
    words = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in title).split()
    stem = "-".join(words).encode()[:_NAME_BYTES].decode(errors="ignore").strip("-") or record.kind
    return f"{folder}/{stem}-{digest(record.id, digits)}.md"


def render(record: Record, path: str, old: Note | None = None) -> bytes:
    """With `old`, only what differs is changed: other keys, comments, order, line endings and the footer stay."""
    layout = old.layout if old else split(b"")
    before = old.record if old else _BLANK
    stated = {*_STATED, *(name for name in KEYS if getattr(record, name) != getattr(before, name))}
    if old:
        stated |= old.foreign
    else:
        stated.add("title")
    plain = _content(record, old), False
    for content, verbatim in (plain, (record.body + "\n", True)):
        with suppress(MemdeskError):
            for _ in range(2):  # Setting some keys can change what the note implies for others.
                data = _assemble(layout, _values(record, stated, old), content, verbatim=verbatim)
                note = read_note(data, path)
                found = note.record if note else _BLANK
                if not (wrong := {name for name in FIELDS if getattr(found, name) != getattr(record, name)}):
                    return data
                stated |= wrong - {"body"}
    raise MemdeskError(
        f"{path} cannot be written so that it reads back the same. Nothing was changed. "
        "Remove empty tags, files or links from the record, and give the note's front matter one key a line."
    )


def _content(record: Record, old: Note | None) -> str:
    if old is None:
        return f"\n{record.body}\n"
    layout = old.layout
    heading = layout.heading
    if layout.title == old.record.title:
        heading = re.sub(r"#\s.*", lambda _: f"# {record.title}", heading, count=1)
    elif record.body != old.record.body:
        heading = ""  # It was a part of the text.
    text = (
        layout.text if record.body == old.record.body else f"\n\n{record.body}\n".removeprefix("" if heading else "\n")
    )
    return heading + text + layout.footer


def _values(record: Record, stated: set[str], old: Note | None) -> dict[str, object]:
    values: dict[str, object] = {}
    for name, key in KEYS.items():
        if name in stated:
            value = getattr(record, name)
            taken = old and not key.startswith(OWN) and (name in old.foreign or OWN + key in old.layout.front.values)
            values[OWN + key if taken else key] = iso(value) if name in TIMES else [*value] if name in LISTS else value
    return values


def _assemble(layout: Layout, values: dict[str, object], content: str, *, verbatim: bool) -> bytes:
    marks = {f"{OWN}verbatim": verbatim, f"{OWN}conflict_markers": conflict_markers(content)}
    values |= {key: value for key, value in marks.items() if value or key in layout.front.values}
    return f"---\n{layout.front.with_values(values)}---\n{content}".replace("\n", layout.newline).encode()
