from tests.support.world import eventually


def found(world, query):
    return [hit["title"] for hit in world.json("search", query)]


def test_a_candidate_becomes_a_note_and_undo_removes_it(new_world, tmp_path):
    world = new_world(store=f"vault:{tmp_path / 'new'}")
    world.propose("Releases are cut from main.")
    world.run("dispose", "s1", "c1=stored")
    [path] = (tmp_path / "new" / "knowledge").iterdir()
    assert path.read_text().endswith("---\n\nReleases are cut from main.\n")
    world.run("undo")
    assert not path.exists()


def test_git_pull_reaches_search(new_world, samples, tmp_path):
    world = new_world(store=f"vault:{tmp_path / 'clone'}", embedding_model="off")
    for words in (["init"], ["add", "."], ["commit", "-m", "Notes"], ["clone", samples, tmp_path / "clone"]):
        world.git(samples, *words)
    assert found(world, "KeyError")[0].startswith("KeyError")
    (samples / "knowledge" / "cache.md").write_text("# Cache\n\nThe cache is called marmalade.")
    world.git(samples, "rm", "fixes/keyerror-berth-id-in-importnightly.md")
    world.git(samples, "commit", "-am", "More")
    world.git(tmp_path / "clone", "pull")
    eventually(lambda: found(world, "marmalade") == ["Cache"] and "KeyError" not in str(found(world, "KeyError")))


def test_a_bad_note_is_a_fault_until_it_is_mended(new_world, folder):
    world = new_world(store=f"vault:{folder}", embedding_model="off")
    (folder / "bad.md").write_text("---\ntitle: [\n---\nQuince")
    assert found(world, "quince") == []
    eventually(lambda: any("bad.md" in fault.message for fault in world.faults()))
    (folder / "bad.md").write_text("Quince")
    eventually(lambda: found(world, "quince") == ["bad"] and not world.faults())
