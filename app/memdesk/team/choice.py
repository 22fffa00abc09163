"""Which team store applies in a repository. Only the user's own settings choose it."""

import os
from pathlib import Path
from typing import NamedTuple

from memdesk.config.caller import Caller
from memdesk.config.settings import Settings
from memdesk.model.records import digest
from memdesk.repo.checkout import in_main_checkout, is_working_tree
from memdesk.stores.factory import without_password


class Team(NamedTuple):
    spec: str
    folder: Path | None = None
    """A vault's. In a linked working tree it is that of the main one."""
    repository: Path | None = None
    """The repository that a vault lies inside. A vault that is a whole repository has none."""

    @property
    def name(self) -> str:
        return "postgresql" if self.spec.startswith("postgres") else self.spec.partition(":")[0]

    @property
    def identity(self) -> str:
        return f"team {digest(without_password(self.spec), 12)}"


def team_at(spec: str, caller: Caller) -> Team:
    if not spec.startswith("vault:"):
        return Team(spec)
    path = caller.path(spec.removeprefix("vault:"))
    trees = (tree for tree in path.parents if is_working_tree(tree) and not caller.user_home.is_relative_to(tree))
    # Links inside the repository are not followed: whoever commits one could move the vault, or widen its reach.
    root = min(trees, key=Path.is_symlink, default=None)
    repository = root and in_main_checkout(root.resolve())
    folder = repository / path.relative_to(root) if root and repository else Path(os.path.realpath(path))
    return Team(f"vault:{folder}", folder, repository)


def choose_team(settings: Settings, caller: Caller, main: Path) -> Team | None:
    """Return the vault that the user chose inside this repository, or else the team store of all repositories."""
    specs = (settings.team_store, *(f"vault:{folder}" for folder in settings.team_folders))
    teams = [team_at(spec, caller) for spec in specs if spec]
    chosen = next((team for team in teams if team.repository == main), None)
    if not chosen and settings.team_store and (not teams[0].repository or settings.team_everywhere):
        chosen = teams[0]
    return chosen if chosen and chosen.spec != team_at(settings.store, caller).spec else None
