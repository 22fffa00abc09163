"""Bringing the index up to date with the transcripts. Much work is left to a process of its own."""

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from memdesk.db import batches
from memdesk.db.files import hold_lock
from memdesk.history import index, pruning
from memdesk.history.keeping import Entry, Reading, Source, read, read_or_error, start_reader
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
_NOTE_READ = "REPLACE INTO transcripts VALUES (?, ?, ?, ?, ?)"


@dataclass(slots=True)
class _Transcript:
    host: Host
    path: Path
    key: int
    size: int
    session: str = ""
    folder: int = 0
    size_read: int = 0
    offset: int = 0

    @property
    def unread(self) -> int:
        return abs(self.size - self.size_read)


_Work = tuple[_Transcript, Workspace, Source]


class _TooMuchError(Exception):
    pass


@contextmanager
def locked(runtime: Runtime, wait: float = _LOCK_SECONDS) -> Iterator[None]:
    """Only one process changes the index at a time."""
    with hold_lock(runtime.home / "run" / "history.lock", wait, "Past sessions are being indexed. Try again later."):
        yield


def catch_up(
    runtime: Runtime, workspace: Workspace, progress: Progress | None = None, wait: float = _LOCK_SECONDS
) -> None:
    """Apply the folder rules and the retention, then read what is new. `progress` is first called before any work.

    Without `progress` nobody is waiting, so it keeps to one core.
    """
    may_pool, progress = progress is not None, progress or (lambda done, total: None)
    settings = workspace.settings
    if not settings.history and not (runtime.home / index.FILE).exists():
        return
    with locked(runtime, wait):
        if pruning.is_due(runtime, settings):
            progress(0, 20 * os.path.getsize(runtime.home / index.FILE) * pruning.has_turns(runtime))
            pruning.prune(runtime, workspace)
        if not (settings.history and settings.capture):
            return
        listed = _list_transcripts(runtime, workspace)
        waiting = [one for one in listed if one.unread]
        done, total = 0, sum(one.unread for one in waiting)
        progress(done, total)
        allowed = _identify(runtime, workspace, waiting)
        for (one, there, source), reading in _with_readings(allowed, pooled=may_pool and total > _BYTES_FOR_POOL):
            if isinstance(reading, OSError):
                runtime.report("history", reading, quiet=True)
            else:
                _add_all(
                    runtime, there, one, source, reading, [other for other in listed if other.folder == one.folder]
                )
            done += one.unread
            progress(done, total)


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
    found = [
        (host, path, index.hashed(str(path))) for host in all_hosts() for path in host.transcripts(workspace.caller)
    ]
    return [_Transcript(host, path, key, host.size(path), *known.get(key, ())) for host, path, key in found]


def _identify(runtime: Runtime, workspace: Workspace, waiting: Sequence[_Transcript]) -> list[_Work]:
    """Return the transcripts that the folder rules allow, and note the others as read.

    A line that a fork repeats belongs to the session that is read first, and a fork is usually the longer one.
    """
    allowed, others, at = [], [], cache(workspace.at)
    for one in sorted(waiting, key=lambda one: one.size):
        origin = None
        with suppress(OSError):
            origin = one.host.origin(one.path)
        if origin:
            one.session, one.folder = origin.session, index.hashed(origin.folder)
        if origin and (there := at(origin.folder)).rule.capture:
            began, rules = origin.started_at or runtime.now(), there.has_stricter_folders
            allowed.append((one, there, Source(one.host.name, one.path, one.offset, str(there.root), began, rules)))
        else:
            others.append(one)
    if others:
        with index.writing(runtime) as db:
            db.executemany(_NOTE_READ, [(one.key, one.session, one.folder, one.size, one.offset) for one in others])
    return sorted(allowed, key=lambda work: work[2].started_at)


def _with_readings(work: Sequence[_Work], *, pooled: bool) -> Iterator[tuple[_Work, Reading | OSError]]:
    """Yield each transcript with its first stretch."""
    if not pooled or (processes := min(os.cpu_count() or 1, _MAX_POOL)) == 1:
        yield from ((one, read_or_error(one[2])) for one in work)
        return
    with multiprocessing.get_context("spawn").Pool(processes, start_reader) as pool:
        for batch in batches(work, 100):  # So that readings cannot pile up in memory.
            yield from zip(batch, pool.imap(read_or_error, [one[2] for one in batch]), strict=True)


def _add_all(
    runtime: Runtime,
    there: Workspace,
    one: _Transcript,
    source: Source,
    reading: Reading,
    beside: Sequence[_Transcript],
) -> None:
    """Add the stretch that has been read, and those after it."""
    while True:
        _mark_pauses(runtime, there, beside)
        known = sessions.get(runtime.queue, one.session)
        project, main = known.project if known else there.checkout.key or "", storable(str(there.main))
        entries = _admitted(runtime, there, reading, one.session, project, main)
        is_last = reading.end in (one.offset, one.size)
        with index.writing(runtime) as db:
            oldest = pruning.oldest_kept(index.get_state(db), there.settings, runtime.now())
            if entries := index.unseen(db, (entry for entry in entries if entry.at >= oldest)):
                row = (one.session, one.host.name, storable(str(there.folder)), main, project)
                db.execute("INSERT OR IGNORE INTO sessions VALUES (NULL, ?, ?, ?, ?, ?)", row)
                [(number,)] = db.execute("SELECT number FROM sessions WHERE id = ?", [one.session])
                index.add_turns(db, number, entries)
            db.execute(_NOTE_READ, (one.key, one.session, one.folder, one.size if is_last else 0, reading.end))
        if is_last:
            return
        one.offset = reading.end
        reading = read(source._replace(offset=reading.end))


def _mark_pauses(runtime: Runtime, workspace: Workspace, beside: Sequence[_Transcript]) -> None:
    """Have capture mark the paused lines of these sessions, of which one may be a fork of another."""
    by_id = {one.session: one for one in beside}
    for id in sessions.paused_among(runtime.queue, by_id):
        from memdesk.capture.excerpts import TranscriptReader  # Slow to import, and pauses are rare.

        session = Session(id=id, project="", folder="", transcript=str(by_id[id].path), host=by_id[id].host.name)
        TranscriptReader(runtime.queue, workspace, session).mark_pauses()


def _admitted(
    runtime: Runtime, there: Workspace, reading: Reading, session: str, project: str, main: str
) -> list[Entry]:
    """Return the entries that no folder rule, pause or erasure keeps out."""
    lines = capture_progress.known_lines(runtime.queue, [entry.uuid for entry in reading.entries])
    left_out = there.withheld(reading.turns) | {uuid for uuid, skipped in lines.items() if skipped}
    erased = [one for one in origins.erasures(runtime.queue) if one.covers(session, project, main)]
    return [
        entry
        for entry in reading.entries
        if entry.uuid not in left_out and not any(one.since <= entry.at < one.until for one in erased)
    ]
