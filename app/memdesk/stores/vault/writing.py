"""A record as a note. Each is read back before it is saved, so what is written is what will be found."""

import re
import unicodedata
from contextlib import suppress

from memdesk.model.codec import FIELDS, LISTS, TIMES, digest, iso
from memdesk.model.errors import MemdeskError
from memdesk.model.records import NOTE_TYPES, Record
from memdesk.stores.vault.layout import Layout, conflict_markers, split
from memdesk.stores.vault.notes import KEYS, OWN, Note, read_note

_BLANK = Record(id="", title="", body="", version=0)
_STATED = ("id", "kind", "version", *TIMES)
_NAME_BYTES = 80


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
