import json
import subprocess
import sys

import pytest

from memdesk.config.loading import load_settings
from memdesk.console import help
from memdesk.console.bindings import declared
from memdesk.console.main_screen import PAGES, MainScreen, key_groups, page_class
from memdesk.console.page import Page
from memdesk.console.widgets.rows import RowList
from memdesk.hosts.claude_code import settings as claude_settings
from memdesk.state import candidates, tables
from memdesk.state.first_page import read_first_page
from tests.console.driving import change, console, recall, statuses, stored

HOSTILE = "[/x] [bold]b[/] [@click=app.quit]c[/] \x1b[2J\x1b]0;t\x07 \x9b1m \u202eok 漢字 🙂"


@pytest.mark.parametrize("size", [(150, 40), (20, 6)])
async def test_foreign_text_stays_text_on_every_screen(user, size):
    body = f"{HOSTILE}\n\n[a](https://example.com) <b>&#x202e;&#27;</b>\n\n" + "word 漢字\t" * 10_000
    candidate = user.propose(body, title=HOSTILE, tags=(HOSTILE,), session=HOSTILE)
    change(user, candidate, evidence=HOSTILE, context=f"you: {HOSTILE}")
    recall(user, HOSTILE, user.store(body, HOSTILE, author=HOSTILE, origin=HOSTILE), session=HOSTILE)
    user.runtime.report("hook", HOSTILE)
    tour = (
        "enter escape S escape D escape e escape i 2 k j enter escape 3 enter escape e escape v escape 4 5 enter 6 u !"
    )
    async with console(user, size=size) as driver:
        for key in tour.split():
            await driver.press(key)
            assert not set(driver.screen) & set("\x1b\x07\x9b\u202e\t"), key
            strips = driver.app.screen._compositor.render_strips()
            assert {strip.cell_length for strip in strips} == {size[0]}, key
            assert not any(
                part.style and (part.style.link or "@click" in part.style.meta) for strip in strips for part in strip
            )
            if size[0] > 100 and key in "23456":
                await driver.sees("[/x] [bold]b[/]")


async def test_all_of_a_long_text_can_be_read(user):
    user.propose("Start here. " + "Some more words. " * 6000 + "The very end.")
    async with console(user) as driver:
        await driver.press("tab", "G")
        await driver.sees("more characters)")
        await driver.press("enter", "G")
        await driver.sees("The very end.")


async def test_the_first_run_offers_to_wire_the_hooks(user):
    async with console(user) as driver:
        await driver.sees("The hooks are not installed", "Welcome to memdesk")
        await driver.press("W")
        await driver.sees("Added the hooks", "Nothing is pending")
    assert claude_settings.installed_commands(claude_settings.read_settings(user.claude_dir / "settings.json"))


async def test_the_header_shows_what_a_hook_swallowed_and_when_the_local_copy_is_alone(user, monkeypatch):
    # Each count of the records reads this local store, which would clear the made-up fault.
    monkeypatch.setattr(user.runtime, "clear_faults", lambda area: None)
    async with console(user) as driver:
        (user.home / "spool").mkdir(exist_ok=True)
        (user.home / "spool" / "1.json").write_text(json.dumps({"cause": "The service did not answer."}))
        user.runtime.report("search", "The local copy answers alone.", quiet=True)
        await driver.sees("1 fault", "local copy only")
        await driver.press("!")
        await driver.sees("The service did not answer.")


async def test_a_broken_configuration_is_shown_and_outlived(user):
    async with console(user) as driver:
        (user.home / "config.toml").write_text("store = ")
        await driver.sees("config.toml", "1 fault")
        (user.home / "config.toml").write_text("")
        user.propose("Still watching.")
        await driver.sees("Still watching")
        await driver.stops_seeing("1 fault")


async def test_an_erased_candidate_leaves_the_list(user):
    gone = [user.propose(text) for text in ("Kept.", "Erased.")][1]
    async with console(user) as driver:
        with user.queue.write() as db:
            db.execute(tables.candidates.delete().where(tables.candidates.c.id == gone.id))
        await driver.stops_seeing("Erased")


async def test_the_palette_and_the_mouse_reach_the_actions(user):
    for text in ("First thing.", "Second thing.", "Third thing."):
        user.propose(text)
    async with console(user) as driver:
        await driver.pilot.click(offset=(10, next(y for y, line in enumerate(driver.lines) if "Third thing" in line)))
        await driver.until(lambda: "Third" in driver.cursor)
        await driver.pilot.click(offset=(driver.lines[-1].index("ignore"), len(driver.lines) - 1))
        await driver.sees("c3 ignored")
        driver.type_ahead("g", "ctrl+p", *"store", "enter")
        await driver.sees("c1 stored")
        await driver.pilot.click(offset=(driver.lines[0].index("Settled"), 0))
        await driver.sees("newest first")
    assert (statuses(user), len(stored(user))) == (["stored", "pending", "ignored"], 1)


async def test_the_theme_is_switched_and_remembered(user):
    async with console(user) as driver:
        await driver.press("t")
        await driver.until(lambda: load_settings(user.caller()).theme == "light")
        assert driver.app.screen.background_colors[1].brightness > 0.9
        driver.type_ahead("colon", *"nord", "enter")
        await driver.until(lambda: load_settings(user.caller()).theme == "nord")


async def test_without_colour_the_keyboard_s_place_still_shows(user, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    user.propose("Tag each release.")
    async with console(user) as driver:
        assert ("Review" in driver.picked_out, "┏━ Pending" in driver.screen) == (True, True)
        await driver.press("e", "left", "left")
        assert driver.picked_out.endswith("e")
        await driver.press("tab", "tab")
        assert "fact" in driver.picked_out
        await driver.press("enter", "down")
        assert "decision" in driver.picked_out


async def test_an_unknown_theme_is_named(user):
    async with console(user, theme="plaid") as driver:
        await driver.sees('There is no theme "plaid"')


async def test_the_first_frame_is_in_the_order_of_the_full_list(user):
    other = user.new_repo("aardvark")
    for number, (session, cwd) in enumerate([("a", None), ("b", other), ("c", None), ("a", None)]):
        user.propose(f"Lesson {number}.", session=session, cwd=cwd)
    first = read_first_page(user.caller())
    with user.queue.read() as db:
        assert sorted(first.headlines) == sorted(candidates.summaries(db))
    async with console(user) as driver:
        assert list(driver.app.main_screen.review.list.items()) == first.headlines


def test_the_first_frame_imports_nothing_heavy():
    code = "import sys, memdesk.cli.main, memdesk.cli.console, memdesk.console.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sqlalchemy", "numpy", "httpx", "watchfiles", "memdesk.runtime", "memdesk.hosts"} & set(loaded)


def test_without_a_terminal_it_says_what_to_run(user):
    assert "memdesk pending" in user.refused("console")


@pytest.mark.parametrize("title", PAGES)
def test_no_key_is_bound_twice_and_each_is_in_the_reference(title):
    bindings = [binding for owner in (MainScreen, Page, RowList, page_class(title)) for binding in declared(owner)]
    pressed = [key for binding in bindings for key in binding.key.split(",")]
    assert len(pressed) == len(set(pressed))
    assert all(f"| {binding.tooltip} |" in help.reference(key_groups()) for binding in bindings)
