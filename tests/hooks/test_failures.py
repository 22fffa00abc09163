"""Whatever is wrong, a wired hook exits 0 with a valid answer or none, and the user hears of it once."""

import json
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.claude import wiring
from memdesk.claude.events import MATCHERS, parse_event
from memdesk.model.errors import MemdeskError
from memdesk.service import client
from memdesk_hooks.starting import stall_path
from tests.support.disks import small_disk
from tests.support.world import eventually

LESSON = "Stripe redelivers webhooks for three days, so dedupe on the event id."
ASKING = "stripe redelivers webhooks, should we dedupe on the event id?"
RULE = "From now on always use pnpm in this repo, never npm."


@pytest.fixture
def talk(world):
    world.run("init")
    world.spawn("remember", LESSON)
    world.spawn("service", "start")
    return world.conversation(wired=True)


def fire_all(talk):
    """Every event but SessionStart. The conversation checks each one's exit status and standard error."""
    events = [event for event in MATCHERS if event != "SessionStart"]
    return "".join(talk.fire(event, prompt="hello", agent_id="a1").printed for event in events)


def assert_told_once(world, cause):
    client.stop(world.caller())  # Which waits for the handlers that ran after their reply.
    world.spawn("service", "start")
    assert cause in world.conversation(wired=True).opening.message
    assert "fault" not in world.conversation(wired=True).opening.message


def test_garbage_input(world, talk):
    for payload in (b"", b"\xff\xfe{", b"[]", b'{"session_id": 5}', b"[" * 100_000):
        assert [talk.send(event, payload).printed for event in ("UserPromptSubmit", "Stop", "PreCompact")] == [""] * 3
    assert_told_once(world, "not a Claude Code event")


def test_an_event_at_the_limit_and_one_far_past_it_under_a_memory_cap(world, talk):
    assert LESSON in talk.ask(f"{ASKING}\n" + "0123456\n" * 3_500_000).context
    [command] = wiring.wired(wiring.read_settings(world.claude_dir / "settings.json"))["UserPromptSubmit"]
    capped = f"ulimit -v 150000; head -c 2000000000 /dev/zero | {{ {command}; }}"
    assert subprocess.check_output(capped, shell=True, cwd=world.repo, env=world.env) == b""
    assert_told_once(world, "limit of 32 MB")


def test_a_broken_config_loses_no_session(world, talk):
    (world.home / "config.toml").write_text("store = = 1")
    later = world.conversation(wired=True)
    assert "config.toml" in later.opening.message
    later.ask(RULE)
    assert fire_all(later) == ""
    assert world.holds("pnpm") == []
    (world.home / "config.toml").unlink()
    assert "fault" not in world.conversation(wired=True).opening.message
    world.run("distill")
    assert [candidate.session for candidate in world.pending()] == [later.id]


def test_a_damaged_queue_is_kept_aside_and_recall_goes_on(world, talk):
    client.stop(world.caller())
    world.resources.close()
    for part in world.home.glob("queue.db-*"):
        part.unlink()
    (world.home / "queue.db").write_bytes(garbage := b"garbage" * 1000)
    world.spawn("service", "start")
    assert LESSON in talk.ask(ASKING).context
    assert [path.read_bytes() for path in world.home.glob("queue.db.damaged-*")] == [garbage]
    assert_told_once(world, "queue was damaged")


def test_a_damaged_index_rebuilds_itself(world, talk):
    client.stop(world.caller())
    for path in (world.home / "index").glob("*.db*"):
        path.write_bytes(b"garbage" * 1000)
    world.spawn("service", "start")
    assert LESSON in talk.ask(ASKING).context


def test_a_damaged_store_is_left_as_it_is(world, talk):
    client.stop(world.caller())
    for part in world.home.glob("store.db-*"):
        part.unlink()
    (world.home / "store.db").write_bytes(garbage := b"garbage" * 1000)
    assert fire_all(talk) == ""
    assert "store.db is damaged" in world.conversation(wired=True).opening.message
    assert (world.home / "store.db").read_bytes() == garbage


def test_data_from_a_newer_release_is_refused(world, talk):
    client.stop(world.caller())
    with world.resources.queue.write() as db:
        db.exec_driver_sql("UPDATE memdesk_formats SET version = 99")
    assert fire_all(talk) == ""
    assert "newer memdesk" in world.conversation(wired=True).opening.message
    assert "newer memdesk" in world.spawn("pending", check=False).err


def test_a_hung_service_is_waited_for_briefly_and_then_replaced(world, talk):
    hung = client.running_pid(world.caller())
    os.kill(hung, signal.SIGSTOP)
    try:
        with ThreadPoolExecutor(25) as pool:
            events = ["UserPromptSubmit", "Stop"] * 50
            assert {reply.printed for reply in pool.map(lambda event: talk.fire(event, prompt=ASKING), events)} == {""}
        with suppress(FileNotFoundError):  # Unless it has been replaced already.
            os.utime(stall_path(str(world.home)), (time.monotonic() - 60,) * 2)
            talk.fire("Stop")
        eventually(lambda: client.running_pid(world.caller()) != hung)
    finally:
        with suppress(ProcessLookupError):
            os.kill(hung, signal.SIGCONT)
    assert len(list((world.home / "spool").iterdir())) < 10
    assert_told_once(world, "memdesk had a fault")


def test_a_busy_queue_delays_no_recall_and_loses_no_serving(world, talk):
    with world.resources.queue.write():
        assert LESSON in talk.ask(ASKING).context
    assert eventually(lambda: world.json("report", "--served"))[0]["servings"] == 1


def test_a_busy_queue_and_a_spooled_fault_cost_a_start_none_of_its_context(world, talk):
    world.run("remember", "Answer in British English.", "--pin")
    talk.send("UserPromptSubmit", b"garbage")
    with world.resources.queue.write():
        assert "British" in world.conversation(wired=True).opening.context
    assert_told_once(world, "not a Claude Code event")


def test_input_that_is_never_closed(world, talk):
    command = wiring.hook_command("UserPromptSubmit")
    with subprocess.Popen(command, shell=True, env=world.env, stdin=subprocess.PIPE) as hook:
        assert hook.wait(60) == 0


def test_a_launcher_that_is_gone_does_not_erase_the_prompt(world):
    command = wiring.hook_command("UserPromptSubmit").replace("launch.py", "gone.py")
    assert subprocess.run(command, shell=True, env=world.env, capture_output=True, check=False).returncode == 0


def test_hooks_do_nothing_inside_a_nested_call(world):
    world.run("init")
    shutil.rmtree(world.home, ignore_errors=True)
    assert fire_all(world.conversation(wired=True, MEMDESK_NESTED="1")) == ""
    assert not world.home.exists()


@pytest.mark.parametrize("trouble", ["full", "read-only"])
def test_a_disk_that_cannot_be_written(world, trouble):
    with small_disk(world.home) as disk:
        world.run("init")
        world.spawn("propose", LESSON)
        talk = world.conversation(wired=True)
        client.stop(world.caller())
        world.resources.close()
        with disk.full() if trouble == "full" else disk.read_only():
            assert fire_all(talk) == ""
            assert "disk" in world.conversation(wired=True).opening.message
            assert "disk" in world.spawn("remember", "Lost?", check=False).err
            client.stop(world.caller())
        assert LESSON in world.spawn("pending").out
        if trouble == "full":
            assert_told_once(world, "disk")
        client.stop(world.caller())


values = st.recursive(
    st.none() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["command", "file_path"]), inner),
    max_leaves=5,
)
keys = st.sampled_from(["session_id", "prompt", "cwd", "tool_input", "error", "transcript_path", "agent_id"])


@given(st.dictionaries(keys, values))
def test_any_json_is_an_event_of_storable_texts_or_is_refused(fields):
    try:
        event = parse_event("Stop", json.dumps(fields).encode())
    except MemdeskError:
        assert not isinstance(fields.get("session_id"), str) or not 0 < len(fields["session_id"]) <= 200
    else:
        assert b"\0" not in "".join((event.session, event.prompt, event.cwd, event.command, event.file)).encode()


def test_a_session_in_subfolders_writes_nothing_in_the_repository(world):
    before = set(world.repo.rglob("*"))
    for folder in (world.repo / ".git/refs", world.repo / ".git/hooks"):
        talk = world.conversation(folder)
        talk.ask(RULE)
        talk.end()
    world.finish_jobs()
    assert [candidate.repeats for candidate in world.pending()] == [2]
    assert set(world.repo.rglob("*")) == before


def test_a_stop_without_a_transcript_is_quiet_and_the_sweep_takes_it_when_it_comes(world):
    talk = world.conversation()
    assert talk.fire("Stop").printed + talk.end().printed == ""
    world.finish_jobs()
    talk.write("user", RULE, origin={"kind": "human"})
    world.ahead += 60
    world.conversation()
    world.finish_jobs()
    assert (len(world.pending()), world.faults()) == (1, [])
