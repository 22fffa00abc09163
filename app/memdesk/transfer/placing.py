"""Giving an imported record its project, its visibility and an id that is the same next time."""

from collections import Counter
from dataclasses import replace
from typing import Literal

from memdesk.desk import Desk
from memdesk.model.codec import derived_id
from memdesk.model.errors import MemdeskError
from memdesk.model.text import count, one_line
from memdesk.queue import projects
from memdesk.transfer.entries import Entry, Source
from memdesk.transfer.receipt import Receipt

Place = Literal["as given", "here", "everywhere"]


class Placer:
    def __init__(self, desk: Desk, source: Source, place: Place, receipt: Receipt) -> None:
        self._desk, self._place, self._receipt = desk, place, receipt
        self._default = None if place == "everywhere" else desk.project.key
        self._known = {name: known_key(desk, name) for name in source.projects}
        self._elsewhere: Counter[str] = Counter()
        if place == "as given" and len(self._known) == 1:
            [(name, key)] = self._known.items()
            if key is None and not _is_portable(name):
                self._known[name] = self._default
                receipt.notice(f"No project here is known as {one_line(name)}, so its records go to this one.")

    def place(self, entry: Entry) -> Entry:
        record = entry.record
        project = self._project(entry)
        visibility = record.visibility if entry.has_visibility else self._desk.settings.visibility
        moved = project != record.project
        if entry.has_id:
            id = record.id
        else:
            id = derived_id(project, entry.key or replace(record, visibility="private").content)
        earlier = (replace(old, id=id, project=project if moved else old.project) for old in entry.versions[:-1])
        latest = replace(record, id=id, project=project, visibility=visibility)
        return replace(entry, versions=(*earlier, latest), exact=entry.exact and not moved)

    def finish(self) -> None:
        if self._elsewhere:
            names = ", ".join(one_line(name, 60) for name, _ in self._elsewhere.most_common(5))
            more = f" and {len(self._elsewhere) - 5:,} more" if len(self._elsewhere) > 5 else ""
            self._receipt.notice(
                f"Other projects have {count(self._elsewhere.total(), 'record')} of these, recalled only there: "
                f"{names}{more}. `memdesk list --all` shows them. To use them in this project, import with --here."
            )

    def _project(self, entry: Entry) -> str | None:
        given = entry.record.project
        if not entry.has_project or self._place == "everywhere":
            return self._default
        if given is None:
            return None
        if self._place == "here":
            return given if given in self._desk.project.keys else self._default
        key = self._known.get(given) or given
        if key not in self._desk.project.keys:
            self._elsewhere[key] += 1
        return key


def known_key(desk: Desk, name: str) -> str | None:
    """The key for what this home knows by that key or, failing that, by that name."""
    with desk.queue.read() as db:
        if projects.get(db, name):
            return name
        try:
            return projects.named(db, name).key
        except MemdeskError:
            return None


def _is_portable(key: str) -> bool:
    """Whether a clone on this machine would be given that key."""
    return key.startswith("commit:") or ("/" in key and not key.startswith(("local:", "path:", "/")))
