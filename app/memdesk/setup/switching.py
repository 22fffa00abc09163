"""Choosing another store."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from memdesk.config.caller import Caller
from memdesk.config.loading import parse
from memdesk.config.settings import Settings
from memdesk.desk import Desk
from memdesk.model.errors import MemdeskError
from memdesk.queue import faults
from memdesk.recall.library import read_changes
from memdesk.stores.opening import open_store
from memdesk.transfer.copying import copy_store
from memdesk.transfer.receipt import Receipt


def store_spec(caller: Caller, typed: str, option: str) -> str:
    """A vault's folder is made absolute, since the setting is read from everywhere."""
    spec: str = parse("store", typed, option)
    return f"vault:{caller.path(spec.removeprefix('vault:'))}" if spec.startswith("vault:") else spec


def store_name(spec: str) -> str:
    """Fit to print: a PostgreSQL URL may hold a password."""
    return "postgresql://…" if spec.startswith("postgres") else spec


def try_store(caller: Caller, settings: Settings) -> list[str]:
    """Its problems short of failure. Raises when it cannot be used."""
    try:
        with closing(open_store(settings.store, caller, settings)) as store:
            return store.check()
    except MemdeskError as error:
        raise MemdeskError(f"{error} Nothing was changed.") from error


def copy_records(desk: Desk, source: str, after: Settings, progress: Callable[[int], object]) -> Receipt:
    """Call it before the setting changes, so that after a failure the same command can be run again."""
    new = replace(desk, settings=after)
    try:
        receipt = copy_store(new, desk.store_named(source), progress)
        read_changes(new)
    except MemdeskError as error:
        raise MemdeskError(f"{error} No setting was changed, and running this again goes on with the copy.") from error
    return receipt


def leave_store(desk: Desk) -> None:
    """Only the store that raised these faults could close them."""
    with desk.queue.write() as db:
        faults.clear(db, "store", "notes", "search")


def may_hold_records(caller: Caller, settings: Settings, *, look: bool) -> bool:
    """Without `look`, the store is not opened."""
    if settings.store == "sqlite" and not (caller.home / "store.db").exists():
        return False
    if not look:
        return True
    try:
        with closing(open_store(settings.store, caller, settings)) as store:
            page = store.changes("", 100)
    except MemdeskError:
        return True
    return bool(page.records or page.more)
