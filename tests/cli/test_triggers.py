"""Setting a record's triggers, pin and guard, and who may."""

import json
import sqlite3
from contextlib import closing

import pytest

from memdesk.model.records import TRIGGERS, LaterTriggers
from tests.support.stand_in import lesson

pytestmark = pytest.mark.keywords

RULE = "Never force a push to a shared branch."
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
AGENT = {"CLAUDECODE": "1"}
REVIEWER = AGENT | {"MEMDESK_AGENT_REVIEW": "true"}


def triggers(record):
    return {name: record[name] for name in (*TRIGGERS, "pinned", "guard") if record[name]}


def with_later(user, **fields):
    record = user.store(RULE)
    user.indexed().current().save_later_triggers({record: LaterTriggers(**fields)})
    return record.id


def test_triggers_are_added_dropped_cleared_and_undone(user):
    id = user.json("remember", RULE, "--cue", "push", "--command", "git push", "--files", "*.{a,b},c")["id"]
    edited = user.json("edit", id, "--cue", "PUSH", "--cue", "publish", "--error", "rejected, stale", "--guard")
    expected = {"cues": ["push", "publish"], "files": ["*.{a,b}", "c"], "errors": ["rejected, stale"]}
    assert triggers(edited) == expected | {"commands": ["git push"], "guard": True}
    assert "command (held back once): git push\nerror: rejected, stale" in user.run("show", id).out
    assert "no trigger" in user.refused("edit", id, "--drop", "pull")
    assert triggers(user.json("edit", id, "--drop", "Git Push", "--no-guard")) == expected
    assert triggers(user.json("edit", id, "--clear-triggers", "--cue", "ship")) == {"cues": ["ship"]}
    user.run("undo")
    assert triggers(user.json("show", id)) == expected


def test_a_guard_needs_a_command(user):
    plain, guard = user.store(RULE).id, user.store(RULE, commands=("git push",), guard=True).id
    for words in (("remember", RULE), ("propose", RULE), ("edit", plain), ("edit", guard, "--drop", "git push")):
        assert "needs a command" in user.refused(*words, "--guard")
    assert "needs a command" in user.refused("import", "-", stdin=b'{"body": "No.", "guard": true}')
    assert "give some text" in user.refused("edit", plain, "--command", " ")


def test_a_models_triggers_are_shown_as_such_and_survive_an_edit_of_one(user):
    id = with_later(user, cues=("push",), commands=("git push",), suggests_guard=True)
    shown = user.run("show", id).out
    assert "command (from a model): git push" in shown
    assert f"edit {id} --guard" in shown
    assert triggers(user.json("edit", id, "--tags", "git")) == {}
    assert user.json("show", id)["later_triggers"]["cues"] == ["push"]
    assert triggers(user.json("edit", id, "--guard")) == {"cues": ["push"], "commands": ["git push"], "guard": True}
    user.run("undo")
    assert triggers(user.json("edit", id, "--cue", "ship")) == {"cues": ["push", "ship"], "commands": ["git push"]}
    user.run("edit", id, "--clear-triggers")
    assert "from a model" not in user.run("show", id).out


def test_a_successor_keeps_what_it_does_not_replace(user):
    old = user.store(RULE, cues=("push",), errors=("rejected",), commands=("git push",), guard=True, pinned=True)
    new = user.json("propose", "Use a lease.", "--cue", "lease", "--command", "git", **AGENT)
    [done] = user.json("dispose", new["session"], f"{new['id']}=supersedes:{old.id}")
    kept = {"errors": ["rejected"], "commands": ["git push"], "guard": True, "pinned": True}
    assert triggers(user.json("show", done["target"])) == kept | {"cues": ["lease"]}


def test_an_agent_neither_sets_nor_changes_a_pin_or_a_guard(user):
    for command, env in (("remember", AGENT), ("remember", REVIEWER), ("propose", AGENT)):
        pin = ["--pin"] if command == "remember" else []
        done = user.run(command, RULE, "--command", "git push", "--guard", *pin, "--json", **env)
        assert triggers(json.loads(done.out)) == {"commands": ["git push"]}
        assert "Only a person" in done.err
    plain = user.store(RULE, commands=("git push",)).id
    guard = user.store(RULE, commands=("git push",), guard=True, pinned=True).id
    for words in (
        (plain, "--pin"),
        (plain, "--guard"),
        (guard, "--unpin"),
        (guard, "--no-guard"),
        (guard, "--command=ls"),
    ):
        assert "Only a person" in user.refused("edit", *words, **REVIEWER)
    assert user.json("edit", guard, "--cue", "push", **REVIEWER)["guard"]


def test_an_agents_import_leaves_pins_and_guards_as_they_are(user):
    line = json.dumps({"id": "new", "body": RULE, "commands": "git push", "guard": True, "pinned": True}).encode()
    assert "only a person" in user.run("import", "-", stdin=line, **AGENT).out
    assert triggers(user.json("pending")[0]) == {"commands": ["git push"]}
    user.run("import", "-", stdin=line, **REVIEWER)
    assert triggers(user.json("show", "new")) == {"commands": ["git push"]}
    before = triggers(user.json("edit", "new", "--pin", "--guard"))
    exported = json.loads(user.run("export").out)
    assert user.json("import", "-", stdin=json.dumps(exported).encode(), **AGENT)["queued"] == 0
    changed = exported | {"body": "Push gently.", "commands": ["ls"], "pinned": False}
    user.run("import", "-", stdin=json.dumps(changed).encode(), **REVIEWER)
    after = user.json("show", "new")
    assert (after["body"], triggers(after)) == ("Push gently.", before)


def test_no_secret_becomes_a_trigger(user):
    done = user.run(
        "remember", RULE, "--command", f"gh auth {TOKEN}", "--command", "git push", "--error", f"bad {TOKEN}"
    )
    assert "secret" in done.err
    [record] = user.json("list")
    assert triggers(record) == {"commands": ["git push"]}
    assert "secret" in user.refused("edit", record["id"], "--error", f"bad {TOKEN}")
    assert not user.holds(TOKEN)


def test_a_model_writes_the_triggers_of_its_lesson(user, model, play_session):
    written = {"cues": ["push"], "files": ["ci/**"], "commands": ["git push"], "errors": ["rejected"]}
    model.finds(lesson(RULE, **written | {"errors": ["rejected", f"bad {TOKEN}"]}, guard=True, pinned=True))
    play_session(RULE)
    assert [triggers(one) for one in user.json("pending")] == [written]


def test_the_rules_give_a_fix_its_command_and_error(user):
    session = user.conversation()
    session.ask("Run the tests.")
    session.tool("Bash", {"command": "pytest"}, "ModuleNotFoundError: No module named 'shop'", failed=True)
    session.tool("Bash", {"command": "PYTHONPATH=src pytest"}, "3 passed")
    session.answer("They pass.")
    session.end()
    user.finish_jobs()
    [found] = user.json("pending")
    assert triggers(found) == {"commands": ["pytest"], "errors": ["ModuleNotFoundError: No module named 'shop'"]}


def test_an_import_without_ids_gets_the_ids_of_the_first_release(user):
    user.run("import", "-", stdin=b'{"body": "Use pnpm.", "project": null}')
    assert [record["id"] for record in user.json("list")] == ["m7f80ccdc6fee"]


def test_a_vault_reads_the_keys_that_its_first_ledger_passed_over(user):
    (vault := user.root / "vault").mkdir()
    (vault / "push.md").write_text(f"---\ncommands: [git push]\n---\n{RULE}\n")
    user.set(store=f"vault:{vault}")
    user.run("list")
    user.runtime.close()
    with closing(sqlite3.connect(next(user.home.glob("vaults/*/ledger.db")))) as db, db:
        db.execute("UPDATE records SET record = json_remove(record, '$.commands', '$.errors', '$.guard')")
        db.execute("UPDATE memdesk_formats SET version = 1")
    user.runtime = type(user.runtime)(user.home, user.jobs)
    assert user.json("edit", "push", "--tags", "git")["commands"] == ["git push"]
