import json
import random
from dataclasses import replace

import pytest

from memdesk.api import worth
from memdesk.api.client import Client
from memdesk.api.encoding import decode, encode
from memdesk.console import worth as console_worth
from memdesk.model.history import LABEL
from memdesk.model.worth import Worth
from tests.console.driving import change, console
from tests.support.stand_in import lesson

LOCKED = "Error: the migration lock is held by another process"


@pytest.fixture
def user(new_user):
    made = new_user()
    made.set(history=None)
    return made


def run(session, command, error=""):
    session.user.ahead += 1
    return session.tool("Bash", {"command": command}, error, failed=bool(error))


def played(user, prompt, *commands, error="", cwd=None):
    user.ahead += 100
    session = user.conversation(cwd)
    session.ask(prompt)
    for command in commands:
        run(session, command, error)
    return session


def stored(user, body, **fields):
    user.ahead += 100
    return user.store(body, created_at=user.runtime.now(), **fields)


def call(user, request, **env):
    return Client(user.caller(**env), user.runtime).call(request)


def numbers(figure, *names):
    return [figure[name] for name in names]


@pytest.mark.parametrize("seed", range(3))
def test_a_failure_is_counted_before_and_since_out_of_all_sessions(user, seed):
    chance = random.Random(seed)
    before, since = ([chance.randrange(3) for _ in range(3)] + [1] for _ in "ab")
    for times in before:
        played(user, "migrate", *["make migrate"] * times, error=LOCKED)
    record = stored(user, "Run make unlock first.", errors=("Migration lock is held",), commands=("make",))
    for times in since:
        run(played(user, "migrate", *["make migrate"] * times, error=LOCKED), "make docs", "Error: something else")
    [figure] = user.json("show", record.id)["worth"]["failures"]
    assert numbers(figure, "before", "since", "sessions_before", "sessions_since") == [sum(before), sum(since), 4, 4]
    assert figure["sessions_met_since"] == sum(map(bool, since))
    assert user.json("report")["worth"]["failures"] == [figure]
    assert figure["summary"] in user.run("show", record.id).out
    assert LOCKED in user.run("history", "--show", figure["moments"][0]["turn"]).out
    assert LABEL in user.run("report", "--worth").out


def test_before_ends_when_a_candidate_is_stored_and_not_when_it_was_proposed(user):
    candidate = user.propose("Run make unlock first.", errors=("migration lock",))
    played(user, "migrate", "make migrate", error=LOCKED)
    user.ahead += 100
    user.run("dispose", candidate.session, f"c{candidate.number}=stored")
    played(user, "migrate", "make migrate", "make migrate", error=LOCKED)
    [figure] = user.json("report")["worth"]["failures"]
    assert numbers(figure, "before", "since", "sessions_before", "sessions_since") == [1, 2, 1, 1]


def test_forks_resumed_sessions_and_calls_that_never_ran_add_no_failure(user):
    record = stored(user, "Unlock first.", commands=("make migrate",))
    parent = played(user, "migrate", "make migrate", error=LOCKED)
    fork, lines = user.conversation(), parent.transcript.read_text()
    fork.transcript.write_text(lines.replace(parent.id, fork.id))
    fork.ask("something else")
    run(fork, "make migrate", "The user doesn't want to proceed with this tool use. The tool use was rejected.")
    run(fork, "make migrate", "<tool_use_error>Cancelled: parallel tool call errored</tool_use_error>")
    parent.transcript.write_text(lines * 2)
    [figure] = user.json("show", record.id)["worth"]["failures"]
    assert numbers(figure, "since", "sessions_met_since", "sessions_since") == [1, 1, 2]


def test_a_guard_says_what_the_agent_did_next_and_is_no_failure(user):
    record = stored(user, "Never force a push.", commands=("git push --force",), guard=True)
    for then in (["git push --force"], ["git push --force-with-lease"], ["git pull --rebase"], []):
        session = played(user, "ship it")
        held = session.fire("PreToolUse", tool_name="Bash", tool_input={"command": "git push --force"})
        reason = json.loads(held.printed)["hookSpecificOutput"]["permissionDecisionReason"]
        run(session, "git push --force", f"PreToolUse:Bash hook error: {reason}" if then else reason)
        for command in then:
            run(session, command)
    found = user.json("show", record.id)["worth"]
    outcomes = ("held", "ran_it_again", "ran_a_variant", "did_something_else", "ran_nothing_more")
    assert numbers(found["guards"][0], *outcomes) == [4, 1, 1, 1, 1]
    assert found["failures"][0]["since"] == 0
    assert user.json("report", "--worth", MEMDESK_HISTORY="false")["guards"][0]["not_in_history"] == 4


def test_a_command_held_back_in_a_subagent_has_no_outcome(user):
    record = stored(user, "Never force a push.", commands=("git push --force",), guard=True)
    session = played(user, "ship it")
    session.fire("PreToolUse", tool_name="Bash", tool_input={"command": "git push --force"}, agent_id="helper")
    run(session, "git status")
    assert numbers(user.json("show", record.id)["worth"]["guards"][0], "held", "not_in_history") == [1, 1]


@pytest.mark.parametrize("verdict", [None, "ignored", "stored:{}"])
def test_a_correction_counts_only_after_the_record_was_given_and_even_once_settled(user, model, play_session, verdict):
    rule, task = "Always use pnpm in this repo, never npm.", "Add lodash with pnpm or npm in this repo"
    record = user.store(rule)
    model.finds(lesson(rule, correction=True))
    for first in ("hi", task, task, "hi"):
        play_session(first, rule)
        for one in user.pending() if verdict else ():
            user.run("dispose", one.session, f"c{one.number}={verdict.format(record.id)}")
    [figure] = user.json("show", record.id)["worth"]["corrections"]
    assert numbers(figure, "sessions_repeated", "sessions_given") == [2, 4]


def test_repeated_corrections_and_tokens_say_what_they_are_out_of(user):
    record = stored(user, "Use pnpm in this repository.", cues=("install",))
    stored(user, "Certificates renew by cron. " * 20)
    played(user, "install the packages")
    session = played(user, "install the packages")
    session.ask("No, use pnpm!")
    change(user, user.propose("Use pnpm.", session.id), relapse=record.id, evidence="use pnpm")
    found = user.json("report")["worth"]
    [repeated], [tokens] = found["corrections"], found["tokens"]
    assert numbers(repeated, "sessions_repeated", "sessions_given") == [1, 2]
    assert repeated["moments"][0]["text"] == "No, use pnpm!"
    assert tokens["sessions"] == len(user.json("show", record.id)["worth"]["servings"][0]["moments"]) == 2
    assert 0 < tokens["median"] < tokens["every_record"]
    assert tokens["summary"] in user.run("report").out


def test_what_recurs_is_listed_until_it_has_a_record(user):
    for _ in range(2):
        session = played(user, "Bump the version before pushing. Commit this.", "make migrate", error=LOCKED)
        run(session, "pytest", "Exit code 1\nAssertionError: expected 2 but got 3")
    played(user, "Use tabs in makefiles.", "make x", "make x", error="Error: this happened in one session only")
    found = user.json("report", "--worth")
    [failure], [order] = found["recurring_failures"], found["recurring_instructions"]
    assert numbers(failure, "sessions_met", "sessions") == [2, 3]
    assert order["title"] == "Bump the version before pushing"
    stored(user, "Unlock first.", errors=("migration lock",))
    stored(user, "Always bump the version before pushing a branch.")
    found = user.json("report", "--worth")
    assert found["recurring_failures"] == found["recurring_instructions"] == []


def test_an_order_with_one_word_more_is_the_same_order(user):
    played(user, "Ensure the openapi docs are updated.")
    played(user, "ensure docs updated")
    assert [one["sessions_met"] for one in user.json("report", "--worth")["recurring_instructions"]] == [2]


@pytest.mark.parametrize(
    ("command", "output", "listed"),
    [
        ("npm start", "Error: DATABASE_URL is not set\n    at load (/app/config.js:12:9)", "DATABASE_URL"),
        ("pytest", "===== FAILURES =====\nE   OperationalError: connection refused\n1 failed", "refused"),
        ("docker ps", "Cannot connect to the Docker daemon. Is it running?", "daemon"),
        ("pytest", "======== FAILURES ========\nE   KeyError: 3", None),
        ("ls gone", "ls: cannot access 'gone': No such file or directory", None),
    ],
)
def test_a_failure_of_the_setup_recurs_and_an_everyday_one_does_not(user, command, output, listed):
    for _ in range(2):
        played(user, "go on", command, error=f"Exit code 1\n{output}")
    found = user.json("report", "--worth")["recurring_failures"]
    assert [listed in one["title"] for one in found] == [True] * bool(listed)


def test_a_replay_gives_what_the_hooks_gave_and_records_nothing(user):
    stored(user, "Releases are cut from main.", cues=("release",))
    stored(user, "Migrations need the VPN.", commands=("make migrate",))
    stored(user, "Unlock first.", errors=("migration lock",))
    stored(user, "Answer briefly.", pinned=True)
    session = played(user, "prepare the release", "make migrate", "make migrate")
    run(session, "./deploy", LOCKED)
    played(user, "thanks")
    served = user.json("report", "--served")
    [figure] = user.json("try", "--session", session.id[:8])["replay"]
    assert [one["what"] for one in figure["moments"]] == ["start", "prompt", "tools", "failure"]
    assert {one["record"] for one in figure["moments"]} == {one["id"] for one in served}
    assert numbers(user.json("try", "--last", 40)["replay"][0], "sessions", "records") == [2, 5]
    assert user.json("report", "--served") == served
    assert "no session" in user.refused("try", "--session", "nope")
    assert "either" in user.refused("try", "hello", "--last", 2)


def test_it_says_when_history_is_off_or_empty(user):
    record = stored(user, "Unlock first.", errors=("migration lock",))
    for words in (["report"], ["show", record.id], ["try", "--last", 3]):
        assert "no session of this project" in user.run(*words).out
    user.set(history="false")
    assert "History is off" in user.run("report").out
    assert "History is off" in user.run("show", record.id).out
    assert "turned off" in user.refused("try", "--last", 3)


def test_an_agent_gets_no_text_of_other_projects_or_local_folders(user):
    other, private = user.new_repo("other"), user.repo / "private"
    private.mkdir()
    user.run("config", "set", "local_folders", str(private))
    record = stored(user, "Unlock first.", errors=("migration lock",), project=None)
    elsewhere = played(user, "migrate", "zebra migrate", error=LOCKED, cwd=other).id
    for cwd in (other, other, private, private):
        session = played(user, "Use the zebra cluster.", "zebra migrate", error=LOCKED, cwd=cwd)
    assert "other: Use the zebra cluster" in user.run("report", "--worth", "--all").out
    assert "Unlock first" in user.run("try", "--session", elsewhere).out
    for words in (
        ["report", "--all"],
        ["show", record.id],
        ["try", "--last", 9],
        *(["try", "--session", id] for id in (session.id, elsewhere)),
    ):
        done = user.run(*words, "--json", check=False, CLAUDECODE="1")
        assert "zebra" not in done.out + done.err


def test_a_candidate_without_triggers_is_tried_by_the_search(user):
    played(user, "why does certificate renewal with certbot fail on staging?")
    played(user, "rename the button")
    candidate = user.propose("Certificate renewal with certbot fails on staging unless port 80 is open.")
    found = call(user, worth.TryCandidate(candidate))
    assert found.figures[0].summary == "Would have applied in 1 of your last 2 sessions."
    assert decode(encode(found), Worth) == found


def test_a_candidate_applies_where_the_replay_gives_it_once_stored(user):
    for command in ("make migrate", "make docs", "cat db/schema.sql", "make migrate"):
        played(user, "go on", command)
    candidate = user.propose("`make migrate` needs the VPN, and rewrites db/schema.sql.")
    [tried] = call(user, worth.TryCandidate(candidate)).figures
    user.run("dispose", candidate.session, f"c{candidate.number}=stored")
    replayed = user.json("try", "--last", 40)["replay"][0]["moments"]
    assert [one.turn for one in tried.moments] == [one["turn"] for one in replayed] != []


async def test_a_row_that_the_cursor_has_left_is_not_tried(user):
    assert await console_worth.fetch_at_rest(None, worth.RecordWorth("m1"), lambda: False) is None


async def test_review_warns_of_a_wide_trigger_and_follows_edits(user):
    for command in ("git status", "git diff", "git push", "make"):
        played(user, "go on", command)
    candidate = user.propose("Pushes need a signed tag.", commands=("git",))
    async with console(user) as driver:
        await driver.sees('command "git" may be too wide: it matches 3 of 4')
        change(user, candidate, draft=replace(candidate.draft, commands=("git push",)))
        await driver.stops_seeing("too wide")
        await driver.sees("in 1 of your last 4 sessions")
        await driver.press("H", "enter")
        await driver.sees("unreviewed", "git push")


async def test_served_leads_to_the_sessions_and_proposes_what_worked(user):
    user.ahead = -1000  # The store dates the record by the real clock.
    for _ in range(2):
        session = played(user, "migrate", "make migrate", error=LOCKED)
        run(session, "make unlock")
        run(session, "make migrate")
    async with console(user, size=(80, 24)) as driver:
        await driver.press("4", "w")
        await driver.sees("Recurring failures with no record", "2 of 2 sessions")
        await driver.press("enter", "enter")
        await driver.sees("unreviewed", "make unlock")
        await driver.press("escape", "escape", "p", "w", "p")
        [candidate] = user.pending()
        assert "It works after `make unlock`" in candidate.draft.body
        await driver.press("1", "s", "3", "enter")
        await driver.sees("Observed", "2 times, in 2 of 2 sessions")
        await driver.press("H")
        await driver.sees("Failures before and since")
