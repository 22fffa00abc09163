"""Bringing the index up to date with the transcripts. Much work is left to a process of its own."""

import multiprocessing
import os
import sqlite3
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from memdesk.db import batches
from memdesk.db.files import hold_lock
from memdesk.history import index, pruning
from memdesk.history.entries import Entry, Reading, Source, read, start_reader
from memdesk.hosts import all_hosts
from memdesk.hosts.protocol import Host
from memdesk.model.activity import Session
from memdesk.model.errors import BusyError, MemdeskError
from memdesk.runtime.processes import spawn
from memdesk.runtime.runtime import Runtime
from memdesk.state import capture_progress, origins, sessions
from memdesk.text.strings import storable
from memdesk.threads import in_thread
from memdesk.workspace import Workspace

Progress = Callable[[float, float], None]
"""Takes the bytes that are done, and their total."""

MAX_BYTES_IN_SERVICE = 2**20
"""More would keep the interpreter from the prompts for too long."""
_BYTES_FOR_POOL = 50 * 2**20
"""From this much on, other processes read and redact while this one writes."""
_MAX_POOL = 3
_LOCK_SECONDS = 3600


@dataclass(slots=True)
class _Transcript:
    """From `key` on, the fields are a row of the table `transcripts`."""

    host: Host
    path: Path
    size: int
    key: int
    session: str = ""
    folder: int = 0
    size_read: int = 0
    offset: int = 0
    ending: str = ""

    @property
    def unread(self) -> int:
        return abs(self.size - self.size_read)

    def save(self, db: sqlite3.Connection) -> None:
        row = (self.key, self.session, self.folder, self.size_read, self.offset, self.ending)
        db.execute("REPLACE INTO transcripts VALUES (?, ?, ?, ?, ?, ?)", row)


class _Work(NamedTuple):
    transcript: _Transcript
    workspace: Workspace
    project: str
    source: Source


class _TooMuchError(Exception):
    """More is waiting than the service should read itself."""


def locked(runtime: Runtime, wait: float = _LOCK_SECONDS) -> AbstractContextManager[None]:
    """Only one process changes the index at a time."""
    return hold_lock(runtime.home / "run" / "history.lock", wait, "Past sessions are being indexed. Try again later.")


def catch_up(
    runtime: Runtime, workspace: Workspace, progress: Progress | None = None, wait: float = _LOCK_SECONDS
) -> None:
    """Apply the folder rules and the retention, then read what is new. `progress` is first called before any work.

    Without `progress` nobody is waiting, so it keeps to one core.
    """
    may_pool, progress = progress is not None, progress or (lambda done, total: None)
    if not (settings := workspace.settings).history and not index.exists(runtime):
        return
    with locked(runtime, wait):
        pruning.prune_if_due(runtime, workspace, partial(progress, 0))
        if not (settings.history and settings.capture):
            return
        listed = _list_transcripts(runtime, workspace)
        waiting = [one for one in listed if one.unread]
        done, total = 0, sum(one.unread for one in waiting)
        progress(done, total)
        if not (allowed := _identify(runtime, workspace, waiting)):
            return
        folders = {work.transcript.folder for work in allowed}
        _mark_pauses(runtime, workspace, [one for one in listed if one.folder in folders])
        erasures = origins.erasures(runtime.queue)
        for work, reading in _with_readings(allowed, pooled=may_pool and total > _BYTES_FOR_POOL):
            done += work.transcript.unread
            while isinstance(reading, Reading) and _add(runtime, work, reading, erasures):
                reading = read(work.source._replace(offset=reading.end))
            if isinstance(reading, OSError):
                runtime.report("history", reading, quiet=True)
            progress(done, total)
        index.scrub(runtime)


def follow(runtime: Runtime, workspace: Workspace, wait: float = _LOCK_SECONDS) -> bool:
    """Catch up without slowing this process. Return whether that is done after about `wait` seconds."""

    def refuse_much(done: float, total: float) -> None:
        if total > MAX_BYTES_IN_SERVICE:
            raise _TooMuchError

    try:
        catch_up(runtime, workspace, refuse_much, wait)
    except BusyError:
        return False
    except _TooMuchError:
        env = {**workspace.caller.env, "MEMDESK_HOME": str(runtime.home)}
        process = spawn([sys.executable, "-P", "-E", "-m", "memdesk.history"], env, runtime.home)
        try:
            if process.wait(wait):
                raise MemdeskError("Indexing past sessions failed. Run `memdesk index` to see why.") from None
        except subprocess.TimeoutExpired:
            in_thread(process.wait)
            return False
    return True


def _list_transcripts(runtime: Runtime, workspace: Workspace) -> list[_Transcript]:
    with index.reading(runtime) as db:
        known = {row[0]: row[1:] for row in db.execute("SELECT * FROM transcripts")}
    paths = ((host, path) for host in all_hosts() for path in host.transcripts(workspace.caller))
    found = ((host, path, index.hashed(str(path))) for host, path in paths)
    return [_Transcript(host, path, host.size(path), key, *known.get(key, ())) for host, path, key in found]


def _identify(runtime: Runtime, workspace: Workspace, waiting: Sequence[_Transcript]) -> list[_Work]:
    """Return the transcripts that the folder rules allow, and note the others as read.

    A line that a fork repeats belongs to the session that is read first, and a fork is usually the longer one.
    """
    allowed, at = [], cache(workspace.at)
    for one in sorted(waiting, key=lambda one: one.size):
        try:
            origin = one.host.origin(one.path)
        except OSError as error:
            runtime.report("history", error, quiet=True)
            continue
        if origin:
            one.session, one.folder = origin.session, index.hashed(origin.folder)
            known, there = sessions.get(runtime.queue, one.session), at(origin.folder)
            if known and known.overrides:  # It may have begun under folder rules of its own.
                there = runtime.for_session(workspace, known, asker="user").at(origin.folder)
        if not (origin and there.rule.capture):
            with index.writing(runtime) as db:
                replace(one, size_read=one.size).save(db)
            continue
        if one.offset and one.ending != one.host.ending(one.path, one.offset):
            one.offset = 0  # It was rewritten.
        began = origin.started_at or runtime.now()
        source = Source(one.host.name, one.path, one.offset, str(there.root), began, there.has_stricter_folders)
        allowed.append(_Work(one, there, known.project if known else there.checkout.key or "", source))
    return sorted(allowed, key=lambda work: work.source.started_at)


def _with_readings(work: Sequence[_Work], *, pooled: bool) -> Iterator[tuple[_Work, Reading | OSError]]:
    """Yield each transcript with its first stretch."""
    if not pooled or (processes := min(os.cpu_count() or 1, _MAX_POOL)) == 1:
        yield from ((one, read(one.source)) for one in work)
        return
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), start_reader) as pool:
        try:
            for batch in batches(work, 100):  # So that readings cannot pile up in memory.
                yield from zip(batch, pool.map(read, [one.source for one in batch]), strict=True)
        except BrokenExecutor:
            raise MemdeskError("A process that read past sessions was ended. `memdesk index` goes on.") from None


def _add(runtime: Runtime, work: _Work, reading: Reading, erasures: Sequence[origins.Erasure]) -> bool:
    """Add what no folder rule, pause or erasure keeps out. Return whether more may follow."""
    one, there, project, _ = work
    if reading.end > one.size:  # It has grown since it was listed, perhaps in a pause.
        _mark_pauses(runtime, there, [one])
    entries, main = _unpaused(runtime, reading.entries), storable(str(there.main))
    withheld = there.withheld(reading.turns)
    times = [time for time in erasures if time.covers(one.session, project, main)]
    erased = [entry.uuid for entry in entries if any(time.since <= entry.at < time.until for time in times)]
    is_last = reading.end in (one.offset, one.size)
    one.offset, one.ending = reading.end, one.host.ending(one.path, reading.end)
    one.size_read = one.offset if not is_last or one.host.unread(one.path, one.offset) else one.size
    with index.writing(runtime) as db:
        db.executemany("INSERT OR IGNORE INTO erased VALUES (?)", [(index.hashed(uuid),) for uuid in erased])
        oldest = pruning.oldest_kept(index.get_state(db), there.settings, runtime.now())
        if new := index.unseen(db, (entry for entry in entries if entry.at >= oldest and entry.uuid not in withheld)):
            index.add_turns(db, (one.session, one.host.name, storable(str(there.folder)), main, project), new)
        # Read again under a new rule, a call may show a path that the index did not keep.
        shown = db.execute(f"SELECT id FROM turns WHERE line {index.IN_LIST}", [str(list(map(index.hashed, withheld)))])
        index.delete_turns(db, [id for (id,) in shown])
        one.save(db)
    return not is_last


def _mark_pauses(runtime: Runtime, workspace: Workspace, transcripts: Sequence[_Transcript]) -> None:
    """Have capture mark the paused lines of these sessions, of which one may be a fork of another."""
    by_id = {one.session: one for one in transcripts}
    for id in sessions.paused_among(runtime.queue, by_id):
        from memdesk.capture.excerpts import TranscriptReader  # Slow to import, and pauses are rare.

        session = Session(id=id, project="", folder="", transcript=str(by_id[id].path), host=by_id[id].host.name)
        TranscriptReader(runtime.queue, workspace, session).mark_pauses()


def _unpaused(runtime: Runtime, entries: Sequence[Entry]) -> list[Entry]:
    """Leave out what capture skipped. Earlier versions did not mark a plan, so the turn after it counts too."""
    lines = capture_progress.known_lines(runtime.queue, [entry.uuid for entry in entries])
    plans = {entry.uuid for entry, after in pairwise(entries) if entry.is_plan and lines.get(after.uuid)}
    return [entry for entry in entries if not lines.get(entry.uuid, entry.uuid in plans)]
