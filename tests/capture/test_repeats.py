import pytest

from memdesk.review.priority import rank_pending
from memdesk.state.tables import marks
from tests.support.stand_in import lesson

STALE = "error: the generated client is out of date"
BLOCKED = "PreToolUse:Bash hook error: [guard.sh]: curl is not allowed in this project. Use scripts/http instead."
SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def finish(user, session):
    session.answer("Done.")
    session.end()
    user.finish_jobs()
    user.run("distill", session.id, check=False)


def stale_client(user, cwd=None, *, solved=True, error=STALE):
    """The error names its cure, so the rules alone propose nothing."""
    session = user.conversation(cwd)
    session.ask("Ship it")
    session.tool("Bash", {"command": "make check"}, f"Exit code 2\n{error}\nRun make client", failed=True)
    if solved:
        session.tool("Bash", {"command": "make client"})
        session.tool("Bash", {"command": "make check"}, "ok")
    finish(user, session)


def say(user, *prompts):
    for prompt in prompts:
        session = user.conversation()
        session.ask(prompt)
        finish(user, session)


def counts(user):
    with user.queue.read() as db:
        return db.execute(marks.select().where(marks.c.key.startswith("repeat "))).all()


@pytest.mark.parametrize("with_model", [False, True])
def test_a_failure_solved_in_several_sessions_is_one_candidate(user, request, with_model):
    if with_model:
        request.getfixturevalue("model").finds()
    for seconds in (3, 14):
        stale_client(user, error=f"{STALE} ({seconds}s)")
    assert not user.pending()
    for seconds in (15, 92):
        stale_client(user, error=f"{STALE} ({seconds}s)")
    [found] = user.json("pending")
    assert (found["repeats"], found["commands"], found["errors"]) == (4, ["make check"], [STALE])
    assert "`make client`" in found["body"]


def test_a_failure_counts_once_a_session_and_only_when_solved_in_this_project(user):
    session = user.conversation()
    for _ in range(3):
        session.ask("Ship it")
        session.tool("Bash", {"command": "make check"}, f"{STALE}\nRun make client", failed=True)
        session.tool("Bash", {"command": "make client && make check"})
        finish(user, session)
    stale_client(user)
    stale_client(user, solved=False)
    stale_client(user, user.new_repo("other"))
    assert not user.pending()


def blocked(user, url):
    session = user.conversation()
    session.ask("Is the API up?")
    session.tool("Bash", {"command": f"curl {url}"}, BLOCKED, failed=True)
    session.tool("Bash", {"command": f"scripts/http {url}"}, "ok")
    finish(user, session)


def test_a_models_lesson_takes_the_count_however_it_is_worded_later(user, model):
    for body in ("A hook forbids curl in this project.", "Use scripts/http, as curl is not allowed."):
        model.finds(lesson(body) | {"quote": "curl is not allowed in this project"})
        blocked(user, "localhost/health")
    [found] = user.pending()
    assert (found.repeats, found.draft.commands) == (2, ("curl",))
    assert found.draft.errors == ("curl is not allowed in this project",)


def test_what_a_person_ignored_does_not_come_back(user):
    blocked(user, "localhost/health")
    user.run("dispose", user.pending()[0].session, "c1=ignored:the hook says so itself")
    for page in "abc":
        blocked(user, f"localhost/{page}")
    assert not user.pending()


def test_a_failure_that_a_record_covers_is_not_proposed(user):
    user.store("When make check fails on the generated client, run make client.", errors=("client is out of date",))
    for _ in range(3):
        stale_client(user)
    assert not user.pending()


def test_an_order_given_in_several_sessions_is_proposed_and_ranked_first(user, play_session):
    say(user, "commit and push, then update the changelog", "Update the changelog, commit and push")
    assert not user.pending()
    say(user, "don't update the changelog", "nice. can you update the changelog and commit and push?")
    play_session("Add lodash", "No, we always use pnpm in this repo, never npm.")
    order, correction = user.pending()
    assert (order.draft.body, order.repeats) == ("Update the changelog.", 3)
    assert rank_pending(*user.at()) == [[order.id], [correction.id]]


def test_counts_keep_no_text_and_candidates_no_secret(user):
    for _ in range(3):
        stale_client(user, error=f"{STALE} for {SECRET}")
    assert [one.repeats for one in user.pending()] == [3]
    assert not user.holds(SECRET)
    assert "client" not in str(counts(user))


def test_a_folder_that_is_off_counts_nothing(user):
    (inner := user.repo / "inner").mkdir()
    user.set(off_folders=inner)
    stale_client(user, inner)
    session = user.conversation()
    session.ask("Ship it")
    session.tool("Bash", {"command": "make -f inner/Makefile"}, STALE, failed=True)
    session.tool("Bash", {"command": "make client && make -f inner/Makefile"})
    finish(user, session)
    assert not counts(user)


def test_a_purge_erases_the_counts(user):
    stale_client(user)
    assert counts(user)
    user.run("forget", user.store("Deploy from main.").id, "--purge", "--yes")
    assert not counts(user)


def test_reap_prunes_a_count_that_has_stopped_growing(user):
    stale_client(user)
    user.run("reap", "--apply")
    assert counts(user)
    user.ahead = 31 * 86_400
    user.run("reap", "--apply")
    assert not counts(user)
