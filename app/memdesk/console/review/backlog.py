"""The pending candidates, kept grouped by project and session so that a change re-sorts only its group."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from operator import attrgetter

from memdesk.console.widgets.rows import Heading
from memdesk.model.candidates import CandidateSummary
from memdesk.model.session_ids import short_id


@dataclass(slots=True)
class _Group:
    first: int
    """The id of its first candidate. It never changes, so groups keep their order during a review."""
    members: dict[int, CandidateSummary] = field(default_factory=dict)
    rows: list[CandidateSummary | Heading] | None = None


class Backlog:
    def __init__(self) -> None:
        self.known: dict[int, CandidateSummary] = {}
        self.brackets: dict[int, str] = {}
        """In the order by worth, the bracket drawn beside each of a group of similar candidates."""
        self.alike: dict[int, list[int]] = {}
        """For each of those, the listed candidates of its group."""
        self._groups: dict[tuple[str, str], _Group] = {}
        self._project = ""
        self._names: dict[str, str] = {}
        self._cap_days: int | None = None

    def label(self, project: str, names: dict[str, str], cap_days: int | None) -> bool:
        """Set the project that comes first, and what the headings say. Return whether anything changed."""
        if (project, names, cap_days) == (self._project, self._names, self._cap_days):
            return False
        self._project, self._names, self._cap_days = project, names, cap_days
        for group in self._groups.values():
            group.rows = None
        return True

    def put(self, summaries: Iterable[CandidateSummary]) -> None:
        for one in sorted(summaries, key=attrgetter("id")):
            if (old := self.known.get(one.id)) and (old.project, old.session) != (one.project, one.session):
                self.drop([one.id])
            if (group := self._groups.get((one.project, one.session))) is None:
                group = self._groups[one.project, one.session] = _Group(one.id)
            self.known[one.id] = group.members[one.id] = one
            group.rows = None

    def drop(self, ids: Iterable[int]) -> None:
        for id in ids:
            if one := self.known.pop(id, None):
                group = self._groups[one.project, one.session]
                del group.members[id]
                group.rows = None
                if not group.members:
                    del self._groups[one.project, one.session]

    def by_session(self, matches: Callable[[CandidateSummary], bool] | None) -> list[CandidateSummary | Heading]:
        """List this project first, and in each project the newest session first."""
        rows: list[CandidateSummary | Heading] = []
        self.alike = {}
        order = sorted((key[0] != self._project, key[0], -group.first, key) for key, group in self._groups.items())
        for *_, key in order:
            group = self._groups[key]
            group.rows = group.rows or self._rows(group)
            if matches is None:
                rows += group.rows
            elif members := [row for row in group.rows if isinstance(row, CandidateSummary) and matches(row)]:
                rows += [group.rows[0], *members]
        return rows

    def by_worth(
        self, order: list[list[int]], matches: Callable[[CandidateSummary], bool] | None
    ) -> list[CandidateSummary | Heading]:
        """List the candidates in `order`, then those that arrived since it was computed."""
        remaining = {id: one for id, one in self.known.items() if matches is None or matches(one)}
        rows: list[CandidateSummary | Heading] = []
        self.brackets, self.alike = {}, {}
        for group in order:
            if len(alike := [id for id in group if id in remaining]) > 1:
                self.brackets |= dict.fromkeys(alike, "│") | {alike[0]: "╭", alike[-1]: "╰"}
                self.alike |= dict.fromkeys(alike, alike)
            rows += map(remaining.pop, alike)
        return [*rows, Heading("Arrived since"), *remaining.values()] if remaining else rows

    def _rows(self, group: _Group) -> list[CandidateSummary | Heading]:
        members = sorted(group.members.values())
        offered = max(one.offered_days for one in members)
        warning = f"day {offered} of {self._cap_days}" if self._cap_days and offered else ""
        return [Heading(self._names.get(members[0].project, ""), short_id(members[0].session), warning), *members]
