"""What review refuses, or leaves alone, when things change under it."""

from dataclasses import replace

import pytest

from memdesk.model.activity import Fault
from memdesk.model.candidates import Document, Reopen, Store
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.model.records import Record
from memdesk.review import effects
from memdesk.review.backstops import apply_cap
from memdesk.review.dispose import dispose, undo
from memdesk.review.journal import apply, reviewing
from memdesk.review.plans import Planner
from memdesk.state import candidates, dispositions, faults
from memdesk.text.markdown import as_item

DEPLOY = "Deploy from the master branch only."
SECRET = "hunter2" + "Zq8xV4mK9pL"


@pytest.fixture
def user(new_user):
    return new_user(embedding_model="off")


@pytest.fixture
def vault(user):
    (folder := user.root / "vault").mkdir()
    return f"vault:{folder}"


def test_a_document_saved_between_the_plan_and_the_write_is_not_touched(user):
    workspace, path = user.workspace(), user.repo / "NOTES.md"
    planned = Planner(*user.at(), user.propose(DEPLOY)).plan(Document("NOTES.md", write=True))
    path.write_text("Mine.\n")
    with reviewing(user.runtime, workspace), pytest.raises(MemdeskError, match="changed meanwhile"):
        apply(user.runtime, workspace, [planned])
    assert (path.read_text(), len(user.pending())) == ("Mine.\n", 1)


def test_a_rollback_keeps_someone_elses_edit_of_the_old_record(user):
    workspace, old = user.workspace(), user.store(DEPLOY)
    planned = Planner(*user.at(), user.propose("Use main.")).plan(Store(supersedes=old.id))
    user.open_store().update(replace(old, body="Edited by a colleague."))
    with reviewing(user.runtime, workspace), pytest.raises(MemdeskError, match="still pending"):
        apply(user.runtime, workspace, [planned])
    assert [record["body"] for record in user.json("list")] == ["Edited by a colleague."]


def test_undoing_a_note_archives_it_since_it_has_no_other_copy(user):
    id = user.json("remember", DEPLOY)["id"]
    user.run("undo")
    assert user.open_store().get(id).status == "archived"


def test_undo_refuses_after_the_store_was_switched(user, vault):
    dispose(*user.at(), [(user.propose(DEPLOY).id, Store())])
    assert "another store" in user.refused("undo", MEMDESK_STORE=vault)


def test_a_disposition_that_was_overruled_cannot_be_undone(user):
    id = user.propose(DEPLOY).id
    [stored] = dispose(*user.at(), [(id, Store())])
    dispose(*user.at(), [(id, Reopen())])
    with pytest.raises(MemdeskError, match="decided again"):
        undo(*user.at(), stored.id)


def test_two_candidates_cannot_supersede_one_record(user):
    old = user.store(DEPLOY)
    verdicts = [(user.propose(text).id, Store(supersedes=old.id)) for text in ("Use main.", "Use trunk.")]
    with pytest.raises(MemdeskError, match="Two candidates"):
        dispose(*user.at(), verdicts)
    assert len(user.pending()) == 2


def test_a_candidate_from_a_local_folder_stays_out_of_the_chosen_store(user, vault):
    (inner := user.repo / "inner").mkdir()
    user.set(store=vault, local_folders=inner)
    [done] = dispose(*user.at(), [(user.propose(DEPLOY, cwd=inner).id, Store())])
    assert user.open_store().get(done.target) is None
    assert user.open_store(inner).get(done.target).body == DEPLOY


def test_a_reason_and_a_fault_lose_their_secrets(user):
    user.propose(DEPLOY)
    user.run("dispose", "s1", f"c1=ignored:the password is {SECRET}")
    with user.queue.write() as db:
        faults.add(db, Fault(area="store", message=f"Refused postgres://app:{SECRET}@db/app"))
    assert user.holds(SECRET) == []


def test_the_cap_leaves_a_candidate_whose_write_may_have_landed(user, monkeypatch):
    def away(workspace, changes):
        raise UnavailableError("The store is away.")

    id = user.propose(DEPLOY).id
    with user.queue.write() as db:
        candidates.change(db, id, offered_days=7)
    monkeypatch.setattr(effects, "states", away)
    with pytest.raises(MemdeskError):
        dispose(*user.at(), [(id, Store())])
    assert apply_cap(*user.at(), apply=True) == []
    with user.queue.read() as db:
        assert len(dispositions.claimed(db)) == 1


def test_reap_leaves_a_session_in_use_what_it_was_served(user):
    user.store(DEPLOY, pinned=True)
    session = user.conversation()
    assert session.opening.context
    user.ahead += 40 * 86_400
    session.ask("carry on")
    user.run("reap", "--apply")
    assert not session.fire("SessionStart", source="resume").context


def test_a_file_in_a_nested_worktree_is_cited_by_its_name_in_the_repository(user):
    user.git(user.repo, "worktree", "add", tree := user.repo / ".claude/worktrees/x")
    assert user.propose(DEPLOY, files=[str(tree / "pay.py")]).draft.files == ("pay.py",)


def test_a_lesson_cannot_make_claude_md_import_a_file():
    assert as_item(Record(title="See", body="See @~/notes.md or a@b.io")) == r"- See \@~/notes.md or a@b.io"
