"""What was acknowledged is on the disk, and no hook waits for the disk."""

import os
from pathlib import Path

import pytest


@pytest.fixture
def synced(monkeypatch):
    """Each file that is synced, as its inode and its size at the time."""
    found, fsync = [], os.fsync

    def spy(descriptor):
        fsync(descriptor)
        found.append((os.fstat(descriptor).st_ino, os.fstat(descriptor).st_size))

    monkeypatch.setattr(os, "fsync", spy)
    return found


def state(path):
    return Path(path).stat().st_ino, Path(path).stat().st_size


@pytest.mark.parametrize("verdict", ["c1=stored", "c1=ignored:no"])
def test_a_disposition_is_synced_before_it_is_reported(new_user, synced, verdict):
    user = new_user(embedding_model="off")
    user.propose("Releases are cut from main.")
    user.run("dispose", "s1", verdict)
    assert state(user.home / "queue.db-wal") in synced


def test_so_is_an_agents_proposal(new_user, synced):
    user = new_user(embedding_model="off")
    user.run("remember", "Releases are cut from main.", CLAUDECODE="1")
    assert state(user.home / "queue.db-wal") in synced


def test_so_are_the_names_of_a_new_note_and_its_folders(new_user, synced, tmp_path):
    user = new_user(embedding_model="off", store=f"vault:{tmp_path / 'notes'}")
    user.run("remember", "Releases are cut from main.")
    [note] = (tmp_path / "notes").rglob("*.md")
    assert {state(path) for path in (note, note.parent, note.parent.parent)} <= set(synced)


def test_a_prompt_syncs_nothing(new_user, synced):
    user = new_user(embedding_model="off")
    user.store("Releases are cut from main.")
    session = user.conversation()
    synced.clear()
    session.ask("Where are releases cut from?")
    assert synced == []
