import json
import time

import pytest

from memdesk.agents import signals
from memdesk.model.activity import ModelCall
from memdesk.model.records import KINDS
from memdesk.queue import reports, spending

RULE = "Refunds over 500 euros need a second approver."
QUESTION = "does a refund of 800 euros need a second approver"


def bodies(world, *words, **options):
    return [one["body"] for one in world.json("recall", *words, **options)]


def test_the_nine_pairs_divide_the_records_between_them(world):
    for kind in KINDS:
        world.store(kind, kind=kind)
    world.propose("unreviewed")
    found = {pair: bodies(world, "--source", pair[0], "--signal", pair[1]) for pair in signals.PAIRS}
    assert len(found) == 9
    assert sorted(body for some in found.values() for body in some) == sorted(bodies(world)) == sorted(KINDS)
    assert sorted(found["execution", "failure"]) == ["fix", "gotcha"]


@pytest.mark.parametrize(
    "words", [["--source", "fact"], ["--signal", "commit"], ["--source", "fact", "--signal", "commit"]]
)
def test_half_a_pair_or_a_wrong_one_is_refused_with_the_list(world, words):
    assert "decision/commit" in world.refused("recall", *words)


def test_recall_narrows_by_project_session_entity_and_time(world, monkeypatch):
    monkeypatch.setattr(signals, "_PAGE", 1)
    talk = world.conversation()
    world.store("Stripe resends", created_at=time.time() - 10 * 86_400)
    world.store("tagged", tags=("stripe",), session=talk.id)
    world.store("Pinstripes are out", author="kim")
    world.store("far away", cwd=world.new_repo("other"))
    assert bodies(world, "--entity", "stripe") == ["tagged", "Stripe resends"]
    assert bodies(world, "--entity", "kim") == ["Pinstripes are out"]
    assert bodies(world, "--entity", "stripe", "--since", "3d") == bodies(world, "--session", talk.id[:6]) == ["tagged"]
    assert bodies(world, "--until", "3d") == ["Stripe resends"]
    assert bodies(world, "--project", "other") == ["far away"]
    assert (len(bodies(world, "--all")), len(bodies(world, "--limit", 2))) == (4, 2)
    assert "No record" in world.run("recall", "--entity", "(.*").out


def test_a_pause_binds_agents_and_not_the_user(world):
    id = world.store(RULE).id
    world.conversation().ask(QUESTION)
    world.finish_jobs()
    world.set(recall=False)
    reading = ("recall", "search refunds", "list --all", f"show {id}", "export", "report --served", "summary")
    for words in map(str.split, (*reading, f"feedback {id} helpful", f"forget {id} --dry-run")):
        assert "paused" in world.refused(*words, CLAUDECODE="1")
        assert "Refunds over" in world.run(*words).out


def test_a_summary_counts_candidates_and_quotes_only_what_was_reviewed(world):
    assert "no session yet" in world.refused("summary")
    served, talk = world.store(RULE), world.conversation()
    talk.ask(QUESTION)
    for body in ("Staging is reset nightly.", "Nobody has checked this."):
        world.propose(body, session=talk.id)
    world.run("dispose", talk.id, "c1=stored")
    world.propose("From no session.", session=None)
    summary = world.json("summary")
    assert (summary["session"], summary["prompts"], summary["brief"]["goal"]) == (talk.id, 1, QUESTION)
    assert [one["id"] for one in summary["recalled"]] == [served.id]
    assert summary["candidates"] == {"pending": 1, "stored": 1}
    text = world.run("summary").out
    assert "Staging is reset" in text and "Nobody" not in text + str(summary)
    assert "another project" in world.refused("summary", talk.id, cwd=world.new_repo("other"), CLAUDECODE="1")


def test_quota_is_todays_spend_against_the_budget(world):
    world.set(daily_budget=0.5)
    with world.resources.queue.write() as db:
        for days, cost in ((0, 0.125), (2, 9.0)):
            at = time.time() - days * 86_400
            spending.add_call(db, ModelCall(session="s", purpose="capture", model="m", cost=cost, at=at))
    assert world.json("quota").items() >= {"spent": 0.125, "budget": 0.5, "left": 0.375, "calls": 1}.items()
    assert "waits until tomorrow" in world.run("quota", MEMDESK_DAILY_BUDGET="0.1").out


def test_feedback_marks_the_latest_serving_and_can_be_changed(world):
    record = world.store(RULE)
    assert "was not served" in world.refused("feedback", record.id, "noise")
    world.conversation().ask(QUESTION)
    for verdict, expected in (("noise", (0, 1)), ("helpful", (1, 0)), ("clear", (0, 0))):
        world.run("feedback", record.id, verdict)
        with world.resources.queue.read() as db:
            assert [(one.helpful, one.noise) for one in reports.served(db)] == [expected]
    assert "not served in session" in world.refused(
        "feedback", record.id, "noise", "--session", world.conversation().id
    )


def test_the_status_line_counts_the_sessions_context_and_the_projects_queue(world):
    world.store(RULE)
    talk = world.conversation()
    talk.ask(QUESTION)
    world.propose("One."), world.propose("Two."), world.propose("Elsewhere.", "s2", world.new_repo("other"))
    status = json.dumps({"session_id": talk.id, "cwd": "/", "workspace": {"project_dir": str(world.repo)}}).encode()
    world.finish_jobs()
    assert world.spawn("statusline", stdin=status, cwd=world.root).out == "recalled 1 · 2 pending\n"
    talk.compact()
    assert world.json("statusline", stdin=status) == {"recalled": 0, "pending": 2}


@pytest.mark.parametrize("stdin", [b"", b"\xff{", b"[]", b'{"workspace": 3}'])
def test_the_status_line_does_without_a_status(world, stdin):
    assert world.run("statusline", stdin=stdin).out == "recalled 0 · 0 pending\n"


@pytest.mark.parametrize("env", [{"MEMDESK_OFF_FOLDERS": "/"}, {"MEMDESK_STORE": "nonsense"}])
@pytest.mark.parametrize("service", ["on", "off"])
def test_the_status_line_is_empty_where_memdesk_is_off_or_broken(world, env, service):
    done = world.spawn("statusline", stdin=b"{}", MEMDESK_SERVICE=service, **env)
    assert (done.out, done.err) == ("", "")


def test_recall_knows_a_session_that_only_a_record_names(world):
    record = world.store("Deploy from main.", session="on-another-machine")
    world.store("Use tabs.")
    assert [one["id"] for one in world.json("recall", "--session", "on-another-machine")] == [record.id]
    assert "No session" in world.refused("recall", "--session", "mistyped")
