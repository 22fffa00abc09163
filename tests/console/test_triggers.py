"""Seeing and mending what gives a record, in Review, Store and Live."""

import json

import pytest

from memdesk.console.triggers import join_list, split_list
from memdesk.model.activity import Serving
from memdesk.model.records import LaterTriggers
from memdesk.state import reports
from tests.console.driving import console, recall, stored

TO_CUES = ["tab"] * 6
PUBLISH = {"command": "npm publish --dry-run"}


@pytest.fixture
def record(user):
    return user.store("Only the release workflow may ship the package.", "Shipping")


def write_later(user, record, **fields):
    user.indexed().current().save_later_triggers({record: LaterTriggers(**fields)})


def noise(user):
    return sum(one.noise for one in reports.served(user.queue))


@pytest.mark.parametrize("items", [(), ("a b", "c"), ("src/*.{ts,tsx}", "x"), ("no, never", 'say "hi"', '"quoted"')])
def test_a_list_survives_being_shown_in_a_field(items):
    assert split_list(join_list(items)) == items


async def test_a_drafts_triggers_are_shown_and_edited(user):
    user.propose("Only the release workflow may ship.", cues=("cut a release",))
    async with console(user) as driver:
        await driver.sees("Triggers", "cut a release")
        await driver.press("e", *TO_CUES, "tab", "tab", "tab", "tab", "enter", "down", "enter", "ctrl+s")
        await driver.sees("A guard needs a command")
        driver.type_ahead("shift+tab", "shift+tab", *"npm,yarn", "ctrl+s")
        await driver.sees("npm · yarn", "holds a matching command back once")
        await driver.press("s")
    [record] = stored(user)
    assert (record.cues, record.commands, record.guard) == (("cut a release",), ("npm", "yarn"), True)


async def test_editing_starts_from_a_models_triggers(user, record):
    write_later(user, record, cues=("release",), errors=("E403, forbidden",))
    async with console(user) as driver:
        await driver.press("3")
        await driver.sees("written by a model", "E403, forbidden")
        await driver.press("e", "ctrl+s")
        assert stored(user) == [record]
        await driver.press("e", *TO_CUES, "s", "ctrl+s")
        await driver.stops_seeing("written by a model")
    assert [(one.cues, one.errors) for one in stored(user)] == [(("releases",), ("E403, forbidden",))]


async def test_a_suggestion_is_accepted_and_a_guard_toggled(user, record):
    async with console(user) as driver:
        await driver.press("3", "b")
        await driver.sees("A guard needs a command")
        write_later(user, record, commands=("npm publish",), suggests_pin=True, suggests_guard=True)
        await driver.sees("suggests a pin and a guard. y accepts")
        await driver.press("y")
        await driver.sees("pinned guard")
        assert [(one.pinned, one.guard, one.commands) for one in stored(user)] == [(True, True, ("npm publish",))]
        await driver.press("b")
        assert not stored(user)[0].guard
        await driver.press("u", "u")
        await driver.sees("y accepts")
    assert stored(user)[0].content == record.content


async def test_a_miss_is_taught_and_the_models_triggers_stay(user, record):
    write_later(user, record, commands=("npm publish",))
    user.store("Money is integer cents.")
    assert "Shipping" not in user.conversation().ask("bump the version").context
    async with console(user) as driver:
        await driver.press("2", "w")
        await driver.write("shipp")
        await driver.press("enter")
        await driver.sees("Give it next time by", "Cue      bump the version")
        await driver.press("enter")
        await driver.sees('now has the cue "bump the version"')
        assert (stored(user)[0].cues, stored(user)[0].commands) == (("bump the version",), ("npm publish",))
        assert "Shipping" in user.conversation().ask("please bump version").context
        await driver.sees('cue "bump the version"')
        await driver.press("u")
    assert stored(user)[0].content == record.content


async def test_a_near_miss_shows_its_cut_off_and_is_offered_first(user, record):
    user.store("Money is integer cents.")
    miss = Serving(record=record.id, title=record.title, score=0.3, reason="0.30 is under the cut-off of 0.50")
    recall(user, "tag it", missed=(miss,))
    async with console(user) as driver:
        await driver.press("2")
        await driver.sees("Narrowly missed", "under the cut-off of 0.50")
        driver.type_ahead("w", "enter", "tab", "tab", "enter")
        await driver.sees("now has the command")
    assert stored(user)[0].commands == ("tag",)


async def test_a_step_proposes_its_command_and_its_file(user, record):
    user.store("Money is integer cents.", files=("src/money.py",))
    user.conversation().tool("Bash", {"command": "uv run mypy src/money.py"})
    async with console(user) as driver:
        await driver.press("2", "w")
        await driver.write("shipp")
        await driver.press("enter")
        await driver.sees("Command  uv run mypy")
        await driver.press("down", *["backspace"] * 8, "asterisk", "enter")
    assert stored(user)[0].files == ("src/*",)


@pytest.mark.parametrize(
    ("keys", "cues", "commands"),
    [(["escape"], (), ()), (["space", "x", "enter"], (), ("npm publish x",)), (["ctrl+x"], ("Shipping",), ())],
    ids=["kept", "edited", "removed"],
)
async def test_noise_offers_to_narrow_its_trigger(user, record, keys, cues, commands):
    write_later(user, record, commands=("npm publish",))
    user.conversation().tool("Bash", PUBLISH)
    async with console(user) as driver:
        await driver.press("2")
        await driver.sees('command "npm publish"')
        await driver.press("minus")
        await driver.sees("Narrow the trigger")
        await driver.press(*keys)
        assert (stored(user)[0].cues, stored(user)[0].commands, noise(user)) == (cues, commands, 1)
        await driver.press("u")
    assert (stored(user)[0].content, noise(user)) == (record.content, 0)


async def test_a_served_record_is_edited_and_archived_in_live(user):
    user.store("Ship from CI.", commands=("npm publish",))
    user.conversation().tool("Bash", PUBLISH)
    async with console(user) as driver:
        await driver.press("2", "e", "x", "ctrl+s")
        await driver.sees("~ edited")
        await driver.press("k", "x")
        assert [one.body for one in stored(user, "archived")] == ["Ship from CI.x"]
        await driver.press("x")
        await driver.sees("archived already")
        await driver.press("u")
    assert len(stored(user)) == 1


async def test_the_box_tries_a_prompt_a_file_and_a_command_and_records_nothing(user):
    user.store("Ship from CI.", commands=("npm",))
    user.store("Money is integer cents.", files=("*.sql",))
    async with console(user) as driver:
        await driver.press("2", "greater_than_sign")
        await driver.write("thanks")
        await driver.sees("Nothing would be given")
        driver.type_ahead("tab", "a", "full_stop", *"sql", "tab", *"npm")
        await driver.sees('file "*.sql"', 'command "npm"')
    assert reports.served(user.queue) == []


async def test_text_that_a_folder_rule_bars_is_not_undistilled(user):
    session = user.conversation()
    session.ask("No, we always use pnpm in this repo, never npm.")
    user.set(no_capture_folders=json.dumps([str(user.repo)]))
    async with console(user) as driver:
        await driver.press("5")
        await driver.sees(session.id[:8], "no candidates")
        assert "distils it now" not in driver.screen
