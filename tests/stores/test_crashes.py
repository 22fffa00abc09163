"""A reviewer's process is killed at each step. The next one finishes or rolls back, and loses and doubles nothing."""

import pytest

from memdesk.queue import dispositions
from tests.stores.contract import read_feed
from tests.support.any_store import STORES, user_of
from tests.support.dying import kill_at

OLD, NEW = "Deploy from master.", "Deploy from main, no longer master."
BEFORE = {"records": [(OLD, "active")], "found": [OLD], "pending": [NEW]}
AFTER = {"records": [(NEW, "active"), (OLD, "superseded")], "found": [NEW], "pending": []}
RECORD_STEPS = ("claimed", "first record written", "second record written", "read back", "settling")
DOCUMENT_STEPS = ("claimed", "document written", "read back", "settling")
GUIDE = b"# Guide\r\n\r\n## Releases\r\n\r\nTag first.\r\n\r\n## Other\r\n\r\nText.\r\n"


@pytest.fixture(params=STORES)
def user(request):
    with user_of(request.param, request) as world:
        yield world


@pytest.fixture
def supersede(user):
    """The command that replaces the old record by the candidate."""
    return "dispose", "s1", f"{user.propose(NEW).label}=supersedes:{user.store(OLD).id}"


def state(world):
    """A store that cannot erase keeps a withdrawn record, archived."""
    store = world.desk().store
    records = [store.get(id) for id in read_feed(store)[0]]
    if "purge" not in store.abilities:
        records = [record for record in records if record.status != "archived"]
    return {
        "records": sorted((record.body, record.status) for record in records),
        "found": [hit["body"] for hit in world.json("search", "deploy")],
        "pending": [candidate.draft.body for candidate in world.pending()],
    }


def claims(world):
    with world.resources.queue.read() as db:
        return len(dispositions.claimed(db))


def start_session(world):
    assert claims(world) == 1
    world.conversation()
    world.finish_jobs()
    assert (claims(world), world.faults()) == (0, [])


@pytest.mark.parametrize("step", RECORD_STEPS)
def test_a_killed_supersession(user, supersede, step):
    kill_at(step, user, *supersede)
    start_session(user)
    if step in RECORD_STEPS[:2]:
        assert state(user) == BEFORE
        user.run(*supersede)
    assert state(user) == AFTER
    user.run("undo")
    assert state(user) == BEFORE
    assert "nothing to undo" in user.refused("undo")


@pytest.mark.parametrize("step", RECORD_STEPS)
def test_a_killed_undo(user, supersede, step):
    user.run(*supersede)
    kill_at(step, user, "undo")
    start_session(user)
    assert state(user) == BEFORE
    assert "nothing to undo" in user.refused("undo")
    user.run(*supersede)
    assert state(user) == AFTER


def test_a_killed_rollback_and_then_the_same_command_again(user, supersede):
    kill_at("first record written", user, *supersede)
    kill_at("first record written", user, *supersede)
    user.run(*supersede)
    assert (state(user), claims(user)) == (AFTER, 0)


@pytest.mark.parametrize("step", DOCUMENT_STEPS)
@pytest.mark.parametrize("original", [GUIDE, None], ids=["existing", "new"])
def test_a_killed_document_edit_and_its_killed_undo(world, original, step):
    guide = world.repo / "guide.md"
    if original:
        guide.write_bytes(original)
    document = ("dispose", "s1", f"{world.propose(NEW).label}=documented:guide.md#releases", "--write")

    def text():
        return guide.read_bytes() if guide.exists() else None

    kill_at(step, world, *document)
    start_session(world)
    if step == "claimed":
        assert (text(), len(world.pending())) == (original, 1)
        world.run(*document)
    assert (text().count(NEW.encode()), world.pending()) == (1, [])
    world.ahead += 60
    kill_at(step, world, "undo")
    start_session(world)
    assert (text(), len(world.pending())) == (original, 1)
