"""Codex CLI, Gemini CLI, OpenCode and Copilot CLI themselves. Each run is costly, so each checks several things."""

import json
import re
import sys

import pytest

from memdesk.hosts import get_host
from tests.support.client import Call, Client, isolated
from tests.support.other_clients import PROGRAMS, OtherClients, needs, shell
from tests.support.user import eventually

pytestmark = pytest.mark.keywords

SEARCH = {
    "codex": "mcp__memdesk.memory_search",
    "gemini": "mcp_memdesk_memory_search",
    "opencode": "memdesk_memory_search",
    "copilot": "memdesk-memory_search",
}
LESSONS = {
    "claude": ("Never edit the generated invoices by hand, always run the quokka script.", "quokka"),
    "codex": ("Never deploy on Fridays, always wait for the wombat window.", "wombat"),
    "gemini": ("Never name a migration by date, always use the numbat counter.", "numbat"),
    "opencode": ("Never log a card number, always use the bilby masker.", "bilby"),
    "copilot": ("Never call the payment gateway in tests, always use the dingo stub.", "dingo"),
}
QUESTION = "What do we do about generated invoices, Friday deploys, migration names, card numbers and the gateway?"
PROPOSED = {
    "codex": "The nightly job needs the tapir flag.",
    "gemini": "Thumbnails are cached for a week.",
    "opencode": "The staging certificate renews in May.",
    "copilot": "Translations come from the okapi service.",
}


def known(sent):
    return {name for name, (_, word) in LESSONS.items() if word in sent}


def wire(user, *names):
    user.run("init", *(word for name in names for word in ("--agent", name)))
    user.spawn("list")  # Starts the service, so that no hook waits for that.


def pending(user):
    return user.json("pending")


@needs(*PROGRAMS)
@isolated
def test_a_lesson_from_each_agent_is_withheld_until_stored_and_then_reaches_every_other(user):
    """An agent's first session teaches its lesson. Its second gets the others', and each kind of recall."""
    with OtherClients(user) as clients, Client(user) as claude:
        wire(user, *LESSONS)
        (user.repo / ".env").write_text("MEMDESK_RECALL=nonsense\n")  # Some agents load it for their hooks.
        for number, (name, (lesson, _)) in enumerate(LESSONS.items(), 1):
            said = f"{lesson}\n\n{QUESTION}"
            sent = [one.text for one in claude.prompt(said)] if name == "claude" else clients.prompt(name, said)
            assert known("".join(sent)) == {name}
            eventually(lambda number=number: len(user.pending()) >= number)
        assert {one["agent"]: known(one["body"]) for one in pending(user)} == {name: {name} for name in LESSONS}
        for one in pending(user):
            user.spawn("dispose", one["session"], f"{one['id']}=stored")
        assert known(claude.prompt(QUESTION)[0].text) == set(LESSONS)

        (user.repo / "ledger.txt").write_text("1\n")
        for text, *triggers in (
            ("Always answer in British English, never in American.", "--pin"),
            ("Never skip the changelog: always add a kiwi line.", "--cue", "ship it"),
            ("Never change amounts: they are always in emu cents.", "--files", "ledger.txt"),
            ("Never use sudo: always free the koala socket.", "--error", "EADDRINUSE"),
            ("Never touch that marker: always ask the platypus team.", "--command", "touch marker", "--guard"),
        ):
            user.spawn("remember", text, "--title", f"Note {len(triggers[-1])}{triggers[0][2]}", *triggers)
        for name in PROGRAMS:
            check_each_kind_of_recall(user, clients, name)

        user.spawn("distill", "--all")
        assert {one["agent"]: one["body"] for one in pending(user)} == PROPOSED
        assert "Codex CLI: 8 of the 8 hooks are not trusted" in user.spawn("doctor").out
        assert not user.faults()
        copilot = get_host("copilot")  # Its sessions were with a provider of the user's own, so GitHub gets none.
        assert [copilot.model_options(path, {}) for path in copilot.transcripts(user.caller())] == [None, None]
        other_home = {"MEMDESK_HOME": str(user.root / "other"), "MEMDESK_SERVICE": "off", "MEMDESK_HISTORY": "true"}
        found = json.loads(user.spawn("backfill", "--json", **other_home).out)
        assert (found["sessions"], found["proposed"]) == (10, 5)
        turns = json.loads(user.spawn("history", "British emu koala platypus wombat", "--json", **other_home).out)
        assert [(one["host"], one["role"]) for one in turns] == [("codex", "user")]


def check_each_kind_of_recall(user, clients, name):
    steps, goal = ("cat ledger.txt", "echo EADDR''INUSE; exit 3", "touch marker"), f"{QUESTION} Please ship it now"
    search = Call(SEARCH[name], {"query": "kiwi changelog"})
    write = Call(SEARCH[name].replace("search", "write"), {"content": PROPOSED[name]})

    requests = clients.prompt(name, goal, *(shell(name, step) for step in steps), search, write)

    firsts = {
        word: next((at for at, body in enumerate(requests) if word in body), None)
        for word in ("British", "kiwi", "emu cents", "koala", "platypus")
    }
    assert (known(requests[0]), list(firsts.values())) == (set(LESSONS), [0, 0, 1, 2, 3]), (name, firsts)
    assert re.search(r"memdesk/SKILL.md|<name>memdesk</name>", requests[0])
    assert requests[4].count("kiwi line") > requests[3].count("kiwi line"), (name, requests[4][-3000:])
    assert not (user.repo / "marker").exists()

    def finished():
        rows = (one for one in user.json("report", "--sessions") if one["agent"] == name)
        return [one["prompts"] for one in rows if one["ended"] and not one["undistilled"]] == [1, 1]

    eventually(finished)
    brief = user.json("brief")
    assert brief["goal"] == goal
    assert [(one["command"], one["error"]) for one in brief["failed_commands"]] == [(steps[1], "EADDRINUSE")]


@needs("opencode")
@isolated
def test_opencodes_turn_goes_on_when_memdesks_python_is_gone(user, monkeypatch):
    """In the other agents only the exit status counts, which a test without their clients checks."""
    with OtherClients(user) as clients:
        monkeypatch.setattr(sys, "executable", str(user.root / "gone" / "python"))
        user.run("init", "--agent", "opencode")
        monkeypatch.undo()
        assert len(clients.prompt("opencode", "Make the file", shell("opencode", "touch made"))) == 2
        assert (user.repo / "made").exists()
