"""Actions on many rows, and knowing what `u` would undo."""

import pytest

from memdesk.api import requests
from memdesk.api.handlers import answer
from memdesk.model.candidates import Ignore
from memdesk.model.records import Scope
from memdesk.review.dispose import dispose
from tests.console.driving import console, statuses, stored

DRAFTS = ["Open pull requests as drafts.", "CI skips a draft pull request."]
OTHERS = ["Pull the base image first.", "Rate-limit requests to the API.", "Money is cents.", "数据库迁移必须先运行"]


@pytest.fixture
def records(user):
    return [user.store(text) for text in DRAFTS + OTHERS]


@pytest.mark.parametrize("model", [True, False])
def test_a_search_lists_only_real_matches(new_user, model):
    user = new_user() if model else new_user(embedding_model="off")
    for text in DRAFTS + OTHERS:
        user.store(text)
    expected = {
        "draft pull requests": DRAFTS,
        "draft pull requ": DRAFTS,
        "dra": DRAFTS,
        "迁移": OTHERS[3:],
        "kubernetes ingress": [],
        "?": [],
    }
    for words, bodies in expected.items():
        page = answer(*user.at(), requests.BrowseRecords(words, Scope(owner=True), 200))
        assert {record.body for record in page.records} == set(bodies), words


async def test_archiving_many_says_how_many_and_asks(user, records):
    async with console(user, size=(80, 24)) as driver:
        await driver.press("3", "slash")
        await driver.write("draft pull requests")
        await driver.press("enter", "a", "x")
        await driver.sees("Archive 2 records?", *DRAFTS)
        await driver.press("n")
        assert stored(user, "archived") == []
        await driver.press("x", "y")
        await driver.sees("u undoes archiving 2 records")
    assert {record.body for record in stored(user, "archived")} == set(DRAFTS)


async def test_documenting_many_shows_the_files_and_asks(user):
    (readme := user.repo / "README.md").write_text(text := "## Webhooks\n\n- Check each Stripe webhook's signature.\n")
    user.propose("Stripe webhooks are retried for three days.")
    user.propose("Water the plants on Fridays.")
    async with console(user, size=(80, 24)) as driver:
        await driver.press("a", "d")
        await driver.sees("Document 2 candidates?", "2 files", "1  README.md", "1  LESSONS.md (new)")
        await driver.press("escape")
        assert (readme.read_text(), statuses(user)) == (text, ["pending"] * 2)
        (user.repo / "LESSONS.md").write_text("```\n")
        await driver.press("d")
        await driver.sees("1 file", "1 will stay pending", "unclosed code fence")
        await driver.press("y")
    assert "three days" in readme.read_text()
    assert statuses(user) == ["documented", "pending"]


async def test_an_action_that_changes_nothing_says_so_and_the_footer_names_what_u_undoes(user, records):
    dispose(*user.at(), [(user.propose("Tag each release.").id, Ignore())])
    async with console(user, size=(80, 24)) as driver:
        await driver.sees("u undoes ignoring “Tag each release")
        await driver.press("6", "r", "3", "m", "enter")
        await driver.sees("Nothing changed: it is there already", "u undoes reopening “Tag each release")
        await driver.press("e", "ctrl+s")
        await driver.sees("Nothing changed.")
        await driver.press("m", "down", "enter")
        await driver.sees("moved and read back", "u undoes moving")
        await driver.press("1", "e", "x", "ctrl+s")
        await driver.sees("u undoes editing c1")
        await driver.press("u", "u", "u", "u")
        await driver.stops_seeing("u undoes")
