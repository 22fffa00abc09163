"""Reading a note as a record, whether memdesk, Cortex, Basic Memory or a person wrote it."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from memdesk.model.errors import MemdeskError
from memdesk.model.kinds import BASIC_MEMORY, CORTEX, NOTE_TYPES, kind_of
from memdesk.model.records import (
    FIELDS,
    LISTS,
    MAX_TITLE,
    TIMES,
    Kind,
    Record,
    check,
    derived_id,
    digest,
    format_iso,
)
from memdesk.stores.fields import read_field, read_time
from memdesk.stores.vault.layout import Layout, count_conflict_markers, split_note
from memdesk.text.strings import shorten, storable, title_of

OWN = "memdesk_"
"""A key with this prefix overrides the plain key, which is then left to other tools."""
_RENAMED = {"id": f"{OWN}id", "version": f"{OWN}version", "created_at": "created", "updated_at": "updated"}
KEYS = {name: _RENAMED.get(name, name) for name in FIELDS if name != "body"}
"""The front matter's key for each field of a record."""

_FIELD_BY_KEY = {prefix + key: name for name, key in KEYS.items() for prefix in ("", OWN)}
_PROJECT_KEY = re.compile(r"(?:commit|local|path):.+|[\w-]+\.[\w.-]+/\S+")
_PLACEHOLDERS = re.compile(
    r"^## [^\n]*+\n\s*+(?:No description provided|Session captured via CLI|Issue documented via CLI"
    r"|To be determined|Fix documented via CLI)\s*?(?=^## |\Z)",
    re.M,
)
"""Cortex fills empty sections with these stock phrases, which would match unrelated searches."""
_FENCE = re.compile(r"`{3,}+(?!.*`)|~{3,}")
_CODE = re.compile(r"`[^`]*+`")
_WIKI_LINK = re.compile(r"(?<!!)\[\[([^\[\]]++)\]\]")
_LINK = re.compile(r"\[([^\[\]]++)\]\([^()\[\]]*+\)")
_CATEGORY = re.compile(r"\[([^\[\]]{2,}+)\](?!\()")
_TAG = re.compile(r"(?<!\S)#(?!\d+\b)(\w[\w/-]*)")

_BLANK = Record(id="", title="", body="", version=0)
_ALWAYS_WRITTEN = ("id", "kind", "version", *TIMES)
_MAX_NAME_BYTES = 80


@dataclass(frozen=True, slots=True, kw_only=True)
class Note:
    record: Record
    """Its id is empty, and its times are zero, where the note does not give them."""
    layout: Layout
    given: frozenset[str]
    """The fields that the front matter gives."""
    faults: dict[str, str]
    """The fields whose keys hold an invalid value, which may be another tool's, and what is wrong with each."""

    @property
    def is_ours(self) -> bool:
        return "id" in self.given


@dataclass(slots=True)
class _Mentions:
    """What Cortex and Basic Memory write in a note's text instead of its front matter."""

    tags: list[str] = field(default_factory=list)
    categories: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)


def read_note(data: bytes, path: str) -> Note | None:
    """Parse a note, or return None if it is empty. `path` is relative to the vault."""
    layout = split_note(data)
    values = layout.front.values
    given, faults = _read_fields(layout)
    ours = "id" in given
    *folders, name = path.split("/")
    title = given.get("title") or layout.title
    body = _read_body(layout, title, ours=ours)
    if not body.strip():
        return None
    found = _find_mentions(body)
    labelled = _unique(_split_tags(layout.labels["tags"])) if "tags" in layout.labels else ()
    title = title or (name.rpartition(".")[0] if "." in name else name).strip() or title_of(body)
    permalink = values.get("permalink")
    implied: dict[str, Any] = {
        "id": derived_id("permalink", permalink) if permalink and isinstance(permalink, str) else "",
        "kind": _guess_kind(values, folders, labelled, found),
        "tags": _unique([*given.get("tags", ()), *labelled, *found.tags]),
        "files": _unique(found.files),
        "links": _unique(found.links),
        "created_at": _read_time(layout.labels.get("captured") or values.get("date")),
        "updated_at": _read_time(layout.labels.get("updated") or values.get("modified")),
    }
    wording: dict[str, Any] = {"title": storable(shorten(title, MAX_TITLE)), "body": body}
    record = Record(**implied | given | wording | ({} if ours else {"tags": implied["tags"]}))
    return Note(record=check(record), layout=layout, given=frozenset(given), faults=faults)


def file_name(record: Record, *, digits: int = 6) -> str:
    """Name a note by its title and a hash of its id, so names differ across machines and on case-blind disks."""
    folder = next(name for name, kinds in NOTE_TYPES.items() if record.kind in kinds)
    title = unicodedata.normalize("NFKC", record.title).lower()
    words = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in title).split()
    stem = "-".join(words).encode()[:_MAX_NAME_BYTES].decode(errors="ignore").strip("-") or record.kind
    return f"{folder}/{stem}-{digest(record.id, digits)}.md"


def render(record: Record, path: str, old: Note | None = None, *, stamped: bool = True) -> bytes:
    """Write a record as a note. With `old`, its other keys, comments, order, line endings and footer are kept."""
    layout = old.layout if old else split_note(b"")
    before = old.record if old else _BLANK
    to_write = {*_ALWAYS_WRITTEN, *(name for name in KEYS if getattr(record, name) != getattr(before, name))}
    if not stamped:
        record = replace(record, version=before.version or 1, updated_at=before.updated_at)
        to_write -= {"version", "updated_at"}
    if old:
        to_write.update(old.faults)
    else:
        to_write.add("title")
    for content, verbatim in ((_render_content(record, old), False), (record.body + "\n", True)):
        with suppress(MemdeskError):
            for _ in range(2):  # Setting some keys can change what the note implies for others.
                data = _assemble(layout, _front_matter_values(record, to_write, old), content, verbatim=verbatim)
                note = read_note(data, path)
                found = note.record if note else _BLANK
                if not (wrong := {name for name in FIELDS if getattr(found, name) != getattr(record, name)}):
                    return data
                to_write |= wrong - {"body"}
    raise MemdeskError(
        f"{path} cannot be written so that it reads back the same. Nothing was changed. "
        "Remove empty tags, links or triggers from the record, and give the note's front matter one key a line."
    )


def _read_fields(layout: Layout) -> tuple[dict[str, Any], dict[str, str]]:
    values = layout.front.values
    ours = bool(values.get(KEYS["id"]))
    given, faults = {}, {}
    for key, value in values.items():
        if (name := _FIELD_BY_KEY.get(key)) is None or OWN + key in values:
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
        if name in LISTS and isinstance(value, list):
            value = [item for item in value if item is not None]
        elif name == "tags" and isinstance(value, str):
            value = _unique(tag for part in value.split(",") for tag in _split_tags(part))
        try:
            given[name] = read_field(name, value, local_times=True)
        except MemdeskError as error:
            faults[name] = str(error)
    if not given.get("title", "?").strip():
        del given["title"]
    return given, faults


def _find_mentions(text: str) -> _Mentions:
    """Collect Basic Memory's observations and relations, and Cortex's Related and Files Changed sections."""
    found, section = _Mentions(), ""
    for line in _outside_code(text):
        prose = _CODE.sub("", line)
        found.links += [re.split(r"\\?[|#]", target)[0].strip() for target in _WIKI_LINK.findall(prose)]
        if line.startswith("## "):
            section = line[3:].strip().lower()
        elif line[0] in "-*+" and line[1:2].isspace():
            found.tags += _TAG.findall(prose)
            if category := _CATEGORY.match(line[2:].lstrip()):
                found.categories.append(category[1])
            if section in ("related", "related projects"):
                found.links += _LINK.findall(line)
            elif section in ("files changed", "key files") and (path := _CODE.search(line)):
                found.files.append(path[0].strip("`"))
    return found


def _split_tags(line: str) -> list[str]:
    """Cortex's tags may hold spaces: `#fix #Gull Notifier`."""
    return [tag.strip(" \t,") for tag in re.split(r"(?<![^\s,])#", line)]


def _outside_code(text: str) -> Iterator[str]:
    fence = ""
    for line in filter(None, map(str.strip, text.split("\n"))):
        if fence:
            fence = "" if line.startswith(fence) and not line.strip(fence[0]) else fence
        elif opening := _FENCE.match(line):
            fence = opening[0]
        else:
            yield line


def _read_body(layout: Layout, title: str, *, ours: bool) -> str:
    if layout.front.values.get(f"{OWN}verbatim") == "true":
        return layout.text.removesuffix("\n")
    text = _PLACEHOLDERS.sub("", layout.text) if layout.labels else layout.text
    if layout.title and (layout.title != title or len(title) > MAX_TITLE):
        text = layout.heading + text
    first = len(text) - len(text.lstrip())
    text = text[text.rfind("\n", 0, first) + 1 :].rstrip()
    summary = None if ours else layout.front.values.get("description")
    return text or (storable(summary).strip() if isinstance(summary, str) else "") or title


def _guess_kind(values: dict[str, Any], folders: list[str], tags: tuple[str, ...], found: _Mentions) -> Kind:
    """Try in order: its type, Cortex's tags and folders, a folder such as `decisions`, its observations."""
    folders = [name.lower() for name in reversed(folders)]
    observed = [kind_of(category, BASIC_MEMORY) for category in found.categories]
    kinds = (
        kind_of(values.get("type"), BASIC_MEMORY),
        *(kind_of(word, CORTEX) for word in (*tags, *folders)),
        *(kind_of(folder.removesuffix("s"), BASIC_MEMORY) for folder in folders),
        *(kind for kind in set(observed) if observed.count(kind) * 2 > len(observed)),
    )
    return next((kind for kind in kinds if kind not in (None, "fact")), None) or "fact"


def _read_time(value: object) -> float:
    with suppress(ValueError, OverflowError, OSError):
        return read_time(str(value), local=True) if value else 0.0
    return 0.0


def _unique(items: Iterable[str]) -> tuple[str, ...]:
    return tuple({word: None for item in items if (word := item.strip().removeprefix("#"))})


def _render_content(record: Record, old: Note | None) -> str:
    if old is None:
        return f"\n{record.body}\n"
    layout = old.layout
    heading = layout.heading
    if layout.title == old.record.title:
        heading = re.sub(r"#\s.*", lambda _: f"# {record.title}", heading, count=1)
    elif record.body != old.record.body:
        heading = ""  # It was a part of the text.
    if record.body == old.record.body:
        return heading + layout.text + layout.footer
    return (f"{heading}\n\n" if heading else "\n") + f"{record.body}\n{layout.footer}"


def _front_matter_values(record: Record, to_write: set[str], old: Note | None) -> dict[str, object]:
    values: dict[str, object] = {}
    for name, key in KEYS.items():
        if name in to_write:
            value = getattr(record, name)
            taken = old and not key.startswith(OWN) and (name in old.faults or OWN + key in old.layout.front.values)
            values[OWN + key if taken else key] = (
                format_iso(value) if name in TIMES else [*value] if name in LISTS else value
            )
    return values


def _assemble(layout: Layout, values: dict[str, object], content: str, *, verbatim: bool) -> bytes:
    marks = {f"{OWN}verbatim": verbatim, f"{OWN}conflict_markers": count_conflict_markers(content)}
    values |= {key: value for key, value in marks.items() if value or key in layout.front.values}
    return f"---\n{layout.front.with_values(values)}---\n{content}".replace("\n", layout.newline).encode()
