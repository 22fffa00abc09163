"""Giving an imported record its project, its visibility and an id that is the same next time."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Literal

from memdesk.local_records import LocalRecords
from memdesk.model.activity import Project
from memdesk.model.records import Record, Visibility, derived_id
from memdesk.runtime.runtime import Runtime
from memdesk.state import projects
from memdesk.stores.protocol import all_records
from memdesk.text.strings import count, one_line
from memdesk.transfer.entries import Entry, Report, Source
from memdesk.workspace import Workspace

Place = Literal["as given", "here", "everywhere"]

SKIPPED_LOCAL = "from a folder that is local or off, whose records stay in the embedded store"
_UNKNOWN_PROJECT = "of a project in which memdesk has not been used; import again there, or add --here or --global"
_NOT_LOCAL = "of a project that does not use the embedded store; import again from a folder that is not local"
_MAX_LISTED = 5


class Placer:
    def __init__(self, runtime: Runtime, workspace: Workspace, source: Source, place: Place, report: Report) -> None:
        self._workspace, self._source, self._place, self._report = workspace, source, place, report
        self._store, self._here = runtime.store(workspace), workspace.project
        self._local = LocalRecords(runtime.queue, workspace)
        self._elsewhere: Counter[str] = Counter()
        known = [self._here, *projects.list_all(runtime.queue)]
        self._ids = {key: project.id for project in reversed(known) for key in project.keys}
        self._keys = {
            name: _key_for(name, known) or _key_for(now, known) or (now if now != name else None)
            for name, now in source.projects.items()
        }
        if place == "as given" and len(names := set(source.projects.values())) == 1:
            [name] = names
            # A clone on this machine would get the same key from its remote or its root commit.
            is_portable = name.startswith("commit:") or ("/" in name and not name.startswith(("local:", "path:", "/")))
            if _key_for(name, known) is None and not is_portable:
                self._keys = dict.fromkeys(self._keys, self._here.key)
                report.notice(f"No project here is known as {one_line(name)}, so its records go to this one.")

    def place(self, entry: Entry) -> Entry | None:
        """Return the entry with its project, visibility and id, or report why it is skipped and return None."""
        record = entry.record
        project = self._project(entry)
        if self._source.projects_are_folder_names and project in self._keys and self._keys[project] is None:
            self._report.skip(_UNKNOWN_PROJECT, str(project))
            return None
        given = record.project and (self._keys.get(record.project) or record.project)
        if reason := self._wrong_store_reason(entry, replace(record, project=given), project):
            self._report.skip(reason, record.title)
            return None
        if project and project not in self._here.keys:
            self._elsewhere[project] += 1
        moved = project != record.project
        visibility = record.visibility if entry.has_visibility else self._workspace.settings.visibility
        id = record.id if entry.has_id else self._id_for(entry, project, visibility)
        earlier = (replace(old, id=id, project=project if moved else old.project) for old in entry.versions[:-1])
        latest = replace(record, id=id, project=project, visibility=visibility)
        return replace(entry, versions=(*earlier, latest), exact=entry.exact and not moved)

    def finish(self) -> None:
        if self._elsewhere:
            names = ", ".join(one_line(name, 60) for name, _ in self._elsewhere.most_common(_MAX_LISTED))
            more = f" and {len(self._elsewhere) - _MAX_LISTED:,} more" if len(self._elsewhere) > _MAX_LISTED else ""
            self._report.notice(
                f"{count(self._elsewhere.total(), 'record')} will be recalled only in another project: {names}{more}. "
                "`memdesk list --all` shows them. To use them in this project, import with --here."
            )

    def _wrong_store_reason(self, entry: Entry, given: Record, placed: str | None) -> str | None:
        """Say why the record must not go to this folder's store, if so. `local` folders use the embedded store."""
        if self._workspace.settings.store == "sqlite":
            return None
        if self._workspace.rule.local:
            return (
                _NOT_LOCAL
                if placed and placed not in self._local.project_keys and placed not in self._here.keys
                else None
            )
        if entry.path and self._local.is_local_path(entry.path):
            return SKIPPED_LOCAL
        return SKIPPED_LOCAL if given in self._local or replace(given, project=placed) in self._local else None

    def _project(self, entry: Entry) -> str | None:
        given = entry.record.project
        if self._place == "everywhere" or (entry.has_project and given is None):
            return None
        if given is None or (self._place == "here" and given not in self._here.keys):
            return self._here.key
        return self._keys.get(given) or given

    def _id_for(self, entry: Entry, project: str | None, visibility: Visibility) -> str:
        """Derive the id from the project's id, which outlasts its key, unless the entry itself gives the key."""
        record = entry.record
        project_id = project and self._ids.get(project, project)
        if entry.key:
            placed = replace(record, project=project, visibility=visibility)
            return self._ids_by_content.get(hash(placed.content)) or derived_id(project_id, entry.key)
        unplaced = replace(record, project=None) if record.project else record
        return derived_id(project if project == record.project else project_id, unplaced.content)

    @cached_property
    def _ids_by_content(self) -> dict[int, str]:
        """Used to find a note that was imported under another name, or from another copy of its folder."""
        return {hash(record.content): record.id for record in all_records(self._store)}


def _key_for(name: str, known: list[Project]) -> str | None:
    """Resolve a project's key or name to a key. A shared name resolves only to the current project, `known[0]`."""
    if any(name in project.keys for project in known):
        return name
    named = [project for project in known if name in (project.name, project.main.name)]
    return named[0].key if len(named) == 1 or known[0] in named else None
