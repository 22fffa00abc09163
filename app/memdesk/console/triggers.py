"""A record's triggers, as the console shows them and as a person types them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from memdesk.console.styled_text import hint, joined, line
from memdesk.console.theme import CODE, MUTED, WARN
from memdesk.console.widgets.text_pane import Block, facts, para, section
from memdesk.model.records import TRIGGERS, LaterTriggers, Record, has_triggers
from memdesk.text.strings import storable

MEANINGS = {
    "cues": "a phrase that a request would hold",
    "files": "a path or glob from the repository's root",
    "commands": "text that a shell command would hold",
    "errors": "text that a failure's output would hold",
}

_MAX_SHOWN = 50
_ITEM = re.compile(r'\s*(?:"(.*?)"\s*(?=,|$)|((?:\{[^{}]*\}|[^,])+))')


def split_list(text: str) -> tuple[str, ...]:
    """Split at commas, but not inside double quotes or a glob's braces."""
    items = ((quoted or plain).strip() for quoted, plain in _ITEM.findall(storable(text)))
    return tuple(dict.fromkeys(filter(None, items)))


def join_list(items: Iterable[str]) -> str:
    return ", ".join(item if split_list(item) == (item,) else f'"{item}"' for item in items)


def with_triggers(record: Record, **lists: Sequence[str]) -> Record:
    """Replace the lists that are named in `TRIGGERS`."""
    cues, files, commands, errors = (tuple(lists.get(name, getattr(record, name))) for name in TRIGGERS)
    return replace(record, cues=cues, files=files, commands=commands, errors=errors)


def with_later(record: Record, later: LaterTriggers | None) -> Record:
    """Return the record with a model's triggers as its own. Any of its own would otherwise displace them all."""
    if later is None or has_triggers(record):
        return record
    return with_triggers(record, **{name: getattr(later, name) for name in TRIGGERS})


def keep_one(record: Record) -> Record:
    """Make the title a cue if no trigger is left, since a model's triggers would take the place of those removed."""
    return record if has_triggers(record) else replace(record, cues=(record.title,))


def suggestions(record: Record, later: LaterTriggers | None) -> list[str]:
    """Return which of "pin" and "guard" a model suggests and the record lacks."""
    if later is None:
        return []
    pin = later.suggests_pin and not record.pinned
    guard = later.suggests_guard and bool(later.commands) and not record.guard
    return [name for name, suggested in (("pin", pin), ("guard", guard)) if suggested]


def blocks(record: Record, later: LaterTriggers | None = None, *, keys: bool = False) -> Iterator[Block]:
    """With `keys`, name the key that accepts a model's suggestion."""
    shown = with_later(record, later)
    yield from section("Triggers", "written by a model" if shown != record else "")
    yield from facts(
        *(
            (name.capitalize(), joined(line(text, CODE) for text in getattr(shown, name)[:_MAX_SHOWN]))
            for name in TRIGGERS
        ),
        ("Pinned", "given at the start of every session" if record.pinned else ""),
        ("Guard", "holds a matching command back once" if record.guard else ""),
    )
    if not has_triggers(shown) and not record.pinned:
        yield para(("None: its text alone decides when it is given.", MUTED))
    if suggested := suggestions(record, later):
        advice = f"The model suggests {' and '.join(f'a {name}' for name in suggested)}. "
        yield para((advice, WARN), hint("y", "accepts") if keys else "", lead=("▲ ", WARN))
