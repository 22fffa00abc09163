"""What one process keeps open for all the callers of one home."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from memdesk.config.caller import Caller
from memdesk.config.loading import load_settings
from memdesk.config.settings import Settings, Timeouts
from memdesk.db.migrations import Schema, migrate
from memdesk.db.sqlite import Database
from memdesk.hosts.project_env import without_project_env
from memdesk.model.activity import Fault, Project, Recall, Session
from memdesk.model.candidates import Actor
from memdesk.model.conversation import Brief
from memdesk.model.errors import MemdeskError, explain
from memdesk.model.records import Changes, Record, digest
from memdesk.repo.checkout import exact_place, git
from memdesk.runtime.jobs import Job, JobName, JobRunner
from memdesk.runtime.log import write_log
from memdesk.state import faults, projects, sessions
from memdesk.state.database import Queue, Transaction, open_queue, set_aside_if_damaged
from memdesk.stores.factory import open_store, sharing_key
from memdesk.stores.protocol import Store
from memdesk.team.choice import Team, choose_team
from memdesk.team.feed import TeamReader, Wait
from memdesk.team.guards import ask_about_guards, is_own_guard, withdraw_old_guards
from memdesk.team.review import Inbox
from memdesk.team.store import BothStores
from memdesk.text.strings import storable
from memdesk.workspace import Workspace
from memdesk_hooks.paths import SESSION_VARIABLES

if TYPE_CHECKING:  # These import numpy, which many commands do not need.
    from memdesk.search.embeddings import Embedder
    from memdesk.search.index import Index
    from memdesk.search.sync import IndexedStore

T = TypeVar("T")

_MODEL_VARIABLES = ("MEMDESK_DISTILLER", "MEMDESK_CLAUDE_MODEL", "MEMDESK_CLAUDE_ACCOUNT")


class Runtime:
    """The queue, stores, indexes and embedding models, each opened on first use, with the clock and the job runner."""

    def __init__(
        self, home: Path, jobs: JobRunner, clock: Callable[[], float] = time.time, timeouts: Timeouts | None = None
    ) -> None:
        self.home, self.jobs, self.now, self.timeouts = home, jobs, clock, timeouts or Timeouts()
        self.recent_recalls: deque[Recall] = deque(maxlen=100)
        """What hooks have just served, which a busy queue may not have recorded yet."""
        self.briefs: dict[str, Brief] = {}
        """By session, from when a compaction begins until it ends."""
        self._writer = ThreadPoolExecutor(1, "writer")
        self._queue: Queue | None = None
        self._queue_lock = threading.Lock()
        self._stores: dict[Hashable, Store] = {}
        self._indexes: dict[Hashable, Index] = {}
        self._databases: dict[Hashable, Database] = {}
        self._embedders: dict[Hashable, Embedder | None] = {}
        self._team_reader = TeamReader(self)
        self._open_locks: dict[Hashable, threading.Lock] = {}

    def for_folder(self, caller: Caller, *, hook: bool = False) -> Workspace:
        """Make the caller's workspace in their current folder.

        An agent's command runs wherever the agent has moved to. Outside git, it keeps the project of its session.
        """
        start = None
        if caller.is_agent and caller.session and not hook:
            session = sessions.get(self.queue, storable(caller.session))
            start = Path(session.folder) if session else None
        caller = without_project_env(caller, start)
        actor: Actor = "agent" if caller.is_agent else "person"
        here = Workspace(caller, actor, load_settings(caller), caller.cwd.resolve(), self._find_or_register)
        if start and start in here.folder.parents:
            at_start = here.at(start)
            if not (here.checkout.is_git or here.rule.off or at_start.rule.off):
                return here.at(here.folder, at_start.project)
        return here

    def for_project(self, workspace: Workspace, project: str) -> Workspace:
        """Move to the project's main checkout, unless the workspace is in that project already."""
        found = projects.get(self.queue, project)
        if found is None or (not workspace.rule.off and found.id == workspace.project.id):
            return workspace
        return workspace.at(found.main, found)

    def for_session(
        self, workspace: Workspace, session: Session, *, asker: Literal["hook", "sweep", "user"] = "hook"
    ) -> Workspace:
        """Move to the session's folder and project, with the variables that decide its capture.

        The session's own hook has them already. The sweep uses only the session's. A user's variables count where the
        session has none, and always for the choice of model.
        """
        env = dict(workspace.caller.env)
        if asker == "sweep":
            env = {name: value for name, value in env.items() if name not in SESSION_VARIABLES} | session.overrides
        elif asker == "user":
            env |= session.overrides | {name: env[name] for name in _MODEL_VARIABLES if name in env}
        if env != workspace.caller.env:
            caller = Caller(env, workspace.caller.cwd)
            workspace = replace(workspace, caller=caller, settings=load_settings(caller))
        return workspace.at(session.folder, projects.get(self.queue, session.project))

    def last_known_project(self, workspace: Workspace) -> Project:
        """Return the project that the folder had when git was last asked. Only a folder never seen starts git."""
        return projects.find_by_path(self.queue, exact_place(workspace.main)) or self._find_or_register(workspace)

    @property
    def queue(self) -> Queue:
        with self._queue_lock:
            if self._queue is None or self._queue.replaced():
                self._queue = open_queue(self.home)
            return self._queue

    def check_queue(self) -> None:
        """Set the queue aside if it is damaged. It is closed first, since Windows cannot rename an open file."""
        if self._queue:
            self._queue.close()
        set_aside_if_damaged(self.home)

    def store(self, workspace: Workspace, spec: str | None = None) -> Store:
        """Return the store that `spec` names. By default it is the configured ones, or SQLite in a `local` folder."""
        caller, settings, rule = workspace.caller, workspace.settings, workspace.rule
        chosen = spec or ("sqlite" if rule.local and not rule.off else settings.store)
        key = sharing_key(chosen, caller, settings)
        store = self._open_once(self._stores, key, lambda: open_store(chosen, caller, settings))
        team = None if spec else self.team(workspace)
        return BothStores(self, workspace, store, team) if team else store

    def team(self, workspace: Workspace) -> Team | None:
        settings = workspace.settings
        if not (settings.team_store or settings.team_folders) or workspace.rule.local:
            return None
        return choose_team(settings, workspace.caller, workspace.main)

    def team_store(self, workspace: Workspace, team: Team) -> Store:
        """Return the team store itself, with what the user has not accepted. Nothing in it may be given to an agent."""
        if team.repository and os.path.realpath(team.folder or "") != str(team.folder):
            raise MemdeskError(f"{team.folder} is behind a link, which memdesk does not follow. Make it a folder.")
        how = (team.spec, workspace.caller, workspace.settings)
        opener = partial(open_store, *how, team=True, in_repository=bool(team.repository))
        return self._open_once(self._stores, ("team", sharing_key(*how)), opener)

    def read_team(self, workspace: Workspace, wait: Wait) -> bool:
        """Bring the copy of the team store up to date, as far as `wait` allows. True if it has changed."""
        store = self.store(workspace)
        return isinstance(store, BothStores) and self._team_reader.read(store, workspace, wait)

    def review_guards(self, workspace: Workspace, page: Changes) -> None:
        """Put the guards that others have set in a shared `store` on the queue."""
        if self.store(workspace).identity != "sqlite":
            withdraw_old_guards(self.queue, page)
            guards = [one for one in page.records if one.guard and one.status == "active"]
            if not workspace.rule.off and (guards := [one for one in guards if not self.may_guard(workspace, one)]):
                ask_about_guards(
                    self.queue, Inbox(self.queue, workspace, self.last_known_project(workspace), self.now()), guards
                )

    def may_guard(self, workspace: Workspace, record: Record) -> bool:
        """Whether the user set or accepted the record's guard."""
        store = self.store(workspace)
        if store.identity == "sqlite" or (isinstance(store, BothStores) and store.team_records([record.id])):
            return True
        return is_own_guard(self.queue, record)

    def index(self, workspace: Workspace) -> "Index":
        """Return the index of the workspace's store, and have a job keep it up to date from now on."""
        from memdesk.search.index import Index
        from memdesk.search.index_file import start_from

        store = self.store(workspace)
        team, model = store.team if isinstance(store, BothStores) else None, workspace.settings.embedding_model
        path = own = self.home / "index" / f"{store.name.partition('+')[0]}-{digest((store.identity, model), 10)}.db"
        if team:
            path = own.with_name(f"{store.name}-{digest((store.identity + team.identity, model), 10)}.db")
        index = self._open_once(self._indexes, path, lambda: Index(start_from(own, path) if team else path, None))
        if store.poll_seconds:
            self.jobs.repeat(path, store.next_poll(), Job("sync", workspace))
        elif store.edited_outside and self.jobs.in_process:
            self.jobs.repeat(path, 0, Job("poll", workspace))
        if team and (self.jobs.in_process or not team.folder):
            self.jobs.repeat((path, "team"), self._team_reader.next_poll(team), Job("team", workspace))
        return index

    def database(self, name: str, schema: Schema) -> Database:
        """Return another file of the home. One that the user has deleted is made again."""

        def make() -> Database:
            migrate(database := Database(self.home / name), schema)
            return database

        if (known := self._databases.get(name)) and known.replaced():
            self._databases.pop(name, known).close()
        return self._open_once(self._databases, name, make)

    def indexed(self, workspace: Workspace) -> "IndexedStore":
        from memdesk.search.sync import IndexedStore

        return IndexedStore(self, workspace)

    def embedder(self, settings: Settings) -> "Embedder | None":
        """Return the embedding model, or None while it is off, not on this machine or damaged."""
        from memdesk.search.embeddings import Embedder, model_folder

        name = settings.embedding_model
        folder = None if name == "off" else model_folder(name, self.home / "models")
        if folder is None:
            return None

        def load() -> Embedder | None:
            try:
                return Embedder(folder)
            except MemdeskError as error:
                self.report("index", error)
                return None

        return self._open_once(self._embedders, (folder, folder.stat().st_mtime_ns), load)

    def enqueue(self, workspace: Workspace, job: JobName, *arguments: str) -> None:
        """Run a job in the background, as the workspace's caller."""
        self.jobs.start(Job(job, workspace, arguments))

    def write_soon(self, *writes: Callable[[Transaction], object]) -> None:
        """Make a hook's writes in one transaction, in order. When the queue is busy, they follow the hook's reply."""

        def run() -> None:
            with self.queue.transaction() as transaction:
                for write in writes:
                    write(transaction)

        future = self._writer.submit(run)
        if wait([future], self.timeouts.write).done:
            future.result()
        else:
            future.add_done_callback(lambda done: self.report("queue", error) if (error := done.exception()) else None)

    def flush(self, timeout: float | None = None) -> None:
        """Wait for the writes that `write_soon` and `report` have not finished."""
        wait([self._writer.submit(lambda: None)], timeout)

    def report(self, area: str, problem: BaseException | str, *, quiet: bool = False, repeating: bool = False) -> None:
        """Record a fault in the log and the queue. A `quiet` or `repeating` one is recorded at most once a minute."""
        message = problem if isinstance(problem, str) else explain(problem)
        fault = Fault(area=area, message=faults.clean_message(message), quiet=quiet, at=self.now())
        known = self._uncleared_faults() if quiet or repeating else []
        if any((one.area, one.message) == (area, fault.message) and abs(fault.at - one.at) < 60 for one in known):
            return
        write_log(self.home, area, problem)

        def run() -> None:
            with suppress(MemdeskError):  # If the queue is what fails, the next hook finds that out for itself.
                faults.add(self.queue, fault)

        with suppress(RuntimeError):  # The process is shutting down.
            wait([self._writer.submit(run)], self.timeouts.write)

    def clear_faults(self, area: str) -> None:
        """Close the area's faults. It writes only when there are some."""
        if any(fault.area == area for fault in self._uncleared_faults()):
            self.write_soon(lambda transaction: faults.clear(transaction, area))

    def close(self) -> None:
        self._writer.shutdown()
        for opened in (self._indexes, self._stores, self._databases):
            while opened:
                opened.popitem()[1].close()
        if self._queue:
            self._queue.close()

    def _open_once(self, opened: dict[Hashable, T], key: Hashable, make: Callable[[], T]) -> T:
        """Call `make` once for each key, however many threads ask. After a failure, the next call tries again."""
        if key not in opened:
            with self._open_locks.setdefault(key, threading.Lock()):
                if key not in opened:
                    opened[key] = make()
        return opened[key]

    def _uncleared_faults(self) -> list[Fault]:
        with suppress(MemdeskError):
            return faults.uncleared(self.queue)
        return []

    def _find_or_register(self, workspace: Workspace) -> Project:
        checkout = workspace.checkout
        if storable(str(checkout.main)) != str(checkout.main):
            raise MemdeskError("The name of this project's folder is not UTF-8 text. Rename the folder.")
        if found := projects.find(self.queue, checkout):
            return found
        cat_file = partial(git, workspace.caller, checkout.root, "cat-file", "-e")
        return projects.register(self.queue, checkout, has_commit=lambda commit: cat_file(commit) is not None)
