"""Switching to another store, and finding other tools' data that the user may want to bring over."""

import shlex
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from memdesk.config.caller import Caller
from memdesk.config.loading import parse
from memdesk.config.settings import Settings
from memdesk.credentials.vectros import find_key
from memdesk.model.errors import MemdeskError
from memdesk.repo.checkout import is_working_tree, locate
from memdesk.repo.team_vaults import vault_offer
from memdesk.runtime.runtime import Runtime
from memdesk.state import candidates, faults
from memdesk.stores.factory import open_store
from memdesk.stores.protocol import all_records
from memdesk.team.choice import choose_team, team_at
from memdesk.team.guards import GUARD, note_own_guards
from memdesk.text.strings import count
from memdesk.transfer.entries import Report
from memdesk.transfer.export import copy_store, count_private
from memdesk.transfer.folders import find_vault
from memdesk.transfer.importer import note_store
from memdesk.transfer.vectros.setup import NodePackage, what_is_sent
from memdesk.workspace import Workspace


def parse_store(caller: Caller, typed: str, option: str) -> str:
    """Return the `store` setting. A vault's folder is made absolute, since the setting applies in every folder."""
    spec: str = parse("store", typed, option)
    return f"vault:{caller.path(spec.removeprefix('vault:'))}" if spec.startswith("vault:") else spec


def store_name(spec: str) -> str:
    """Return a name that is safe to print: a PostgreSQL URL may hold a password."""
    return "postgresql://…" if spec.startswith("postgres") else spec


def try_store(caller: Caller, settings: Settings) -> list[str]:
    """Open the store and return its warnings. Raises when it cannot be used."""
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
        note_store(runtime, workspace, source)
        note_store(runtime, new, after.store)
        if source == "sqlite":  # Nobody else sets guards there.
            note_own_guards(runtime.queue, all_records(runtime.store(workspace, source)))
        report = copy_store(runtime, new, runtime.store(workspace, source), progress)
        runtime.indexed(new).read_changes()
    except MemdeskError as error:
        raise MemdeskError(f"{error} No setting was changed, and running this again goes on with the copy.") from error
    return report


def shows_private_records(spec: str) -> bool:
    """Whether all who have access to the store can read its private records. This does not open it."""
    return spec == "vectros" or spec.startswith("vault:")


def is_in_git(caller: Caller, spec: str) -> bool:
    """Whether the store is a vault whose notes git would pass on."""
    vault = team_at(spec, caller)
    return bool(vault.repository or (vault.folder and is_working_tree(vault.folder)))


def private_records_warning(runtime: Runtime, workspace: Workspace, source: str, target: str) -> str:
    """Say how many private records a copy would put where others may read them, or nothing if it is none."""
    number = count_private(runtime, workspace, runtime.store(workspace, source))
    place = "tenant" if target == "vectros" else "folder"
    warning = (
        f"{target} would hold {count(number, 'private record')}, which anyone with access to that {place} can read."
    )
    return warning if number else ""


def clear_store_faults(runtime: Runtime) -> None:
    """Call it after a change of store, since the old one can no longer clear its own faults.

    What waits from a team store is withdrawn too. A team store that is still in use queues it again.
    """
    faults.clear(runtime.queue, "store", "notes", "search", "team", "team notes")
    waiting = candidates.pending_from_teammates(runtime.queue)
    candidates.withdraw(runtime.queue, (one for one in waiting if not (one.key or "").startswith(GUARD)))


def may_hold_records(caller: Caller, settings: Settings, *, may_open: bool) -> bool:
    """Return False only if the store is known to be empty."""
    if settings.store == "sqlite" and not (caller.home / "store.db").exists():
        return False
    if not may_open:
        return True
    try:
        with closing(open_store(settings.store, caller, settings)) as store:
            page = store.changes("", 100)
    except MemdeskError:
        return True
    return bool(page.records or page.more)


def migration_hints(caller: Caller, settings: Settings, node: NodePackage | None, *, replaced: bool) -> list[str]:
    """Suggest commands for the Node package, Vectros key or vault found here. It makes no network call."""
    root, main = locate(caller, caller.cwd.resolve())
    is_used = choose_team(settings, caller, main) or team_at(settings.store, caller).repository == main
    lines = [] if is_used else list(filter(None, [vault_offer(caller, root)]))
    if node and not replaced:
        lines.append(f"Vectros's Node package still has {node.parts}. To replace it: `memdesk init --replace-node`.")
    if node and node.folder.is_dir():
        lines.append(f"To bring the Node package's queue over: `memdesk import {shlex.quote(str(node.folder))}`.")
    return [*lines, *_vectros_hints(caller, settings), *_vault_hints(caller)] if settings.store == "sqlite" else lines


def _vectros_hints(caller: Caller, settings: Settings) -> list[str]:
    try:
        source = find_key(caller, settings, 3).source
        return [f"There is a Vectros key in {source}. To use it: `memdesk init --store vectros`.", what_is_sent(caller)]
    except MemdeskError:
        return []


def _vault_hints(caller: Caller) -> list[str]:
    if not (vault := find_vault(caller)):
        return []
    use, read = shlex.quote(f"vault:{vault}"), shlex.quote(str(vault))
    return [
        f"There is a Markdown vault in {vault}. To keep records there: `memdesk init --store {use}`. "
        f"To copy its notes: `memdesk import {read}`."
    ]
