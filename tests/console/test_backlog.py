"""Clearing a backlog: filters, groups, and the turns around a quote. Also the editor's question about secrets."""

import pytest

from memdesk.api import requests
from memdesk.api.handlers import answer
from memdesk.model.errors import MemdeskError
from tests.console.driving import change, console, statuses, stored

RULE = "No, we always use pnpm in this repo, never npm."
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


async def test_filters_by_kind_speaker_and_origin(user):
    for title, kind, source, context in [
        ("Said", "convention", "rules", "agent: Ready.\nyou: Look.\nNote: the quote\nagent: So, the quote"),
        ("Narrated", "gotcha", "rules", "you: Go on.\nagent: the quote"),
        ("Failed", "gotcha", "claude", "you: Go on.\nBash: make → failed: the quote"),
        ("Imported", "fact", "import", ""),
    ]:
        change(user, user.propose(title, kind=kind), source=source, evidence="the quote", context=context)
    expected = {
        "kind:got": ["Narrated", "Failed"],
        "speaker:user": ["Said"],
        "speaker:tool speaker:none": ["Failed", "Imported"],
        "origin:imp": ["Imported"],
        "origin:rules narr": ["Narrated"],
    }
    async with console(user) as driver:
        page = driver.app.main_screen.review
        for text, titles in expected.items():
            page.filter_by(text)
            await driver.rests()
            assert [row.title for row in page.list.items()] == titles
        page.filter_by("origin:x")
        await driver.sees('No origin starts with "x"')
        await driver.press("escape", "v", *"gotcha", "enter", "a", "i", "y")
    assert statuses(user) == ["pending", "ignored", "ignored", "pending"]


async def test_a_group_is_settled_at_once(user):
    for text in ("Always use pnpm and never npm here.", "Use pnpm, not npm.", "Water the plants on Fridays."):
        user.propose(text)
    async with console(user, size=(80, 24)) as driver:
        await driver.press("b")
        await driver.sees("o puts them in groups first")
        await driver.press("o", "j")
        await driver.sees("2 alike")
        best = driver.app.main_screen.review.list.current.title
        await driver.press("b", "y")
        await driver.sees("1 stored, and 1 ignored")
        assert [record.title for record in stored(user)] == [best]
        await driver.press("u")
        assert statuses(user) == ["pending"] * 3
        await driver.press("g", "A", "i", "y")
    assert statuses(user) == ["ignored", "ignored", "pending"]


@pytest.fixture
def session(user):
    session = user.conversation()
    session.ask(f"Install it with {TOKEN} please.")
    session.tool("Bash", {"command": f"cat {user.root}/hr/pay.txt"}, "salaries")
    session.answer("Installed.")
    user.run("pause")
    session.ask("Off the record.")
    session.answer("Hushed.")
    user.run("resume")
    session.ask(RULE)
    session.answer("Switching over.")
    session.end()
    user.finish_jobs()
    return session


async def test_a_key_opens_the_turns_until_the_transcript_is_gone(user, session):
    async with console(user, size=(80, 24)) as driver:
        await driver.press("c")
        await driver.sees("Around the quote of c1", "with [REDACTED] please", "salaries", "Switching over.")
        assert "Off the record" not in driver.screen and "Hushed" not in driver.screen
        assert "always use pnpm" in driver.picked_out
        session.transcript.unlink()
        await driver.press("escape", "c")
        await driver.sees("Its transcript is gone")


def test_the_turns_are_under_todays_folder_rules(user, session):
    request = requests.ReadTurns(user.pending()[0])
    user.set(off_folders=user.root / "hr")
    turns, place = answer(*user.at(), request)
    assert turns[place].text == RULE and "salaries" not in str(turns)
    with pytest.raises(MemdeskError, match="Only a person"):
        answer(*user.at(CLAUDECODE="1"), request)
    user.set(off_folders=user.repo)
    with pytest.raises(MemdeskError, match="is off in"):
        answer(*user.at(), request)


@pytest.mark.parametrize("keys", [["e"], ["3", "e"], ["3", "n"]])
async def test_the_editor_asks_about_a_secret_once(user, keys):
    user.propose("Sign the fixtures.")
    user.store("Sign the releases.")
    async with console(user, size=(80, 24)) as driver:
        await driver.press(*keys)
        driver.app.screen.body.insert(f" Use {TOKEN} there.")
        await driver.press("ctrl+s")
        await driver.sees("This looks like a secret", TOKEN)
        await driver.press("escape")
        assert not user.holds(TOKEN)
        await driver.press("ctrl+s", "k", "e", "x", "ctrl+s", "1", "s")
    assert sum(TOKEN in record.body for record in stored(user)) == 1


async def test_the_preview_comes_back_after_a_filter_that_matched_nothing(user):
    user.propose("Use tabs in Makefiles.")
    async with console(user) as driver:
        await driver.sees("stores a new record")
        await driver.press("/", "z")
        await driver.sees("Nothing matches")
        await driver.press("backspace")
        assert driver.app.main_screen.review.list.current
        await driver.sees("stores a new record")
