"""Many records changed by one action."""

from dataclasses import replace

import pytest

from memdesk.model.errors import ConflictError, MemdeskError, UnavailableError
from memdesk.model.records import Record, check
from memdesk.review.records import archive, edit

MANY = 600


@pytest.fixture
def user(new_user):
    return new_user(embedding_model="off")


@pytest.fixture
def records(user):
    workspace = user.workspace()
    made = [Record(title=f"Note {number}", body="Text.", project=workspace.project.key) for number in range(MANY)]
    user.open_store().load([[record] for record in made])
    return made


def active(user, records):
    return sum(one.status == "active" for one in user.open_store().get_all([one.id for one in records]).values())


def test_one_undo_brings_them_all_back(user, records):
    user.run("forget", "--project", ".")
    assert active(user, records) == 0
    user.run("undo")
    assert active(user, records) == MANY
    assert "nothing to undo" in user.refused("undo")


def test_one_that_was_changed_meanwhile_stops_them_all(user, records):
    user.open_store().update(replace(records[-1], body="Changed."))
    with pytest.raises(ConflictError, match=records[-1].id):
        archive(*user.at(), records)
    assert active(user, records) == MANY


def test_a_store_that_fails_midway_says_how_many_went_through(user, records, monkeypatch):
    store = user.open_store()
    update_all = store.update_all

    def fail_after_ten(changed):
        update_all(changed[:10])
        raise UnavailableError("The store is away.")

    with monkeypatch.context() as patch:
        patch.setattr(store, "update_all", fail_after_ten)
        with pytest.raises(MemdeskError, match="Of 600 changes, 10 went through"):
            archive(*user.at(), records)
    assert active(user, records) == MANY - 10
    user.run("undo")
    assert active(user, records) == MANY


@pytest.mark.parametrize("fields", [{"tags": ("a",) * 200_000}, {"origin": "a" * 200_000}])
def test_a_record_with_too_much_beside_its_text_is_refused(fields):
    with pytest.raises(MemdeskError, match="200,000"):
        check(Record(title="Note", body="Text.", **fields))


def test_a_record_does_not_move_to_a_project_that_reads_another_store(user):
    (vault := user.root / "vault").mkdir()
    local = user.new_repo("client")
    user.set(store=f"vault:{vault}", local_folders=local)
    record = user.store("Releases are cut on Tuesdays.")
    with pytest.raises(MemdeskError, match="another store"):
        edit(*user.at(), [(record, replace(record, project=user.workspace(local).project.key))])
