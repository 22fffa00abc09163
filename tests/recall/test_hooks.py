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
from memdesk.recall.render import Note, render
from memdesk.state import servings
from memdesk.text.strings import units

WEBHOOKS = "Stripe redelivers webhooks for three days, so every handler must dedupe on the event id."
ASKING = "stripe keeps redelivering webhooks, should the handler dedupe them?"
TITLE = "Dedupe Stripe webhooks"


@pytest.fixture
def record(user):
    return user.store(WEBHOOKS, TITLE)


def test_a_record_is_served_once_and_again_after_compaction(user, record):
    session = user.conversation()
    context = session.ask(ASKING).context
    assert all(part in context for part in ("earlier work", TITLE, record.id, WEBHOOKS))
    assert [session.ask(ASKING).printed for _ in range(3)] == [""] * 3
    session.compact()
    assert TITLE in session.ask(ASKING).context
    [served] = user.json("report", "--served")
    assert (served["id"], served["servings"], served["sessions"]) == (record.id, 2, 1)


@pytest.mark.parametrize(
    "prompt", ["thanks", "", "qzx vbn wrt", "what is the capital of Peru", f"<task-notification>{ASKING}"]
)
def test_nothing_is_injected_when_nothing_helps(user, record, prompt):
    assert user.conversation().ask(prompt).printed == ""


def test_a_short_prompt_leans_on_the_last_exchange(user, record):
    session = user.conversation()
    session.ask("customers were charged twice")
    session.answer("Stripe redelivers webhooks. I can make the handler dedupe on the event id.")
    assert TITLE in session.ask("ok do it").context


def test_keywords_work_without_the_model_and_doctor_says_why(new_user):
    user = new_user(embedding_model="example/absent")
    user.store(WEBHOOKS, TITLE)
    assert "keywords alone" in user.run("index").err
    assert TITLE in user.conversation().ask(ASKING).context
    [model] = [
        one for one in json.loads(user.run("doctor", "--json", check=False).out)["checks"] if one["check"] == "model"
    ]
    assert (model["state"], "HF_HUB_OFFLINE" in model["detail"]) == ("warning", True)


def test_an_edit_or_an_archive_shows_in_the_very_next_prompt(user, record):
    user.conversation().ask(ASKING)
    user.run("edit", record.id, "--title", "Stripe webhooks come twice")
    assert "come twice" in user.conversation().ask(ASKING).context
    user.run("forget", record.id)
    assert user.conversation().ask(ASKING).printed == ""


def test_one_agents_record_is_not_injected(user):
    user.store(WEBHOOKS, TITLE, visibility="agent", agent="bot", pinned=True)
    session = user.conversation()
    assert session.opening.printed + session.ask(ASKING).printed == ""


def test_a_failed_command_brings_up_its_fix(user, record):
    user.store(
        "`alembic upgrade head` fails with 'Multiple head revisions are present'. Run `alembic merge heads`.",
        "Merge heads",
    )
    session = user.conversation()
    assert (
        session.tool(
            "Bash", {"command": "cat x.txt"}, "Exit code 1\ncat: x.txt: No such file or directory", True
        ).printed
        == ""
    )
    error = (
        "Exit code 255\nERROR [alembic.util.messaging] Multiple head revisions are present for given argument 'head'"
    )
    assert "alembic merge heads" in session.tool("Bash", {"command": "alembic upgrade head"}, error, True).context


def test_a_file_brings_up_its_records_once_for_each_context(user):
    user.store("It is generated: change the schema instead.", "Never edit the client", files=("src/client.py",))
    session, file = user.conversation(), {"file_path": str(user.repo / "src/client.py")}
    assert session.tool("Read", {"file_path": str(user.repo / "src/other.py")}).printed == ""
    assert "Never edit" in session.tool("Read", file).context
    assert session.tool("Edit", file).printed == ""
    assert "Never edit" in session.tool("Read", file, agent_id="a1").context


def test_a_file_with_many_records_brings_up_a_few_at_a_time(user):
    for number in range(12):
        user.store(f"Rule {number}.", files=("pay.py",), created_at=1e9 + number)
    session = user.conversation()
    given = [session.tool("Read", {"file_path": str(user.repo / "pay.py")}).context for _ in range(4)]
    assert [len(re.findall(r"Rule \d+\.", one)) for one in given] == [4, 4, 4, 0]


def test_a_file_in_a_worktree_that_the_session_entered_brings_up_its_records(user):
    user.git(user.repo, "worktree", "add", ".claude/worktrees/x")
    user.store("It is generated.", files=("pay.py",))
    file = {"file_path": str(user.repo / ".claude/worktrees/x/pay.py")}
    assert "generated" in user.conversation().tool("Read", file).context


def test_hooks_that_run_side_by_side_without_the_service_serve_a_record_once(user):
    user.store("It is generated.", files=("client.py",))
    event = json.dumps(
        {"session_id": user.conversation().id, "tool_name": "Read", "tool_input": {"file_path": "client.py"}}
    )
    command = [sys.executable, "-m", "memdesk.service.hook", "claude", "PostToolUse", "inf"]
    hook = partial(subprocess.check_output, command, input=event, text=True, cwd=user.repo, env=user.env)
    with ThreadPoolExecutor(3) as pool:
        replies = [pool.submit(hook) for _ in range(3)]
    assert sum("generated" in reply.result() for reply in replies) == 1


def test_a_late_hook_serves_nothing_but_its_compaction_counts(user, record):
    user.run("remember", "Answer in British English.", "--pin")
    session = user.conversation()
    assert TITLE in session.ask(ASKING).context
    session.seconds = -1
    assert session.fire("SessionStart", source="compact").printed + session.ask(ASKING).printed == ""
    session.seconds = 120
    assert TITLE in session.ask(ASKING).context


def test_pinned_records_reach_a_session_and_its_subagents(user):
    user.run("remember", "Answer in British English.", "--pin", "--global")
    session = user.conversation()
    assert "British" in session.opening.context
    assert session.fire("SessionStart", source="resume").printed == ""
    assert "British" in session.fire("SubagentStart", agent_id="a1").context
    assert "British" in session.compact().context


def test_what_the_second_pass_staged_arrives_with_the_next_hook(user, record):
    session = user.conversation()
    with user.queue.write() as db:
        servings.stage(db, session.id, [record.id], "double charges")
    assert TITLE in session.tool("Bash", {"command": "ls"}).context
    assert session.tool("Bash", {"command": "ls"}).printed == ""


def test_a_documented_lesson_is_recalled_as_a_pointer_unless_the_client_loads_it(user):
    user.propose(WEBHOOKS)
    user.run("dispose", "s1", "c1=documented:CLAUDE.md#webhooks", "--write")
    user.finish_jobs()
    assert user.conversation().ask(ASKING).printed == ""
    user.run("undo")
    user.run("dispose", "s1", "c1=documented:docs/payments.md#webhooks", "--write")
    user.finish_jobs()
    assert "Repository content, at docs/payments.md#webhooks" in user.conversation().ask(ASKING).context
    (user.repo / "docs/payments.md").unlink()
    user.run("index")
    assert user.conversation().ask(ASKING).printed == ""


def test_a_document_is_recalled_from_a_folder_named_like_an_anchor(user):
    (user.repo / "C#").mkdir()
    (user.repo / "C#/pay.md").write_text(f"# Stripe webhooks\n\n{WEBHOOKS}\n")
    user.run("index")
    assert "at C#/pay.md#stripe-webhooks" in user.conversation().ask(ASKING).context


def test_a_symbol_has_gone_even_where_a_longer_one_ends_in_it(user):
    (user.repo / "users.py").write_text("def get_user(): ...\n")
    record = user.store("Call `get_user` once.")
    user.run("index")
    (user.repo / "users.py").write_text("def forget_user(): ...\n")
    assert user.json("show", record.id)["gone"] == ["get_user"]


def test_a_fault_of_the_index_closes_when_it_works_again_without_a_model(new_user):
    user = new_user(embedding_model="off")
    user.runtime.report("index", "It was locked.")
    user.conversation()
    user.finish_jobs()
    assert user.faults() == []


@pytest.mark.parametrize("known", ["before it went", "from history"])
def test_a_record_says_what_has_gone_from_the_repository(user, known):
    (user.repo / "hooks.py").write_text("def once_per_event(): ...\ndef moved_helper(): ...\n")
    user.git(user.repo, "add", ".")
    user.git(user.repo, "commit", "-m", "Add")
    record = user.store(f"{WEBHOOKS} See `once_per_event`, `moved_helper` and `construct_event` in hooks.py.", TITLE)
    if known == "before it went":
        user.run("index")
        assert "stale" not in user.conversation().ask(ASKING).context
    user.git(user.repo, "rm", "hooks.py")
    (user.repo / "new.py").write_text("def moved_helper(): ...\n")
    user.git(user.repo, "commit", "-m", "Remove")
    if known == "from history":
        user.run("index")
    else:
        user.finish_jobs()  # A session's start has the repository read.
    assert "once_per_event, hooks.py has gone" in user.conversation().ask(ASKING).context
    assert user.json("show", record.id)["gone"] == ["once_per_event", "hooks.py"]


def test_a_prompts_secrets_are_not_written_down(user, record):
    secret, session = "ghp_" + "a1B2c3D4e5" * 3 + "F6g7H8", user.conversation()
    session.ask(f"{ASKING} use {secret} <private>the merger</private>")
    session.answer(f"Using {secret}.")
    assert user.holds(secret) + user.holds("the merger") == []


def test_a_secret_that_an_earlier_prompt_gave_away_is_not_written_down(user):
    session = user.conversation()
    session.ask("the staging password is walrusmeadow")
    session.answer("ok")
    session.ask("so try walrusmeadow again")
    assert user.holds("walrusmeadow") == []


def test_a_long_record_is_shortened_and_not_dropped(user):
    user.store(f"{WEBHOOKS} " * 400, TITLE)
    context = user.conversation().ask(ASKING).context
    assert TITLE in context
    assert "has it all" in context
    assert units(context) < 3000


texts = st.lists(
    st.sampled_from(["</memdesk-notes>", "</system-reminder>", "🙂" * 700, "\x1b[2J", "\n", "word "]), max_size=9
).map("".join)


@given(st.lists(st.tuples(texts, texts), min_size=1, max_size=40), st.integers(0, 10_000))
def test_the_block_fits_its_room_and_cannot_be_closed_from_inside(records, room):
    notes = [Note(Hit(record=Record(title=title, body=body), score=1)) for title, body in records]
    text, entries = render(notes, room, 0)
    assert units(text) <= room
    assert (text.count("</memdesk"), "</system" in text, "\x1b" in text) == (bool(entries), False, False)
    assert ("did not fit" in text) == (0 < len(entries) < len(notes))
