"""Whatever is wrong, a wired hook exits 0 with a valid answer or none, and the user hears of it once."""

import copy
import json
import os
import re
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from memdesk.hosts.claude_code import settings as claude_settings
from memdesk.hosts.claude_code.settings import MATCHERS
from memdesk.runtime.processes import running_pid, stop_service
from memdesk_hooks import spool
from memdesk_hooks.start_service import stall_path
from tests.support.conversation import Reply, with_deadline
from tests.support.disks import small_disk
from tests.support.user import eventually

pytestmark = pytest.mark.keywords

LESSON = "Stripe redelivers webhooks for three days, so dedupe on the event id."
ASKING = "stripe redelivers webhooks, should we dedupe on the event id?"
RULE = "From now on always use pnpm in this repo, never npm."


@pytest.fixture
def session(user):
    user.run("init")
    user.spawn("remember", LESSON)
    user.spawn("service", "start")
    return user.conversation(wired=True)


def fire_all(session):
    """Every event but SessionStart. The conversation checks each one's exit status and standard error."""
    events = [event for event in MATCHERS if event != "SessionStart"]
    return "".join(session.fire(event, prompt="hello", agent_id="a1").printed for event in events)


def assert_told_once(user, cause):
    stop_service(user.home)  # Which waits for the handlers that ran after their reply.
    user.spawn("service", "start")
    assert cause in eventually(lambda: user.conversation(wired=True).opening.message)
    assert "fault" not in user.conversation(wired=True).opening.message


def test_garbage_input(user, session):
    for payload in (b"", b"\xff\xfe{", b"[]", b'{"session_id": 5}', b"[" * 100_000):
        assert [session.send(event, payload).printed for event in ("UserPromptSubmit", "Stop", "PreCompact")] == [
            ""
        ] * 3
    assert_told_once(user, "not a Claude Code event")


def test_an_event_at_the_limit_and_one_far_past_it_under_a_memory_cap(user, session):
    assert LESSON in session.ask(f"{ASKING}\n" + "0123456\n" * 3_500_000).context
    [command] = claude_settings.installed_commands(claude_settings.read_settings(user.claude_dir / "settings.json"))[
        "UserPromptSubmit"
    ]
    command = with_deadline(command, 120)
    capped = f"ulimit -v 150000; head -c 2000000000 /dev/zero | {{ {command}; }}"
    assert subprocess.check_output(capped, shell=True, cwd=user.repo, env=user.env) == b""
    assert_told_once(user, "limit of 32 MB")


def test_a_broken_config_loses_no_session(user, session):
    (user.home / "config.toml").write_text("store = = 1")
    later = user.conversation(wired=True)
    assert "config.toml" in later.opening.message
    later.ask(RULE)
    assert fire_all(later) == ""
    assert user.holds("pnpm") == []
    (user.home / "config.toml").unlink()
    assert "fault" not in user.conversation(wired=True).opening.message
    user.run("distill")
    assert [candidate.session for candidate in user.pending()] == [later.id]


def test_a_damaged_queue_is_kept_aside_and_recall_goes_on(user, session):
    stop_service(user.home)
    user.runtime.close()
    for part in user.home.glob("queue.db-*"):
        part.unlink()
    (user.home / "queue.db").write_bytes(garbage := b"garbage" * 1000)
    user.spawn("service", "start")
    assert LESSON in session.ask(ASKING).context
    assert [path.read_bytes() for path in user.home.glob("queue.db.damaged-*")] == [garbage]
    assert_told_once(user, "queue was damaged")


def test_a_damaged_index_rebuilds_itself(user, session):
    stop_service(user.home)
    for path in (user.home / "index").glob("*.db*"):
        path.write_bytes(b"garbage" * 1000)
    user.spawn("service", "start")
    assert LESSON in session.ask(ASKING).context


def test_a_damaged_store_is_left_as_it_is(user, session):
    stop_service(user.home)
    for part in user.home.glob("store.db-*"):
        part.unlink()
    (user.home / "store.db").write_bytes(garbage := b"garbage" * 1000)
    assert fire_all(session) == ""
    assert "store.db is damaged" in user.conversation(wired=True).opening.message
    assert (user.home / "store.db").read_bytes() == garbage


def test_data_from_a_newer_release_is_refused(user, session):
    stop_service(user.home)
    with user.queue.write() as db:
        db.exec_driver_sql("UPDATE memdesk_formats SET version = 99")
    assert fire_all(session) == ""
    assert "newer memdesk" in user.conversation(wired=True).opening.message
    assert "newer memdesk" in user.spawn("pending", check=False).err


def test_a_hung_service_is_waited_for_briefly_and_then_replaced(user, session):
    hung = running_pid(user.home)
    os.kill(hung, signal.SIGSTOP)
    session.seconds = 0.5
    try:
        with ThreadPoolExecutor(4) as pool:
            events = ["UserPromptSubmit", "Stop"] * 10
            assert {reply.printed for reply in pool.map(lambda event: session.fire(event, prompt=ASKING), events)} == {
                ""
            }
        with suppress(FileNotFoundError):  # Unless it has been replaced already.
            os.utime(stall_path(str(user.home)), (time.monotonic() - 60,) * 2)
        eventually(lambda: session.fire("Stop") and running_pid(user.home) != hung)
    finally:
        with suppress(ProcessLookupError):
            os.kill(hung, signal.SIGCONT)
    assert len(list((user.home / "spool").iterdir())) < 10
    assert_told_once(user, "memdesk had a fault")


def test_a_busy_queue_delays_no_recall_and_loses_no_serving(user, session):
    with user.queue.write():
        assert LESSON in session.ask(ASKING).context
    assert eventually(lambda: user.json("report", "--served"))[0]["servings"] == 1


def test_a_busy_queue_and_a_spooled_fault_cost_a_start_none_of_its_context(user, session):
    user.run("remember", "Answer in British English.", "--pin")
    session.send("UserPromptSubmit", b"garbage")
    with user.queue.write():
        assert "British" in user.conversation(wired=True).opening.context
    assert_told_once(user, "not a Claude Code event")


def test_input_that_is_never_closed(user):
    command = with_deadline(claude_settings.hook_command("UserPromptSubmit"), 0.1)
    with subprocess.Popen(command, shell=True, env=user.env, stdin=subprocess.PIPE) as hook:
        assert hook.wait(60) == 0


@pytest.mark.parametrize("gone", ["bin/python", "**/launch.py", "**/relay.py"])
def test_an_install_that_is_gone_is_named_at_the_start_and_erases_no_prompt(user, install, gone):
    install.run("init")
    next((user.root / "environment").glob(gone)).unlink()
    printed = {}
    for event, [command] in claude_settings.installed_commands(
        claude_settings.read_settings(user.claude_dir / "settings.json")
    ).items():
        done = subprocess.run(command, shell=True, env=user.env, input=b"{}", capture_output=True, check=True)
        printed[event] = done.stdout.decode()
    assert "memdesk init" in Reply(printed.pop("SessionStart")).message
    assert set(printed.values()) == {""}


def test_init_replaces_a_hook_that_would_be_silent():
    wanted = claude_settings.with_hooks({})
    earlier = copy.deepcopy(wanted)
    [hook] = earlier["hooks"]["SessionStart"][0]["hooks"]
    hook["command"] = hook["command"].partition(" || ")[0] + " || true"
    assert claude_settings.with_hooks(earlier) == wanted != earlier


def test_hooks_do_nothing_inside_a_nested_call(user):
    user.run("init")
    shutil.rmtree(user.home, ignore_errors=True)
    assert fire_all(user.conversation(wired=True, MEMDESK_NESTED="1")) == ""
    assert not user.home.exists()


@pytest.mark.parametrize("trouble", ["full", "read-only"])
def test_a_disk_that_cannot_be_written(user, trouble):
    with small_disk(user.home) as disk:
        user.run("init")
        user.spawn("propose", LESSON)
        session = user.conversation(wired=True)
        stop_service(user.home)
        user.runtime.close()
        with disk.full() if trouble == "full" else disk.read_only():
            assert fire_all(session) == ""
            assert "disk" in user.conversation(wired=True).opening.message
            assert re.search("disk|Read-only", user.spawn("remember", "Lost?", check=False).err)
            stop_service(user.home)
        assert LESSON in user.spawn("pending").out
        if trouble == "full":
            assert_told_once(user, "disk")
        stop_service(user.home)


@pytest.mark.parametrize(("trouble", "service"), [("full", "on"), ("full", "off"), ("read_only", "off")])
def test_a_session_that_met_such_a_disk_is_captured_afterwards(user, trouble, service):
    user.set(service=service)
    with small_disk(user.home) as disk:
        user.run("init")
        user.runtime.close()
        if service == "on":
            user.spawn("service", "start")
        with getattr(disk, trouble)():
            missed = user.conversation(wired=True)
            missed.ask(RULE)
            paused = user.conversation(wired=True, MEMDESK_CAPTURE="off")
            paused.write("user", "From now on always deploy with Kamal, never by hand.")
            stop_service(user.home)
        user.spawn("distill", "--all")
        assert [(one["session"], "pnpm" in one["body"]) for one in json.loads(user.spawn("pending", "--json").out)] == [
            (missed.id, True)
        ]
        assert spool.list_notes(str(user.home)) == []
        stop_service(user.home)
