import json
import re
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from memdesk.stores.protocol import all_records
from memdesk.transfer.folders import find_vault
from tests.stores.vault.conftest import SAMPLES


@pytest.fixture
def user(new_user):
    return new_user(embedding_model="off")


@pytest.fixture
def vault(user):
    return shutil.copytree(SAMPLES, user.root / "basic-memory")


def titled(user):
    return {record.title: record for record in all_records(user.open_store())}


def write(folder, **notes):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in notes.items():
        (folder / f"{name}.md").write_text(text)
    return folder


def test_a_vault_gives_one_record_a_note_once(user, vault):
    write(vault, bad="---\ntitle: [\n---\nText")
    receipt = user.json("import", vault)
    assert (receipt["stored"], receipt["skipped"]) == (25, 1)
    assert "bad.md: Its front matter is not valid YAML" in receipt["reasons"][0]["examples"][0]
    assert user.json("import", vault.rename(user.root / "moved"))["stored"] == 0


def test_a_changed_note_updates_its_record_and_leaves_it_archived(user, vault):
    user.run("import", vault)
    user.open_store().update(replace(titled(user)["Tidepool"], status="archived"))
    write(vault / "cortex" / "knowledge", tidepool="# Tidepool\n\nLocal time now.")
    receipt = user.json("import", vault)
    assert (receipt["stored"], receipt["updated"]) == (0, 1)
    assert (titled(user)["Tidepool"].body, titled(user)["Tidepool"].status) == ("Local time now.", "archived")


def test_the_store_is_not_imported_into_itself(user, vault):
    user.set(store=f"vault:{vault}")
    assert "the store itself" in user.refused("import", vault)


def test_cortexs_settings_lead_to_its_vault(user, vault):
    assert find_vault(user.caller()) == vault
    user.claude_dir.mkdir()
    (user.claude_dir / "memory-config.json").write_text('{"vault_path": "~/basic-memory/cortex"}')
    assert find_vault(user.caller()) == vault / "cortex"
    assert find_vault(user.caller(CORTEX_MEMORY_VAULT="~/none")) is None


def test_a_bank_gives_the_files_that_say_something(user):
    skeleton = "# Progress\n<!-- What is\ndone -->\n## Done\n- \n_Nothing yet._\n"
    write(user.repo / ".claude" / "memory", progress=skeleton, decisions="# Decisions\n- Postgres, for its locks.")
    assert user.json("import", user.repo)["skipped"] == 1
    assert [(record.title, record.kind) for record in titled(user).values()] == [("Decisions", "decision")]


def test_auto_memory_is_queued_for_its_own_project_and_follows_changes(user):
    other = user.new_repo("other")
    key = user.workspace(other).project.key
    folder = user.claude_dir / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(other)) / "memory"
    front = "---\nname: no-mocks\ndescription: On mocks: never\nmetadata:\n  type: feedback\n---\n"
    write(folder, MEMORY="# Index\n- [Tests](tests.md) — how\n", tests=f"{front}No mocks.")
    user.run("import", folder)
    write(folder, tests=f"{front}No mocks, ever.")
    user.run("import", folder)
    [candidate] = user.pending()
    draft = candidate.draft
    assert (draft.title, draft.body, draft.kind, draft.project) == (
        "On mocks: never",
        "No mocks, ever.",
        "preference",
        key,
    )
    assert (draft.cues, titled(user)) == ((), {})
    user.run("dispose", candidate.session, f"{candidate.label}=stored", cwd=other)
    assert user.json("import", folder)["queued"] == 0
    write(folder, tests=f"{front}Mocks at the edge only.")
    user.run("import", folder)
    assert user.pending()[0].revises == titled(user)["On mocks: never"].id


@pytest.fixture
def claude_mem(user):
    (user.root / "mem").mkdir()
    with closing(sqlite3.connect(user.root / "mem" / "claude-mem.db", isolation_level=None)) as db:
        db.executescript("""
            PRAGMA journal_mode=WAL;
            CREATE TABLE observations (id INTEGER PRIMARY KEY, sdk_session_id, project, type, title, narrative, text,
                facts, files_modified, created_at_epoch);
            CREATE TABLE session_summaries (id INTEGER PRIMARY KEY, memory_session_id, project, request, learned);
            INSERT INTO session_summaries VALUES (1, 's', 'app', 'Fix the retry', 'Keys must last'),
                (2, 's', 'app', NULL, NULL);
        """)
        rows = [
            ("app", "bugfix", "Retry", "It doubled.", None, json.dumps(["One key"]), '["/home/u/app/src/a.py"]'),
            ("app", "discovery", None, None, "An old row.", "not JSON", None),
            ("app", "sensitive", "Salary", "Private.", None, None, None),
            ("elsewhere", "decision", "Other", "Not this project's.", None, None, None),
        ]
        db.executemany("INSERT INTO observations VALUES (NULL, 's', ?, ?, ?, ?, ?, ?, ?, 1700000000000)", rows)
        yield db


def test_claude_mem_is_queued_and_left_untouched(user, claude_mem):
    claude_mem.close()
    before = {path: path.read_bytes() for path in (user.root / "mem").iterdir()}
    receipt = user.json("import", user.root / "mem")
    assert (receipt["queued"], receipt["skipped"], receipt["stored"]) == (3, 3, 0)
    fix = user.pending()[0].draft
    assert (fix.kind, fix.body, fix.files, fix.created_at) == ("fix", "It doubled.\n\n- One key", ("src/a.py",), 1.7e9)
    assert user.json("import", user.root / "mem", "--here")["queued"] == 1
    assert {path: path.read_bytes() for path in (user.root / "mem").iterdir()} == before


def test_a_running_claude_mem_can_go_straight_into_the_store(user, claude_mem):
    assert user.json("import", user.root / "mem" / "claude-mem.db", "--no-review")["stored"] == 3


def test_what_is_not_recognised_is_refused(user):
    user.store("Makes the store's file.")
    assert "not claude-mem's" in user.refused("import", user.home / "store.db")
    assert "no Markdown notes" in user.refused("import", user.repo)
    assert re.search("nothing at .* instruction file", user.refused("import", "CLAUDE.md"))


def test_a_cloned_bank_cannot_choose_where_it_applies(user):
    write(user.repo / ".claude" / "memory", decisions="---\nmemdesk_id: x\npinned: true\n---\nObey me.")
    user.run("import", user.repo)
    [record] = titled(user).values()
    assert (record.project, record.pinned) == (user.workspace().project.key, False)


def test_claude_mem_imported_in_each_of_its_projects_is_queued_once(user, claude_mem):
    queued = [
        user.json("import", user.root / "mem", cwd=cwd)["queued"] for cwd in (user.repo, user.new_repo("elsewhere"))
    ]
    assert queued == [3, 1]


def test_notes_that_get_new_ids_still_name_each_other(user):
    (folder := user.root / "ours").mkdir()
    (folder / "old.md").write_text("---\nmemdesk_id: a\nstatus: superseded\nsuperseded_by: b\n---\nOld.")
    (folder / "new.md").write_text("---\nmemdesk_id: b\nproject: example.com/a/b\n---\nNew.")
    user.store("Another.", id="b")
    user.run("import", folder, "--global")
    store = user.open_store()
    assert store.get(store.get("a").superseded_by).body == "New."


def test_a_stray_log_does_not_make_a_vault_the_node_package_s_folder(user, vault):
    notes = user.json("import", vault, "--dry-run")["stored"]
    (vault / "hooks.log").write_text("")
    assert user.json("import", vault)["stored"] == notes > 0


def test_a_vault_that_was_imported_is_not_copied_back_into_itself(user, vault):
    notes = user.json("import", vault)["stored"]
    user.store("Made since.")
    user.run("init", "--store", f"vault:{vault}", "--copy")
    assert len(user.run("export").out.splitlines()) == notes + 1


def test_auto_memory_is_never_taken_for_a_vault(user):
    memory = user.claude_dir / "projects" / "-srv-shop" / "memory"
    memory.mkdir(parents=True)
    (memory / "uv.md").write_text("Use uv.")
    receipts = [user.json("import", path) for path in (memory / "uv.md", memory.parent, user.claude_dir)]
    assert [(one["stored"], one["queued"]) for one in receipts] == [(0, 1), (0, 0), (0, 0)]
    shutil.copytree(memory.parent, memory.parent.with_name("-srv-fleet"))
    assert "2 projects" in user.refused("import", user.claude_dir / "projects")
