import threading

import pytest

from memdesk.queue import reports, sessions
from memdesk.review import intake, records
from memdesk.review.choices import Document, Ignore
from memdesk.review.dispose import dispose
from memdesk.review.orphan_cap import apply_cap
from tests.console.driving import change, console, recall, statuses, stored


def feedback(world):
    with world.resources.queue.read() as db:
        return [(one.helpful, one.noise) for one in reports.served(db)]


@pytest.fixture
def record(world):
    return world.store("Certificates are renewed by a cron job on the bastion host.", "Certificate renewal")


async def test_live_shows_a_real_recall_and_takes_feedback(world, record):
    async with console(world) as user:
        await user.press("2")
        await user.sees("Nothing has happened yet")
        world.conversation().ask("which cron job renews the certificates on the bastion host?")
        await user.sees("Injected", "Certificate renewal", "matched")
        await user.press("minus")
        await user.sees("- noise")
        assert feedback(world) == [(0, 1)]
        await user.press("plus")
        assert feedback(world) == [(1, 0)]
        await user.press("u")
        assert feedback(world) == [(0, 1)]
        await user.press("enter")
        await user.sees("renewed by a cron job", "1 time in 1 session")


async def test_live_follows_only_at_its_end_and_pauses(world, record):
    recall(world, "first", record)
    recall(world, "second")
    async with console(world) as user:
        await user.press("2")
        await user.sees("following", "nothing was close")
        await user.press("k")
        recall(world, "third")
        await user.sees("third", "1 new")
        assert "Certificate renewal" in user.cursor
        await user.press("f")
        assert "third" in user.cursor
        await user.press("p")
        recall(world, "fourth")
        await user.sees("paused", "1 new")
        assert "fourth" not in user.screen
        await user.press("p")
        assert "fourth" in user.cursor
        await user.press("slash", *"renewal")
        assert ("first" in user.screen, "fourth" in user.screen) == (True, False)


async def test_served_sorts_and_has_its_views(world, record):
    other = world.store("Use pnpm.")
    world.store("Nobody asks about this.")
    recall(world, "a", record)
    recall(world, "b", record)
    recall(world, "c", other)
    recall(world, "d", other, session="s2")
    recall(world, "e", record)
    async with console(world) as user:
        await user.press("4")
        await user.sees("5 in 30 days")
        assert "Certificate renewal" in user.cursor
        await user.press("o")
        assert "Use pnpm" in user.cursor
        await user.press("minus", "v")
        assert "Nobody asks" in user.cursor
        await user.press("v")
        await user.sees("Most often noise · 1 record")
        assert "Use pnpm" in user.cursor


async def test_a_session_is_distilled_on_a_key_and_has_a_timeline(world):
    talk = world.conversation()
    talk.ask("No, we always use pnpm in this repo, never npm.")
    talk.answer("Understood.")
    async with console(world) as user:
        await user.press("5")
        await user.sees("undistilled: c distils it now")
        await user.press("c")
        await user.sees("1 new candidate", "1 pending", "Review 1")
        await user.press("enter")
        await user.sees(f"Timeline of {talk.id[:8]}", "always use pnpm", "◆ capture")
        await user.press("escape")
        await user.sees("Undistilled")


async def test_what_the_orphan_cap_took_is_reopened_together(world):
    first, second, third = (world.propose(text) for text in ("One thing.", "Another thing.", "A third thing."))
    dispose(world.desk(), [(first.id, Ignore("wrong"))])
    for candidate in (second, third):
        change(world, candidate, offered_days=7)
    apply_cap(world.desk(), apply=True)
    async with console(world) as user:
        await user.press("6")
        await user.sees("One thing", "wrong", "orphan cap")
        await user.press("v", "a", "r")
        await user.sees("2 candidates are pending again", "The orphan cap holds nothing", "Review 2")
    assert statuses(world) == ["ignored", "pending", "pending"]


async def test_keys_typed_ahead_of_a_narrower_list_do_not_fall_on_the_whole(world, monkeypatch):
    dispose(world.desk(), [(world.propose("One thing.").id, Ignore())])
    go, settled = threading.Event(), reports.settled
    async with console(world) as user:
        await user.press("6")
        monkeypatch.setattr(reports, "settled", lambda *given, **more: go.wait(60) and settled(*given, **more))
        user.type_ahead("v", "a", "r")
        await user.sees("that key did nothing")
        go.set()
        await user.sees("The orphan cap holds nothing")
    assert statuses(world) == ["ignored"]


@pytest.mark.parametrize("screen", "2456")
async def test_a_filter_takes_any_case_and_no_wildcard(world, screen):
    talks = {title: world.conversation() for title in ("ÜBER a[0]* 100%", "Uber a0 1000")}
    for title, talk in talks.items():
        talk.ask(title)
    for number, (title, talk) in enumerate(talks.items()):
        recall(world, "?", world.store("A record.", title), session=talk.id)
        dispose(world.desk(), [(world.propose(f"Lesson {number}.", title=title).id, Ignore())])
    async with console(world) as user:
        await user.press(screen)
        await user.sees("Uber")
        user.type_ahead("slash", *"über", "space", "A", "left_square_bracket", "0", "right_square_bracket", "asterisk")
        await user.sees("A[0]*")
        await user.rests()
        assert ("ÜBER" in user.screen, "Uber" in user.screen) == (True, False)


async def test_live_follows_the_newest_after_the_clock_is_put_right(world):
    world.ahead = 365 * 86_400
    recall(world, "under the wrong clock")
    world.ahead = 0
    async with console(world) as user:
        await user.press("2")
        recall(world, "under the right one")
        await user.until(lambda: "right one" in user.cursor)


async def test_a_documented_lesson_may_be_rewrapped_but_is_missed_when_gone(world):
    dispose(world.desk(), [(world.propose("Lint before you push.").id, Document("notes.md#Habits", write=True))])
    page = world.repo / "notes.md"
    page.write_text("# Rules\n\n* Lint before\n  you push.\n")
    async with console(world) as user:
        await user.press("6")
        await user.sees("documented")
        assert "vanished" not in user.screen
        page.write_text("# Rules\n")
        await user.press("6")
        await user.sees("vanished", "no longer in notes.md#habits")
        await user.press("slash", *"vanished")
        assert "Lint before" in user.cursor


async def test_an_agents_archive_is_undone_though_other_actions_followed(world, record):
    records.archive(world.desk(CLAUDECODE="1"), [record])
    dispose(world.desk(), [(world.propose("One thing.").id, Ignore())])
    async with console(world) as user:
        await user.press("6", "j")
        assert "agent" in user.cursor
        await user.press("U")
        await user.sees("undone ·")
    assert ([one.id for one in stored(world)], statuses(world)) == ([record.id], ["ignored"])


async def test_more_rows_are_read_as_the_cursor_nears_the_last(world):
    desk = world.desk()
    known = [intake.new_session(desk, f"n{number:04}", at=1000.0 + number) for number in range(300)]
    with desk.queue.write() as db:
        for session in known:
            sessions.add(db, session)
    async with console(world) as user:
        await user.press("5", "G", "G")
        assert "n0000" in user.cursor
