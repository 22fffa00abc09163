"""Codex CLI, Gemini CLI, OpenCode and Copilot CLI themselves. Each run is costly, so each checks several things."""

import json
import re
import sys

import pytest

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


def wire(user, *names):
    user.spawn("init", *(word for name in names for word in ("--agent", name)))
    user.spawn("list")  # Starts the service, so that no hook waits for that.


def pending(user):
    return json.loads(user.spawn("pending", "--json").out)


@pytest.mark.parametrize("name", [pytest.param(name, marks=needs(name)) for name in PROGRAMS])
@isolated
def test_a_session_gets_each_kind_of_recall_and_none_of_it_is_captured(user, name):
    with OtherClients(user) as clients:
        wire(user, name)
        (user.repo / "ledger.txt").write_text("1\n")
        for text, *triggers in (
            ("Always answer in British English, never in American.", "--pin"),
            ("Never skip the changelog: always add a kiwi line.", "--cue", "ship it"),
            ("Never change amounts: they are always in emu cents.", "--files", "ledger.txt"),
            ("Never use sudo: always free the koala socket.", "--error", "EADDRINUSE"),
            ("Never touch that marker: always ask the platypus team.", "--command", "touch marker", "--guard"),
        ):
            user.spawn("remember", text, "--title", f"Note {len(triggers[-1])}{triggers[0][2]}", *triggers)
        steps = ("cat ledger.txt", "echo EADDR''INUSE; exit 3", "touch marker")
        search = Call(SEARCH[name], {"query": "kiwi changelog"})
        write = Call(SEARCH[name].replace("search", "write"), {"content": "The nightly job needs the tapir flag."})

        requests = clients.prompt(name, "Please ship it now", *(shell(name, step) for step in steps), search, write)

        firsts = {
            word: next((at for at, body in enumerate(requests) if word in body), None)
            for word in ("British", "kiwi", "emu cents", "koala", "platypus")
        }
        assert list(firsts.values()) == [0, 0, 1, 2, 3], firsts
        assert re.search(r"memdesk/SKILL.md|<name>memdesk</name>", requests[0])
        assert requests[4].count("kiwi line") > requests[3].count("kiwi line")
        assert not (user.repo / "marker").exists()
        [session] = eventually(
            lambda: [
                one
                for one in json.loads(user.spawn("report", "--sessions", "--json").out)
                if one["ended"] and not one["undistilled"] and one["agent"]
            ]
        )
        assert (session["agent"], session["prompts"]) == (name, 1)
        assert [(one["agent"], "tapir" in one["body"]) for one in pending(user)] == [(name, True)]
        brief = json.loads(user.spawn("brief", "--json").out)
        assert brief["goal"] == "Please ship it now"
        assert [(one["command"], one["error"]) for one in brief["failed_commands"]] == [(steps[1], "EADDRINUSE")]
        report = user.spawn("doctor").out
        assert ("not trusted" in report) == (name == "codex")
        assert "Claude" not in report
        assert not user.faults()


@needs(*PROGRAMS)
@isolated
def test_a_lesson_from_each_agent_is_withheld_until_stored_and_then_reaches_every_other(user):
    with OtherClients(user) as clients, Client(user) as claude:
        wire(user, *LESSONS)

        def ask(name, text):
            if name == "claude":
                return "".join(request.text for request in claude.prompt(text))
            return "".join(clients.prompt(name, text))

        def known(sent):
            return {name for name, (_, word) in LESSONS.items() if word in sent}

        question = (
            "What do we do about generated invoices, Friday deploys, migration names, card numbers and the gateway?"
        )
        for number, (name, (lesson, _)) in enumerate(LESSONS.items(), 1):
            assert known(ask(name, f"{lesson}\n\n{question}")) == {name}
            eventually(lambda number=number: len(pending(user)) >= number, 20)
        assert {one["agent"]: known(one["body"]) for one in pending(user)} == {name: {name} for name in LESSONS}

        for one in pending(user):
            user.spawn("dispose", one["session"], f"{one['id']}=stored")

        for name in LESSONS:
            assert known(ask(name, question)) == set(LESSONS), name
        user.spawn("distill", "--all")
        assert pending(user) == []
        other_home = {"MEMDESK_HOME": str(user.root / "other"), "MEMDESK_SERVICE": "off"}
        found = json.loads(user.spawn("backfill", "--json", **other_home).out)
        assert (found["sessions"], found["proposed"]) == (10, 5)


@needs(*PROGRAMS)
@isolated
def test_a_turn_goes_on_when_memdesks_python_is_gone(user, monkeypatch):
    with OtherClients(user) as clients:
        monkeypatch.setattr(sys, "executable", str(user.root / "gone" / "python"))
        user.run("init", *(word for name in PROGRAMS for word in ("--agent", name)))
        monkeypatch.undo()
        for name in PROGRAMS:
            assert len(clients.prompt(name, "Make the file", shell(name, f"touch {name}"))) == 2
            assert (user.repo / name).exists()
