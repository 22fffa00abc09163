"""The first argument of every use case."""

from collections.abc import Callable
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from sqlalchemy import Connection

from memdesk.claude.project_env import without_project_env
from memdesk.config.caller import Caller
from memdesk.config.folders import Rule, rule_for
from memdesk.config.loading import load_settings
from memdesk.config.settings import Settings
from memdesk.db.sqlite import Database
from memdesk.desk.resources import Resources
from memdesk.model.activity import Fault, Project
from memdesk.model.candidates import Actor
from memdesk.model.errors import MemdeskError, explain
from memdesk.model.records import Scope
from memdesk.model.text import storable
from memdesk.queue import faults, identities, projects, sessions
from memdesk.repo.checkout import Checkout, checkout_of, in_main
from memdesk.repo.git import git
from memdesk.stores.opening import open_store, sharing_key
from memdesk.stores.protocol import Store


@dataclass(frozen=True)
class Desk:
    """A caller, their settings and a folder. Cheap to make, made for one request, and opens things on first use."""

    caller: Caller
    settings: Settings
    resources: Resources
    folder: Path
    actor: Actor
    given_project: Project | None = None

    @classmethod
    def open(cls, caller: Caller, resources: Resources, *, for_hook: bool = False) -> Self:
        """An agent's command runs wherever the agent has moved to, so its session tells where it started."""
        folder, start = caller.cwd.resolve(), None
        if caller.is_agent and caller.session and not for_hook:
            with resources.queue.read() as db:
                start = Path(session.folder) if (session := sessions.get(db, storable(caller.session))) else None
        caller = without_project_env(caller, start)
        desk = cls(caller, load_settings(caller), resources, folder, "agent" if caller.is_agent else "person")
        if start and start in folder.parents and not (desk.checkout.is_git or desk.rule.off or desk.at(start).rule.off):
            return desk.as_project(desk.at(start).project)
        return desk

    def at(self, folder: Path | str) -> Self:
        """The same caller in another folder, under that folder's rules."""
        folder = Path(folder).resolve()
        return self if folder == self.folder else replace(self, folder=folder, given_project=None)

    def in_project(self, project: str) -> Self:
        """Here if this folder is of that project, else in the project's main checkout."""
        with self.queue.read() as db:
            found = projects.get(db, project)
        if found is None or (not self.rule.off and found.id == self.project.id):
            return self
        return self.at(found.main).as_project(found)

    def as_project(self, project: Project) -> Self:
        """Without asking the folder, which may be gone or may hold another repository by now."""
        return replace(self, given_project=project)

    def now(self) -> float:
        return self.resources.clock()

    @property
    def home(self) -> Path:
        return self.resources.home

    @cached_property
    def queue(self) -> Database:
        return self.resources.queue

    @cached_property
    def checkout(self) -> Checkout:
        return checkout_of(self.caller, self.folder)

    @cached_property
    def rule(self) -> Rule:
        return rule_for(self._here, self.settings, self.caller)

    def rule_inside(self, path: Path | str) -> Rule:
        """For a folder that the session has moved to, or a file that it touches: never looser than its own rule."""
        settings = self.settings
        restricting = settings.off_folders + settings.local_folders + settings.no_capture_folders
        if not path or self.rule.off or not (restricting or settings.no_recall_folders):
            return self.rule
        there = (self.folder / path).resolve()
        return rule_for((*self._here, there, in_main(self.caller, there)), settings, self.caller, admitted=True)

    def name_of(self, file: Path) -> str:
        """From the top of whichever of the repository's working trees holds it. Empty outside them."""
        path = in_main(self.caller, file.resolve())
        top = next(filter(path.is_relative_to, (self.checkout.main, self.checkout.root)), None)
        return path.relative_to(top).as_posix() if top else ""

    @cached_property
    def project(self) -> Project:
        """Refused in a folder that is off."""
        if self.given_project:
            return self.given_project
        self.require_on()
        if storable(str(self.checkout.main)) != str(self.checkout.main):
            raise MemdeskError("The name of this project's folder is not UTF-8 text. Rename the folder.")
        with self.queue.read() as db:
            if found := projects.find(db, self.checkout):
                return found
        with self.queue.write() as db:
            project = projects.register(db, self.checkout, self._has_commit)
            identities.save(db, self.home)
        return project

    @cached_property
    def store(self) -> Store:
        """The configured store, or the embedded one where the folder is `local`."""
        return self.store_named("sqlite" if self.rule.local and not self.rule.off else self.settings.store)

    def store_named(self, spec: str) -> Store:
        key = ("store", sharing_key(spec, self.caller, self.settings))
        return self.resources.shared(key, lambda: open_store(spec, self.caller, self.settings))

    def scope(self, *, widen: bool = False, **filters: Any) -> Scope:
        """This project and what applies everywhere or, widened, all projects."""
        return Scope(projects=None if widen else self.project.keys, **{"owner": self.actor == "person", **filters})

    def require_on(self) -> None:
        if self.rule.off:
            raise MemdeskError(
                f"memdesk is off in {self.folder}. Run it elsewhere, or change `off_folders` or `allow_folders`."
            )

    def later(self, job: Callable[..., object], *arguments: str) -> None:
        """Run the module-level function `job(desk, *arguments)` in the background, as this caller."""
        self.resources.jobs.start(self, job, *arguments)

    def note(self, write: Callable[[Connection], object]) -> None:
        """Write to the queue from a hook: at once, or behind the reply when other writers hold it."""

        def run() -> None:
            with self.queue.write() as db:
                write(db)

        future = self.resources.writer.submit(run)
        if wait([future], timeout=0.1).done:
            future.result()
        else:
            future.add_done_callback(lambda done: self.report("queue", error) if (error := done.exception()) else None)

    def report(self, area: str, problem: BaseException | str, *, quiet: bool = False) -> None:
        """Record a fault without waiting. Where the queue is what fails, the next hook will find that for itself."""
        message = problem if isinstance(problem, str) else explain(problem)
        recent = (one for one in self._open_faults() if abs(self.now() - one.at) < 60) if quiet else ()
        if any((one.area, one.message) == (area, message) for one in recent):
            return  # A state such as an outage, which every prompt would otherwise write again.
        fault = Fault(area=area, message=message, quiet=quiet, at=self.now())

        def run() -> None:
            with suppress(MemdeskError), self.queue.write() as db:
                faults.add(db, fault)

        with suppress(RuntimeError):  # The process is shutting down.
            wait([self.resources.writer.submit(run)], timeout=0.1)

    def all_clear(self, area: str) -> None:
        """Close the area's faults. Writes only when there are some."""
        if any(fault.area == area for fault in self._open_faults()):
            self.note(lambda db: faults.clear(db, area))

    def _open_faults(self) -> list[Fault]:
        """None where the queue is what fails."""
        with suppress(MemdeskError), self.queue.read() as db:
            return faults.uncleared(db)
        return []

    @cached_property
    def _here(self) -> tuple[Path, Path]:
        return self.folder, in_main(self.caller, self.folder)

    def _has_commit(self, commit: str) -> bool:
        return git(self.caller, self.checkout.root, "cat-file", "-e", commit) is not None
