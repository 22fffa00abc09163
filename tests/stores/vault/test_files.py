import os
import random
import shutil
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from memdesk.db.files import hold_lock
from memdesk.model.errors import ConflictError, MemdeskError
from memdesk.model.records import Record
from memdesk.stores.vault import open_vault
from memdesk.stores.vault.sync import Watcher
from tests.stores.contract import note, read_feed
from tests.support.user import eventually


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def titled(store):
    return {record.title: record for record in read_feed(store)[0].values()}


def only_note(folder):
    [path] = folder.rglob("*.md")
    return path


def test_an_existing_vault_works_in_place_and_is_not_rewritten(samples, store):
    before = contents(samples)
    records = read_feed(store, limit=7)[0]
    assert len(records) == 25
    assert [store.get(id) for id in records] == list(records.values())
    assert (store.check(), contents(samples)) == ([], before)


def test_another_machine_gives_the_same_ids(samples, store, tmp_path):
    with closing(open_vault(shutil.copytree(samples, tmp_path / "clone"), tmp_path / "other")) as other:
        assert read_feed(other)[0].keys() == read_feed(store)[0].keys()


def test_edits_additions_and_deletions_reach_the_feed(folder, store):
    record = store.create(note(1))
    path = only_note(folder)
    path.write_text(path.read_text().replace("Body of", "Text of"))
    eventually(lambda: titled(store)["Note 1"].body == "Text of note 1.")
    assert [(old.version, old.body) for old in store.history(record.id)] == [(1, record.body)]
    (folder / "new" / "deep").mkdir(parents=True)
    (folder / "new" / "deep" / "Fresh.md").write_text("By hand.")
    path.unlink()
    eventually(lambda: list(titled(store)) == ["Fresh"])
    (folder / "new" / "deep" / "Later.md").write_text("In a folder that is new.")
    eventually(lambda: "Later" in titled(store))
    shutil.rmtree(folder / "new")
    eventually(lambda: not titled(store))


def test_renames_keep_ids_and_versions(samples, store):
    before = read_feed(store)[0]
    (samples / "fixes" / "flaky-login-test.md").rename(samples / "fixes" / "Flaky.md")
    (samples / "projects").rename(samples / "projects-2027")
    assert store.check() == []
    assert read_feed(store, limit=2)[0] == before


def test_what_changed_while_nothing_ran_is_found_at_the_next_start(samples, tmp_path):
    with closing(open_vault(samples, tmp_path / "home")) as store:
        records, _, cursor = read_feed(store)
    (samples / "knowledge" / "cache.md").unlink()
    (samples / "knowledge" / "tidepool.md").write_text("# Tidepool\n\nLocal time now.")
    with closing(open_vault(samples, tmp_path / "home")) as store:
        changed, removed, _ = read_feed(store, cursor)
    assert [(one.body, one.version) for one in changed.values()] == [("Local time now.", 2)]
    assert len(removed) == 1
    assert removed | changed.keys() < records.keys()


def test_an_edit_between_read_and_update_is_a_conflict(folder, store):
    record = store.create(note())
    path = only_note(folder)
    path.write_text(path.read_text().replace("Body", "Mine"))
    with pytest.raises(ConflictError):
        store.update(replace(record, body="Lost?"))
    assert "Mine of note" in path.read_text()


def test_an_update_keeps_what_it_does_not_understand(folder, store):
    front = "# mine\naliases: [x,   'y']  # kept\ntags:\n  - a\n# why\nstatus: draft\nversion: 1.10\n"
    (folder / "n.md").write_bytes(f"---\n{front}---\n\n# Title\n\nText.\n".replace("\n", "\r\n").encode())
    store.update(replace(titled(store)["Title"], status="archived"))
    text = (folder / "n.md").read_bytes().decode().replace("\r\n", "|")
    assert text.startswith(f"---\n{front}".replace("\n", "|"))
    assert text.endswith("---||# Title||Text.|")
    assert (titled(store)["Title"].status, store.check()) == ("archived", [])


def test_a_cortex_note_keeps_its_heading_and_footer(samples, store):
    record = store.update(replace(titled(store)["Tidepool"], title="Tidepool times", body="Always UTC."))
    text = (samples / "knowledge" / "tidepool.md").read_text()
    assert text.endswith("---\n# Tidepool times\n\nAlways UTC.\n\n---\ntags: #knowledge\ncaptured: 2027-01-02")
    assert store.get(record.id) == record


def test_bad_notes_are_named_and_left_alone(folder, store):
    good = store.create(note())
    original = only_note(folder)
    shutil.copy(original, folder / "copy.md")
    (folder / "yaml.md").write_text("---\ntitle: [\n---\nText")
    (folder / "merge.md").write_text("<<<<<<< a\nx\n=======\ny\n>>>>>>> b\n")
    (folder / "latin.md").write_bytes(b"caf\xe9")
    (folder / "Untitled.md").touch()
    before = contents(folder)
    named = [os.path.basename(problem.partition(": ")[0]) for problem in store.check()]
    assert named == ["copy.md", "latin.md", "merge.md", "yaml.md"]
    assert (list(read_feed(store)[0]), contents(folder)) == ([good.id], before)
    original.unlink()
    (folder / "yaml.md").write_text("---\ntitle: Mended\n---\nText")
    assert len(store.check()) == 2
    assert titled(store).keys() == {"Note 0", "Mended"}


def test_a_note_that_breaks_and_is_mended_keeps_its_history(folder, store):
    record = store.update(replace(store.create(note()), body="Second."))
    path = only_note(folder)
    text = path.read_text()
    path.write_text(text.replace("title:", "title: [", 1))
    assert (store.get(record.id), store.load([[record]])) == (None, 0)
    path.write_text(text)
    assert store.check() == []
    assert (store.get(record.id), len(store.history(record.id))) == (record, 1)


def test_a_slip_in_one_of_our_keys_is_named(folder, store):
    store.create(note())
    path = only_note(folder)
    path.write_text(path.read_text().replace("kind: fact", "kind: fact\nstatus: archved"))
    assert "archved" in store.check()[0]


def test_links_and_hidden_folders_are_not_followed(folder, store, tmp_path):
    outside = tmp_path / "outside"
    for place in (outside, folder / ".trash"):
        place.mkdir()
        (place / "secret.md").write_text("Not for recall.")
    (folder / "link.md").symlink_to(outside / "secret.md")
    (folder / "knowledge").symlink_to(outside)
    os.mkfifo(folder / "pipe.md")
    (folder / ".md").write_text("# 数据库\n\n迁移")
    assert list(titled(store)) == ["数据库"]
    with pytest.raises(MemdeskError, match="is a link"):
        store.create(note())
    assert len(contents(outside)) == 1


def test_file_names_are_readable_and_never_collide(folder, store):
    titles = ["Cache", "cache", "../../x", "..", "CON", "部署" * 100, "Café prices?"]
    store.load([[Record(title=title, body="Text.")] for title in titles])
    names = [path.name for path in (folder / "knowledge").iterdir()]
    assert len({name.casefold() for name in names}) == len(titles)
    assert {name.rpartition("-")[0] for name in names} == {"cache", "x", "fact", "con", "部署" * 13, "café-prices"}


@pytest.mark.parametrize("mount_point", [False, True])
def test_a_missing_folder_is_an_error_and_no_deletion(folder, store, mount_point):
    record = store.create(note())
    cursor = read_feed(store)[2]
    away = folder.rename(folder.with_name("away"))
    if mount_point:
        folder.mkdir()
    for action in (lambda: store.changes(cursor, 40), lambda: store.create(note(2)), lambda: store.get(record.id)):
        with pytest.raises(MemdeskError, match="missing or empty"):
            action()
    away.replace(folder)
    assert read_feed(store, cursor)[1] == set()
    assert store.get(record.id) == record


def test_a_page_is_bounded_when_much_has_changed(samples, store):
    page = store.changes("", 4)
    assert 1 <= len(page.records) <= 4
    assert page.more


def test_a_thorough_purge_leaves_nothing(folder, store, tmp_path):
    record = store.update(replace(store.create(Record(title="Zanzibar", body="zanzibar one")), body="zanzibar two"))
    store.purge([record.id], thorough=True)
    assert not [path for path, data in contents(tmp_path).items() if b"zanzibar" in data.lower()]


def test_several_processes_lose_no_update_and_exit_cleanly(folder, store, tmp_path):
    record = store.create(Record(id="counter", title="Counter", body="0"))
    script = """
import sys, dataclasses, pathlib
from memdesk.model.errors import ConflictError
from memdesk.stores.vault import open_vault
store, done = open_vault(*map(pathlib.Path, sys.argv[1:])), 0
while done < 10:
    store.changes("", 40)
    old = store.get("counter")
    try:
        store.update(dataclasses.replace(old, body=str(int(old.body) + 1)))
        done += 1
    except ConflictError:
        pass
"""
    command = [sys.executable, "-c", script, folder, tmp_path / "home"]
    writers = [subprocess.Popen(command, stderr=subprocess.PIPE) for _ in range(3)]
    assert [(writer.communicate()[1], writer.returncode) for writer in writers] == [(b"", 0)] * 3
    assert (store.get(record.id).body, len(store.history(record.id))) == ("30", 30)


def test_where_the_system_will_not_watch_it_scans(folder, store, monkeypatch):
    def refuse(*arguments):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr("memdesk.stores.vault.sync.Watcher", refuse)
    assert not titled(store)
    (folder / "Late.md").write_text("Found by a scan.")
    eventually(lambda: "Late" in titled(store))


def test_a_folder_that_cannot_be_watched_is_not_passed_over(folder, tmp_path):
    with pytest.raises(FileNotFoundError):
        Watcher(folder / "absent", {""}, tmp_path)


def test_every_edit_is_heard_of_by_the_next_look(folder, tmp_path):
    with closing(Watcher(folder, {""}, tmp_path)) as watcher:
        for number in range(500):
            (folder / f"{number}.md").touch()
            heard = watcher.changed()
            assert heard is None or f"{number}.md" in heard


def test_a_watch_that_has_gone_deaf_is_replaced(folder, store, tmp_path):
    store.create(note())
    bell = next((tmp_path / "home").rglob("bell"))
    with bell.open():
        bell.unlink()
        bell.touch()
        for name in ("One", "Two", "Three"):
            (folder / f"{name}.md").write_text(name)
            assert name in titled(store)


def test_a_clock_that_leaps_once_drops_no_history(folder, store, monkeypatch):
    record = store.update(replace(store.create(note()), body="Second."))
    path = only_note(folder)
    data, now = path.read_bytes(), time.time()
    for leaps, versions in ((1, 1), (2, 0)):
        path.unlink()
        store.check()
        with monkeypatch.context() as patch:
            patch.setattr("memdesk.stores.vault.ledger.time", SimpleNamespace(time=lambda: now + 365 * 86_400))
            for _ in range(leaps):
                store.check()
        path.write_bytes(data)
        store.check()
        assert len(store.history(record.id)) == versions


def test_a_prompt_does_not_wait_for_another_writer(folder, store, tmp_path):
    store.create(note())
    cursor = read_feed(store)[2]
    (folder / "New.md").write_text("Waits its turn.")
    with hold_lock(next((tmp_path / "home").rglob("writing.lock")), 1):
        assert eventually(lambda: store.changes(cursor, 40).more)
    assert "New" in titled(store)


def test_the_feed_follows_any_run_of_file_operations(folder, store):
    chance, cursor, held = random.Random(8), "", {}
    names = [folder / place / f"{letter}.md" for place in ("", "sub") for letter in "abc"]
    (folder / "sub").mkdir()
    for step in range(150):
        for _ in range(chance.randrange(1, 4)):
            one, other = chance.sample(names, 2)
            front = chance.choice(["", "---\npermalink: p\n---\n", "---\nmemdesk_id: q\n---\n", "---\n[\n---\n"])
            if not one.exists() or chance.random() < 0.3:
                one.write_text(f"{front}Text {step}.")
            else:
                chance.choice([os.replace, shutil.copy, lambda path, _: path.unlink()])(one, other)
        named = len(store.check())
        changed, removed, cursor = read_feed(store, cursor, 2)
        held = {id: record for id, record in (held | changed).items() if id not in removed}
        assert len(held) + named == sum(path.exists() for path in names)
        assert held == {id: store.get(id) for id in held}


def test_a_reader_is_given_nothing_that_is_known_to_be_out_of_date(folder, tmp_path):
    paths = [folder / f"{number}.md" for number in range(30)]
    for text in ("Before.", "After the pull."):
        for path in paths:
            path.write_text(text)
        with closing(open_vault(folder, tmp_path / "home")) as store:
            pages = [store.changes("", 10)]
            while pages[-1].more:
                pages.append(store.changes(pages[-1].cursor, 10))
        assert [record.body for page in pages for record in page.records] == [text] * 30


def test_one_watch_for_the_whole_tree_hears_edits_and_new_folders(folder, store, monkeypatch):
    monkeypatch.setattr("memdesk.stores.vault.sync.WHOLE_TREE", True)
    (folder / "a" / "b").mkdir(parents=True)
    (folder / ".git").mkdir()
    assert titled(store) == {}
    for path in (".git/hidden.md", "a/b/deep.md", "c/new.md"):
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text("Text.")
        eventually(lambda path=path: "hidden" in path or (folder / path).stem in titled(store))
    assert titled(store).keys() == {"deep", "new"}
