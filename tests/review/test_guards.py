"""What review refuses, or leaves alone, when things change under it."""

from dataclasses import replace

import pytest

from memdesk.model.activity import Fault
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.model.records import Record
from memdesk.queue import candidates, dispositions, faults
from memdesk.review import effects
from memdesk.review.choices import Document, Reopen, Store
from memdesk.review.dispose import dispose, undo
from memdesk.review.documents import as_item
from memdesk.review.journal import carry_out, reviewing
from memdesk.review.orphan_cap import apply_cap
from memdesk.review.plans import plan

DEPLOY = "Deploy from the master branch only."
SECRET = "hunter2" + "Zq8xV4mK9pL"


@pytest.fixture
def world(new_world):
    return new_world(embedding_model="off")


@pytest.fixture
def vault(world):
    (folder := world.root / "vault").mkdir()
    return f"vault:{folder}"


def test_a_document_saved_between_the_plan_and_the_write_is_not_touched(world):
    desk, path = world.desk(), world.repo / "NOTES.md"
    planned = plan(desk, world.propose(DEPLOY), Document("NOTES.md", write=True))
    path.write_text("Mine.\n")
    with reviewing(desk), pytest.raises(MemdeskError, match="changed meanwhile"):
        carry_out(desk, [planned])
    assert (path.read_text(), len(world.pending())) == ("Mine.\n", 1)


def test_a_rollback_keeps_someone_elses_edit_of_the_old_record(world):
    desk, old = world.desk(), world.store(DEPLOY)
    planned = plan(desk, world.propose("Use main."), Store(supersedes=old.id))
    desk.store.update(replace(old, body="Edited by a colleague."))
    with reviewing(desk), pytest.raises(MemdeskError, match="still pending"):
        carry_out(desk, [planned])
    assert [record["body"] for record in world.json("list")] == ["Edited by a colleague."]


def test_undoing_a_note_archives_it_since_it_has_no_other_copy(world):
    id = world.json("remember", DEPLOY)["id"]
    world.run("undo")
    assert world.desk().store.get(id).status == "archived"


def test_undo_refuses_after_the_store_was_switched(world, vault):
    dispose(world.desk(), [(world.propose(DEPLOY).id, Store())])
    assert "another store" in world.refused("undo", MEMDESK_STORE=vault)


def test_a_disposition_that_was_overruled_cannot_be_undone(world):
    id = world.propose(DEPLOY).id
    [stored] = dispose(world.desk(), [(id, Store())])
    dispose(world.desk(), [(id, Reopen())])
    with pytest.raises(MemdeskError, match="decided again"):
        undo(world.desk(), stored.id)


def test_two_candidates_cannot_supersede_one_record(world):
    old = world.store(DEPLOY)
    verdicts = [(world.propose(text).id, Store(supersedes=old.id)) for text in ("Use main.", "Use trunk.")]
    with pytest.raises(MemdeskError, match="Two candidates"):
        dispose(world.desk(), verdicts)
    assert len(world.pending()) == 2


def test_a_candidate_from_a_local_folder_stays_out_of_the_chosen_store(world, vault):
    (inner := world.repo / "inner").mkdir()
    world.set(store=vault, local_folders=inner)
    [done] = dispose(world.desk(), [(world.propose(DEPLOY, cwd=inner).id, Store())])
    assert world.desk().store.get(done.target) is None
    assert world.desk(inner).store.get(done.target).body == DEPLOY


def test_a_reason_and_a_fault_lose_their_secrets(world):
    world.propose(DEPLOY)
    world.run("dispose", "s1", f"c1=ignored:the password is {SECRET}")
    with world.resources.queue.write() as db:
        faults.add(db, Fault(area="store", message=f"Refused postgres://app:{SECRET}@db/app"))
    assert world.holds(SECRET) == []


def test_the_cap_leaves_a_candidate_whose_write_may_have_landed(world, monkeypatch):
    def away(desk, changes):
        raise UnavailableError("The store is away.")

    id = world.propose(DEPLOY).id
    with world.resources.queue.write() as db:
        candidates.change(db, id, offered_days=7)
    monkeypatch.setattr(effects, "states", away)
    with pytest.raises(MemdeskError):
        dispose(world.desk(), [(id, Store())])
    assert apply_cap(world.desk(), apply=True) == []
    with world.resources.queue.read() as db:
        assert len(dispositions.claimed(db)) == 1


def test_reap_leaves_a_session_in_use_what_it_was_served(world):
    world.store(DEPLOY, pinned=True)
    talk = world.conversation()
    assert talk.opening.context
    world.ahead += 40 * 86_400
    talk.ask("carry on")
    world.run("reap", "--apply")
    assert not talk.fire("SessionStart", source="resume").context


def test_a_file_in_a_nested_worktree_is_cited_by_its_name_in_the_repository(world):
    world.git(world.repo, "worktree", "add", tree := world.repo / ".claude/worktrees/x")
    assert world.propose(DEPLOY, files=[str(tree / "pay.py")]).draft.files == ("pay.py",)


def test_a_lesson_cannot_make_claude_md_import_a_file():
    assert as_item(Record(title="See", body="See @~/notes.md or a@b.io")) == r"- See \@~/notes.md or a@b.io"
