"""Whose clock and zone the dates of notes and imported lines are in."""

import json
import time

import pytest


@pytest.fixture(autouse=True)
def eight_hours_behind_utc():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "PST8")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize("as_store", [True, False])
@pytest.mark.parametrize(
    ("note", "moment"),
    [
        ("# Freeze\n\nText.\n\n---\ncaptured: 2024-03-05", "2024-03-05T08:00"),
        ("---\ncreated: 2024-03-05 09:30\n---\nText.", "2024-03-05T17:30"),
        ("---\nupdated: 2024-03-05\n---\nText.", "2024-03-05T08:00"),
        ("---\ndate: 2024-03-05 09:30:00 +0200\n---\nText.", "2024-03-05T07:30"),
    ],
)
def test_a_notes_date_is_local_and_beats_the_time_of_its_file(new_user, tmp_path, note, moment, as_store):
    user = new_user(embedding_model="off")
    (folder := tmp_path / "notes").mkdir()
    (folder / "freeze.md").write_text(note)
    if as_store:
        user.set(store=f"vault:{folder}")
    else:
        user.run("import", folder)
    [record] = user.json("list")
    assert (record["created_at"][:16], record["updated_at"][:16]) == (moment, moment)


@pytest.mark.parametrize(("given", "moment"), [("2024-03-05", "T08:00"), ("2024-03-05T09:30", "T09:30")])
def test_in_json_lines_a_day_is_local_and_a_time_is_utc(new_user, given, moment):
    user = new_user(embedding_model="off")
    user.run("import", "-", stdin=json.dumps({"body": "Text.", "created_at": given}).encode())
    assert user.json("list")[0]["created_at"].startswith(f"2024-03-05{moment}")
