"""Taking out of the index what the retention or a changed folder rule no longer allows."""

import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from memdesk.config.settings import Settings
from memdesk.history import index
from memdesk.model.records import digest
from memdesk.runtime.runtime import Runtime
from memdesk.workspace import Workspace

DAY = 86_400


def is_due(runtime: Runtime, settings: Settings) -> bool:
    with index.reading(runtime) as db:
        state = index.get_state(db)
    return not obeys(state, settings) or abs(runtime.now() - state["pruned_at"]) > DAY or bool(state.get("unscrubbed"))


def obeys(state: Mapping[str, Any], settings: Settings) -> bool:
    """Whether the index was last pruned under these settings."""
    return state.get("rules") == _rules(settings)


def has_turns(runtime: Runtime) -> bool:
    with index.reading(runtime) as db:
        return db.execute("SELECT 1 FROM turns").fetchone() is not None


def oldest_kept(state: Mapping[str, Any], settings: Settings, now: float) -> float:
    """Count from the previous pruning, so that a briefly wrong clock loses nothing."""
    return min(float(state.get("pruned_at", now)), now) - settings.history_days * DAY


def prune(runtime: Runtime, workspace: Workspace) -> None:
    settings, now = workspace.settings, runtime.now()
    with index.writing(runtime) as db:
        state = index.get_state(db)
        ids = [id for (id,) in db.execute("SELECT id FROM turns WHERE at < ?", [oldest_kept(state, settings, now)])]
        if not obeys(state, settings):
            ids += _forbidden(db, workspace)
            db.execute("DELETE FROM transcripts")  # A looser rule lets more of them in, so they are read again.
        index.delete_turns(db, ids)
        index.set_state(db, rules=_rules(settings), pruned_at=now)
    index.scrub(runtime)


def _forbidden(db: sqlite3.Connection, workspace: Workspace) -> Iterator[int]:
    """Yield the turns of folders that are off, and those that reach into a stricter folder than their session's.

    `pause --here` must lose nothing, so `no_capture_folders` deletes nothing: a search leaves its sessions out.
    """
    unpaused = replace(workspace.settings, capture=True, no_capture_folders=(), no_recall_folders=())
    workspace = replace(workspace, settings=unpaused)
    for number, folder in db.execute("SELECT number, folder FROM sessions").fetchall():
        there = workspace.at(folder)
        if there.rule.off or there.has_stricter_folders:
            turns = index.read_turns(db, "id BETWEEN ? AND ?", index.id_range(number))
            calls = [replace(turn, arguments=(turn.file or turn.command,)) for turn in turns.values()]
            yield from turns if there.rule.off else map(int, there.withheld(calls))


def _rules(settings: Settings) -> str:
    folders = (settings.off_folders, settings.allow_folders, settings.local_folders, settings.no_capture_folders)
    return digest((folders, settings.history_days), 16)
