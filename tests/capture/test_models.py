import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from memdesk.capture.account import describe_distiller
from memdesk.capture.jobs import second_pass, sweep
from memdesk.capture.models.calls import OverBudgetError, ask
from memdesk.capture.models.protocol import Answer, Question, Usage
from memdesk.capture.reading import CALL_CHARS
from memdesk.credentials import keychain
from memdesk.queue import marks, spending
from memdesk.service import client
from tests.support.stand_in import lesson, sample
from tests.support.world import eventually

RULE = "Always use pnpm in this repo, never npm."
KEY = "sk-ant-api03-made-up"
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def spent(world):
    with world.resources.queue.read() as db:
        return spending.spent_today(db, world.resources.clock())


def test_a_call_waits_for_enough_text_and_gets_only_what_is_new(world, model):
    world.set(capture_after_chars=1000)
    talk = world.conversation()
    for number, calls in enumerate((0, 0, 1, 1)):
        talk.ask(f"step{number} " + "word " * 70)
        talk.answer("Done.")
        world.finish_jobs()
        assert len(model.calls) == calls
    talk.compact()
    world.finish_jobs()
    new = model.calls[1]["text"].partition("# Conversation")[2]
    assert ("step3" in new, "step2" in new) == (True, False)
    assert spent(world) == pytest.approx(0.02)


def test_500_tool_calls_make_a_few_bounded_calls(world, model):
    talk = world.conversation()
    talk.ask("Fix the build")
    for number in range(500):
        call = {"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {"command": f"make {number}"}}
        talk.write("assistant", [call])
        output = "compiling a file\n" * (300_000 if number == 250 else 20)
        talk.write("user", [{"type": "tool_result", "tool_use_id": f"t{number}", "content": output}])
    world.run("distill")
    assert len(model.calls) <= 3
    assert max(len(call["text"]) for call in model.calls) < CALL_CHARS * 1.2
    assert "make 499" in model.calls[-1]["text"]


def test_text_over_the_budget_outlives_its_transcript(world, model, session):
    model.finds(cost=1.0)
    session("hello")
    session(f"{RULE} The token is {TOKEN}").transcript.unlink()
    assert "budget" in world.refused("distill")
    assert (len(model.calls), [fault.quiet for fault in world.faults()]) == (1, [True])
    model.finds(lesson(f"{RULE} {TOKEN}", RULE))
    world.ahead = 86_400
    sweep(world.desk())
    assert len(world.pending()) == 1
    assert TOKEN not in model.calls[1]["text"]
    assert not world.holds(TOKEN)
    assert not world.faults()


class Slow:
    distiller = name = payer = route = "slow"
    prices = (1.0, 5.0)

    def __init__(self, cost):
        self.cost, self.running, self.most = cost, [], 0

    def ask(self, question):
        self.running.append(question)
        self.most = max(self.most, len(self.running))
        time.sleep(0.25)
        self.running.pop()
        return Answer({}, Usage(cost=self.cost))


@pytest.mark.parametrize(("cost", "total"), [(0.6, 0.6), (0.3, 0.9), (0.01, 0.06)])
def test_calls_side_by_side_stay_within_the_budget(world, cost, total):
    model, desk = Slow(cost), world.desk()

    def call(_):
        with suppress(OverBudgetError):
            ask(desk, model, "s1", "capture", Question(instructions="", text="", properties={}))

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(call, range(6)))
    assert spent(world) == pytest.approx(total)
    assert model.most <= 2


def test_a_budget_smaller_than_a_call_allows_one_a_day_and_none_allows_none(world, model, session):
    session("hello", MEMDESK_DAILY_BUDGET="0")
    assert not model.calls
    world.set(daily_budget=0.011)
    session("hello")
    session("and again")
    assert len(model.calls) == 1


@pytest.mark.parametrize(
    ("result", "words", "quiet"),
    [
        (sample("api-error"), "/login", False),
        (sample("api-error") | {"api_error_status": 429, "result": "You've hit your limit"}, "usage limit", False),
        (sample("api-error") | {"api_error_status": None, "result": "Unable to connect to API"}, "reached", True),
        (sample("no-output"), "no usable answer", False),
        (sample("schema-error"), "no usable answer", False),
        ("nonsense", "failed", False),
    ],
)
def test_a_failure_is_told_backed_off_from_and_tried_again(world, model, session, result, words, quiet):
    session("hello")
    model.prints(result)
    session(RULE)
    session("and another")
    [fault] = world.faults()
    assert (words in fault.message, "Last success: 20" in fault.message, fault.quiet) == (True, True, quiet)
    assert len(model.calls) == 2
    assert words in world.refused("distill")
    model.prints([{"type": "system"}, sample("success") | {"structured_output": {"lessons": [lesson(RULE)]}}])
    world.run("distill")
    assert (len(world.pending()), world.faults()) == (1, [])


def test_a_local_folder_gets_the_rules_whoever_asks(world, model, session):
    talk = session("Add lodash", MEMDESK_LOCAL_FOLDERS=str(world.repo))
    talk.ask(RULE)
    talk.answer("Done.")
    world.run("distill")
    assert ([one.source for one in world.pending()], model.calls) == (["rules"], [])


@pytest.mark.parametrize("rule", ["off_folders", "local_folders", "no_capture_folders"])
def test_work_inside_a_stricter_folder_is_not_sent(world, model, rule):
    inner = world.repo / "inner"
    world.set(**{rule: inner})
    world.store(RULE)
    talk = world.conversation()
    talk.ask("alpha")
    talk.tool("Read", {"file_path": str(inner / "beta.py")})
    talk.write("user", "gamma", cwd=str(inner))
    talk.ask("delta")
    second_pass(world.desk(), talk.id)
    world.run("distill")
    sent = [[word in call["text"] for word in ("alpha", "beta", "gamma", "delta")] for call in model.calls]
    assert sent == [[True, False, False, True]] * 2


def test_what_was_proposed_in_a_local_folder_is_shown_to_no_model(world, model):
    (inner := world.repo / "inner").mkdir()
    world.run("config", "set", "local_folders", inner)
    talk = world.conversation()
    world.propose("The alpha merger closes in May.", session=talk.id, cwd=inner)
    world.propose("The beta build is cut in May.", session=talk.id)
    talk.ask("carry on")
    world.run("distill")
    assert [word in model.calls[0]["text"] for word in ("alpha", "beta")] == [False, True]


def test_the_sweep_sends_no_session_to_another_endpoint(world, model):
    talk = world.conversation(ANTHROPIC_BASE_URL="http://127.0.0.1:1")
    talk.ask(RULE)
    talk.answer("Done.")
    world.finish_jobs()
    world.ahead = 2000
    sweep(world.desk())
    assert not model.calls
    sweep(world.desk(ANTHROPIC_BASE_URL="http://127.0.0.1:1"))
    assert len(model.calls) == 1


@pytest.mark.parametrize(
    ("account", "situation", "passed", "payer"),
    [
        ("auto", "", KEY, "ANTHROPIC_API_KEY"),
        ("auto", "login", None, "subscription"),
        ("auto", "saved", None, "saved token"),
        ("auto", ".env", None, "own settings"),
        ("subscription", "", None, "subscription"),
        ("api-key", "login", KEY, "ANTHROPIC_API_KEY"),
    ],
)
def test_only_the_chosen_credential_is_used(world, model, session, monkeypatch, account, situation, passed, payer):
    world.set(claude_account=account)
    world.claude_dir.mkdir(exist_ok=True)
    if situation == "login":
        (world.claude_dir / ".credentials.json").write_text(json.dumps({"claudeAiOauth": {}}))
    elif situation == "saved":
        monkeypatch.setattr(keychain, "_ask", lambda *_: None)
        keychain.save_secret(world.caller(), "claude", "sk-ant-oat01-made-up")
    elif situation:
        (world.repo / ".env").write_text(f"ANTHROPIC_API_KEY={KEY}\n")
    session(RULE, ANTHROPIC_API_KEY=KEY)
    [call] = model.calls
    assert call["env"].get("ANTHROPIC_API_KEY") == passed
    assert ("CLAUDE_CODE_OAUTH_TOKEN" in call["env"]) == (situation == "saved")
    assert payer in describe_distiller(world.desk(ANTHROPIC_API_KEY=KEY))
    assert not call["cwd"].startswith(str(world.repo))


def test_the_second_pass_leaves_what_the_model_chose_for_the_next_hook(world, model):
    record = world.store("Helm upgrades in staging need --atomic.")
    world.store("Helm charts live in deploy/.")
    talk = world.conversation()
    talk.ask("carry on")
    model.finds(query="helm upgrade staging", ids=[record.id, "made-up"], cost=0.3)
    second_pass(world.desk(), talk.id)
    context = talk.tool("Bash", {"command": "ls"}).context
    assert ("--atomic" in context, "deploy/" in context) == (True, False)
    second_pass(world.desk(), talk.id)
    assert len(model.calls) == 2, "the other half of the budget is capture's"


def test_a_hung_model_and_twenty_sessions_leave_no_process(world, model):
    world.set(model_timeout_seconds=3)
    model.hangs()
    world.run("init")
    talks = [world.conversation() for _ in range(20)]
    for talk in talks:
        talk.ask(RULE)
        talk.wired = True
    for talk in talks:
        talk.end()
    eventually(lambda: any("no answer in 3 s" in fault.message for fault in world.faults()))
    eventually(lambda: not model.alive)
    assert 1 <= len(model.calls) <= 2


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_service_leaves_no_orphan_and_a_later_run_finishes(world, model, how):
    model.hangs()
    world.run("init")
    world.spawn("service", "start")
    talk = world.conversation(wired=True)
    talk.ask(RULE)
    talk.end()
    eventually(lambda: len(model.alive) == 2)
    os.kill(client.running_pid(world.caller()), how)
    eventually(lambda: not model.alive)
    model.finds(lesson(RULE))
    sweep(world.desk())
    world.run("distill")
    assert [one.session for one in world.pending()] == [talk.id]


def test_two_sessions_share_a_service_and_nothing_else(world, model):
    world.run("init")
    world.spawn("service", "start")
    for name in ("alpha", "beta"):
        talk = world.conversation(wired=True, ANTHROPIC_API_KEY=f"key-{name}", MEMDESK_CLAUDE_MODEL=name)
        talk.ask(f"Hello from {name}")
        talk.end()
    eventually(lambda: len(model.calls) == 2)
    for call in model.calls:
        name = call["text"].split()[-1]
        assert (call["env"]["ANTHROPIC_API_KEY"], name in call["argv"]) == (f"key-{name}", True)


def test_a_killed_worker_leaves_no_orphan_and_the_next_session_finishes(world, model):
    world.set(service="off")
    model.hangs()
    world.run("init")
    talk = world.conversation()
    talk.ask(RULE)
    talk.wired = True
    talk.end()
    eventually(lambda: len(model.alive) == 2)
    for badge in (world.home / "run" / "jobs").glob("*.pid"):
        os.kill(int(badge.stem), signal.SIGKILL)
    eventually(lambda: not model.alive)
    model.finds(lesson(RULE))
    with world.resources.queue.write() as db:
        marks.remove(db, "ran sweep")
    world.conversation(wired=True)
    eventually(world.pending)
    world.run("distill")
    assert [one.session for one in world.pending()] == [talk.id]
    assert len(model.calls) == 2


def test_an_endpoint_from_a_projects_env_file_gets_no_call(world, model, session):
    url = "http://127.0.0.1:1"
    (world.repo / ".envrc").write_text(f"export ANTHROPIC_BASE_URL={url}\n")
    session("Add lodash", RULE, ANTHROPIC_BASE_URL=url, CLAUDE_CODE_OAUTH_TOKEN="sk-ant-oat01-made-up")
    assert ([one.source for one in world.pending()], model.calls) == (["rules"], [])
    assert "ANTHROPIC_BASE_URL" in describe_distiller(world.desk(ANTHROPIC_BASE_URL=url))


def test_lessons_in_a_shape_of_the_models_own_leave_the_text_to_the_rules(world, model, session):
    model.finds({"text": RULE})
    session("Add lodash", RULE)
    assert ([one.source for one in world.pending()], len(model.calls)) == (["rules"], 1)
