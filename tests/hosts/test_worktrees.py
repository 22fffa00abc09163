"""A session can enter a worktree, while CLAUDE_PROJECT_DIR goes on naming the checkout that it began in."""

import pytest


@pytest.fixture(params=["app/.claude/worktrees/fix", "elsewhere"])
def worktree(user, request):
    user.git(user.repo, "worktree", "add", user.root / request.param)
    return user.root / request.param


def test_a_folder_rule_follows_it_there(user, worktree):
    user.set(off_folders=user.repo / "payroll")
    assert user.workspace().rule_inside(worktree / "payroll/rates.csv").off
    assert not user.workspace().rule_inside(worktree / "src").off


def test_a_folder_rule_holds_when_claude_code_has_removed_the_worktree(user):
    user.set(off_folders=user.repo / "payroll")
    assert user.workspace().rule_inside(user.repo / ".claude/worktrees/gone/payroll").off


def test_a_file_there_has_its_name_in_the_repository(user, worktree):
    for workspace in (user.workspace(), user.workspace(worktree)):
        assert workspace.name_of(worktree / "src/pay.py") == workspace.name_of(user.repo / "src/pay.py") == "src/pay.py"
        assert workspace.name_of(user.root / "other.py") == ""
