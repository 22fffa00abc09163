import json
import subprocess
import sys

import pytest

from memdesk.claude import wiring
from memdesk.config.loading import load_settings
from memdesk.console import keys
from memdesk.console.bindings import declared
from memdesk.console.frame import PAGES, Frame, page_class
from memdesk.console.page import Page
from memdesk.console.widgets.rows import RowList
from memdesk.queue import candidates, tables
from memdesk.queue.glance import glance
from tests.console.driving import change, console, recall, statuses, stored

HOSTILE = "[/x] [bold]b[/] [@click=app.quit]c[/] \x1b[2J\x1b]0;t\x07 \x9b1m \u202eok 漢字 🙂"


@pytest.mark.parametrize("size", [(150, 40), (20, 6)])
async def test_foreign_text_stays_text_on_every_screen(world, size):
    body = f"{HOSTILE}\n\n[a](https://example.com) <b>&#x202e;&#27;</b>\n\n" + "word 漢字\t" * 10_000
    candidate = world.propose(body, title=HOSTILE, tags=(HOSTILE,), session=HOSTILE)
    change(world, candidate, evidence=HOSTILE, context=f"you: {HOSTILE}")
    recall(world, HOSTILE, world.store(body, HOSTILE, author=HOSTILE, origin=HOSTILE), session=HOSTILE)
    world.desk().report("hook", HOSTILE)
    tour = (
        "enter escape S escape D escape e escape i 2 k j enter escape 3 enter escape e escape v escape 4 5 enter 6 u !"
    )
    async with console(world, size=size) as user:
        for key in tour.split():
            await user.press(key)
            assert not set(user.screen) & set("\x1b\x07\x9b\u202e\t"), key
            strips = user.app.screen._compositor.render_strips()
            assert {strip.cell_length for strip in strips} == {size[0]}, key
            assert not any(
                part.style and (part.style.link or "@click" in part.style.meta) for strip in strips for part in strip
            )
            if size[0] > 100 and key in "23456":
                await user.sees("[/x] [bold]b[/]")


async def test_all_of_a_long_text_can_be_read(world):
    world.propose("Start here. " + "Some more words. " * 6000 + "The very end.")
    async with console(world) as user:
        await user.press("tab", "G")
        await user.sees("more characters)")
        await user.press("enter", "G")
        await user.sees("The very end.")


async def test_the_first_run_offers_to_wire_the_hooks(world):
    async with console(world) as user:
        await user.sees("The hooks are not installed", "Welcome to memdesk")
        await user.press("W")
        await user.sees("Added the hooks", "Nothing is pending")
    assert wiring.wired(wiring.read_settings(world.claude_dir / "settings.json"))


async def test_the_header_shows_what_a_hook_swallowed_and_when_the_local_copy_is_alone(world):
    async with console(world) as user:
        (world.home / "spool").mkdir(exist_ok=True)
        (world.home / "spool" / "1.json").write_text(json.dumps({"cause": "The service did not answer."}))
        world.desk().report("search", "The local copy answers alone.", quiet=True)
        await user.sees("1 fault", "local copy only")
        await user.press("!")
        await user.sees("The service did not answer.")


async def test_a_broken_configuration_is_shown_and_outlived(world):
    async with console(world) as user:
        (world.home / "config.toml").write_text("store = ")
        await user.sees("config.toml", "1 fault")
        (world.home / "config.toml").write_text("")
        world.propose("Still watching.")
        await user.sees("Still watching")
        await user.stops_seeing("1 fault")


async def test_an_erased_candidate_leaves_the_list(world):
    gone = [world.propose(text) for text in ("Kept.", "Erased.")][1]
    async with console(world) as user:
        with world.resources.queue.write() as db:
            db.execute(tables.candidates.delete().where(tables.candidates.c.id == gone.id))
        await user.stops_seeing("Erased")


async def test_the_palette_and_the_mouse_reach_the_actions(world):
    for text in ("First thing.", "Second thing.", "Third thing."):
        world.propose(text)
    async with console(world) as user:
        await user.pilot.click(offset=(10, next(y for y, line in enumerate(user.lines) if "Third thing" in line)))
        await user.until(lambda: "Third" in user.cursor)
        await user.pilot.click(offset=(user.lines[-1].index("ignore"), len(user.lines) - 1))
        await user.sees("c3 ignored")
        user.type_ahead("g", "ctrl+p", *"store", "enter")
        await user.sees("c1 stored")
        await user.pilot.click(offset=(user.lines[0].index("Settled"), 0))
        await user.sees("newest first")
    assert (statuses(world), len(stored(world))) == (["stored", "pending", "ignored"], 1)


async def test_the_theme_is_switched_and_remembered(world):
    async with console(world) as user:
        await user.press("t")
        await user.until(lambda: load_settings(world.caller()).theme == "light")
        assert user.app.screen.background_colors[1].brightness > 0.9
        user.type_ahead("colon", *"nord", "enter")
        await user.until(lambda: load_settings(world.caller()).theme == "nord")


async def test_without_colour_the_keyboard_s_place_still_shows(world, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    world.propose("Tag each release.")
    async with console(world) as user:
        assert ("Review" in user.picked_out, "┏━ Pending" in user.screen) == (True, True)
        await user.press("e", "left", "left")
        assert user.picked_out.endswith("e")
        await user.press("tab", "tab")
        assert "fact" in user.picked_out
        await user.press("enter", "down")
        assert "decision" in user.picked_out


async def test_an_unknown_theme_is_named(world):
    async with console(world, theme="plaid") as user:
        await user.sees('There is no theme "plaid"')


async def test_the_first_frame_is_in_the_order_of_the_full_list(world):
    other = world.new_repo("aardvark")
    for number, (session, cwd) in enumerate([("a", None), ("b", other), ("c", None), ("a", None)]):
        world.propose(f"Lesson {number}.", session=session, cwd=cwd)
    first = glance(world.caller())
    with world.resources.queue.read() as db:
        assert sorted(first.headlines) == sorted(candidates.headlines(db))
    async with console(world) as user:
        assert list(user.app.frame.review.list.items()) == first.headlines


def test_the_first_frame_imports_nothing_heavy():
    code = "import sys, memdesk.cli.running, memdesk.cli.console, memdesk.console.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sqlalchemy", "numpy", "httpx", "watchfiles", "memdesk.desk"} & set(loaded)


def test_without_a_terminal_it_says_what_to_run(world):
    assert "memdesk pending" in world.refused("console")


@pytest.mark.parametrize("title", PAGES)
def test_no_key_is_bound_twice_and_each_is_in_the_reference(title):
    bindings = [binding for owner in (Frame, Page, RowList, page_class(title)) for binding in declared(owner)]
    pressed = [key for binding in bindings for key in binding.key.split(",")]
    assert len(pressed) == len(set(pressed))
    assert all(f"| {binding.tooltip} |" in keys.reference() for binding in bindings)
