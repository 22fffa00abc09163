import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from memdesk.capture.excerpts import CALL_CHARS
from memdesk.credentials import keychain
from memdesk.llm.backends import describe_distiller
from memdesk.llm.client import ModelClient, OverBudgetError
from memdesk.llm.protocol import Request, Response, Usage
from memdesk.runtime.processes import running_pid
from memdesk.state import key_values, spend
from tests.support.stand_in import lesson, sample
from tests.support.user import eventually

RULE = "Always use pnpm in this repo, never npm."
KEY = "sk-ant-api03-made-up"
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def spent(user):
    with user.queue.read() as db:
        return spend.spent_today(db, user.runtime.now())


def test_a_call_waits_for_enough_text_and_gets_only_what_is_new(user, model):
    user.set(capture_after_chars=1000)
    session = user.conversation()
    for number, calls in enumerate((0, 0, 1, 1)):
        session.ask(f"step{number} " + "word " * 70)
        session.answer("Done.")
        user.finish_jobs()
        assert len(model.calls) == calls
    session.compact()
    user.finish_jobs()
    new = model.calls[1]["text"].partition("# Conversation")[2]
    assert ("step3" in new, "step2" in new) == (True, False)
    assert spent(user) == pytest.approx(0.02)


def test_500_tool_calls_make_a_few_bounded_calls(user, model):
    session = user.conversation()
    session.ask("Fix the build")
    for number in range(500):
        call = {"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {"command": f"make {number}"}}
        session.write("assistant", [call])
        output = "compiling a file\n" * (300_000 if number == 250 else 20)
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": output, "is_error": number % 2 == 1}
        session.write("user", [result])
    user.run("distill")
    assert len(model.calls) <= 3
    assert max(len(call["text"]) for call in model.calls) < CALL_CHARS * 1.2
    assert "make 499" in model.calls[-1]["text"]


def test_text_over_the_budget_outlives_its_transcript(user, model, play_session):
    model.finds(cost=1.0)
    play_session("hello")
    play_session(f"{RULE} The token is {TOKEN}").transcript.unlink()
    assert "budget" in user.refused("distill")
    assert (len(model.calls), [fault.quiet for fault in user.faults()]) == (1, [True])
    model.finds(lesson(f"{RULE} {TOKEN}", RULE))
    user.ahead = 86_400
    user.run_job("sweep")
    assert len(user.pending()) == 1
    assert TOKEN not in model.calls[1]["text"]
    assert not user.holds(TOKEN)
    assert not user.faults()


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
        return Response({}, Usage(cost=self.cost))


@pytest.mark.parametrize(("cost", "total"), [(0.6, 0.6), (0.3, 0.9), (0.01, 0.06)])
def test_calls_side_by_side_stay_within_the_budget(user, cost, total):
    model, workspace = Slow(cost), user.workspace()

    def call(_):
        with suppress(OverBudgetError):
            ModelClient(model, "s1", user.queue, workspace.settings.daily_budget, user.runtime.now).ask(
                "capture", Request(instructions="", text="", properties={})
            )

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(call, range(6)))
    assert spent(user) == pytest.approx(total)
    assert model.most <= 2


def test_a_budget_smaller_than_a_call_allows_one_a_day_and_none_allows_none(user, model, play_session):
    play_session("hello", MEMDESK_DAILY_BUDGET="0")
    assert not model.calls
    user.set(daily_budget=0.011)
    play_session("hello")
    play_session("and again")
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
def test_a_failure_is_told_backed_off_from_and_tried_again(user, model, play_session, result, words, quiet):
    play_session("hello")
    model.prints(result)
    play_session(RULE)
    play_session("and another")
    [fault] = user.faults()
    assert (words in fault.message, "Last success: 20" in fault.message, fault.quiet) == (True, True, quiet)
    assert len(model.calls) == 2
    assert words in user.refused("distill")
    model.prints([{"type": "system"}, sample("success") | {"structured_output": {"lessons": [lesson(RULE)]}}])
    user.run("distill")
    assert (len(user.pending()), user.faults()) == (1, [])


def test_a_local_folder_gets_the_rules_whoever_asks(user, model, play_session):
    session = play_session("Add lodash", MEMDESK_LOCAL_FOLDERS=str(user.repo))
    session.ask(RULE)
    session.answer("Done.")
    user.run("distill")
    assert ([one.source for one in user.pending()], model.calls) == (["rules"], [])


@pytest.mark.parametrize("rule", ["off_folders", "local_folders", "no_capture_folders"])
def test_work_inside_a_stricter_folder_is_not_sent(user, model, rule):
    inner = user.repo / "inner"
    user.set(**{rule: inner})
    user.store(RULE)
    session = user.conversation()
    session.ask("alpha")
    session.tool("Read", {"file_path": str(inner / "beta.py")})
    session.write("user", "gamma", cwd=str(inner))
    session.ask("delta")
    user.run_job("second pass", session.id)
    user.run("distill")
    sent = [[word in call["text"] for word in ("alpha", "beta", "gamma", "delta")] for call in model.calls]
    assert sent == [[True, False, False, True]] * 2


def test_what_was_proposed_in_a_local_folder_is_shown_to_no_model(user, model):
    (inner := user.repo / "inner").mkdir()
    user.run("config", "set", "local_folders", inner)
    session = user.conversation()
    user.propose("The alpha merger closes in May.", session=session.id, cwd=inner)
    user.propose("The beta build is cut in May.", session=session.id)
    session.ask("carry on")
    user.run("distill")
    assert [word in model.calls[0]["text"] for word in ("alpha", "beta")] == [False, True]


def test_the_sweep_sends_no_session_to_another_endpoint(user, model):
    session = user.conversation(ANTHROPIC_BASE_URL="http://127.0.0.1:1")
    session.ask(RULE)
    session.answer("Done.")
    user.finish_jobs()
    user.ahead = 2000
    user.run_job("sweep")
    assert not model.calls
    user.run_job("sweep", ANTHROPIC_BASE_URL="http://127.0.0.1:1")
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
def test_only_the_chosen_credential_is_used(user, model, play_session, monkeypatch, account, situation, passed, payer):
    user.set(claude_account=account)
    user.claude_dir.mkdir(exist_ok=True)
    if situation == "login":
        (user.claude_dir / ".credentials.json").write_text(json.dumps({"claudeAiOauth": {}}))
    elif situation == "saved":
        monkeypatch.setattr(keychain, "_run_keychain", lambda *_: None)
        keychain.save_secret(user.caller(), "claude", "sk-ant-oat01-made-up")
    elif situation:
        (user.repo / ".env").write_text(f"ANTHROPIC_API_KEY={KEY}\n")
    play_session(RULE, ANTHROPIC_API_KEY=KEY)
    [call] = model.calls
    assert call["env"].get("ANTHROPIC_API_KEY") == passed
    assert ("CLAUDE_CODE_OAUTH_TOKEN" in call["env"]) == (situation == "saved")
    assert payer in describe_distiller(user.workspace(ANTHROPIC_API_KEY=KEY))
    assert not call["cwd"].startswith(str(user.repo))


def test_a_hung_model_and_twenty_sessions_leave_no_process(user, model):
    user.set(model_timeout_seconds=3)
    model.hangs()
    user.run("init")
    talks = [user.conversation() for _ in range(20)]
    for session in talks:
        session.ask(RULE)
        session.wired = True
    for session in talks:
        session.end()
    eventually(lambda: any("no answer in 3 s" in fault.message for fault in user.faults()))
    eventually(lambda: not model.alive)
    assert 1 <= len(model.calls) <= 2


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_killed_service_leaves_no_orphan_and_a_later_run_finishes(user, model, how):
    model.hangs()
    user.run("init")
    user.spawn("service", "start")
    session = user.conversation(wired=True)
    session.ask(RULE)
    session.end()
    eventually(lambda: len(model.alive) == 2)
    os.kill(running_pid(user.home), how)
    eventually(lambda: not model.alive)
    model.finds(lesson(RULE))
    user.run_job("sweep")
    user.run("distill")
    assert [one.session for one in user.pending()] == [session.id]


def test_two_sessions_share_a_service_and_nothing_else(user, model):
    user.run("init")
    user.spawn("service", "start")
    for name in ("alpha", "beta"):
        session = user.conversation(wired=True, ANTHROPIC_API_KEY=f"key-{name}", MEMDESK_CLAUDE_MODEL=name)
        session.ask(f"Hello from {name}")
        session.end()
    eventually(lambda: len(model.calls) == 2)
    for call in model.calls:
        name = call["text"].split()[-1]
        assert (call["env"]["ANTHROPIC_API_KEY"], name in call["argv"]) == (f"key-{name}", True)


def test_a_killed_worker_leaves_no_orphan_and_the_next_session_finishes(user, model):
    user.set(service="off")
    model.hangs()
    user.run("init")
    session = user.conversation()
    session.ask(RULE)
    session.wired = True
    session.end()
    eventually(lambda: len(model.alive) == 2)
    for badge in user.home.glob("run/*/jobs/*.pid"):
        os.kill(int(badge.stem), signal.SIGKILL)
    eventually(lambda: not model.alive)
    model.finds(lesson(RULE))
    with user.queue.write() as db:
        key_values.remove(db, "ran sweep")
    user.conversation(wired=True)
    eventually(user.pending)
    user.run("distill")
    assert [one.session for one in user.pending()] == [session.id]
    assert len(model.calls) == 2


def test_an_endpoint_from_a_projects_env_file_gets_no_call(user, model, play_session):
    url = "http://127.0.0.1:1"
    (user.repo / ".envrc").write_text(f"export ANTHROPIC_BASE_URL={url}\n")
    play_session("Add lodash", RULE, ANTHROPIC_BASE_URL=url, CLAUDE_CODE_OAUTH_TOKEN="sk-ant-oat01-made-up")
    assert ([one.source for one in user.pending()], model.calls) == (["rules"], [])
    assert "ANTHROPIC_BASE_URL" in describe_distiller(user.workspace(ANTHROPIC_BASE_URL=url))


def test_lessons_in_a_shape_of_the_models_own_leave_the_text_to_the_rules(user, model, play_session):
    model.finds({"text": RULE})
    play_session("Add lodash", RULE)
    assert ([one.source for one in user.pending()], len(model.calls)) == (["rules"], 1)


def test_a_record_of_a_local_subfolder_is_not_shown_to_the_distiller(user, model, play_session):
    (clients := user.repo / "clients").mkdir()
    user.set(local_folders=clients, second_pass=False)
    user.run("remember", "Invoices for the walrus account are always sent on Mondays.", cwd=clients)
    user.run("remember", "Invoices are always sent as PDF files.")
    play_session("Remember that invoices are always sent on Mondays, as PDF files.")
    assert ("walrus" in model.calls[0]["text"], "sent as PDF" in model.calls[0]["text"]) == (False, True)
