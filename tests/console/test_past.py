import threading

import pytest

from memdesk.capture import backfill
from tests.capture.test_pipeline import RULE, past
from tests.console.driving import console
from tests.support.other_transcripts import SESSIONS, write_transcript
from tests.support.stand_in import lesson


@pytest.fixture
def newcomer(user):
    user.run("init")
    past(user)
    (user.repo / "CLAUDE.md").write_text("- Every release needs a changeset.\n")
    return user


async def test_it_opens_by_itself_and_calls_a_model_only_after_a_yes(newcomer, model):
    model.finds(lesson("Use pnpm, never npm.", RULE, correction=True))
    async with console(newcomer, size=(80, 24)) as driver:
        await driver.sees("1 from Claude Code", "CLAUDE.md", "about $0.01", "Use the rules", "Skip")
        await driver.press("enter")
        assert (model.calls, newcomer.pending()) == ([], [])
        await driver.press("y")
        await driver.sees("2 candidates found", "by worth")
        await driver.until(lambda: "Use pnpm" in driver.cursor)
        await driver.press("B")
        await driver.sees("no past session or instruction file left")
    assert len(model.calls) == 1


async def test_a_skip_is_remembered_and_reads_nothing(newcomer):
    async with console(newcomer) as driver:
        await driver.sees("takes no model")
        await driver.press("escape")
    async with console(newcomer) as driver:
        assert "Start from" not in driver.screen
    assert not newcomer.pending()


async def test_with_candidates_waiting_it_is_only_mentioned(newcomer):
    newcomer.propose("Deploy from main.")
    async with console(newcomer) as driver:
        await driver.sees("B finds more lessons")
        assert "Start from" not in driver.screen


async def test_the_console_works_meanwhile_and_a_stop_loses_nothing(newcomer, model, monkeypatch):
    def held(runtime, session, progress):
        began.set()
        go_on.wait(60)
        return distill(runtime, session, progress)

    began, go_on, distill = threading.Event(), threading.Event(), backfill.distill_past
    monkeypatch.setattr(backfill, "distill_past", held)
    past(newcomer)
    async with console(newcomer) as driver:
        await driver.sees("2 from Claude Code")
        await driver.pilot.press("r")
        await driver.until(began.is_set)
        await driver.sees("0 of 2 sessions read", "Every release")
        await driver.pilot.press("B")
        await driver.sees("stopping…")
        go_on.set()
        await driver.sees("Stopped.")
        await driver.press("B")
        await driver.sees("1 from Claude Code")
        await driver.press("r")
    assert sorted(one.repeats for one in newcomer.pending()) == [1, 2]
    assert not model.calls


async def test_the_sweep_calls_no_model_for_a_session_that_the_rules_left_unfinished(newcomer, model, monkeypatch):
    monkeypatch.setattr(backfill, "capture", lambda *_: [])
    async with console(newcomer) as driver:
        await driver.sees("Use the rules")
        await driver.press("r")
    newcomer.run_job("sweep")
    assert (len(newcomer.pending()), model.calls) == (2, [])


async def test_folder_rules_hold_in_all_projects(newcomer, model):
    folders = {name: newcomer.new_repo(name) for name in ("off", "local")}
    for name, folder in folders.items():
        past(newcomer, folder)
        (folder / "AGENTS.md").write_text(f"- The {name} service is deployed by hand.\n")
    (newcomer.root / "diary.md").write_text("- The diary is nobody's business.\n")
    (newcomer.repo / "AGENTS.md").symlink_to(newcomer.root / "diary.md")
    newcomer.set(off_folders=folders["off"], local_folders=folders["local"])
    async with console(newcomer) as driver:
        await driver.sees("1 from Claude Code")
        await driver.press("a")
        await driver.sees("2 from Claude Code", "in 1 call")
        await driver.press("y")
        await driver.sees("The local service")
        assert "The off service" not in driver.screen
        assert "diary" not in driver.screen
    assert len(model.calls) == 1


async def test_it_finds_every_agents_sessions_and_the_users_own_files(newcomer):
    for name in SESSIONS:
        write_transcript(newcomer, name, RULE)
    (newcomer.root / ".codex" / "AGENTS.md").write_text("- Answer briefly, and never apologise.\n")
    async with console(newcomer) as driver:
        await driver.sees("Codex CLI", "Gemini CLI", "OpenCode", "Copilot CLI", "~/.codex/AGENTS.md", "so it is free")
        await driver.press("y")
    assert [one.draft.project for one in newcomer.pending() if "apologise" in one.draft.body] == [None]
