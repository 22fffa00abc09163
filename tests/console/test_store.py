from dataclasses import replace

import pytest

from memdesk.console.store import shelf
from memdesk.recall.warming import refresh
from tests.console.driving import console, stored


@pytest.fixture
def records(world):
    return [
        world.store("Certificates are renewed by cron.", kind="fix", tags=("tls",), created_at=1000.0),
        world.store("Use **pnpm** here.", "Package manager", author="sam", visibility="team", created_at=2000.0),
        world.store("Write short commit subjects.", project=None, created_at=3000.0),
    ]


async def test_it_searches_as_you_type(world, records):
    async with console(world) as user:
        await user.press("M", "slash")
        await user.write("certif")
        assert "Certificates" in user.cursor


@pytest.mark.parametrize("words", ["kind:fix", "tag:tls", "is:private project:app", "kind:fi project:a"])
async def test_filters_narrow_it(world, records, words):
    async with console(world) as user:
        await user.press("3", "slash")
        await user.write(words)
        await user.sees("1 hit")
        assert "Certificates" in user.cursor


async def test_a_filter_is_chosen_from_a_list_and_a_wrong_one_is_explained(world, records):
    async with console(world) as user:
        await user.press("3", "v")
        await user.write("everyw")
        await user.press("enter")
        await user.sees("project:everywhere", "1 hit")
        await user.press("slash")
        await user.write(" kind:zebra")
        await user.sees('No kind starts with "zebra"')


async def test_the_preview_renders_markdown_and_shows_author_and_history(world, records):
    world.desk().store.update(replace(records[1], body="Use **pnpm 9** here."))
    async with console(world) as user:
        await user.press("3", "j")
        await user.sees(" Use pnpm 9 here.", "by sam", "History", "- Use **pnpm** here.")


async def test_a_note_is_written_edited_archived_and_brought_back(world):
    async with console(world) as user:
        await user.press("3")
        await user.sees("The store is empty")
        await user.press("n", "ctrl+s")
        await user.sees("The text is empty")
        await user.write("Lint first.")
        await user.press("ctrl+s")
        await user.until(lambda: "Lint first" in user.cursor)
        await user.press("e", "backspace", "s", "ctrl+s")
        await user.until(lambda: "Lint firsts" in user.cursor)
        await user.press("x")
        await user.sees("The store is empty")
        await user.press("u")
        await user.sees("1 record")
    [note] = stored(world)
    assert (note.body, note.project) == ("Lint firsts", world.desk().project.key)


async def test_an_edit_that_meets_another_keeps_its_text(world, records):
    async with console(world) as user:
        await user.press("3", "e", "x")
        world.desk().store.update(replace(records[2], body="Changed elsewhere."))
        await user.press("ctrl+s")
        await user.sees("changed meanwhile", "subjects.x")
        assert stored(world)[2].body == "Changed elsewhere."
        await user.press("ctrl+s")
    assert stored(world)[2].body == "Write short commit subjects.x"


async def test_escape_asks_once_before_dropping_changes(world, records):
    async with console(world) as user:
        await user.press("3", "e", "x", "escape")
        await user.sees("Esc again drops")
        await user.press("escape")
        await user.stops_seeing("Esc again")
    assert stored(world) == records


async def test_a_record_without_a_project_is_given_one(world, records):
    async with console(world) as user:
        await user.press("3", "m", "enter")
    assert stored(world)[2].project == world.desk().project.key


async def test_a_record_whose_file_has_gone_is_stale(world):
    (script := world.repo / "deploy_all.sh").touch()
    world.store("Deploy with deploy_all.sh only.")
    refresh(world.desk())
    script.unlink()
    async with console(world) as user:
        await user.press("3")
        await user.sees("stale", "no longer has deploy_all.sh")


async def test_a_write_by_another_program_appears(world, records):
    async with console(world) as user:
        await user.press("3")
        world.store("Imported just now.")
        await user.sees("Imported just now", "sqlite 4")
        assert "Write short" in user.cursor


async def test_a_stores_own_search_is_asked_once_typing_pauses(world, records, monkeypatch):
    asked, store = [], world.desk().store
    monkeypatch.setattr(type(store), "poll_seconds", 30)
    monkeypatch.setattr(type(store), "abilities", frozenset({"history"}))
    monkeypatch.setattr(type(store), "search", lambda self, query, *_: asked.append(query) or [], raising=False)
    monkeypatch.setattr(shelf, "_REMOTE_PAUSE", 3600)
    async with console(world) as user:
        await user.press("3", "slash", *"cert")
        await user.sees("cannot erase for good")
        assert ("Certificates" in user.cursor, asked) == (True, [])
        monkeypatch.setattr(shelf, "_REMOTE_PAUSE", 0.01)
        await user.press("i")
        await user.until(lambda: asked == ["certi"])
