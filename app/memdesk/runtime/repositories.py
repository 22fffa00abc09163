"""The repository that an agent is working in, which need not be the one in which its session began."""

from dataclasses import replace
from pathlib import Path

from memdesk.repo.checkout import is_working_tree
from memdesk.workspace import Workspace


def working_in(workspace: Workspace, folder: Path | str) -> Workspace:
    """Move a session's workspace to `folder`, if that is in another repository. It starts no git process.

    A `local` session never moves to where its text could leave the machine.
    """
    there = workspace.at(workspace.folder / folder)
    if (
        there.main == workspace.main
        or not is_working_tree(there.root)
        or there.root == there.caller.user_home.resolve()
    ):
        return workspace
    if there.rule.off or (workspace.rule.local and not there.rule.local):
        return workspace
    return there


def for_recall(workspace: Workspace, folder: Path | str) -> Workspace:
    """As `working_in`. In a repository inside the session's own folder, the session's records still apply."""
    there = working_in(workspace, folder)
    if there is workspace or not there.rule.recall:
        return workspace
    if not there.root.is_relative_to(workspace.root):
        return there
    outer = workspace.project.keys - {workspace.project.id}  # Documents are indexed under the id.
    return there.at(there.folder, replace(there.project, keys=there.project.keys | outer))
