"""Who is calling and from which folder, which every use case needs to know."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from memdesk.config.caller import Caller
from memdesk.config.folders import Rule, rule_for
from memdesk.config.settings import Settings
from memdesk.config.tool_paths import ToolPaths
from memdesk.model.activity import Project, Session
from memdesk.model.candidates import Actor
from memdesk.model.conversation import Turn
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Scope
from memdesk.repo.checkout import Checkout, checkout_of, in_main_checkout, locate
from memdesk_hooks.paths import SESSION_VARIABLES


@dataclass(frozen=True)
class Workspace:
    """A caller, their settings, and a folder with its project and rule. `Runtime` makes one for each request."""

    caller: Caller
    actor: Actor
    settings: Settings
    folder: Path
    find_project: Callable[["Workspace"], Project]
    """Called on the first use of `project`. It may run git and register a new project, which many requests avoid."""
    given_project: Project | None = None
    """Used in place of `find_project`, for a folder that may be gone or may hold another repository by now."""

    def at(self, folder: Path | str, project: Project | None = None) -> Self:
        """Return the same caller in another folder, under that folder's rule."""
        folder = Path(os.path.realpath(folder))
        if folder == self.folder and project is None:
            return self
        return replace(self, folder=folder, given_project=project)

    @cached_property
    def project(self) -> Project:
        """The folder's project. Raises in a folder that is off."""
        if self.given_project:
            return self.given_project
        self.require_on()
        return self.find_project(self)

    @property
    def root(self) -> Path:
        """The top of the working tree, or the folder itself outside git."""
        return self._trees[0]

    @property
    def main(self) -> Path:
        """The repository's main working tree, of which `root` may be a linked one."""
        return self._trees[1]

    @cached_property
    def checkout(self) -> Checkout:
        """The repository's identity. Reading it may start git, so a prompt hook must not."""
        return checkout_of(self.caller, self.folder)

    @cached_property
    def rule(self) -> Rule:
        return rule_for(self._rule_paths, self.settings, self.caller)

    def rule_inside(self, path: Path | str) -> Rule:
        """Return the rule for a folder or file that the session touches. It is never looser than the session's own."""
        if not path or not self.has_stricter_folders:
            return self.rule
        return self._rule_with([(self.folder / path).resolve()])

    def rule_of(self, turn: Turn) -> Rule:
        """Return the strictest rule of everything that a turn touches: its folder, and a tool call's paths."""
        if turn.role != "tool" or not self.has_stricter_folders:
            return self.rule_inside(turn.cwd)
        paths = ToolPaths(turn, self.folder, self.caller)
        return self._rule_with({(self.folder / turn.cwd).resolve(), *paths.named}, paths.searched)

    def withheld(self, turns: Sequence[Turn]) -> set[str]:
        """Return the uuids of the turns that must be neither kept nor sent. Whatever reads a transcript asks here.

        They are those under a stricter rule than the session's, and the agent's words from such a tool call until the
        next prompt, which are likely to repeat its output.
        """
        found, after_stricter_call = set(), False
        for turn in turns if self.has_stricter_folders else ():
            stricter = self.rule_of(turn).withholds_more(self.rule)
            if turn.role == "tool":
                after_stricter_call |= stricter
            elif turn.role == "user" and not turn.interrupted:
                after_stricter_call = False
            if stricter or (after_stricter_call and turn.role == "assistant"):
                found.add(turn.uuid)
        return found

    def allowed(self, turns: Sequence[Turn]) -> list[Turn]:
        """Return the turns that are not `withheld`."""
        withheld = self.withheld(turns)
        return [turn for turn in turns if turn.uuid not in withheld]

    @property
    def has_stricter_folders(self) -> bool:
        """Whether any other folder may have a stricter rule. For most users none has, and no path is looked at."""
        settings = self.settings
        restricting = settings.off_folders + settings.local_folders + settings.no_capture_folders
        return bool(restricting or settings.no_recall_folders) and not self.rule.off

    def name_of(self, file: Path) -> str:
        """Return a file's path from the root of the working tree that holds it, or "" outside the repository."""
        path = in_main_checkout(Path(os.path.realpath(file)))  # `resolve` raises on a loop of links.
        top = next(filter(path.is_relative_to, (self.main, self.root)), None)
        return path.relative_to(top).as_posix() if top else ""

    def scope(self, *, widen: bool = False, **filters: Any) -> Scope:
        """Select this project's records and the global ones or, with `widen`, those of all projects."""
        return Scope(projects=None if widen else self.project.keys, **{"owner": self.actor == "person", **filters})

    def new_session(self, id: str, at: float, transcript: str = "") -> Session:
        return Session(
            id=id,
            project=self.project.id,
            folder=str(self.folder),
            host=self.caller.host,
            transcript=transcript,
            overrides=self.overrides,
            started_at=at,
            seen_at=at,
        )

    @property
    def overrides(self) -> dict[str, str]:
        """The caller's variables that decide how their session is captured."""
        return {name: self.caller.env[name] for name in SESSION_VARIABLES if name in self.caller.env}

    @property
    def may_ask_model_for_recall(self) -> bool:
        """Whether a model may pick records and write triggers. Someone who has paused capture expects no model call."""
        rule, settings = self.rule, self.settings
        return (
            settings.second_pass and settings.distiller != "rules" and rule.recall and rule.capture and not rule.local
        )

    @property
    def may_review(self) -> bool:
        return self.actor != "agent" or self.settings.agent_review

    def require_reviewer(self) -> None:
        if not self.may_review:
            raise MemdeskError(
                "Only a person may do this while `agent_review` is off. Ask the user to run `memdesk` in a terminal."
            )

    def require_on(self) -> None:
        if self.rule.off:
            raise MemdeskError(
                f"memdesk is off in {self.folder}. Run it elsewhere, or change `off_folders` or `allow_folders`."
            )

    def require_recall(self) -> None:
        """Refuse an agent while recall is paused. A person may still look at their records."""
        if self.actor == "agent" and not self.rule.recall:
            self.require_on()
            raise MemdeskError(
                "The user has paused recall here. Go on without it; `memdesk resume` is for them to run."
            )

    def _rule_with(self, named: Collection[Path], searched: Collection[Path] = ()) -> Rule:
        places = {*self._rule_paths, *named, *map(in_main_checkout, named)}
        trees = {*searched, *map(in_main_checkout, searched)}
        return rule_for(places, self.settings, self.caller, admitted=True, searched=trees)

    @cached_property
    def _trees(self) -> tuple[Path, Path]:
        return locate(self.caller, self.folder)

    @cached_property
    def _rule_paths(self) -> tuple[Path, Path]:
        """The folder, and the same folder in the main working tree. A rule for either applies."""
        return self.folder, in_main_checkout(self.folder)
