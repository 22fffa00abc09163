"""While the agent waits for a prompt or a tool hook, memdesk starts no git process and does no upkeep of the index."""

import os
import shutil

import pytest

from memdesk.repo import checkout

LESSON = "Stripe redelivers webhooks, so handlers must dedupe on the event id with `once_per_event` in hooks.py."
PROMPT = "Why does Stripe redeliver webhooks, and should the handlers dedupe on the event id?"


@pytest.fixture
def git_calls(user):
    """The file to which each git process that memdesk starts adds a line."""
    folder, calls = user.root / "bin", user.root / "git-calls"
    folder.mkdir()
    (folder / "git").write_text(f'#!/bin/sh\necho "$@" >> {calls}\nexec {shutil.which("git")} "$@"\n')
    (folder / "git").chmod(0o700)
    user.env["PATH"] = f"{folder}{os.pathsep}{user.env['PATH']}"
    return calls


@pytest.mark.parametrize("kind", ["a repository", "a worktree", "a repository without commits"])
def test_no_git_process_starts_even_in_a_new_process(user, git_calls, monkeypatch, kind):
    folder = user.repo if kind == "a repository" else user.root / "other"
    if kind == "a worktree":
        user.git(user.repo, "worktree", "add", folder)
    elif kind == "a repository without commits":
        user.git(user.root, "init", folder)
    (folder / "hooks.py").write_text("def once_per_event(): ...\n")
    user.run("remember", LESSON, "--files", "hooks.py", cwd=folder)
    user.finish_jobs()
    asking, reading = user.conversation(folder), user.conversation(folder)
    (folder / "hooks.py").write_text("")
    monkeypatch.setattr(checkout, "_known", {})
    git_calls.unlink()

    assert "dedupe" in asking.ask(PROMPT).context
    assert "dedupe" in reading.tool("Read", {"file_path": str(folder / "hooks.py")}).context
    reading.tool("Bash", {"command": "make"}, "Exit code 2\nNo rule to make target", failed=True)

    assert not git_calls.exists()


def test_a_symbol_is_called_gone_only_once_a_job_has_searched_the_repository(user):
    (user.repo / "hooks.py").write_text("def once_per_event(): ...\n")
    user.run("remember", LESSON)
    user.finish_jobs()
    sessions = [user.conversation() for _ in range(3)]
    user.finish_jobs()

    (user.repo / "hooks.py").write_text("")
    assert "stale" not in sessions[0].ask(PROMPT).context
    user.finish_jobs()
    assert "once_per_event has gone" in sessions[1].ask(PROMPT).context

    (user.repo / "events.py").write_text("def once_per_event(): ...\n")
    user.run_job("refresh")
    assert "stale" not in sessions[2].ask(PROMPT).context


def test_a_write_is_in_the_index_when_it_returns_and_a_prompt_leaves_the_store_alone(user, monkeypatch):
    session = user.conversation()
    session.ask("good morning")

    user.run("remember", LESSON)
    monkeypatch.setattr(user.open_store(), "changes", None)

    assert "dedupe" in session.ask(PROMPT).context
    assert user.faults() == []


def test_a_job_brings_in_an_edit_of_the_vault(user):
    user.set(store=f"vault:{user.root / 'notes'}")
    user.run("remember", LESSON)
    sessions = [user.conversation() for _ in range(2)]
    user.finish_jobs()
    [note] = (user.root / "notes").rglob("*.md")
    note.write_text(note.read_text().replace("hooks.py", "the inbox table"))

    assert "hooks.py" in sessions[0].ask(PROMPT).context
    user.tick()
    assert "the inbox table" in sessions[1].ask(PROMPT).context


def test_the_first_commit_gives_a_repository_its_key(user):
    folder = user.root / "new"
    user.git(user.root, "init", folder)
    assert user.workspace(folder).project.key.startswith("local:")

    user.git(folder, "commit", "--allow-empty", "-m", "Start")

    assert user.workspace(folder).project.key.startswith("commit:")
