"""What a person types is not changed silently."""

import io
import json
import sys

import pytest

from memdesk.cli.invocation import Invocation
from memdesk.cli.main import run
from memdesk.llm.protocol import summarize_record
from memdesk.model.errors import RunLocallyError
from memdesk.model.records import Scope

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
OTHER = "ghp_" + "z9Y8x7W6v5" * 3 + "u4T3s2"
TEXT = f"The fixture for the billing webhook is signed with {TOKEN} in tests."
COMMANDS = [
    ["remember", TEXT],
    ["remember", "Pushing.", "--command", f"gh auth {TOKEN}"],
    ["fix", "Signing", "--cause", TEXT],
    ["project", "billing", "--purpose", TEXT],
    ["capture", "Signing", "--open", TEXT],
    ["propose", TEXT],
    ["propose", "Signing.", "--evidence", TEXT],
    ["edit", "Plain", "--body", TEXT],
    ["edit", "Plain", "--cue", TEXT],
]


@pytest.fixture
def user(new_user):
    user = new_user(embedding_model="off")
    user.store("Plain")
    return user


def on_terminal(user, *words, served=False):
    err = io.StringIO()
    cli = Invocation(user.caller(), io.StringIO(), err, io.BytesIO(), 80, not served, user.runtime, served)
    assert run(cli, list(words)) == 0
    return err.getvalue()


@pytest.mark.parametrize("words", COMMANDS)
def test_a_script_is_told_what_was_masked_and_how_to_keep_it(user, words):
    done = user.run(*words, "--json")
    assert "“ghp_…” (40 characters)" in done.err and "--no-redact" in done.err
    assert TOKEN not in done.out + done.err and not user.holds(TOKEN)
    done = user.run(*(word.replace("Signing", "Again") for word in words), "--json", "--no-redact")
    assert (TOKEN in done.out, done.err) == (True, "")


@pytest.mark.parametrize("words", COMMANDS)
def test_an_agent_cannot_keep_it(user, words):
    done = user.run(*words, "--no-redact", CLAUDECODE="1", MEMDESK_AGENT_REVIEW="true")
    assert "Only a person" in done.err and not user.holds(TOKEN)


@pytest.mark.parametrize(("answer", "kept"), [("y\n", True), ("\n", False)])
def test_a_terminal_is_asked(user, monkeypatch, answer, kept):
    monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
    with pytest.raises(RunLocallyError):
        on_terminal(user, "remember", TEXT, served=True)
    assert TOKEN in on_terminal(user, "remember", TEXT)
    assert (bool(user.holds(TOKEN)), len(user.json("list"))) == (kept, 2)


def test_an_outside_editor_is_treated_alike(user, monkeypatch):
    monkeypatch.setattr("click.edit", lambda text, **_: text + TEXT)
    assert "--no-redact" in user.run("edit", "Plain", EDITOR="ed").err and not user.holds(TOKEN)
    assert TOKEN in user.json("edit", "Plain", "--no-redact", EDITOR="ed")["body"]


def test_kept_text_survives_review_edits_and_recall(user):
    candidate = user.json("propose", TEXT, "--no-redact")
    id = user.json("dispose", candidate["session"], "c1=stored")[0]["target"]
    assert user.json("edit", id, "--tags", "ci", CLAUDECODE="1", MEMDESK_AGENT_REVIEW="true")["body"] == TEXT
    done = user.run("edit", id, "--body", f"{TEXT} Or {OTHER}.", "--pin", "--json")
    assert json.loads(done.out)["body"] == f"{TEXT} Or [REDACTED]."
    assert done.err.count("characters") == 1
    user.run("init", "--store", f"vault:{user.root / 'vault'}", "--copy")
    assert TOKEN in user.conversation().opening.context


def test_a_model_sees_no_kept_secret_even_where_the_title_cuts_it(user):
    user.run("remember", f"Use postgres://{'reporting_' * 7}:plumtreeharbourlights@db/app for it", "--no-redact")
    [record] = [one for one in user.indexed().current().records(Scope(owner=True)) if "plumtree" in one.title]
    assert "plumtree" not in str(summarize_record(record))


def test_private_text_is_never_kept(user):
    done = user.run("remember", "Ship on Fridays <private>quince</private>", "--no-redact")
    assert "<private> is left out" in done.err and not user.holds("quince")
