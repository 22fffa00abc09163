import json
import time

import pytest

from memdesk.model import kinds
from memdesk.model.activity import ModelCall
from memdesk.model.records import KINDS
from memdesk.search import lookup
from memdesk.state import reports, spend

RULE = "Refunds over 500 euros need a second approver."
QUESTION = "does a refund of 800 euros need a second approver"


def bodies(user, *words, **options):
    return [one["body"] for one in user.json("recall", *words, **options)]


def test_the_nine_pairs_divide_the_records_between_them(user):
    for kind in KINDS:
        user.store(kind, kind=kind)
    user.propose("unreviewed")
    found = {pair: bodies(user, "--source", pair[0], "--signal", pair[1]) for pair in kinds.PAIRS}
    assert len(found) == 9
    assert sorted(body for some in found.values() for body in some) == sorted(bodies(user)) == sorted(KINDS)
    assert sorted(found["execution", "failure"]) == ["fix", "gotcha"]


@pytest.mark.parametrize(
    "words", [["--source", "fact"], ["--signal", "commit"], ["--source", "fact", "--signal", "commit"]]
)
def test_half_a_pair_or_a_wrong_one_is_refused_with_the_list(user, words):
    assert "decision/commit" in user.refused("recall", *words)


def test_recall_narrows_by_project_session_entity_and_time(user, monkeypatch):
    monkeypatch.setattr(lookup, "_PAGE", 1)
    session = user.conversation()
    user.store("Stripe resends", created_at=time.time() - 10 * 86_400)
    user.store("tagged", tags=("stripe",), session=session.id)
    user.store("Pinstripes are out", author="kim")
    user.store("far away", cwd=user.new_repo("other"))
    assert bodies(user, "--entity", "stripe") == ["tagged", "Stripe resends"]
    assert bodies(user, "--entity", "kim") == ["Pinstripes are out"]
    assert (
        bodies(user, "--entity", "stripe", "--since", "3d") == bodies(user, "--session", session.id[:6]) == ["tagged"]
    )
    assert bodies(user, "--until", "3d") == ["Stripe resends"]
    assert bodies(user, "--project", "other") == ["far away"]
    assert (len(bodies(user, "--all")), len(bodies(user, "--limit", 2))) == (4, 2)
    assert "No record" in user.run("recall", "--entity", "(.*").out


def test_a_pause_binds_agents_and_not_the_user(user):
    id = user.store(RULE).id
    user.conversation().ask(QUESTION)
    user.finish_jobs()
    user.set(recall=False)
    reading = ("recall", "search refunds", "list --all", f"show {id}", "export", "report --served", "summary")
    for words in map(str.split, (*reading, f"feedback {id} helpful", f"forget {id} --dry-run")):
        assert "paused" in user.refused(*words, CLAUDECODE="1")
        assert "Refunds over" in user.run(*words).out


def test_a_summary_counts_candidates_and_quotes_only_what_was_reviewed(user):
    assert "no session yet" in user.refused("summary")
    served, session = user.store(RULE), user.conversation()
    session.ask(QUESTION)
    for body in ("Staging is reset nightly.", "Nobody has checked this."):
        user.propose(body, session=session.id)
    user.run("dispose", session.id, "c1=stored")
    user.propose("From no session.", session=None)
    summary = user.json("summary")
    assert (summary["session"], summary["prompts"], summary["brief"]["goal"]) == (session.id, 1, QUESTION)
    assert [one["id"] for one in summary["recalled"]] == [served.id]
    assert summary["candidates"] == {"pending": 1, "stored": 1}
    text = user.run("summary").out
    assert "Staging is reset" in text and "Nobody" not in text + str(summary)
    assert "another project" in user.refused("summary", session.id, cwd=user.new_repo("other"), CLAUDECODE="1")


def test_quota_is_todays_spend_against_the_budget(user):
    user.set(daily_budget=0.5)
    with user.queue.write() as db:
        for days, cost in ((0, 0.125), (2, 9.0)):
            at = time.time() - days * 86_400
            spend.add_call(db, ModelCall(session="s", purpose="capture", model="m", cost=cost, at=at))
    assert user.json("quota").items() >= {"spent": 0.125, "budget": 0.5, "left": 0.375, "calls": 1}.items()
    assert "waits until tomorrow" in user.run("quota", MEMDESK_DAILY_BUDGET="0.1").out


def test_feedback_marks_the_latest_serving_and_can_be_changed(user):
    record = user.store(RULE)
    assert "was not served" in user.refused("feedback", record.id, "noise")
    user.conversation().ask(QUESTION)
    for verdict, expected in (("noise", (0, 1)), ("helpful", (1, 0)), ("clear", (0, 0))):
        user.run("feedback", record.id, verdict)
        with user.queue.read() as db:
            assert [(one.helpful, one.noise) for one in reports.served(db)] == [expected]
    assert "not served in session" in user.refused("feedback", record.id, "noise", "--session", user.conversation().id)


def test_the_status_line_counts_the_sessions_context_and_the_projects_queue(user):
    user.store(RULE)
    session = user.conversation()
    session.ask(QUESTION)
    user.propose("One."), user.propose("Two."), user.propose("Elsewhere.", "s2", user.new_repo("other"))
    status = json.dumps({"session_id": session.id, "cwd": "/", "workspace": {"project_dir": str(user.repo)}}).encode()
    user.finish_jobs()
    assert user.spawn("statusline", stdin=status, cwd=user.root).out == "recalled 1 · 2 pending\n"
    session.compact()
    assert user.json("statusline", stdin=status) == {"recalled": 0, "pending": 2}


@pytest.mark.parametrize("stdin", [b"", b"\xff{", b"[]", b'{"workspace": 3}'])
def test_the_status_line_does_without_a_status(user, stdin):
    assert user.run("statusline", stdin=stdin).out == "recalled 0 · 0 pending\n"


@pytest.mark.parametrize("env", [{"MEMDESK_OFF_FOLDERS": "/"}, {"MEMDESK_STORE": "nonsense"}])
@pytest.mark.parametrize("service", ["on", "off"])
def test_the_status_line_is_empty_where_memdesk_is_off_or_broken(user, env, service):
    done = user.spawn("statusline", stdin=b"{}", MEMDESK_SERVICE=service, **env)
    assert (done.out, done.err) == ("", "")


def test_recall_knows_a_session_that_only_a_record_names(user):
    record = user.store("Deploy from main.", session="on-another-machine")
    user.store("Use tabs.")
    assert [one["id"] for one in user.json("recall", "--session", "on-another-machine")] == [record.id]
    assert "No session" in user.refused("recall", "--session", "mistyped")
