"""A session can enter a worktree, while CLAUDE_PROJECT_DIR goes on naming the checkout that it began in."""

import pytest


@pytest.fixture(params=["app/.claude/worktrees/fix", "elsewhere"])
def worktree(world, request):
    world.git(world.repo, "worktree", "add", world.root / request.param)
    return world.root / request.param


def test_a_folder_rule_follows_it_there(world, worktree):
    world.set(off_folders=world.repo / "payroll")
    assert world.desk().rule_inside(worktree / "payroll/rates.csv").off
    assert not world.desk().rule_inside(worktree / "src").off


def test_a_folder_rule_holds_when_claude_code_has_removed_the_worktree(world):
    world.set(off_folders=world.repo / "payroll")
    assert world.desk().rule_inside(world.repo / ".claude/worktrees/gone/payroll").off


def test_a_file_there_has_its_name_in_the_repository(world, worktree):
    for desk in (world.desk(), world.desk(worktree)):
        assert desk.name_of(worktree / "src/pay.py") == desk.name_of(world.repo / "src/pay.py") == "src/pay.py"
        assert desk.name_of(world.root / "other.py") == ""
