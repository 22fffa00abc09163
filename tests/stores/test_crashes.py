"""A reviewer's process is killed at each step. The next one finishes or rolls back, and loses and doubles nothing."""

import pytest

from memdesk.state import dispositions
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
def each_user(request):
    with user_of(request.param, request) as user:
        yield user


@pytest.fixture
def supersede(each_user):
    """The command that replaces the old record by the candidate."""
    return "dispose", "s1", f"{each_user.propose(NEW).label}=supersedes:{each_user.store(OLD).id}"


def state(user):
    """A store that cannot erase keeps a withdrawn record, archived."""
    store = user.open_store()
    records = [store.get(id) for id in read_feed(store)[0]]
    if "purge" not in store.abilities:
        records = [record for record in records if record.status != "archived"]
    return {
        "records": sorted((record.body, record.status) for record in records),
        "found": [hit["body"] for hit in user.json("search", "deploy")],
        "pending": [candidate.draft.body for candidate in user.pending()],
    }


def claims(user):
    with user.queue.read() as db:
        return len(dispositions.claimed(db))


def start_session(user):
    assert claims(user) == 1
    user.conversation()
    user.finish_jobs()
    assert (claims(user), user.faults()) == (0, [])


@pytest.mark.parametrize("step", RECORD_STEPS)
def test_a_killed_supersession(each_user, supersede, step):
    kill_at(step, each_user, *supersede)
    start_session(each_user)
    if step in RECORD_STEPS[:2]:
        assert state(each_user) == BEFORE
        each_user.run(*supersede)
    assert state(each_user) == AFTER
    each_user.run("undo")
    assert state(each_user) == BEFORE
    assert "nothing to undo" in each_user.refused("undo")


@pytest.mark.parametrize("step", RECORD_STEPS)
def test_a_killed_undo(each_user, supersede, step):
    each_user.run(*supersede)
    kill_at(step, each_user, "undo")
    start_session(each_user)
    assert state(each_user) == BEFORE
    assert "nothing to undo" in each_user.refused("undo")
    each_user.run(*supersede)
    assert state(each_user) == AFTER


def test_a_killed_rollback_and_then_the_same_command_again(each_user, supersede):
    kill_at("first record written", each_user, *supersede)
    kill_at("first record written", each_user, *supersede)
    each_user.run(*supersede)
    assert (state(each_user), claims(each_user)) == (AFTER, 0)


@pytest.mark.parametrize("step", DOCUMENT_STEPS)
@pytest.mark.parametrize("original", [GUIDE, None], ids=["existing", "new"])
def test_a_killed_document_edit_and_its_killed_undo(user, original, step):
    guide = user.repo / "guide.md"
    if original:
        guide.write_bytes(original)
    document = ("dispose", "s1", f"{user.propose(NEW).label}=documented:guide.md#releases", "--write")

    def text():
        return guide.read_bytes() if guide.exists() else None

    kill_at(step, user, *document)
    start_session(user)
    if step == "claimed":
        assert (text(), len(user.pending())) == (original, 1)
        user.run(*document)
    assert (text().count(NEW.encode()), user.pending()) == (1, [])
    user.ahead += 60
    kill_at(step, user, "undo")
    start_session(user)
    assert (text(), len(user.pending())) == (original, 1)
