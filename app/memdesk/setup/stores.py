"""Choosing another store, and what `init` has found on this machine that the user may want to bring over."""

import shlex
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from memdesk.config.caller import Caller
from memdesk.config.loading import parse
from memdesk.config.settings import Settings
from memdesk.credentials.vectros import find_key
from memdesk.model.errors import MemdeskError
from memdesk.runtime.runtime import Runtime
from memdesk.state import faults
from memdesk.stores.factory import open_store
from memdesk.transfer.entries import Report
from memdesk.transfer.export import copy_store
from memdesk.transfer.folders import find_vault
from memdesk.transfer.vectros.setup import NodePackage, what_is_sent
from memdesk.workspace import Workspace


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


def copy_records(
    runtime: Runtime, workspace: Workspace, source: str, after: Settings, progress: Callable[[int], object]
) -> Report:
    """Call it before the setting changes, so that after a failure the same command can be run again."""
    new = replace(workspace, settings=after)
    try:
        receipt = copy_store(runtime, new, runtime.store(workspace, source), progress)
        runtime.indexed(new).read_changes()
    except MemdeskError as error:
        raise MemdeskError(f"{error} No setting was changed, and running this again goes on with the copy.") from error
    return receipt


def leave_store(runtime: Runtime) -> None:
    """Only the store that raised these faults could close them."""
    faults.clear(runtime.queue, "store", "notes", "search")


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


def hints(caller: Caller, settings: Settings, node: NodePackage | None, *, replaced: bool) -> list[str]:
    """Contacts nobody."""
    lines = []
    if node and not replaced:
        lines.append(
            f"Vectros's Node package still has {node.parts}. To take its place: `memdesk init --replace-node`."
        )
    if node and node.folder.is_dir():
        lines.append(f"To bring the Node package's queue over: `memdesk import {shlex.quote(str(node.folder))}`.")
    return [*lines, *_vectros(caller, settings), *_vault(caller)] if settings.store == "sqlite" else lines


def _vectros(caller: Caller, settings: Settings) -> list[str]:
    try:
        source = find_key(caller, settings, 3).source
        return [f"There is a Vectros key in {source}. To use it: `memdesk init --store vectros`.", what_is_sent(caller)]
    except MemdeskError:
        return []


def _vault(caller: Caller) -> list[str]:
    if not (vault := find_vault(caller)):
        return []
    use, read = shlex.quote(f"vault:{vault}"), shlex.quote(str(vault))
    return [
        f"There is a Markdown vault in {vault}. To keep records there: `memdesk init --store {use}`. "
        f"To copy its notes: `memdesk import {read}`."
    ]
