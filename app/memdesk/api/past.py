"""Reading what was there before memdesk: past sessions and instruction files.

It takes minutes and reports as it goes, so it runs in the caller's process and not as a request to the service.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from memdesk.api.client import Client
from memdesk.capture import backfill
from memdesk.hosts import all_hosts
from memdesk.hosts.adapter import Adapter
from memdesk.hosts.instructions import instruction_file
from memdesk.model.activity import Capture
from memdesk.model.errors import MemdeskError
from memdesk.runtime.runtime import Runtime
from memdesk.transfer.entries import Report
from memdesk.transfer.importer import import_source, index_imported
from memdesk.transfer.instructions import find_instructions, is_users_file, name_of
from memdesk.transfer.sources import open_path
from memdesk.workspace import Workspace


class _StoppedError(Exception):
    """The user has asked to stop."""


@dataclass
class Past:
    """What `find` found. The counts grow while `read` runs in another thread."""

    runtime: Runtime
    workspace: Workspace
    project: str
    """The name of the one project that was searched, or empty for all."""
    sessions: list[backfill.PastTranscript]
    files: list[tuple[Workspace, Path]]
    """The instruction files that hold new lessons, each with its project."""
    stopping: threading.Event = field(default_factory=threading.Event)
    sessions_read: int = 0
    proposed: int = 0

    @classmethod
    def find(cls, client: Client, *, widen: bool) -> Self:
        """Search this project, or all of them with `widen` or where this one has no session to read."""
        runtime, here = client.runtime, client.workspace()
        sessions = [] if widen or here.rule.off else backfill.past_sessions(runtime, here, here.project.id, None, None)
        project = here.project.name if sessions else ""
        sessions = sessions or backfill.past_sessions(runtime, here, None, None, None)
        roots = [here.root, *(past.workspace.main for past in sessions if not project)]
        places = [there for there in map(here.at, dict.fromkeys(roots)) if there.rule.capture and there.folder.is_dir()]
        files = [(there, _project_files(there)) for there in places]
        files += [(there, _own_files(there)) for there in places[:1]]
        found = [(there, path) for there, paths in files for path in paths if _has_new_lessons(runtime, there, path)]
        return cls(runtime, here, project, sessions, found)

    @property
    def is_empty(self) -> bool:
        return not (self.sessions or self.files)

    @property
    def file_names(self) -> list[str]:
        return [name_of(self.workspace, path) for _, path in self.files]

    def estimates(self) -> Iterator[backfill.Estimate]:
        """Yield the cost of each session in turn. No model is called."""
        return map(backfill.estimate, self.sessions)

    def read(self, with_model: bool, warn: Callable[[str], object]) -> bool:
        """Queue the lessons as candidates. Return False if `stopping` ended it early; what was read is kept."""

        def check(*_: object) -> None:
            if self.stopping.is_set():
                raise _StoppedError

        def distill(past: backfill.PastTranscript, number: int) -> list[Capture]:
            check()
            done = backfill.distill_past(self.runtime, past if with_model else past.for_rules(), check)
            self.sessions_read, self.proposed = number + 1, self.proposed + sum(one.proposed for one in done)
            return done

        with suppress(_StoppedError):
            for there, path in self.files:
                check()
                self.proposed += _import(self.runtime, there, path, Report())
            backfill.distill_each(self.runtime, self.sessions, distill, warn)
            return True
        return False


def _project_files(workspace: Workspace) -> list[Path]:
    """Only a repository is searched in depth. Any other folder may be a whole disk, or the user's home."""
    if workspace.checkout.is_git and workspace.root != workspace.caller.user_home:
        return find_instructions(workspace, workspace.root)
    return sorted(filter(Path.is_file, {workspace.root / instruction_file(host.name) for host in all_hosts()}))


def _own_files(workspace: Workspace) -> list[Path]:
    """List the user's own instruction files. They apply in every project, so any workspace will do."""
    caller = workspace.caller
    others = (host.folder(caller) / instruction_file(host.name) for host in all_hosts() if isinstance(host, Adapter))
    own = [path for path in others if path.is_file() and is_users_file(workspace, path)]
    return find_instructions(workspace, caller.claude_dir.resolve()) + own


def _has_new_lessons(runtime: Runtime, workspace: Workspace, path: Path) -> bool:
    """A link out of the repository is not followed, since a clone could name any of the user's files."""
    inside = path.resolve().is_relative_to(workspace.root) or is_users_file(workspace, path)
    if inside and workspace.rule_inside(path).capture:
        with suppress(MemdeskError, OSError):
            return bool(_import(runtime, workspace, path, Report(dry_run=True)))
    return False


def _import(runtime: Runtime, workspace: Workspace, path: Path, report: Report) -> int:
    """Return how many lessons were queued."""
    with open_path(runtime, workspace, path, report, _no_progress) as [source]:
        import_source(runtime, workspace, source, report, review=True, place="as given", progress=_no_progress)
    index_imported(runtime, workspace, report, _no_progress)
    return report.queued


def _no_progress(done: float, total: float | None) -> None: ...
