"""Which records must stay in the embedded store, by the rules of every folder and file that they touch."""

from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from memdesk.model.records import Record
from memdesk.state import origins, projects
from memdesk.state.database import Queue
from memdesk.workspace import Workspace


class LocalRecords:
    """Make one for each task, since it keeps what it has looked up."""

    def __init__(self, queue: Queue, workspace: Workspace) -> None:
        self._queue, self._workspace = queue, workspace
        # `allow_folders` says where memdesk works, and not where a file to import may lie.
        anywhere = replace(workspace, settings=replace(workspace.settings, allow_folders=()))
        self.is_local_path = cache(lambda path: anywhere.at(path).rule.local)
        self._is_local_folder = cache(lambda folder: workspace.at(folder).rule.local)

    def __contains__(self, record: Record) -> bool:
        """Whether its project, the folder that it came from or a file that it names is `local` or `off`."""
        settings = self._workspace.settings
        if not (settings.local_folders or settings.off_folders or settings.allow_folders):
            return False
        session_folder = self._session_folders.get(record.session or "")
        return (
            record.project in self.project_keys
            or record.id in self._ids
            or bool(session_folder and self._is_local_folder(session_folder))
            or bool(self.files_of(record))
        )

    def files_of(self, record: Record) -> list[str]:
        """List the files that the record names in `local` or `off` folders."""
        if not record.files:
            return []
        root = self._mains.get(record.project or "", self._workspace.main)
        return [name for name in record.files if "\0" not in name and self.is_local_path(root / name)]

    @cached_property
    def project_keys(self) -> set[str]:
        """The keys of the projects that are `local` or `off` as a whole."""
        return {key for key, main in self._mains.items() if self._is_local_folder(main)}

    @cached_property
    def _mains(self) -> dict[str, Path]:
        return {key: project.main for project in projects.list_all(self._queue) for key in project.keys}

    @cached_property
    def _ids(self) -> set[str]:
        written = origins.records_by_folder(self._queue).items()
        imported = {id for path, ids in origins.imports(self._queue) if self.is_local_path(path) for id in ids}
        return imported | {id for folder, ids in written if self._is_local_folder(folder) for id in ids}

    @cached_property
    def _session_folders(self) -> dict[str, str]:
        return origins.session_folders(self._queue)
