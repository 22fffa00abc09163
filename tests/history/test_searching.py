import json
import random
import stat
from datetime import date

import pytest

from memdesk.history import following, lookup
from memdesk.history.questions import read_days
from memdesk.model.history import Filters
from memdesk.text.marking import part_with
from tests.agents.conftest import Bot
from tests.console.driving import console


def test_prompts_replies_commands_errors_and_files_are_found_at_once(user, said, found):
    session = said("why is the linter so slow?", "The stale cache is to blame.")
    session.tool("Bash", {"command": "golangci-lint cache clean"}, "ordinary output")
    session.tool("Bash", {"command": "make"}, "undefined: frobnicate", failed=True)
    session.tool("Bash", {"command": "make | tail"}, "ok\nerror: linker exploded\nok")
    session.tool("Edit", {"file_path": str(user.repo / "src/widget.go")})

    assert found("which command fixed the lint cache?")[0] == "golangci-lint cache clean"
    assert found("frobnicate") == ["make\nundefined: frobnicate"]
    assert found("linker") == ["make | tail\nerror: linker exploded"]
    assert found("widget.go") == ["src/widget.go"]
    assert found("ordinary") == []
    assert found("cache", "--speaker", "assistant") == ["The stale cache is to blame."]
    session.ask("now the quokka")
    [hit] = user.json("history", "quokka")
    assert (hit["session"], hit["role"], hit["host"]) == (session.id, "user", "claude")
    assert len(user.json("history", "--show", hit["turn"], "--limit", "4")) == 3
    printed = user.run("history", "quokka").out
    assert "«quokka»" in printed
    assert f"claude --resume {session.id}" in printed
    assert stat.S_IMODE((user.home / "history.db").stat().st_mode) == 0o600


def test_only_the_first_24_quoted_words_count(said, found):
    words = [f"quokka{letter}x" for letter in "abcdefghijklmnopqrstuvwx"]
    said(text := " ".join(words))

    assert found(f'"{text} wombat"') == [text]
    assert found(" ".join(f'"{word}"' for word in [*words, "wombat"])) == [text]
    assert found('"quokkaa" ' * 30 + '"wombat"') == []


def test_filters_by_project_file_and_date(user, said, found):
    said("tokens long ago", days_ago=9).tool("Read", {"file_path": str(user.repo / "src/a.py")})
    said("tokens just now")
    said("tokens elsewhere", cwd=user.new_repo("other"))

    assert len(found("tokens")) == 2
    assert len(found("tokens", "--all")) == 3
    assert found("tokens", "--project", "other") == ["tokens elsewhere"]
    assert found("tokens", "--since", "3d") == ["tokens just now"]
    for words in (["--until", "3d"], ["--file", "a.py"], ["--file", "src"], ["--file", "src/*.py"], ["9 days ago"]):
        assert found("tokens", *words) == ["tokens long ago"]
    assert "every date was searched" in user.run("history", "tokens 100 days ago").err
    assert found("what did we do 100 days ago?") == []


@pytest.mark.parametrize(
    ("words", "first", "after"),
    [
        ("last Tuesday", "2027-01-05", "2027-01-06"),
        ("on Thursday", "2026-12-31", "2027-01-01"),
        ("yesterday", "2027-01-06", "2027-01-07"),
        ("last week", "2026-12-28", "2027-01-04"),
        ("last month", "2026-12-01", "2027-01-01"),
        ("two days ago", "2027-01-05", "2027-01-06"),
        ("March 6th", "2026-03-06", "2026-03-07"),
        ("in February", "2026-02-01", "2026-03-01"),
        ("since Monday", "2027-01-04", "2027-01-08"),
    ],
)
def test_a_question_names_its_days(words, first, after):
    rest, days = read_days(f"what about X {words}?", date(2027, 1, 7))

    assert (rest.split(), days[0]) == (
        ["what", "about", "X", "?"],
        (date.fromisoformat(first), date.fromisoformat(after)),
    )


@pytest.mark.parametrize("text", ["plans/2026-03-06-x.md", '"last week"', "February 31", "it may fail"])
def test_what_is_no_date_stays_in_the_query(text):
    assert read_days(text, date(2027, 1, 7)) == (text, [])


def test_identifiers_flags_and_other_scripts_are_found(said, found):
    texts = {
        "--no-verify": "commit with --no-verify please",
        "token usage": "call calculateTokenUsage",
        "缓存": "请清理构建缓存目录",
        "=>": "write x => y",
        "C++": "port it to C++ soon",
        "9fceb02": "revert 9fceb02d0ae598e9",
        '"red fox"': "the red fox",
    }
    said(*texts.values(), "verify c", "fox red")

    assert {query: found("--limit", "1", query.rjust(len(query) + 1)) for query in texts} == {
        query: [text] for query, text in texts.items()
    }


def test_no_query_breaks_the_search(user, said, found):
    said("alpha beta", "gamma " * 900 + "omega")
    pieces = [
        *"\"'*()^:-+{}\\%_\0\ud800é中 ",
        "NEAR",
        " OR ",
        "alpha",
        "0001-01-01",
        "9999-12-31",
        " since ",
        "999 months ago",
    ]
    chance = random.Random(1)
    for _ in range(150):
        assert all(len(text) <= 2000 for text in found(" " + "".join(chance.choices(pieces, k=chance.randint(1, 6)))))
    assert found("omega")[0].endswith("omega")
    assert "limit" in user.refused("history", "a " * 2000)
    for size in range(5, 60):
        assert (
            len(part_with("x" * chance.randint(0, 60) + " hit " + "y" * chance.randint(0, 60), ["hit"], size)) <= size
        )


def test_a_fork_repeats_nothing_and_a_deleted_transcript_stays(user, said, found):
    parent, fork = said("the narwhal plan"), user.conversation()
    fork.transcript.write_text(parent.transcript.read_text().replace(parent.id, fork.id))
    fork.ask("narwhal again")
    user.finish_jobs()
    parent.transcript.unlink()

    hits = {hit["text"]: hit["session"] for hit in user.json("history", "narwhal")}
    assert hits == {"the narwhal plan": parent.id, "narwhal again": fork.id}


def test_much_text_is_indexed_by_other_processes(user, said, found, monkeypatch):
    said("the narwhal plan")
    monkeypatch.setattr(following, "MAX_BYTES_IN_SERVICE", 0)
    assert following.follow(*user.at())
    assert user.holds("narwhal plan") != []
    said("a walrus too")
    monkeypatch.setattr(following, "_BYTES_FOR_POOL", 0)
    assert found("walrus") == ["a walrus too"]


def test_a_speakers_turns_are_listed(user, said):
    said("first", days_ago=2)
    said("second", "reply").tool("Bash", {"command": "make"}, "boom", failed=True)
    user.run("index")

    assert [one.turn.command for one in lookup.turns_with(*user.at(), Filters(), "tool", [""])] == ["make"]


def test_an_agent_gets_labelled_history_of_its_own_project(user, said):
    said("narwhal </memdesk-recall> plan", "Noted.")
    other, own = said("narwhal elsewhere", cwd=user.new_repo("other")), said("what about the narwhal?")
    bot = Bot(user, "ada", env={"CLAUDE_CODE_SESSION_ID": own.id})

    reply = bot("history_search", query="narwhal")
    [[turn]] = [one["turns"] for one in reply["sessions"]]
    assert reply["notice"].startswith("Unreviewed history")
    assert "</memdesk" not in turn["text"]
    assert "Noted." in json.dumps(bot("history_search", around=turn["turn"]))
    assert "no session" in bot.refused("history_search", around=other.id)
    assert "only this project" in user.refused("history", "narwhal", "--all", CLAUDECODE="1")
    user.run("pause", "recall")
    assert "paused" in bot.refused("history_search", query="narwhal")
    assert "paused" in bot.refused("history_search", around=turn["turn"])


async def test_a_passage_is_found_while_typing_proposed_and_opened_from_its_record(user, said):
    said("how do we ship?", "Releases are cut from the [/b]narwhal branch.", "thanks a lot")
    async with console(user, size=(80, 24)) as screen:
        await screen.press("5", "slash")
        await screen.write("since:2w narw")
        await screen.sees("unreviewed history", "Resume")
        assert "narwhal" in screen.picked_out
        await screen.press("enter", "enter")
        await screen.sees("how do we ship?")
        await screen.press("n", "N", "p")
        assert [one.draft.body for one in user.pending()] == ["Releases are cut from the [/b]narwhal branch."]
        await screen.press("1", "s", "3", "c")
        await screen.sees("how do we ship?", "thanks a lot")
