"""The pending candidates in order, kept up change by change so that a long backlog is never sorted again."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from operator import attrgetter

from memdesk.console.widgets.rows import Heading
from memdesk.model.candidates import Headline


@dataclass(slots=True)
class _Group:
    first: int
    """Its oldest candidate when it appeared. Groups keep their order as they are worked through."""
    members: dict[int, Headline] = field(default_factory=dict)
    rows: list[Headline | Heading] | None = None


class Backlog:
    def __init__(self) -> None:
        self.known: dict[int, Headline] = {}
        self.brackets: dict[int, str] = {}
        """In the order by worth, the signs that tie look-alikes together."""
        self._groups: dict[tuple[str, str], _Group] = {}
        self._project = ""
        self._names: dict[str, str] = {}
        self._cap: int | None = None

    def label(self, project: str, names: dict[str, str], cap: int | None) -> bool:
        """Set the project that comes first, and what the headings say. True when any of it is new."""
        if (project, names, cap) == (self._project, self._names, self._cap):
            return False
        self._project, self._names, self._cap = project, names, cap
        for group in self._groups.values():
            group.rows = None
        return True

    def put(self, headlines: Iterable[Headline]) -> None:
        for one in sorted(headlines, key=attrgetter("id")):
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

    def by_session(self, wanted: Callable[[Headline], bool] | None) -> list[Headline | Heading]:
        """This project first, and in each project the newest session."""
        rows: list[Headline | Heading] = []
        order = sorted(
            (place[0] != self._project, place[0], -group.first, place) for place, group in self._groups.items()
        )
        for *_, place in order:
            group = self._groups[place]
            group.rows = group.rows or self._rows(group)
            if wanted is None:
                rows += group.rows
            elif members := [row for row in group.rows if isinstance(row, Headline) and wanted(row)]:
                rows += [group.rows[0], *members]
        return rows

    def by_worth(self, order: list[list[int]], wanted: Callable[[Headline], bool] | None) -> list[Headline | Heading]:
        """What arrived after `order` was worked out comes last."""
        left = {id: one for id, one in self.known.items() if wanted is None or wanted(one)}
        rows: list[Headline | Heading] = []
        self.brackets = {}
        for group in order:
            if len(alike := [id for id in group if id in left]) > 1:
                self.brackets |= dict.fromkeys(alike, "│") | {alike[0]: "╭", alike[-1]: "╰"}
            rows += map(left.pop, alike)
        return [*rows, Heading("Arrived since"), *left.values()] if left else rows

    def _rows(self, group: _Group) -> list[Headline | Heading]:
        members = sorted(group.members.values())
        offered = max(one.offered_days for one in members)
        warning = f"day {offered} of {self._cap}" if self._cap and offered else ""
        return [Heading(self._names.get(members[0].project, ""), members[0].session[:8], warning), *members]
