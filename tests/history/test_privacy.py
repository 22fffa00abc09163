"""What never enters the index, and what leaves it for good."""

import os
import random

import pytest

TOKEN = "ghp_" + "a1B2c3D4e5" * 4


def in_index(user, text):
    return any(path.name.startswith("history.db") for path in user.holds(text))


def test_secrets_private_text_and_injected_text_never_enter(user, said, found):
    session = said(f"deploy with {TOKEN} <private>okapi</private>", "Fine. <memdesk-recall>\ntapir</memdesk-recall>")
    session.tool("Bash", {"command": "cat .env"}, "DB_PASSWORD=marmalade\n")
    session.tool("Bash", {"command": "ls"}, "<private>\nerror: gerenuk\n</private>")
    session.tool("mcp__memdesk__history_search", {"query": "dugong"}, "dugong")
    session.answer("I logged it as marmalade there.")
    user.run("index")
    session.ask("and marmalade again")

    assert found("deploy")[0].startswith("deploy with [REDACTED]")
    for text in (TOKEN, TOKEN[4:].lower(), "okapi", "tapir", "marmalad", "gerenuk", "dugong"):
        assert not in_index(user, text), text


@pytest.mark.parametrize("here", [[], ["--here"]])
def test_a_pause_is_left_out_of_a_session_and_its_fork_and_loses_nothing(user, said, found, here):
    session = said("before okapi", "Yes.")
    user.run("index")
    user.run("pause", "capture", *here)
    session.ask("paused gerenuk")
    session.answer("Still gerenuk.")
    user.run("index")
    user.run("resume", "capture", *here)
    fork = user.conversation()
    fork.transcript.write_text(session.transcript.read_text().replace(session.id, fork.id))
    session.ask("after okapi")

    assert sorted(found("okapi")) == ["after okapi", "before okapi"]
    assert not in_index(user, "gerenuk")


@pytest.mark.parametrize("rule", ["off_folders", "no_capture_folders"])
def test_a_folder_under_a_rule_is_left_out(user, said, found, rule):
    closed = user.new_repo("closed")
    said("okapi inside", cwd=closed)
    session = said("look next door")
    session.tool("Read", {"file_path": str(closed / "okapi.txt")})
    session.answer("It says okapi.")
    user.run("config", "set", rule, closed)

    assert found("okapi door", "--all") == ["look next door"]
    assert not in_index(user, "okapi")


def test_a_folder_that_is_turned_off_later_leaves_the_file(user, said, found):
    closed = user.new_repo("closed")
    inside, session = said("okapi inside", cwd=closed), said("look next door")
    session.tool("Bash", {"command": f"cat {closed}/okapi.txt"})
    session.answer("It says okapi.")
    assert len(found("okapi", "--all")) == 3
    inside.transcript.unlink()
    user.run("config", "set", "off_folders", closed)

    assert found("okapi door", "--all") == ["look next door"]
    assert not in_index(user, "okapi")
    assert not in_index(user, str(closed))


def test_a_later_rule_also_finds_a_path_that_only_the_transcript_has(user, said, found):
    closed, session = user.new_repo("closed"), said("look next door")
    session.tool("mcp__files__read", {"path": str(closed / "a.txt")})
    session.answer("It says okapi.")
    assert found("okapi") != []
    user.run("config", "set", "off_folders", closed)

    assert found("okapi door") == ["look next door"]
    assert not in_index(user, "okapi")


def test_erased_text_leaves_the_file_and_never_comes_back(user, said, found):
    chance, other = random.Random(3), user.new_repo("other")
    plays = {
        f"word{n}x": (cwd, days, said(f"word{n}x", cwd=cwd, days_ago=days))
        for n in range(8)
        for cwd, days in [(chance.choice([user.repo, other]), chance.choice([0, 5]))]
    }
    first, left = plays["word0x"][2], set(plays)
    for words, goes in (
        (["--session", first.id[:8]], lambda cwd, days, session: session is first),
        (["--until", "2d"], lambda cwd, days, session: days and cwd == user.repo),
        (["--project", "other"], lambda cwd, days, session: cwd == other),
    ):
        user.run("history", "--erase", "--yes", *words)
        left -= {word for word, play in plays.items() if goes(*play)}
        assert {word for word in plays if in_index(user, word)} == left
    user.run("config", "set", "history_days", "400")  # Everything is read again.
    assert set(found("--all")) == left != set()
    for path in user.home.glob("history.db*"):
        path.unlink()
    assert set(found("--all")) == left


def test_only_a_person_erases_and_only_when_sure(user, said, found):
    session = said("okapi")

    assert "1 turn of 1 session" in user.refused("history", "--erase")
    assert "Only a person" in user.refused("history", "--erase", "--yes", CLAUDECODE="1")
    assert "only with" in user.refused("history", "okapi", "--erase", "--yes")
    assert "no session" in user.refused("history", "--erase", "--yes", "--session", "")
    assert found("okapi") == ["okapi"]
    user.run("history", "--erase", "--yes", "--session", session.id)
    fork = user.conversation()
    fork.transcript.write_text(session.transcript.read_text().replace(session.id, fork.id))
    assert found("okapi") == []


def test_purging_a_record_erases_the_turn_that_it_came_from(user, said):
    session = said("No, never deploy the okapi service on Fridays.", "Understood.")
    session.end()
    user.finish_jobs()
    user.run("dispose", session.id, "c1=stored")
    [record] = user.json("list")
    assert "okapi" in user.run("history", "--record", record["id"]).out

    user.run("forget", record["id"], "--purge", "--yes")
    assert not in_index(user, "okapi")

    user.conversation().transcript.write_text(session.transcript.read_text().replace(session.id, f"{session.id}-fork"))
    for path in user.home.glob("history.db*"):
        path.unlink()
    user.run("index")
    assert in_index(user, "Understood")
    assert not in_index(user, "okapi")


def test_the_retention_deletes_but_not_on_a_briefly_wrong_clock(user, said, found):
    said("old okapi", days_ago=20)
    said("new gerenuk").transcript.parent.joinpath("empty.jsonl").touch()
    user.run("index")
    user.ahead = 5000 * 86_400
    user.run("index")
    user.ahead = 0
    assert len(found()) == 2

    user.run("config", "set", "history_days", "10")
    assert found() == ["new gerenuk"]
    assert not in_index(user, "okapi")


def test_the_setting_turns_it_off(user, said):
    user.run("config", "set", "history", "false")
    assert said("okapi", "Yes.").opening.message == ""
    user.finish_jobs()
    user.run("index")

    assert "turned off" in user.refused("history", "okapi")
    assert not (user.home / "history.db").exists()


def test_the_user_is_told_once_and_history_is_never_injected(user, said):
    first = said("the okapi deploy needs a blue flag", "Yes.")
    user.finish_jobs()
    second = user.conversation()

    assert "history_days" in first.opening.message
    assert second.opening.printed == second.ask("what does the okapi deploy need?").printed == ""


def test_init_tells_in_place_of_the_next_session(user):
    assert "history_days" in user.run("init").out
    assert user.conversation().opening.message == ""


@pytest.mark.parametrize("here", [[], ["--here"]])
def test_a_pause_that_no_hook_saw_is_left_out(user, said, found, here):
    session = said()
    for text, then in (("before okapi", "pause"), ("paused okapi", "pause"), ("still paused okapi", "resume")):
        session.write("user", text)
        os.utime(session.transcript, (user.runtime.now(),) * 2)
        user.ahead += 60
        user.run(then, *here)
        user.ahead += 60
    session.write("user", "after okapi")

    assert sorted(found("okapi")) == ["after okapi", "before okapi"]
    assert not in_index(user, "paused")


def test_a_plan_obeys_pauses_and_folder_rules(user, said, found):
    closed = user.new_repo("closed")
    user.run("config", "set", "off_folders", closed)
    session = said("look next door")
    session.tool("Read", {"file_path": str(closed / "a.txt")})
    session.tool("ExitPlanMode", {"plan": "Copy the okapi."})
    user.conversation(MEMDESK_CAPTURE="false").ask("Implement the following plan:\n\nFeed the okapi.")

    assert found("okapi door") == ["look next door"]
    assert not in_index(user, "okapi")


@pytest.mark.parametrize("rule", ["no_capture_folders", "local_folders"])
def test_a_later_rule_hides_what_reached_into_its_folder_and_loses_nothing(user, said, found, rule):
    closed, session = user.new_repo("closed"), said("look next door")
    session.tool("Bash", {"command": "cd ../closed && cat okapi.txt"})
    session.answer("It says okapi.")
    user.run("index")
    session.transcript.unlink()

    user.run("config", "set", rule, closed)
    assert found("okapi door") == ["look next door"]
    assert len(user.json("history", "--show", session.id)) == 1
    user.run("config", "unset", rule)
    assert len(found("okapi")) == 2


def test_a_session_keeps_the_folder_rules_that_it_began_with(user, found):
    closed = user.new_repo("closed")
    session = user.conversation(MEMDESK_OFF_FOLDERS=str(closed))
    session.ask("look next door")
    session.tool("Read", {"file_path": str(closed / "okapi.txt")})

    assert found("okapi door") == ["look next door"]
    assert not in_index(user, "okapi")
