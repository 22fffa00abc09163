"""What an import reads, and the report of what it did."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from memdesk.model.records import Record
from memdesk.text.strings import count, one_line

Progress = Callable[[float, float | None], object]
"""Called with the number of items done, and the total if it is known."""

_MAX_EXAMPLES = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    versions: tuple[Record, ...]
    """Oldest first."""
    key: str | None = None
    """Its name in the source, which survives edits. An entry with neither key nor id is identified by its content."""
    has_id: bool = False
    has_project: bool = False
    has_visibility: bool = False
    exact: bool = False
    """Whether it came from a memdesk store. If so, a record with the same id and creation time is the same record."""
    by_agent: bool = False
    """Whether an agent imports it. If so, it neither sets nor changes a pin or a guard."""
    path: Path | None = None
    """The file that it was read from."""
    modified: float = 0.0
    """When a note's file last changed. Editors leave the dates in a note as they are."""

    @property
    def record(self) -> Record:
        return self.versions[-1]


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    name: str
    entries: Iterable[Entry]
    referenced: Iterable[Entry] = ()
    """A separate pass over the entries that have an id, which other entries may link to."""
    total: int | None = None
    projects: Mapping[str, str] = field(default_factory=dict)
    """Maps each project that the entries name to the key it had when the source was written."""
    projects_are_folder_names: bool = False
    """If so, a project can be matched only once memdesk has been used in its folder."""
    unreviewed: bool = False
    """Whether a model wrote it or memdesk split it, and no person has reviewed the result."""


@dataclass(slots=True, kw_only=True)
class Report:
    source: str = ""
    """What was read, in words: `JSON Lines`, `the sqlite store`."""
    dry_run: bool = False
    stored: int = 0
    updated: int = 0
    queued: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    """Counts by reason. A reason is printed after "3 skipped:"."""
    examples: dict[str, list[str]] = field(default_factory=dict)
    """The first few things skipped for each reason."""
    notices: list[str] = field(default_factory=list)
    """Whole sentences: what was lost or put elsewhere, and the next step."""

    def skip(self, reason: str, example: str = "", *, times: int = 1) -> None:
        if times:
            self.skipped[reason] += times
        shown = self.examples.get(reason, [])
        if example and len(shown) < _MAX_EXAMPLES and (line := one_line(example, 400)) not in shown:
            self.examples[reason] = [*shown, line]

    def notice(self, text: str) -> None:
        if text not in self.notices:
            self.notices.append(text)

    def lines(self) -> list[str]:
        counts = {"stored": self.stored, "updated": self.updated, "queued for review": self.queued}
        verb = "would be " if self.dry_run else ""
        done = [f"{count(number, 'record')} {verb}{what}" for what, number in counts.items() if number]
        prefix = f"From {self.source}: " if self.source else ""
        lines = [f"{prefix}{', '.join(done) or 'nothing new'}."]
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
