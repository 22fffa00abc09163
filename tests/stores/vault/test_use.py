from tests.support.user import eventually


def found(user, query):
    return [hit["title"] for hit in user.json("search", query)]


def test_a_candidate_becomes_a_note_and_undo_removes_it(new_user, tmp_path):
    user = new_user(store=f"vault:{tmp_path / 'new'}")
    user.propose("Releases are cut from main.")
    user.run("dispose", "s1", "c1=stored")
    [path] = (tmp_path / "new" / "knowledge").iterdir()
    assert path.read_text().endswith("---\n\nReleases are cut from main.\n")
    user.run("undo")
    assert not path.exists()


def test_git_pull_reaches_search(new_user, samples, tmp_path):
    user = new_user(store=f"vault:{tmp_path / 'clone'}", embedding_model="off")
    for words in (["init"], ["add", "."], ["commit", "-m", "Notes"], ["clone", samples, tmp_path / "clone"]):
        user.git(samples, *words)
    assert found(user, "KeyError")[0].startswith("KeyError")
    (samples / "knowledge" / "cache.md").write_text("# Cache\n\nThe cache is called marmalade.")
    user.git(samples, "rm", "fixes/keyerror-berth-id-in-importnightly.md")
    user.git(samples, "commit", "-am", "More")
    user.git(tmp_path / "clone", "pull")
    eventually(lambda: found(user, "marmalade") == ["Cache"] and "KeyError" not in str(found(user, "KeyError")))


def test_a_bad_note_is_a_fault_until_it_is_mended(new_user, folder):
    user = new_user(store=f"vault:{folder}", embedding_model="off")
    (folder / "bad.md").write_text("---\ntitle: [\n---\nQuince")
    assert found(user, "quince") == []
    eventually(lambda: any("bad.md" in fault.message for fault in user.faults()))
    (folder / "bad.md").write_text("Quince")
    eventually(lambda: found(user, "quince") == ["bad"] and not user.faults())


def test_undo_restores_the_bytes_of_every_note(new_user, samples):
    user = new_user(store=f"vault:{samples}", embedding_model="off")
    (samples / "windows.md").write_bytes(b"\xef\xbb\xbf# Title\r\n\r\nText.  \r\n")
    user.run("remember", "Releases are cut from main.")
    before = {path: path.read_bytes() for path in samples.rglob("*.md")}
    ids = [record["id"] for record in user.json("list")]
    user.run("edit", ids[-1], "--body", "Something else.")
    user.run("forget", *ids)
    user.run("undo")
    user.run("undo")
    assert {path: path.read_bytes() for path in samples.rglob("*.md")} == before
    assert {record["id"] for record in user.json("list")} == set(ids)


def test_undo_keeps_a_comment_that_was_added_meanwhile(new_user, folder):
    user = new_user(store=f"vault:{folder}", embedding_model="off")
    (note := folder / "quince.md").write_text("Quince.")
    user.run("forget", "quince")
    note.write_text(note.read_text().replace("---\n", "---\n# Ask Ann.\n", 1))
    user.run("undo")
    assert "# Ask Ann." in note.read_text() and found(user, "quince") == ["quince"]
