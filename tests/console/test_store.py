from dataclasses import replace

import pytest

from memdesk.console.store import page
from tests.console.driving import console, stored


@pytest.fixture
def records(user):
    return [
        user.store("Certificates are renewed by cron.", kind="fix", tags=("tls",), created_at=1000.0),
        user.store("Use **pnpm** here.", "Package manager", author="sam", visibility="team", created_at=2000.0),
        user.store("Write short commit subjects.", project=None, created_at=3000.0),
    ]


async def test_it_searches_as_you_type(user, records):
    async with console(user) as driver:
        await driver.press("M", "slash")
        await driver.write("certif")
        assert "Certificates" in driver.cursor


@pytest.mark.parametrize("words", ["kind:fix", "tag:tls", "is:private project:app", "kind:fi project:a"])
async def test_filters_narrow_it(user, records, words):
    async with console(user) as driver:
        await driver.press("3", "slash")
        await driver.write(words)
        await driver.sees("1 hit")
        assert "Certificates" in driver.cursor


async def test_a_filter_is_chosen_from_a_list_and_a_wrong_one_is_explained(user, records):
    async with console(user) as driver:
        await driver.press("3", "v")
        await driver.write("everyw")
        await driver.press("enter")
        await driver.sees("project:everywhere", "1 hit")
        await driver.press("slash")
        await driver.write(" kind:zebra")
        await driver.sees('No kind starts with "zebra"')


async def test_the_preview_renders_markdown_and_shows_author_and_history(user, records):
    user.open_store().update(replace(records[1], body="Use **pnpm 9** here."))
    async with console(user) as driver:
        await driver.press("3", "j")
        await driver.sees(" Use pnpm 9 here.", "by sam", "History", "- Use **pnpm** here.")


async def test_a_note_is_written_edited_archived_and_brought_back(user):
    async with console(user) as driver:
        await driver.press("3")
        await driver.sees("The store is empty")
        await driver.press("n", "ctrl+s")
        await driver.sees("The text is empty")
        await driver.write("Lint first.")
        await driver.press("ctrl+s")
        await driver.until(lambda: "Lint first" in driver.cursor)
        await driver.press("e", "backspace", "s", "ctrl+s")
        await driver.until(lambda: "Lint firsts" in driver.cursor)
        await driver.press("x")
        await driver.sees("The store is empty")
        await driver.press("u")
        await driver.sees("1 record")
    [note] = stored(user)
    assert (note.body, note.project) == ("Lint firsts", user.workspace().project.key)


async def test_an_edit_that_meets_another_keeps_its_text(user, records):
    async with console(user) as driver:
        await driver.press("3", "e", "x")
        user.open_store().update(replace(records[2], body="Changed elsewhere."))
        await driver.press("ctrl+s")
        await driver.sees("changed meanwhile", "subjects.x")
        assert stored(user)[2].body == "Changed elsewhere."
        await driver.press("ctrl+s")
    assert stored(user)[2].body == "Write short commit subjects.x"


async def test_escape_asks_once_before_dropping_changes(user, records):
    async with console(user) as driver:
        await driver.press("3", "e", "x", "escape")
        await driver.sees("Esc again drops")
        await driver.press("escape")
        await driver.stops_seeing("Esc again")
    assert stored(user) == records


async def test_a_record_without_a_project_is_given_one(user, records):
    async with console(user) as driver:
        await driver.press("3", "m", "enter")
    assert stored(user)[2].project == user.workspace().project.key


async def test_a_record_whose_file_has_gone_is_stale(user):
    (script := user.repo / "deploy_all.sh").touch()
    user.store("Deploy with deploy_all.sh only.")
    user.run_job("refresh")
    script.unlink()
    async with console(user) as driver:
        await driver.press("3")
        await driver.sees("stale", "no longer has deploy_all.sh")


async def test_a_write_by_another_program_appears(user, records):
    async with console(user) as driver:
        await driver.press("3")
        user.store("Imported just now.")
        await driver.sees("Imported just now", "sqlite 4")
        assert "Write short" in driver.cursor


async def test_a_stores_own_search_is_asked_once_typing_pauses(user, records, monkeypatch):
    asked, store = [], user.open_store()
    monkeypatch.setattr(type(store), "poll_seconds", 30)
    monkeypatch.setattr(type(store), "abilities", frozenset({"history"}))
    monkeypatch.setattr(type(store), "search", lambda self, query, *_: asked.append(query) or [], raising=False)
    monkeypatch.setattr(page, "_REMOTE_PAUSE", 3600)
    async with console(user) as driver:
        await driver.press("3", "slash", *"cert")
        await driver.sees("cannot erase for good")
        assert ("Certificates" in driver.cursor, asked) == (True, [])
        monkeypatch.setattr(page, "_REMOTE_PAUSE", 0.01)
        await driver.press("i")
        await driver.until(lambda: asked == ["certi"])
