"""What an import reads, and the report of what it did."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from memdesk.model.records import Record
from memdesk.stores.protocol import Store
from memdesk.text.strings import count, one_line

Progress = Callable[[float, float | None], object]
"""Told how many are done and, where known, the total."""

_PAGE = 1000

_EXAMPLES = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    versions: tuple[Record, ...]
    """Oldest first."""
    key: str | None = None
    """What the source calls it, whatever it comes to say. Without this or an id, it is known by its content."""
    has_id: bool = False
    has_project: bool = False
    has_visibility: bool = False
    exact: bool = False
    """It was read from a memdesk store, so a record with its id and its time of creation is the same record."""

    @property
    def record(self) -> Record:
        return self.versions[-1]


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    name: str
    entries: Iterable[Entry]
    cited: Iterable[Entry] = ()
    """Read once more: those of its entries with an id, to which others may refer."""
    total: int | None = None
    projects: Mapping[str, str] = field(default_factory=dict)
    """Those that its entries name, each with what that project was called when the source was made."""
    names_folders: bool = False
    """Its projects are folders' names, which mean nothing until memdesk has been used in that folder."""
    unreviewed: bool = False
    """A model wrote it, and no person has read it."""


def every_record(store: Store) -> Iterator[Record]:
    """Whatever its status. One that changes meanwhile comes once."""
    seen: set[str] = set()
    cursor, more = "", True
    while more:
        page = store.changes(cursor, _PAGE)
        cursor, more = page.cursor, page.more
        for record in page.records:
            if record.id not in seen:
                seen.add(record.id)
                yield record


@dataclass(slots=True, kw_only=True)
class Report:
    source: str = ""
    """What was read, in words: `JSON Lines`, `the sqlite store`."""
    dry_run: bool = False
    stored: int = 0
    updated: int = 0
    queued: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    """By reason, which reads on from "3 skipped:"."""
    examples: dict[str, list[str]] = field(default_factory=dict)
    """The first few things skipped for each reason."""
    notices: list[str] = field(default_factory=list)
    """Whole sentences: what was lost or put elsewhere, and the next step."""

    def skip(self, reason: str, example: str = "", *, times: int = 1) -> None:
        if times:
            self.skipped[reason] += times
        shown = self.examples.get(reason, [])
        if example and len(shown) < _EXAMPLES and (line := one_line(example, 400)) not in shown:
            self.examples[reason] = [*shown, line]

    def notice(self, text: str) -> None:
        if text not in self.notices:
            self.notices.append(text)

    def lines(self) -> list[str]:
        counts = {"stored": self.stored, "updated": self.updated, "queued for review": self.queued}
        verb = "would be " if self.dry_run else ""
        done = [f"{count(number, 'record')} {verb}{what}" for what, number in counts.items() if number]
        lines = [f"{f'From {self.source}: ' if self.source else ''}{', '.join(done) or 'nothing new'}."]
        for reason, number in self.skipped.most_common():
            lines.append(f"{number:,} skipped: {reason}.")
            lines += [f"  {example}" for example in self.examples.get(reason, ())]
        return lines + self.notices

    def to_json(self) -> dict[str, Any]:
        reasons = [
            {"reason": reason, "count": number, "examples": self.examples.get(reason, [])}
            for reason, number in self.skipped.most_common()
        ]
        return {
            "source": self.source,
            "dry_run": self.dry_run,
            "stored": self.stored,
            "updated": self.updated,
            "queued": self.queued,
            "skipped": self.skipped.total(),
            "reasons": reasons,
            "notices": self.notices,
        }
