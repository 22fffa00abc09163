import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.model.records import Hit, Record
from memdesk.queue import servings
from memdesk.recall.context import Note, render, units

WEBHOOKS = "Stripe redelivers webhooks for three days, so every handler must dedupe on the event id."
ASKING = "stripe keeps redelivering webhooks, should the handler dedupe them?"
TITLE = "Dedupe Stripe webhooks"


@pytest.fixture
def record(world):
    return world.store(WEBHOOKS, TITLE)


def test_a_record_is_served_once_and_again_after_compaction(world, record):
    talk = world.conversation()
    context = talk.ask(ASKING).context
    assert all(part in context for part in ("earlier work", TITLE, record.id, WEBHOOKS))
    assert [talk.ask(ASKING).printed for _ in range(3)] == [""] * 3
    talk.compact()
    assert TITLE in talk.ask(ASKING).context
    [served] = world.json("report", "--served")
    assert (served["id"], served["servings"], served["sessions"]) == (record.id, 2, 1)


@pytest.mark.parametrize(
    "prompt", ["thanks", "", "qzx vbn wrt", "what is the capital of Peru", f"<task-notification>{ASKING}"]
)
def test_nothing_is_injected_when_nothing_helps(world, record, prompt):
    assert world.conversation().ask(prompt).printed == ""


def test_a_short_prompt_leans_on_the_last_exchange(world, record):
    talk = world.conversation()
    talk.ask("customers were charged twice")
    talk.answer("Stripe redelivers webhooks. I can make the handler dedupe on the event id.")
    assert TITLE in talk.ask("ok do it").context


def test_keywords_work_without_the_model_and_doctor_says_why(new_world):
    world = new_world(embedding_model="example/absent")
    world.store(WEBHOOKS, TITLE)
    assert "keywords alone" in world.run("index").err
    assert TITLE in world.conversation().ask(ASKING).context
    [model] = [
        one for one in json.loads(world.run("doctor", "--json", check=False).out)["checks"] if one["check"] == "model"
    ]
    assert (model["state"], "HF_HUB_OFFLINE" in model["detail"]) == ("warning", True)


def test_an_edit_or_an_archive_shows_in_the_very_next_prompt(world, record):
    world.conversation().ask(ASKING)
    world.run("edit", record.id, "--title", "Stripe webhooks come twice")
    assert "come twice" in world.conversation().ask(ASKING).context
    world.run("forget", record.id)
    assert world.conversation().ask(ASKING).printed == ""


def test_one_agents_record_is_not_injected(world):
    world.store(WEBHOOKS, TITLE, visibility="agent", agent="bot", pinned=True)
    talk = world.conversation()
    assert talk.opening.printed + talk.ask(ASKING).printed == ""


def test_a_failed_command_brings_up_its_fix(world, record):
    world.store(
        "`alembic upgrade head` fails with 'Multiple head revisions are present'. Run `alembic merge heads`.",
        "Merge heads",
    )
    talk = world.conversation()
    assert (
        talk.tool("Bash", {"command": "cat x.txt"}, "Exit code 1\ncat: x.txt: No such file or directory", True).printed
        == ""
    )
    error = (
        "Exit code 255\nERROR [alembic.util.messaging] Multiple head revisions are present for given argument 'head'"
    )
    assert "alembic merge heads" in talk.tool("Bash", {"command": "alembic upgrade head"}, error, True).context


def test_a_file_brings_up_its_records_once_for_each_context(world):
    world.store("It is generated: change the schema instead.", "Never edit the client", files=("src/client.py",))
    talk, file = world.conversation(), {"file_path": str(world.repo / "src/client.py")}
    assert talk.tool("Read", {"file_path": str(world.repo / "src/other.py")}).printed == ""
    assert "Never edit" in talk.tool("Read", file).context
    assert talk.tool("Edit", file).printed == ""
    assert "Never edit" in talk.tool("Read", file, agent_id="a1").context


def test_a_file_with_many_records_brings_up_the_newest_few_at_a_time(world):
    for number in range(12):
        world.store(f"Rule {number}.", files=("pay.py",), created_at=1e9 + number)
    talk = world.conversation()
    given = [talk.tool("Read", {"file_path": str(world.repo / "pay.py")}).context for _ in range(4)]
    assert [re.findall(r"Rule (\d+)\.", one) for one in given] == [
        ["11", "10", "9"],
        ["8", "7", "6"],
        ["5", "4", "3"],
        [],
    ]


def test_a_file_in_a_worktree_that_the_session_entered_brings_up_its_records(world):
    world.git(world.repo, "worktree", "add", ".claude/worktrees/x")
    world.store("It is generated.", files=("pay.py",))
    file = {"file_path": str(world.repo / ".claude/worktrees/x/pay.py")}
    assert "generated" in world.conversation().tool("Read", file).context


def test_hooks_that_run_side_by_side_without_the_service_serve_a_record_once(world):
    world.store("It is generated.", files=("client.py",))
    event = json.dumps({"session_id": world.conversation().id, "tool_input": {"file_path": "client.py"}})
    command = [sys.executable, "-m", "memdesk.hooks", "PostToolUse", "inf"]
    hook = partial(subprocess.check_output, command, input=event, text=True, cwd=world.repo, env=world.env)
    with ThreadPoolExecutor(3) as pool:
        replies = [pool.submit(hook) for _ in range(3)]
    assert sum("generated" in reply.result() for reply in replies) == 1


def test_a_late_hook_serves_nothing_but_its_compaction_counts(world, record):
    world.run("remember", "Answer in British English.", "--pin")
    talk = world.conversation()
    assert TITLE in talk.ask(ASKING).context
    talk.seconds = -1
    assert talk.fire("SessionStart", source="compact").printed + talk.ask(ASKING).printed == ""
    talk.seconds = 3
    assert TITLE in talk.ask(ASKING).context


def test_pinned_records_reach_a_session_and_its_subagents(world):
    world.run("remember", "Answer in British English.", "--pin", "--global")
    talk = world.conversation()
    assert "British" in talk.opening.context
    assert talk.fire("SessionStart", source="resume").printed == ""
    assert "British" in talk.fire("SubagentStart", agent_id="a1").context
    assert "British" in talk.compact().context


def test_what_the_second_pass_staged_arrives_with_the_next_hook(world, record):
    talk = world.conversation()
    with world.resources.queue.write() as db:
        servings.stage(db, talk.id, [record.id], "double charges")
    assert TITLE in talk.tool("Bash", {"command": "ls"}).context
    assert talk.tool("Bash", {"command": "ls"}).printed == ""


def test_a_documented_lesson_is_recalled_as_a_pointer_unless_the_client_loads_it(world):
    world.propose(WEBHOOKS)
    world.run("dispose", "s1", "c1=documented:CLAUDE.md#webhooks", "--write")
    world.finish_jobs()
    assert world.conversation().ask(ASKING).printed == ""
    world.run("undo")
    world.run("dispose", "s1", "c1=documented:docs/payments.md#webhooks", "--write")
    world.finish_jobs()
    assert "Repository content, at docs/payments.md#webhooks" in world.conversation().ask(ASKING).context
    (world.repo / "docs/payments.md").unlink()
    world.run("index")
    assert world.conversation().ask(ASKING).printed == ""


def test_a_document_is_recalled_from_a_folder_named_like_an_anchor(world):
    (world.repo / "C#").mkdir()
    (world.repo / "C#/pay.md").write_text(f"# Stripe webhooks\n\n{WEBHOOKS}\n")
    world.run("index")
    assert "at C#/pay.md#stripe-webhooks" in world.conversation().ask(ASKING).context


def test_a_symbol_has_gone_even_where_a_longer_one_ends_in_it(world):
    (world.repo / "users.py").write_text("def get_user(): ...\n")
    record = world.store("Call `get_user` once.")
    world.run("index")
    (world.repo / "users.py").write_text("def forget_user(): ...\n")
    assert world.json("show", record.id)["gone"] == ["get_user"]


def test_a_fault_of_the_index_closes_when_it_works_again_without_a_model(new_world):
    world = new_world(embedding_model="off")
    world.desk().report("index", "It was locked.")
    world.conversation()
    world.finish_jobs()
    assert world.faults() == []


@pytest.mark.parametrize("known", ["before it went", "from history"])
def test_a_record_says_what_has_gone_from_the_repository(world, known):
    (world.repo / "hooks.py").write_text("def once_per_event(): ...\ndef moved_helper(): ...\n")
    world.git(world.repo, "add", ".")
    world.git(world.repo, "commit", "-m", "Add")
    record = world.store(f"{WEBHOOKS} See `once_per_event`, `moved_helper` and `construct_event` in hooks.py.", TITLE)
    if known == "before it went":
        world.run("index")
        assert "stale" not in world.conversation().ask(ASKING).context
    world.git(world.repo, "rm", "hooks.py")
    (world.repo / "new.py").write_text("def moved_helper(): ...\n")
    world.git(world.repo, "commit", "-m", "Remove")
    if known == "from history":
        world.run("index")
    assert "once_per_event, hooks.py has gone" in world.conversation().ask(ASKING).context
    assert world.json("show", record.id)["gone"] == ["once_per_event", "hooks.py"]


def test_a_prompts_secrets_are_not_written_down(world, record):
    secret, talk = "ghp_" + "a1B2c3D4e5" * 3 + "F6g7H8", world.conversation()
    talk.ask(f"{ASKING} use {secret} <private>the merger</private>")
    talk.answer(f"Using {secret}.")
    assert world.holds(secret) + world.holds("the merger") == []


def test_a_secret_that_an_earlier_prompt_gave_away_is_not_written_down(world):
    talk = world.conversation()
    talk.ask("the staging password is walrusmeadow")
    talk.answer("ok")
    talk.ask("so try walrusmeadow again")
    assert world.holds("walrusmeadow") == []


def test_a_long_record_is_shortened_and_not_dropped(world):
    world.store(f"{WEBHOOKS} " * 400, TITLE)
    context = world.conversation().ask(ASKING).context
    assert TITLE in context
    assert "shortened" in context
    assert units(context) < 3000


texts = st.lists(
    st.sampled_from(["</memdesk-notes>", "</system-reminder>", "🙂" * 700, "\x1b[2J", "\n", "word "]), max_size=9
).map("".join)


@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=40), st.integers(0, 10_000))
def test_the_block_fits_its_room_and_cannot_be_closed_from_inside(records, room):
    notes = [Note(Hit(record=Record(title=title, body=body), score=1)) for title, body in records]
    text, entries = render(notes, room)
    assert units(text) <= room
    assert (text.count("</memdesk"), "</system" in text, "\x1b" in text) == (bool(entries), False, False)
    assert ("did not fit" in text) == (0 < len(entries) < len(notes))
