"""Disks that open one file under several spellings, as macOS's and Windows's do."""

import os
import shutil
import unicodedata
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from memdesk.stores.vault import open_vault
from tests.stores.contract import note, read_feed


@pytest.fixture
def respell(monkeypatch):
    """Renames a file or folder. The old name is no longer listed, but still opens it."""
    hidden, listdir, scandir = set(), os.listdir, os.scandir

    @contextmanager
    def entries(folder):
        with scandir(folder) as listing:
            yield [entry for entry in listing if entry.path not in hidden]

    def rename(old, name):
        new = old.rename(old.with_name(name))
        if not old.exists():
            shutil.copytree(new, old, copy_function=os.link) if new.is_dir() else os.link(new, old)
            hidden.add(str(old))
        return new

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", entries)
        patch.setattr(os, "listdir", lambda at: [name for name in listdir(at) if os.path.join(at, name) not in hidden])
        yield rename


def test_a_new_note_in_a_folder_that_the_disk_spells_another_way_is_no_copy(folder, store, respell):
    record = store.create(note())
    respell(folder / "knowledge", "Knowledge")
    assert (store.check(), read_feed(store)[0]) == ([], {record.id: record})
    store.update(replace(record, body="Second."))
    assert "Second." in next((folder / "Knowledge").iterdir()).read_text()


@pytest.mark.parametrize("front", ["", "---\npermalink: p\n---\n"])
@pytest.mark.parametrize("name", ["CAFÉ.md", unicodedata.normalize("NFD", "café.md")])
def test_a_note_that_is_only_respelled_stays_one_record(folder, store, respell, front, name):
    (folder / "café.md").write_text(f"{front}# Prices\n\nIn cents.")
    before = read_feed(store)[0]
    path = respell(folder / "café.md", name)
    assert (store.check(), read_feed(store)[0]) == ([], before)
    path.write_text(f"{front}# Prices\n\nIn euros.")
    assert (store.check(), [one.body for one in read_feed(store)[0].values()]) == ([], ["In euros."])


def test_where_the_disk_tells_spellings_apart_each_is_a_note(folder, store):
    for name in ("a.md", "A.md", "é.md", "e\u0301.md"):
        (folder / name).write_text(f"Called {name}.")
    assert (store.check(), len(read_feed(store)[0])) == ([], len(os.listdir(folder)))


def test_ids_do_not_depend_on_how_a_machine_composes_accents(tmp_path):
    ids = []
    for form in ("NFC", "NFD"):
        (root := tmp_path / form).mkdir()
        (root / unicodedata.normalize(form, "café.md")).write_text("Text.")
        with closing(open_vault(root, tmp_path / "home")) as store:
            ids += read_feed(store)[0]
    assert ids[0] == ids[1]
