import pytest

from memdesk.state import sessions
from memdesk.stores.protocol import all_records
from tests.capture.test_pipeline import past

DAY = 86_400


def test_a_backfilled_session_and_its_lesson_keep_their_dates(user):
    user.ahead = -40 * DAY
    past(user)
    then, user.ahead = pytest.approx(user.runtime.now(), abs=3600), 0
    user.run("backfill")
    [candidate] = user.pending()
    session = sessions.get(user.queue, candidate.session)
    assert (session.started_at, session.seen_at, candidate.created_at) == (then, then, then)
    assert session.prompts == 2
    user.run("dispose", session.id, "c1=stored")
    assert [record.created_at for record in all_records(user.open_store())] == [then]
    assert len(user.json("recall", "--since", "45d", "--until", "35d")) == 1


def test_the_cap_spares_what_was_brought_in_until_someone_has_dealt_with_it(user):
    past(user)
    user.run("backfill")
    user.run("import", "-", "--review", stdin=b'{"body": "Unseen."}\n{"body": "Seen."}')
    *unseen, seen = user.pending()
    user.run("dispose", seen.session, f"{seen.label}=ignored:later")
    user.run("dispose", seen.session, "--reopen", seen.label)
    user.set(orphan_cap_days=1)
    user.ahead += DAY
    assert "3 candidates" in user.conversation().opening.message
    user.run("orphan-cap", "--apply")
    assert user.pending() == unseen
