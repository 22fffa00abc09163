"""What a transfer did, or would do."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from memdesk.model.text import count, one_line

_EXAMPLES = 20


@dataclass(slots=True, kw_only=True)
class Receipt:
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
