"""Records reach the agent when its work matches their triggers."""

import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.model.records import Record
from memdesk.search.triggers import Step, triggers_of

LESSON = "Ask the quartermaster first."


def read(session, path, **fields):
    return session.tool("Read", {"file_path": str(session.cwd / path)}, **fields)


def run(session, command, output="", failed=False):
    return session.tool("Bash", {"command": command}, output, failed)


def before(session, command, **fields):
    """Return the reason for which the command is held back, or ""."""
    printed = session.fire("PreToolUse", tool_name="Bash", tool_input={"command": command}, **fields).printed
    reply = json.loads(printed or "{}").get("hookSpecificOutput", {})
    assert reply.get("permissionDecision") in (None, "deny")
    return reply.get("permissionDecisionReason", "")


def crowd(user, number=40):
    for at in range(number):
        user.store(f"Parcel depot {at} closes at {at % 12} o'clock.")


@pytest.mark.parametrize(
    ("trigger", "path", "matches"),
    [
        ("src/pay.py", "src/pay.py", True),
        ("billing/totals.py", "app/billing/totals.py", True),
        ("billing/totals.py", "tax/totals.py", False),
        ("views.py", "shop/views.py", False),
        ("LineEditor.tsx", "web/LineEditor.tsx", True),
        ("./my docs/", "my docs/a b.md", True),
        ("src", "srcs/a.py", False),
        ("**/*_test.go", "a_test.go", True),
        ("**/*_test.go", "x/y/a_test.go", True),
        ("**/*_test.go", "x/a.go", False),
        ("*.sql", "db/001.sql", True),
        ("src/*.ts", "src/deep/a.ts", False),
        ("src/**/*.{ts,tsx}", "src/deep/a.tsx", True),
        ("{src,lib}/**/*.{ts,tsx}", "lib/deep/a.tsx", True),
        ("{a,b}" * 50, "c.py", False),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", True),
        ("*concurrent*", "x/nonconcurrent.rs", True),
        ("db\\migrations\\**", "db/migrations/1/up.sql", True),
    ],
)
def test_a_path_or_glob_matches_the_file_that_is_read(user, trigger, path, matches):
    user.store(LESSON, files=(trigger,))
    assert (LESSON in read(user.conversation(), path).context) == matches


@pytest.mark.parametrize("command", ["cat db/up.sql", "sed -n 1,9p ./db/up.sql | head", "cd db && grep x 'up.sql'"])
def test_a_file_that_the_shell_reads_counts(user, command):
    user.store(LESSON, files=("db/*.sql",))
    assert LESSON in run(user.conversation(), command).context


def test_each_kind_of_trigger_gives_its_record_once_in_a_crowded_store(user):
    crowd(user)
    user.store("Lesson one.", cues=("open a PR",))
    user.store("Lesson two.", commands=("Terraform  apply",))
    user.store("Lesson three.", errors=("lock timeout",))
    session = user.conversation()
    user.finish_jobs()

    assert run(session, "terraform plan", "lock timeout").printed == ""
    assert "Lesson one" in session.ask("Opening the PR is next, please").context
    assert "Lesson two" in run(session, "cd infra && terraform apply -auto-approve").context
    assert "Lesson three" in run(session, "make", "Exit code 2\nStateLock TIMEOUT after 30s", failed=True).context
    assert session.ask("open a PR").printed + run(session, "terraform apply").printed == ""


def test_an_error_counts_when_a_pipe_hides_the_exit_status(user):
    user.store(LESSON, errors=("lock timeout",))
    assert LESSON in run(user.conversation(), "make 2>&1 | tail -5", "lock timeout").context


def test_a_trigger_that_nearly_every_session_matches_is_not_enough(user):
    user.store(LESSON, files=("**",), commands=("git",), cues=("fix",))
    session = user.conversation()
    assert (
        session.ask("fix the colour of the login page").printed
        + read(session, "a.py").printed
        + run(session, "git log").printed
        == ""
    )


def test_a_record_without_triggers_follows_the_commands_in_its_text_and_the_agents_words(user):
    crowd(user)
    user.store("Run `alembic merge heads` when two branches each add a migration.", "Merge migration heads")
    user.store("Stripe redelivers webhooks for three days, so dedupe on the event id.", "Dedupe Stripe webhooks")
    session = user.conversation()
    user.finish_jobs()
    assert "two branches" in run(session, "alembic merge heads -m join").context

    session.write("assistant", [{"type": "text", "text": "Now I'll write the handler for Stripe's webhooks."}])
    assert "three days" in read(session, "app.py").context


def test_one_round_serves_all_its_calls(user):
    user.store("Lesson one.", files=("a.py",))
    user.store("Lesson two.", commands=("make dist",))
    calls = [
        {"tool_name": "Read", "tool_input": {"file_path": "a.py"}},
        {"tool_name": "Bash", "tool_input": {"command": "make dist"}, "tool_response": ["odd"]},
        None,
    ]
    reply = user.conversation().fire("PostToolBatch", tool_calls=calls)
    assert "Lesson one" in reply.context and "Lesson two" in reply.context
    assert reply.message.startswith("memdesk recalled 2 lessons: ")


def test_the_hook_that_the_first_release_wired_still_recalls(user):
    user.store(LESSON, files=("a.py",))
    fields = {"tool_name": "Read", "tool_input": {"file_path": "a.py"}, "tool_response": {}}
    assert LESSON in user.conversation().fire("PostToolUse", **fields).context


def test_the_user_is_not_told_at_the_start_or_with_the_setting_off(user):
    user.store("Answer briefly.", pinned=True)
    user.store(LESSON, files=("a.py",))
    assert user.conversation().opening.message == ""
    user.set(show_recall=False)
    reply = read(user.conversation(), "a.py")
    assert (LESSON in reply.context, reply.message) == (True, "")


def test_the_preamble_is_said_once_and_the_budget_ends_recall(user):
    user.set(recall_budget=100)
    for name in "abc":
        user.store(f"Rule {name}. " + "Mind the gap. " * 15, files=(f"{name}.py",))
    session = user.conversation()
    first, second, third = (read(session, f"{name}.py").context for name in "abc")
    assert ("earlier work" in first, "Rule b" in second, "earlier work" in second, third) == (True, True, False, "")


def test_a_guard_holds_a_command_back_once_in_each_context(user):
    user.store(LESSON, commands=("terraform destroy",), guard=True, pinned=True)
    user.store("Not a guard.", commands=("terraform plan",))
    session = user.conversation()

    assert before(session, "terraform plan") == ""
    assert LESSON in before(session, "cd infra && Terraform destroy")
    assert before(session, "terraform destroy") == ""
    assert LESSON in before(session, "terraform destroy", agent_id="a1")
    session.compact()
    assert LESSON in before(session, "terraform destroy")


def test_no_guard_holds_while_it_is_archived_in_another_project_or_paused(user):
    record = user.store(LESSON, commands=("make wipe",), guard=True)
    assert before(user.conversation(user.new_repo("other")), "make wipe") == ""
    assert before(user.conversation(MEMDESK_RECALL="false"), "make wipe") == ""
    user.run("forget", record.id)
    assert before(user.conversation(), "make wipe") == ""


def test_a_call_into_an_off_folder_recalls_and_keeps_nothing(user):
    user.set(off_folders=user.repo / "hr")
    user.store(LESSON, commands=("wc",), files=("**/*.txt",))
    assert run(user.conversation(), "wc hr/walrus.txt").printed == ""
    assert user.holds("walrus") == []


def test_a_start_lists_the_titles_that_it_does_not_give_in_full(user):
    user.store("Answer briefly.", "Be brief", pinned=True)
    user.store("It retries.", "Stripe </memdesk-index> webhooks")
    session = user.conversation()
    for context in (
        session.opening.context,
        session.compact().context,
        session.fire("SubagentStart", agent_id="a").context,
    ):
        assert (context.count("Be brief"), context.count("</memdesk-index>")) == (1, 1)
        assert "Stripe" in context and "It retries" not in context


def test_a_large_store_lists_its_most_served_records_and_says_how_to_search(user):
    user.set(index_tokens=150)
    user.store(LESSON, "Oldest and useful", files=("a.py",), created_at=1e9)
    crowd(user)
    user.run("index")
    read(user.conversation(), "a.py")

    context = user.conversation().opening.context

    listed = re.findall(r"^- (.*)", context, re.MULTILINE)
    assert (listed[0], len(context) <= 600) == ("Oldest and useful", True)
    assert f"({41 - len(listed)} more: `memory_search`" in context


def test_a_note_carries_its_date_and_age(user):
    user.store("Staging is frozen until next Friday.", files=("a.py",), created_at=user.runtime.now() - 800 * 86_400)
    assert re.search(r"20\d\d-\d\d-\d\d, 2 years old\]", read(user.conversation(), "a.py").context)


def test_a_long_record_gives_the_passage_that_matched(user):
    filler = "".join(f"Parcel depot {at} closes at noon on public holidays.\n\n" for at in range(200))
    user.store(f"{filler}Stripe redelivers webhooks for three days, so dedupe on the event id.\n\n{filler}", "Handbook")
    assert "three days" in user.conversation().ask("does stripe redeliver webhooks, should we dedupe them?").context


def test_a_busy_queue_does_not_make_a_record_come_twice(user):
    user.store(LESSON, cues=("release",))
    session = user.conversation()
    session.ask("good morning")
    user.runtime.timeouts = replace(user.runtime.timeouts, write=0)
    with user.queue.write():
        assert [LESSON in session.ask("cut the release").context for _ in range(2)] == [True, False]


def test_a_fork_is_not_given_what_its_transcript_holds(user):
    user.store("Lesson one.", files=("a.py",))
    user.store("Lesson two.", files=("b.py",))
    parent, fork = user.conversation(), user.conversation()
    context = read(parent, "a.py").context
    fork.fire("SessionStart", source="fork")
    attachment = {"type": "attachment", "attachment": {"type": "hook_additional_context", "content": [context]}}
    fork.transcript.write_text(json.dumps(attachment) + "\n")

    assert read(fork, "a.py").printed == ""
    assert "Lesson two" in read(fork, "b.py").context


def test_try_says_what_would_be_given_and_why_and_records_nothing(user):
    crowd(user)
    by_file = user.store(LESSON, files=("db/**",))
    guard = user.store("Never wipe.", commands=("make wipe",), guard=True)

    tried = user.json("try", "when does the depot close", "--file", "db/up.sql", "--command", "make wipe")

    reasons = {one["id"]: one["reason"] for one in tried if one["given"]}
    assert (reasons[by_file.id], reasons[guard.id]) == ('file "db/**"', 'guard "make wipe"')
    assert any("cut-off" in one["reason"] for one in tried if not one["given"])
    assert user.json("report", "--served") == []


def test_try_says_that_recall_is_paused(user):
    user.store(LESSON, cues=("payday",))
    assert user.run("try", "payday").err == ""
    user.run("pause", "recall")
    assert "Recall is paused" in user.run("try", "payday").err


pieces = st.lists(st.sampled_from(["git", "Push", "-f", "re", "migrations", " ", "/", ".", "_", "é", "锁", "12"]))


@given(pieces.map("".join), st.sampled_from(["", "x ", "a/", "(sudo) "]), pieces.map("".join))
def test_a_trigger_is_found_under_any_of_its_keys_in_a_text_that_holds_it(trigger, start, end):
    step = Step(command=start + trigger + ("" if trigger.endswith("ions") else " ") + end)
    for one in triggers_of(Record(title="t", body="b", commands=(trigger,))):
        assert step.matches(one.field, one.pattern)
        assert set(one.keys) <= step.keys()


@pytest.mark.parametrize(
    ("trigger", "command", "matches"),
    [
        ("go test", "cargo test", False),
        ("go test", "cargo build;go test", True),
        ("npm install", "pnpm install", False),
        ("/deploy.sh", "bin/deploy.sh", True),
    ],
)
def test_a_command_matches_from_the_start_of_a_word(user, trigger, command, matches):
    user.store(LESSON, commands=(trigger,), guard=True)
    assert (LESSON in run(user.conversation(), command).context) == matches
    assert (LESSON in before(user.conversation(), command)) == matches


def test_a_loop_of_links_does_not_fail_a_round(user):
    (user.repo / "loop").symlink_to("loop")
    user.store(LESSON, files=("*.py",))
    assert LESSON in run(user.conversation(), "cat loop/a.py").context
    assert LESSON in read(user.conversation(), "loop/a.py").context


def test_a_guard_holds_a_command_that_takes_in_an_off_folder_and_keeps_none_of_it(user):
    user.set(off_folders=user.repo / "hr")
    user.store(LESSON, commands=("rsync",), guard=True)
    assert LESSON in before(user.conversation(), "rsync -a . walrus:/srv")
    user.finish_jobs()
    assert user.holds("walrus") == []


@pytest.mark.parametrize(
    ("tool", "given"), [("mcp__files__read", {"targets": ["hr/pay.txt"]}), ("Grep", {"pattern": "walrus"})]
)
def test_any_tool_that_reaches_an_off_folder_leaves_nothing_in_the_home(user, tool, given):
    user.set(off_folders=user.repo / "hr")
    user.conversation().tool(tool, given, "Bad row: walrus earns 90k", failed=True)
    user.finish_jobs()
    assert user.holds("walrus") == []


@pytest.mark.parametrize("size", [10, 50_000, 2_000_000])
def test_the_agents_account_of_an_off_file_is_not_kept_however_long_the_file(user, size):
    user.set(off_folders=user.repo / "hr")
    user.store(LESSON, commands=("make dist",))
    session = user.conversation()
    session.ask("look at the pay")
    read(session, "hr/pay.txt", output="x" * size)
    session.write("assistant", [{"type": "text", "text": "The walrus earns 90k."}])
    assert LESSON in run(session, "make dist").context
    session.answer("So the walrus is well paid.")
    user.runtime.flush()
    assert user.holds("walrus") == []


def test_a_record_from_a_subfolder_that_is_now_off_is_neither_listed_nor_given(user):
    (user.repo / "hr").mkdir()
    user.run("remember", "The walrus gets a bonus.", "--cue", "payday", cwd=user.repo / "hr")
    user.run("remember", LESSON, "--cue", "payday")
    user.set(off_folders=user.repo / "hr")
    session = user.conversation()
    for context in (session.opening.context, session.ask("when is payday").context):
        assert ("quartermaster" in context, "walrus" in context) == (True, False)
    assert [one["given"] for one in user.json("try", "payday") if "walrus" in one["title"]] == [False]


_GLOB_PIECES = st.sampled_from([*"*?[]{},!^-/.\\(ab", "**", "**/", "src"])


@given(st.lists(_GLOB_PIECES, min_size=1, max_size=12).map("".join), st.sampled_from(["a", "src/a.b", "a/" * 40 + "b"]))
def test_any_glob_is_read_and_found_under_its_keys_when_it_matches(glob, file):
    step = Step(files=(file,))
    for one in triggers_of(Record(title="t", body="b", files=(glob,))):
        assert not step.matches(one.field, one.pattern) or set(one.keys) & step.keys()
