import threading

import pytest

from memdesk.model.candidates import Document, Ignore
from memdesk.review import records
from memdesk.review.backstops import apply_cap
from memdesk.review.dispose import dispose
from memdesk.state import reports, sessions
from tests.console.driving import change, console, recall, statuses, stored


def feedback(user):
    with user.queue.read() as db:
        return [(one.helpful, one.noise) for one in reports.served(db)]


@pytest.fixture
def record(user):
    return user.store("Certificates are renewed by a cron job on the bastion host.", "Certificate renewal")


async def test_live_shows_a_real_recall_and_takes_feedback(user, record):
    async with console(user) as driver:
        await driver.press("2")
        await driver.sees("Nothing has happened yet")
        user.conversation().ask("which cron job renews the certificates on the bastion host?")
        await driver.sees("Injected", "Certificate renewal", "matched")
        await driver.press("minus")
        await driver.sees("- noise")
        assert feedback(user) == [(0, 1)]
        await driver.press("plus")
        assert feedback(user) == [(1, 0)]
        await driver.press("u")
        assert feedback(user) == [(0, 1)]
        await driver.press("enter")
        await driver.sees("renewed by a cron job", "1 time in 1 session")


async def test_live_follows_only_at_its_end_and_pauses(user, record):
    recall(user, "first", record)
    recall(user, "second")
    async with console(user) as driver:
        await driver.press("2")
        await driver.sees("following", "nothing was close")
        await driver.press("k")
        recall(user, "third")
        await driver.sees("third", "1 new")
        assert "Certificate renewal" in driver.cursor
        await driver.press("f")
        assert "third" in driver.cursor
        await driver.press("p")
        recall(user, "fourth")
        await driver.sees("paused", "1 new")
        assert "fourth" not in driver.screen
        await driver.press("p")
        assert "fourth" in driver.cursor
        await driver.press("slash", *"renewal")
        assert ("first" in driver.screen, "fourth" in driver.screen) == (True, False)


async def test_served_sorts_and_has_its_views(user, record):
    other = user.store("Use pnpm.")
    user.store("Nobody asks about this.")
    recall(user, "a", record)
    recall(user, "b", record)
    recall(user, "c", other)
    recall(user, "d", other, session="s2")
    recall(user, "e", record)
    async with console(user) as driver:
        await driver.press("4")
        await driver.sees("5 in 30 days")
        assert "Certificate renewal" in driver.cursor
        await driver.press("o")
        assert "Use pnpm" in driver.cursor
        await driver.press("minus", "v")
        assert "Nobody asks" in driver.cursor
        await driver.press("v")
        await driver.sees("Most often noise · 1 record")
        assert "Use pnpm" in driver.cursor


async def test_a_session_is_distilled_on_a_key_and_has_a_timeline(user):
    session = user.conversation()
    session.ask("No, we always use pnpm in this repo, never npm.")
    session.answer("Understood.")
    async with console(user) as driver:
        await driver.press("5")
        await driver.sees("undistilled: c distils it now")
        await driver.press("c")
        await driver.sees("1 new candidate", "1 pending", "Review 1")
        await driver.press("enter")
        await driver.sees(f"Timeline of {session.id[:8]}", "always use pnpm", "◆ capture")
        await driver.press("escape")
        await driver.sees("Undistilled")


async def test_what_the_orphan_cap_took_is_reopened_together(user):
    first, second, third = (user.propose(text) for text in ("One thing.", "Another thing.", "A third thing."))
    dispose(*user.at(), [(first.id, Ignore("wrong"))])
    for candidate in (second, third):
        change(user, candidate, offered_days=7)
    apply_cap(*user.at(), apply=True)
    async with console(user) as driver:
        await driver.press("6")
        await driver.sees("One thing", "wrong", "orphan cap")
        await driver.press("v", "a", "r", "y")
        await driver.sees("2 candidates are pending again", "The orphan cap holds nothing", "Review 2")
    assert statuses(user) == ["ignored", "pending", "pending"]


async def test_keys_typed_ahead_of_a_narrower_list_do_not_fall_on_the_whole(user, monkeypatch):
    dispose(*user.at(), [(user.propose("One thing.").id, Ignore())])
    go, settled = threading.Event(), reports.settled
    async with console(user) as driver:
        await driver.press("6")
        monkeypatch.setattr(reports, "settled", lambda *given, **more: go.wait(60) and settled(*given, **more))
        driver.type_ahead("v", "a", "r")
        await driver.sees("that key did nothing")
        go.set()
        await driver.sees("The orphan cap holds nothing")
    assert statuses(user) == ["ignored"]


@pytest.mark.parametrize("screen", "2456")
async def test_a_filter_takes_any_case_and_no_wildcard(user, screen):
    talks = {title: user.conversation() for title in ("ÜBER a[0]* 100%", "Uber a0 1000")}
    for title, session in talks.items():
        session.ask(title)
    for number, (title, session) in enumerate(talks.items()):
        recall(user, "?", user.store("A record.", title), session=session.id)
        dispose(*user.at(), [(user.propose(f"Lesson {number}.", title=title).id, Ignore())])
    async with console(user) as driver:
        await driver.press(screen)
        await driver.sees("Uber")
        driver.type_ahead(
            "slash", *"über", "space", "A", "left_square_bracket", "0", "right_square_bracket", "asterisk"
        )
        await driver.sees("A[0]*")
        await driver.rests()
        assert ("ÜBER" in driver.panes, "Uber" in driver.panes) == (True, False)


async def test_live_follows_the_newest_after_the_clock_is_put_right(user):
    user.ahead = 365 * 86_400
    recall(user, "under the wrong clock")
    user.ahead = 0
    async with console(user) as driver:
        await driver.press("2")
        recall(user, "under the right one")
        await driver.until(lambda: "right one" in driver.cursor)


async def test_a_documented_lesson_may_be_rewrapped_but_is_missed_when_gone(user):
    dispose(*user.at(), [(user.propose("Lint before you push.").id, Document("notes.md#Habits", write=True))])
    page = user.repo / "notes.md"
    page.write_text("# Rules\n\n* Lint before\n  you push.\n")
    async with console(user) as driver:
        await driver.press("6")
        await driver.sees("documented")
        assert "vanished" not in driver.screen
        page.write_text("# Rules\n")
        await driver.press("6")
        await driver.sees("vanished", "no longer in notes.md#habits")
        await driver.press("slash", *"vanished")
        assert "Lint before" in driver.cursor


async def test_an_agents_archive_is_undone_though_other_actions_followed(user, record):
    records.archive(*user.at(CLAUDECODE="1"), [record])
    dispose(*user.at(), [(user.propose("One thing.").id, Ignore())])
    async with console(user) as driver:
        await driver.press("6", "j")
        assert "agent" in driver.cursor
        await driver.press("U")
        await driver.sees("undone ·")
    assert ([one.id for one in stored(user)], statuses(user)) == ([record.id], ["ignored"])


async def test_more_rows_are_read_as_the_cursor_nears_the_last(user):
    workspace = user.workspace()
    known = [workspace.new_session(f"n{number:04}", 1000.0 + number) for number in range(300)]
    with user.queue.write() as db:
        for session in known:
            sessions.add(db, session)
    async with console(user) as driver:
        await driver.press("5", "G", "G")
        assert "n0000" in driver.cursor
