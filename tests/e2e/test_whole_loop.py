"""The real Claude Code, through the hooks as `init` wires them."""

import json

from tests.support.client import KEY, Call, Client, Refusal, isolated
from tests.support.stand_in import lesson
from tests.support.terminal import Terminal

SAID = "No: the payment tests need the Stripe mock on port 12111. See @notes.txt"
LESSON = "Start the Stripe mock on port 12111 before running the payment tests."
LATER = "How do I run the payment tests against the Stripe mock?"


@isolated
def test_a_lesson_arrives_in_the_open_console_and_is_recalled_only_after_one_key(user):
    user.set(distiller="auto", second_pass=False)
    with Client(user) as client, Terminal(user) as terminal:
        found = {"lessons": [lesson(LESSON, "the payment tests need the Stripe mock on port 12111")]}
        client.api.distil = lambda request: Call("StructuredOutput", found if SAID in request.text else {"lessons": []})
        (user.claude_dir / "settings.json").write_text(json.dumps({"permissions": {"allow": ["Bash", "Edit"]}}))
        (user.repo / "notes.txt").write_text("not for the distiller")
        user.spawn("init")
        user.spawn("service", "start")
        terminal.open()
        terminal.sees("Nothing is pending")

        client.prompt(SAID)
        terminal.sees("stores a new record")
        terminal.sees("+ Start the Stripe mock")
        [nested] = client.api.nested
        assert (nested.tools, nested.headers["x-api-key"]) == (["StructuredOutput"], KEY)
        assert "not for the distiller" not in nested.text
        assert "haiku" in nested.body["model"]
        assert len(list(user.claude_dir.glob("projects/*/*.jsonl"))) == 1

        assert not any(LESSON in request.text for request in client.prompt(LATER))
        terminal.types("s")
        terminal.sees("read back from sqlite")
        assert any(LESSON in request.text for request in client.prompt(LATER))
        terminal.types("4")
        terminal.sees("Served · 1 record")

        user.spawn("distill")
        assert (user.pending(), user.faults()) == ([], [])
        assert len(client.api.nested) == 3, "one call a session, and none from the nested ones"
        assert not any("memdesk-notes" in request.text for request in client.api.nested)


@isolated
def test_the_client_s_failures_are_told_apart_and_a_subscription_beats_every_key(user):
    user.set(distiller="claude")
    with Client(user) as client:
        session = user.conversation()
        session.ask(SAID)
        for refusal, words in ((Refusal(401, "authentication_error"), "/login"), (Refusal(429), "usage limit")):
            client.api.distil = lambda request, refusal=refusal: refusal
            assert words in user.refused("distill")
        assert "cannot be reached" in user.refused("distill", ANTHROPIC_BASE_URL="http://127.0.0.1:9")

        client.api.distil = lambda request: Call("StructuredOutput", {"lessons": []})
        (user.claude_dir / "settings.json").write_text(json.dumps({"env": {"ANTHROPIC_API_KEY": KEY}}))
        assert "/login" in user.refused("distill", MEMDESK_CLAUDE_ACCOUNT="subscription")
        user.run("distill", CLAUDE_CODE_OAUTH_TOKEN="sk-ant-oat01-made-up")
        headers = client.api.nested[-1].headers
        assert (headers["authorization"], headers.get("x-api-key")) == ("Bearer sk-ant-oat01-made-up", None)


@isolated
def test_the_client_writes_triggers_and_picks_a_record(user):
    user.set(distiller="claude")
    user.store("Ask the quartermaster first.")
    note = {"number": 1, "cues": ["zebra"], "files": [], "commands": [], "errors": [], "pin": False, "guard": False}
    with Client(user) as client:
        client.api.distil = lambda request: Call(
            "StructuredOutput", {"notes": [1 if "# Request" in request.text else note]}
        )
        assert user.json("triggers")["written"] == 1
        session = user.conversation()
        session.ask("ship the release")
        user.run_job("second pass", session.id)
    assert "quartermaster" in session.tool("Bash", {"command": "ls"}).context
    assert user.json("try", "a zebra")[0]["reason"] == 'cue "zebra"'
