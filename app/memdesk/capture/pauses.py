"""Keeps a pause for the sessions that ran no hook during it, as in an agent that is not wired or not yet trusted."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memdesk.capture.excerpts import read_to_end
from memdesk.hosts import all_hosts
from memdesk.hosts.protocol import Host, Origin
from memdesk.runtime.runtime import Runtime
from memdesk.state import capture_progress, key_values
from memdesk.text.strings import storable
from memdesk.workspace import Workspace

_COARSE_SECONDS = 2
"""How far a file's time may lag."""


@contextmanager
def switching(runtime: Runtime, workspace: Workspace, main: Path | None, *, on: bool) -> Iterator[None]:
    """Surround a pause's start or end, in that checkout or everywhere. Its end marks what was said as skipped."""
    key = storable(f"paused since {main or ''}")
    is_on = workspace.rule.capture if main else workspace.settings.capture  # `config set` may have ended a pause.
    since = None if is_on else key_values.get(runtime.queue, key, 0)
    if on and since:
        for host in all_hosts():
            for path in host.transcripts(workspace.caller):
                with suppress(OSError):
                    if host.modified(path) >= since - _COARSE_SECONDS and _began_in(workspace, host.origin(path), main):
                        _skip(runtime, host, path, since)
    yield
    key_values.put(runtime.queue, key, None if on else since or runtime.now())


def _began_in(workspace: Workspace, origin: Origin | None, main: Path | None) -> bool:
    if not (main and origin):
        return not main
    there = workspace.at(origin.folder)
    return there.main == main or there.folder.is_relative_to(main)


def _skip(runtime: Runtime, host: Host, path: Path, since: float) -> None:
    for turns in read_to_end(host, path):
        capture_progress.add_lines(runtime.queue, None, (turn.uuid for turn in turns if turn.at >= since), skipped=True)
