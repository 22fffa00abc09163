"""Taking out of the index what the retention or a changed folder rule no longer allows."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from memdesk.config.settings import Settings
from memdesk.history import index
from memdesk.model.records import digest
from memdesk.runtime.runtime import Runtime
from memdesk.workspace import Workspace

DAY = 86_400
_BYTES_FOR_TURN = 5000


def oldest_kept(state: Mapping[str, Any], settings: Settings, now: float) -> float:
    """Count from the previous pruning, so that a briefly wrong clock loses nothing."""
    return min(float(state.get("pruned_at", now)), now) - settings.history_days * DAY


def prune_if_due(runtime: Runtime, workspace: Workspace, announce: Callable[[float], None]) -> None:
    """It is due daily, and when a setting has changed. `announce` first gets the work, in bytes of transcript."""
    settings, now = workspace.settings, runtime.now()
    with index.reading(runtime) as db:
        state = index.get_state(db)
        rules_changed = state.get("rules") != rules(settings)
        if not (rules_changed or abs(now - state["pruned_at"]) > DAY or state.get("unscrubbed")):
            return
        [(turns,)] = db.execute("SELECT count(*) FROM all_turns")
    announce(turns * _BYTES_FOR_TURN)
    with index.writing(runtime) as db:
        ids = [id for (id,) in db.execute("SELECT id FROM all_turns WHERE at < ?", [oldest_kept(state, settings, now)])]
        if rules_changed:
            # `pause --here` must lose nothing, so only a folder that is off is deleted. Other rules hide.
            unpaused = replace(settings, capture=True, no_recall_folders=())
            db.execute("UPDATE all_turns SET hidden = 0 WHERE hidden")
            only_off = replace(unpaused, no_capture_folders=(), local_folders=())
            ids += _left_out(db, replace(workspace, settings=only_off))
            hidden = list(_left_out(db, replace(workspace, settings=unpaused)))
            db.execute(f"UPDATE all_turns SET hidden = 1 WHERE id {index.IN_LIST}", [str(hidden)])
            db.execute("DELETE FROM transcripts")  # A looser rule lets more of them in, so they are read again.
        index.delete_turns(db, ids)
        index.set_state(db, rules=rules(settings), pruned_at=now)
    index.scrub(runtime)


def _left_out(db: sqlite3.Connection, workspace: Workspace) -> Iterator[int]:
    """Yield the turns of folders without capture, and those that reach into a stricter folder than their session's."""
    for number, folder in db.execute("SELECT number, folder FROM sessions").fetchall():
        there = workspace.at(folder)
        if not there.rule.capture:
            yield from index.read_turns(db, "id BETWEEN ? AND ?", index.id_range(number))
        elif there.has_stricter_folders:
            turns = index.read_turns(db, "id BETWEEN ? AND ?", index.id_range(number)).values()
            yield from map(int, there.withheld([replace(one, arguments=(one.file or one.command,)) for one in turns]))


def rules(settings: Settings) -> str:
    """Return a digest of the settings that pruning applies."""
    folders = (settings.off_folders, settings.allow_folders, settings.local_folders, settings.no_capture_folders)
    return digest((folders, settings.history_days), 16)
