"""Choosing a team store, and moving the `team` records of the personal store into it."""

from dataclasses import replace
from typing import Any

from memdesk.config.caller import Caller
from memdesk.config.loading import parse
from memdesk.config.settings import Settings
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.repo.checkout import is_working_tree, locate
from memdesk.review.journal import reviewing
from memdesk.runtime.runtime import Runtime
from memdesk.stores.protocol import all_records
from memdesk.team.choice import team_at
from memdesk.team.store import BothStores
from memdesk.workspace import Workspace


def team_settings(caller: Caller, before: Settings, typed: str) -> dict[str, Any]:
    """Return the changes that choose the team store. A vault that was chosen for another repository stays chosen."""
    spec: str = parse("team_store", typed, "--team")
    team, old = team_at(spec, caller), team_at(before.team_store, caller)
    if team.spec == team_at(before.store, caller).spec:
        raise MemdeskError("That is your own `store` already. Name another, or add `--store sqlite`.")
    root, here = locate(caller, caller.cwd.resolve())
    # Someone who names, in one repository, a vault inside another does not mean it for that other one alone.
    everywhere = bool(team.repository and team.repository != here and is_working_tree(root))
    folders = dict.fromkeys([*before.team_folders, *([] if before.team_everywhere else [str(old.folder or "")])])
    kept = [
        one
        for one in folders
        if one and team_at(f"vault:{one}", caller).repository not in (None, here, team.repository)
    ]
    if team.repository and not everywhere and old.spec and (before.team_everywhere or not old.repository):
        return {"team_folders": (*kept, str(team.folder))}  # The other repositories keep the team store that they have.
    wanted = {"team_folders": tuple(kept), "team_everywhere": everywhere}
    return {"team_store": team.spec} | {key: value for key, value in wanted.items() if value != getattr(before, key)}


def describe_team(caller: Caller, settings: Settings, typed: str) -> str:
    team = team_at(parse("team_store", typed, "--team"), caller)
    only_there = team.repository and not (settings.team_everywhere and team.spec == settings.team_store)
    where = f"In {team.repository}, records" if only_there else "Records"
    return f"{where} that you make `team` go to the team store. Teammates' records wait for you in `memdesk`."


def unshared(runtime: Runtime, workspace: Workspace) -> list[Record]:
    """List the active `team` records that are in the personal store, and that belong in this folder's team store."""
    stores = runtime.store(workspace)
    if not isinstance(stores, BothStores):
        return []
    scope = workspace.scope(widen=not stores.team.repository, visibilities=frozenset({"team"}))
    scope = replace(scope, everywhere=not stores.team.repository)
    return [one for one in all_records(stores.personal) if scope.admits(one) and one not in stores.local]


def share(runtime: Runtime, workspace: Workspace, records: list[Record]) -> None:
    stores = runtime.store(workspace)
    assert isinstance(stores, BothStores)
    with reviewing(runtime, workspace):
        stores.share(records)
    runtime.indexed(workspace).current()
