"""Two people who share a vault through git."""

import io
import json

import pytest

from memdesk.cli.invocation import Invocation
from memdesk.cli.main import run

PRIVATE = "My quince password hint is the old dog."
SHARED = "The quince service deploys from main."


def named(user, address):
    user.git(user.root, "config", "--global", "user.email", address)


def bodies(user):
    return {record["body"] for record in user.json("list")}


@pytest.fixture
def person(new_user, folder):
    def make(address):
        user = new_user(embedding_model="off", store=f"vault:{folder}")
        named(user, address)
        return user

    return make


@pytest.fixture
def ann(person):
    ann = person("ann@example.com")
    ann.run("remember", PRIVATE, "--global")
    ann.run("remember", SHARED, "--global", MEMDESK_VISIBILITY="team")
    return ann


def test_a_private_record_is_given_to_nobody_else(ann, person):
    id, bob = ann.json("search", "password hint")[0]["id"], person("bob@example.com")
    assert (bodies(ann), bodies(bob)) == ({PRIVATE, SHARED}, {SHARED})
    assert "old dog" not in bob.conversation().ask("What is my quince password hint?").context
    assert "old dog" not in bob.run("export", "--all").out
    for words in (["show", id], ["forget", id, "--purge", "--yes"]):
        assert "no record" in bob.refused(*words)


def test_nor_by_importing_the_folder(ann, person, folder):
    bob = person("bob@example.com")
    bob.set(store=None)
    assert bob.json("import", folder)["skipped"] == 1
    assert bodies(bob) == {SHARED}


def test_a_person_is_their_address_and_keeps_what_they_wrote_under_an_earlier_one(ann, person):
    laptop = person("nobody@example.com")
    assert bodies(laptop) == {SHARED}
    named(laptop, "Ann@Example.com")
    assert bodies(laptop) == {PRIVATE, SHARED}
    named(laptop, "nobody@example.com")
    named(ann, "ann@new.example.com")
    assert (bodies(ann), bodies(laptop)) == ({PRIVATE, SHARED}, {SHARED})


def test_a_note_with_no_address_is_the_readers_own(person, folder):
    (folder / "plain.md").write_text("Plain.")
    (folder / "clipped.md").write_text("---\nauthor: Jane Austen\n---\nClipped.")
    assert bodies(person("bob@example.com")) == {"Plain.", "Clipped."}


def test_an_import_belongs_to_whoever_made_it(person):
    ann, bob = person("ann@example.com"), person("bob@example.com")
    line = json.dumps({"id": "1", "body": PRIVATE, "author": "bob@example.com", "project": None}).encode()
    ann.run("import", "-", stdin=line)
    assert (bodies(ann), bodies(bob)) == ({PRIVATE}, set())
    assert [bob.json("import", "-", stdin=line)["stored"] for _ in range(2)] == [1, 0]


def test_sharing_a_record_shares_no_private_version_and_only_its_author_takes_it_back(ann, person):
    id, bob = ann.json("search", "password hint")[0]["id"], person("bob@example.com")
    bodies(bob)
    ann.run("edit", id, "--body", "Hints are in the safe.", "--visibility", "team")
    exported = bob.run("export").out
    assert "in the safe" in exported and f'"body": "{PRIVATE}"' not in exported
    assert "another person's" in bob.refused("edit", id, "--visibility", "private")


@pytest.mark.parametrize(("options", "answer"), [(["--copy"], b"y"), (["--copy"], b"n"), ([], b"y"), ([], b"n")])
def test_a_copy_counts_the_private_records_and_asks_first(new_user, folder, options, answer):
    user, out = new_user(embedding_model="off"), io.StringIO()
    user.store("One.")
    user.store("Two.")
    user.store("Shared.", visibility="team")
    shell = Invocation(user.caller(), out, out, io.BytesIO(answer), interactive=True, runtime=user.runtime)
    run(shell, ["init", "--store", f"vault:{folder}", *options])
    assert "2 private records" in out.getvalue().partition("[y/N]")[0]
    assert len(list(folder.rglob("*.md"))) == (3 if answer == b"y" else 0)
