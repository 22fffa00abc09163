"""Three homes that share a team store beside their own: a vault in git, PostgreSQL or Vectros."""

import json
import random

import pytest

from memdesk.model.records import Record
from memdesk.team import store as team_store
from memdesk.team.review import diff
from tests.support.dying import kill_at
from tests.support.vectros_server import VectrosServer

pytestmark = pytest.mark.keywords

LESSON = "Stripe redelivers webhooks, so handlers must dedupe on the event id."
CHANGED = "Stripe redelivers webhooks, so handlers must dedupe on the zebra number."
PROMPT = "Why does Stripe redeliver webhooks, and how should the handlers dedupe?"
NAMES = ("ann", "bob", "cat")


class Team:
    """Each member has a home and a clone. A vault lies inside the repository, and travels by git."""

    def __init__(self, kind, request):
        self.kind, self.members = kind, [request.getfixturevalue("new_user")() for _ in NAMES]
        ann = self.members[0]
        ann.git(ann.root, "clone", "--bare", ann.repo, "origin.git")
        if kind == "postgresql":
            self.server = request.getfixturevalue("postgres")
            self.server.add_member("cat")
        if kind == "vectros":
            self.server = VectrosServer().__enter__()
            request.addfinalizer(lambda: self.server.__exit__(None, None, None))
        for name, user in zip(NAMES, self.members, strict=True):
            user.name, user.repo = name, user.root / "clone"
            user.git(user.root, "clone", ann.root / "origin.git", "clone")
            user.git(user.repo, "config", "user.email", f"{name}@example.com")
            if kind == "vectros":
                user.env |= self.server.env
            spec = self.server.url(name) if kind == "postgresql" else "vault:.team" if kind == "vault" else kind
            user.run("init", "--team", spec)

    def sync(self):
        if self.kind == "vault":
            for user in self.members:
                commit(user)
                user.git(user.repo, "pull", "--no-rebase", "--no-edit")
                user.git(user.repo, "push")
        for user in self.members:
            if self.kind == "vault":
                user.git(user.repo, "pull", "--no-rebase", "--no-edit")
            user.run("pending")

    def share(self, user, text=LESSON, *options):
        id = user.json("remember", text, *options)["id"]
        user.run("edit", id, "--visibility", "team")
        self.sync()
        return id

    def holds(self, text):
        if self.kind == "vault":
            return any(text in path.read_text() for user in self.members for path in notes(user))
        if self.kind == "vectros":
            user = self.members[0]
            return text in str(user.open_store().shared.changes("", 100).records)
        tables = ("memdesk_records", "memdesk_versions")
        return any(text in str(self.server.sql("postgres", f"SELECT * FROM {table}")) for table in tables)


@pytest.fixture(params=["vault", "postgresql"])
def team(request):
    return Team(request.param, request)


only_vault = pytest.mark.parametrize("team", ["vault"], indirect=True)
only_postgres = pytest.mark.parametrize("team", ["postgresql"], indirect=True)


def commit(user):
    user.git(user.repo, "add", "-A")
    user.git(user.repo, "commit", "--allow-empty", "-m", "Notes", f"--author={user.name} <{user.name}@example.com>")


def notes(user):
    return sorted((user.repo / ".team").rglob("*.md"))


def bodies(user):
    return sorted(one["body"] for one in user.json("list"))


def given(user):
    session = user.conversation()
    return session.opening.context + session.ask(PROMPT).context


def settle(user, verdict="stored"):
    [one] = user.json("pending")
    user.run("dispose", one["session"], f"{one['id']}={verdict}")
    return one


def is_held(user):
    reply = user.conversation().fire("PreToolUse", tool_name="Bash", tool_input={"command": "make deploy"})
    return "guard" in str(reply)


@pytest.mark.parametrize("team", ["vault", "postgresql", "vectros"], indirect=True)
def test_a_teammates_record_and_its_change_wait_for_each_member(team):
    ann, bob, cat = team.members
    ann.run("remember", "My dentist is on Tuesday.")
    id = team.share(ann, LESSON, "--title", "Webhooks")
    assert (ann.json("pending"), team.holds("dentist"), "event id" in given(ann)) == ([], False, True)
    assert "Webhooks" not in given(bob) + bob.run("export").out + bob.run("pending", CLAUDECODE="1").out
    assert "1 record from teammates" in bob.conversation().opening.message
    assert "no record" in bob.refused("show", id, CLAUDECODE="1")

    assert settle(bob)["author"].startswith("ann")
    settle(cat, "ignored")
    assert "by ann" in given(bob)
    assert (bodies(bob), bodies(cat), bob.open_store().personal.get(id)) == ([LESSON], [], None)

    bob.run("edit", id, "--body", CHANGED)
    team.sync()
    assert "event id" in given(ann)
    assert "zebra" not in ann.run("show", id, "--json").out
    assert "not accepted" in ann.refused("edit", id, "--body", "Mine again.")
    assert settle(ann)["diff"] == f"- {LESSON}\n+ {CHANGED}"
    assert "zebra" in given(ann)
    ann.run("undo")
    assert (ann.json("show", id)["body"], len(ann.json("pending"))) == (LESSON, 1)
    settle(ann)

    assert "another home" in bob.refused("edit", id, "--visibility", "private")
    ann.run("edit", id, "--visibility", "private")
    team.sync()
    assert (bodies(bob), cat.json("pending"), CHANGED in bodies(ann)) == ([], [], True)
    assert [user.faults() for user in team.members] == [[], [], []]


def test_a_move_leaves_private_versions_behind_and_can_be_undone(team):
    ann = team.members[0]
    id = ann.json("remember", "A private first draft.", "--title", "Webhooks")["id"]
    ann.run("edit", id, "--body", LESSON)
    ann.run("edit", id, "--visibility", "team")
    assert (team.holds(LESSON), team.holds("first draft"), ann.open_store().personal.get(id)) == (True, False, None)

    ann.run("undo")

    shown = ann.json("show", id)
    assert (shown["visibility"], shown["history"][0]["body"]) == ("private", "A private first draft.")
    assert (team.holds(LESSON), bodies(ann)) == (False, [LESSON])


def test_trust_covers_named_authors_or_all_but_never_a_pin_or_a_guard(team):
    ann, bob, cat = team.members
    bob.set(team_trust="ann" if team.kind == "postgresql" else "Ann@example.com")
    cat.set(team_trust="*")
    id = team.share(ann)
    team.share(ann, "Never deploy on Fridays.", "--command", "make deploy", "--guard")
    team.share(cat, "Tabs, not spaces.")
    assert (bodies(bob), bodies(cat), is_held(cat)) == ([LESSON], [LESSON, "Tabs, not spaces."], False)

    cat.run("edit", id, "--cue", "zebra")
    team.sync()
    assert bob.json("show", id)["cues"] == []
    session = bob.json("pending")[0]["session"]
    assert "2 records accepted" in bob.run("dispose", session, "--accept-all").out
    assert not is_held(bob)
    settle(bob)
    assert is_held(bob)

    bob.run("edit", id, "--pin")
    team.sync()
    assert not cat.json("show", id)["pinned"]


def test_review_stores_for_the_team_and_a_private_record_retires_none_of_its(team):
    ann, bob, _ = team.members
    ann.propose(LESSON)
    id = ann.json("dispose", "s1", "c1=stored:team")[0]["target"]
    team.sync()
    settle(bob)
    bob.propose(CHANGED)
    bob.propose("Tabs, not spaces.")

    bob.run("dispose", "s1", "c1=stored")
    assert "private record cannot supersede" in bob.refused("dispose", "s1", f"c2=supersedes:{id}")
    assert (bodies(bob), team.holds("zebra")) == ([LESSON, CHANGED], False)


def test_a_teammates_archiving_applies_at_once_and_brings_no_words_along(team):
    ann, bob, _ = team.members
    id = team.share(ann, LESSON, "--title", "Webhooks")
    settle(bob)
    bob.run("edit", id, "--body", CHANGED)
    bob.run("forget", id, "--yes")
    team.sync()

    assert (bodies(ann), ann.json("pending")) == ([], [])
    assert [one["body"] for one in ann.json("list", "--archived")] == [LESSON]

    bob.run("edit", id, "--body", LESSON, "--restore")
    team.sync()
    ann.run("forget", id)
    team.sync()
    bob.run("edit", id, "--restore")
    team.sync()
    assert bodies(ann) == []
    assert settle(ann)["diff"] == "- status: archived"
    assert bodies(ann) == [LESSON]


@only_vault
def test_git_merges_edits_of_one_note_and_a_conflict_takes_it_out_until_it_is_resolved(team):
    ann, bob, _ = team.members
    id = team.share(ann, LESSON, "--title", "Webhooks")
    settle(bob)
    ann.run("edit", id, "--title", "Webhooks come twice")
    assert ann.git(ann.repo, "diff", "--numstat").split()[:2] == ["1", "1"]
    bob.run("edit", id, "--body", CHANGED)
    team.sync()
    assert settle(ann)["diff"] == f"- {LESSON}\n+ {CHANGED}"
    settle(bob)

    for user in (ann, bob):
        user.run("edit", id, "--body", f"Ask {user.name} about webhooks.")
        commit(user)
    ann.git(ann.repo, "push")
    with pytest.raises(Exception, match="exit status 1"):
        bob.git(bob.repo, "pull", "--no-rebase")
    assert (bodies(bob), bob.json("pending")) == ([], [])
    assert "conflict markers" in bob.faults()[0].message
    bob.git(bob.repo, "checkout", "--ours", ".")
    assert (bodies(bob), bob.json("pending"), bob.faults()) == (["Ask bob about webhooks."], [], [])


@only_vault
def test_a_branch_without_the_vault_hides_it_and_nothing_is_asked_twice(team):
    ann, bob, _ = team.members
    bob.git(bob.repo, "branch", "old")
    team.share(ann)
    settle(bob)

    bob.git(bob.repo, "checkout", "old")
    assert (bodies(bob), bob.faults()) == ([], [])
    bob.git(bob.repo, "checkout", "main")
    assert (bodies(bob), bob.json("pending")) == ([LESSON], [])


@only_vault
def test_a_note_passes_neither_as_mine_nor_as_trusted_by_its_own_word(team):
    ann, _, cat = team.members
    ann.set(team_trust=json.dumps(["bob@example.com"]))
    mine = ann.json("remember", "My dentist is on Tuesday.")["id"]
    (cat.repo / ".team").mkdir()
    for name, id in (("ann", "m1"), ("bob", "m2"), ("cat", mine)):
        front = f"memdesk_id: {id}\nauthor: {name}@example.com\nvisibility: team"
        (cat.repo / ".team" / f"{name}.md").write_text(f"---\n{front}\n---\n{CHANGED}\n")
    (cat.repo / ".team" / "plain.md").write_text(f"# Webhooks\n\n{CHANGED}\n")
    team.sync()
    ann.run_job("refresh")

    assert (len(ann.json("pending")), bodies(ann)) == (3, ["My dentist is on Tuesday."])
    assert "zebra" not in given(ann)


@only_vault
def test_a_clone_that_brings_a_vault_gets_one_offer_and_none_of_its_notes(team):
    ann, bob, _ = team.members
    bob.run("config", "unset", "team_store")
    team.share(ann)
    bob.run_job("refresh")

    first, second = (bob.conversation().opening.message for _ in range(2))

    assert (f"init --team vault:{bob.repo}/.team" in first, "\n" in first, second) == (True, False, "")
    assert "event id" not in given(bob)


@only_vault
def test_a_vault_inside_a_repository_applies_there_alone_and_follows_no_link(team):
    ann = team.members[0]
    other, outside = ann.new_repo("other"), ann.root / "outside"
    ann.set(visibility="team")
    ann.run("remember", "Of the other project.", cwd=other)
    assert notes(ann) == []
    assert "Moved 1" in ann.run("init", "--team", "vault:notes", "--copy", cwd=other).out
    ann.run("remember", LESSON)
    assert (len(notes(ann)), len(list(other.rglob("*.md")))) == (1, 1)

    (ann.repo / ".team").rename(outside)
    (ann.repo / ".team").symlink_to(outside)
    assert "link" in ann.refused("remember", CHANGED)


@only_vault
def test_nothing_of_a_local_folder_is_shared(team):
    ann = team.members[0]
    ann.set(local_folders=ann.repo / "hr")
    (ann.repo / "hr").mkdir()
    id = ann.json("remember", LESSON, cwd=ann.repo / "hr")["id"]
    ann.run("remember", CHANGED, cwd=ann.repo / "hr", MEMDESK_VISIBILITY="team")

    assert "local" in ann.refused("edit", id, "--visibility", "team")
    ann.run("init", "--team", "vault:.team", "--copy")
    assert notes(ann) == []


@only_vault
def test_removing_the_team_store_takes_its_records_away_and_keeps_the_verdicts(team):
    ann, bob, _ = team.members
    team.share(ann)
    settle(bob)
    team.share(ann, "Tabs, not spaces.")
    for user in (ann, bob):
        user.run("config", "unset", "team_store")
    assert (bodies(bob), bob.json("pending")) == ([], [])
    assert "team_store" in ann.refused("undo")

    bob.run("init", "--team", "vault:.team")
    assert (bodies(bob), len(bob.json("pending"))) == ([LESSON], 1)


@only_vault
@pytest.mark.parametrize("to", ["team", "private"])
@pytest.mark.parametrize("step", range(1, 4))
def test_a_move_that_dies_at_any_step_leaves_the_record_in_one_store(team, monkeypatch, to, step):
    ann, calls = team.members[0], iter(range(1, 100))
    id = ann.json("remember", LESSON, MEMDESK_VISIBILITY="private" if to == "team" else "team")["id"]

    def fatal(real):
        def call(*arguments):
            if next(calls) == step + 1:
                raise SystemExit
            return real(*arguments)

        return call

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        for name in ("_put", "_remove"):
            patch.setattr(team_store, name, fatal(getattr(team_store, name)))
        ann.run("edit", id, "--visibility", to)
    ann.run_job("sweep")

    [record] = ann.json("list")
    is_shared = record["visibility"] == "team"
    assert (len(notes(ann)), ann.open_store().personal.get(id) is None) == (is_shared, is_shared)
    assert ann.json("pending") == []


@only_postgres
def test_a_move_is_finished_after_a_kill(team):
    ann = team.members[0]
    id = ann.json("remember", LESSON)["id"]
    kill_at("first record written", ann, "edit", id, "--visibility", "team")

    ann.run("undo")

    assert (bodies(ann), team.holds(LESSON)) == ([LESSON], False)


@only_postgres
def test_while_the_server_is_away_recall_and_personal_writes_go_on(team):
    ann, bob, _ = team.members
    team.share(ann)
    with team.server.stopped():
        settle(bob)
        id = bob.json("remember", "Tabs, not spaces.")["id"]
        assert "not available" in bob.refused("edit", id, "--visibility", "team")
        bob.run("edit", id, "--body", "Tabs.")
        assert "event id" in given(bob)
        assert [fault.area for fault in bob.faults()] == ["team"]
    assert (bob.json("pending"), bob.faults(), bodies(bob)) == ([], [], [LESSON, "Tabs."])


def test_a_guard_in_a_shared_store_needs_each_members_yes(new_user, postgres):
    ann, bob = (new_user(store=postgres.url(name), visibility="team") for name in ("ann", "bob"))
    id = ann.json("remember", "Never deploy on Fridays.", "--global", "--command", "make deploy", "--guard")["id"]
    assert (bodies(bob), is_held(bob), ann.json("pending"), is_held(ann)) == (bodies(ann), False, [], True)
    bob.run("edit", id, "--tags", "ops")
    assert not is_held(bob)

    assert "+ guard: True" in settle(bob)["diff"]
    assert is_held(bob)
    bob.run("edit", id, "--body", "Deploy whenever you like.")
    assert (len(ann.json("pending")), is_held(ann), is_held(bob)) == (1, False, True)


def test_a_copy_puts_no_private_record_into_git_unasked(user):
    user.run("remember", LESSON)

    assert "--team" in user.refused("init", "--store", "vault:notes", "--copy")
    user.run("init", "--team", "vault:notes", "--copy")

    assert (list(user.repo.rglob("*.md")), bodies(user)) == ([], [LESSON])


def test_only_what_was_written_or_accepted_here_is_ever_shown(new_user, tmp_path):
    """A seeded walk through edits, deletions, verdicts and undos."""
    user, chance, allowed = new_user(team_store=f"vault:{tmp_path}"), random.Random(7), []
    for step in range(80):
        note, roll = tmp_path / f"{chance.randrange(2)}.md", chance.random()
        waiting = user.json("pending")
        if roll < 0.4:
            note.write_text(f"Text {chance.randrange(3)} of {note.stem}.\n")
        elif roll < 0.5:
            note.unlink(missing_ok=True)
        elif roll < 0.85 and waiting:
            one, verdict = chance.choice(waiting), chance.choice(["stored", "ignored"])
            user.run("dispose", one["session"], f"{one['id']}={verdict}")
            allowed.append(one["body"] if verdict == "stored" else None)
        elif allowed:
            user.run("undo")
            allowed.pop()
        present = {path.read_text().strip() for path in tmp_path.glob("*.md")}
        assert present & set(allowed) <= set(bodies(user)) <= set(allowed), step
        assert {one["body"] for one in user.json("pending")} <= present - set(allowed), step


def test_a_diff_names_every_field_that_changed():
    old = Record(id="m1", title="Webhooks", body="one\ntwo")
    new = Record(id="m1", title="Webhooks", body="one\nthree", origin="a\nb", pinned=True)

    assert set(diff(old, new).splitlines()) == {"- two", "+ three", "+ origin: a b", "+ pinned: True"}
