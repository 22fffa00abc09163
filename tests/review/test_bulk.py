"""Many records changed by one action."""

from dataclasses import replace

import pytest

from memdesk.model.errors import ConflictError, MemdeskError, UnavailableError
from memdesk.model.records import Record, check
from memdesk.review.records import archive, edit

MANY = 600


@pytest.fixture
def world(new_world):
    return new_world(embedding_model="off")


@pytest.fixture
def records(world):
    desk = world.desk()
    made = [Record(title=f"Note {number}", body="Text.", project=desk.project.key) for number in range(MANY)]
    desk.store.load([[record] for record in made])
    return made


def active(world, records):
    return sum(one.status == "active" for one in world.desk().store.get_all([one.id for one in records]).values())


def test_one_undo_brings_them_all_back(world, records):
    world.run("forget", "--project", ".")
    assert active(world, records) == 0
    world.run("undo")
    assert active(world, records) == MANY
    assert "nothing to undo" in world.refused("undo")


def test_one_that_was_changed_meanwhile_stops_them_all(world, records):
    world.desk().store.update(replace(records[-1], body="Changed."))
    with pytest.raises(ConflictError, match=records[-1].id):
        archive(world.desk(), records)
    assert active(world, records) == MANY


def test_a_store_that_fails_midway_says_how_many_went_through(world, records, monkeypatch):
    store = world.desk().store
    update_all = store.update_all

    def fail_after_ten(changed):
        update_all(changed[:10])
        raise UnavailableError("The store is away.")

    with monkeypatch.context() as patch:
        patch.setattr(store, "update_all", fail_after_ten)
        with pytest.raises(MemdeskError, match="Of 600 changes, 10 went through"):
            archive(world.desk(), records)
    assert active(world, records) == MANY - 10
    world.run("undo")
    assert active(world, records) == MANY


@pytest.mark.parametrize("fields", [{"tags": ("a",) * 200_000}, {"origin": "a" * 200_000}])
def test_a_record_with_too_much_beside_its_text_is_refused(fields):
    with pytest.raises(MemdeskError, match="200,000"):
        check(Record(title="Note", body="Text.", **fields))


def test_a_record_does_not_move_to_a_project_that_reads_another_store(world):
    (vault := world.root / "vault").mkdir()
    local = world.new_repo("client")
    world.set(store=f"vault:{vault}", local_folders=local)
    record = world.store("Releases are cut on Tuesdays.")
    with pytest.raises(MemdeskError, match="another store"):
        edit(world.desk(), record, replace(record, project=world.desk(local).project.key))
