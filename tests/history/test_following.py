"""Following transcripts that change, and those of each agent."""

import random

import pytest

from memdesk.model.session_ids import short_id
from tests.support.other_transcripts import SESSIONS, write_transcript


def test_a_transcript_may_be_cut_truncated_or_replaced(user, said, found):
    chance, session, expected = random.Random(5), said(), set()
    for step in range(25):
        if chance.random() < 0.4:
            session.transcript.write_text("")
        for line in range(chance.randint(1, 4)):
            session.write("user", text := f"okapi {step} {line} " + "x" * (step + 1))
            expected.add(text)
        if chance.random() < 0.5:
            whole = session.transcript.read_bytes()
            session.transcript.write_bytes(whole[: -chance.randint(2, 200)])
            found("okapi")
            session.transcript.write_bytes(whole)
        assert sorted(found("okapi", "--limit", "200")) == sorted(expected)


def test_a_plan_is_found_as_the_words_of_the_agent(user, said):
    said("plan it").tool("ExitPlanMode", {"plan": "Shard the okapi table.", "planFilePath": "/p.md"})
    said("Implement the following plan:\n\nFeed the okapi.\nUser feedback on this plan: not that okapi")

    assert {hit["text"]: hit["role"] for hit in user.json("history", "okapi")} == {
        "Shard the okapi table.": "assistant",
        "Feed the okapi.": "assistant",
        "not that okapi": "user",
    }


@pytest.mark.parametrize("name", SESSIONS)
def test_each_agent_is_searched_resumed_and_erased(user, found, name):
    user.run("config", "set", "history_days", "36500")
    write_transcript(user, name, "Fix the okapi port, <private>tapir</private> password=marmalade7")

    [hit] = user.json("history", "okapi")
    assert (hit["session"], hit["host"], hit["role"]) == (SESSIONS[name], name, "user")
    assert SESSIONS[name] in hit["resume"].partition(f"&& {name} ")[2]
    assert any(hit["failed"] for hit in user.json("history", "check.sh"))
    assert "src/app.py" in found("app.py", "--file", "src/app.py")
    assert [text for text in ("tapir", "marmalade", "Lesson given") if user.holds(text)] == []
    user.run("history", "--erase", "--yes")
    assert user.holds("okapi") == []


@pytest.mark.parametrize("name", SESSIONS)
def test_a_session_can_be_named_as_it_is_shown(user, found, name):
    user.run("config", "set", "history_days", "36500")
    write_transcript(user, name, "Fix the okapi port")
    shown = short_id(SESSIONS[name])

    assert found("okapi", "--session", shown) == ["Fix the okapi port"]
    assert user.json("try", "--session", shown)["replay"][0]["title"].startswith(shown)


def test_an_absurd_time_and_an_unreadable_transcript_stop_nothing(user, said, found):
    said().write("user", "late okapi", timestamp="9999-12-31T23:59:59-23:00")
    unreadable = write_transcript(user, "gemini").parents[1] / ".project_root"
    unreadable.unlink()
    unreadable.symlink_to(unreadable)

    assert found("okapi") == ["late okapi"]
    assert "late" in user.run("history", "okapi").out


def test_a_damaged_index_is_named_and_kept(user, said, found):
    said("okapi")
    user.run("index")
    for path in user.home.glob("history.db*"):
        path.unlink()
    (user.home / "history.db").write_text("no database " * 500)

    assert "move the file away" in user.refused("history", "okapi")
    (user.home / "history.db").rename(user.root / "old.db")
    assert found("okapi") == ["okapi"]
