"""Tidy beside a team store."""

import json

import pytest

from memdesk.api import tools
from memdesk.api.client import Client
from memdesk.model.records import LaterTriggers
from tests.console.driving import console
from tests.curate.test_tidy import AGAINST, FOR, REWORDED, listed, remember
from tests.stores.test_team_store import bodies, notes, only_postgres, only_vault, settle, team  # noqa: F401

pytestmark = pytest.mark.keywords


@pytest.fixture
def ann(user):
    user.set(team_store="vault:" + str(user.repo / ".team"))
    return user


def shared(user, text, *options):
    return remember(user, text, *options, MEMDESK_VISIBILITY="team")


def given(user):
    session = user.conversation()
    return session.opening.context + session.ask("Open the pull requests as drafts?").context


def test_a_pair_of_the_teams_is_listed_once_accepted_and_is_merged_for_everyone(team):  # noqa: F811
    ann, bob, _ = team.members
    ours = team.share(bob, FOR)
    settle(ann)
    theirs = team.share(ann, REWORDED, "--cue", "draft")
    assert listed(bob) == []

    [waiting] = bob.json("pending")
    assert f"It repeats {ours}" in bob.run("dispose", waiting["session"], f"{waiting['id']}=stored").out
    assert [author[:3] for author in bob.json("tidy")[0]["authors"]] == ["ann", "bob"]
    assert "by ann" in bob.run("tidy").out
    bob.run("tidy", "merge", ours, theirs, "--text", "Drafts first.")
    bob.run("undo")
    assert bodies(bob) == [FOR, REWORDED]
    bob.run("tidy", "merge", ours, theirs, "--text", "Drafts first.")
    team.sync()
    settle(ann)
    assert bodies(ann) == bodies(bob) == ["Drafts first."]


@only_postgres
def test_tidy_and_personal_merges_go_on_while_the_team_store_is_away(team):  # noqa: F811
    ann = team.members[0]
    team.share(ann, FOR)
    with team.server.stopped():
        ids = [remember(ann, text) for text in (AGAINST, AGAINST)]
        assert [one[0] for one in listed(ann)] == ["conflict", "conflict", "duplicate"]
        ann.run("tidy", "merge", *ids)
        assert bodies(ann) == [FOR, AGAINST]


@only_vault
def test_a_trusted_record_does_not_overrule_a_pin(team):  # noqa: F811
    ann, bob, _ = team.members
    bob.set(team_trust="*")
    pin = remember(bob, FOR, "--pin")
    theirs = team.share(ann, AGAINST)

    assert listed(bob) == [("conflict", theirs, pin)]
    assert (FOR[:-1] in given(bob), AGAINST[:-1] in given(bob)) == (True, False)


def test_what_waits_reaches_no_agent_and_no_model(ann, model):
    (ann.repo / ".team").mkdir()
    (ann.repo / ".team" / "one.md").write_text("Never open zebra pull requests as drafts.\n")
    remember(ann, FOR)
    [waiting] = ann.json("pending")
    ann.run("index")
    ann.set(agent_review=True)
    client, agent = Client(ann.caller(CLAUDECODE="1"), ann.runtime), tools.Agent(id="ada")
    model.finds(pairs=[])
    commands = "tidy", "export", "list --all", "search drafts", "recall", "try drafts", "report", "stats", "pending"

    for verdict in (None, "ignored"):
        if verdict:
            settle(ann, verdict)
        seen = [given(ann), client.call(tools.MemoryCheckConflicts(agent=agent, content=FOR))]
        for words in (*commands, f"summary {waiting['session']}", f"dispose {waiting['session']} --list"):
            for options in ([], ["--json"]):
                done = ann.run(*words.split(), *options, check=False, CLAUDECODE="1")
                seen.append(f"{words}: {done.out}{done.err}")
        assert [text for text in (*seen, str(model.calls)) if "zebra" in text.lower()] == []


@pytest.mark.parametrize("remedy", ["merge", "supersede"])
def test_nothing_of_a_record_that_stays_at_home_passes_into_the_team_store(ann, remedy):
    ann.set(local_folders=ann.repo / "hr")
    (ann.repo / "hr").mkdir()
    at_home = remember(ann, REWORDED, "--cue", "zebra", cwd=ann.repo / "hr", MEMDESK_VISIBILITY="team")

    done = ann.run("tidy", remedy, shared(ann, f"{FOR[:-1]}, without exception."), at_home, check=False)

    assert (done.status == 0, "zebra" in notes(ann)[0].read_text()) == (remedy == "supersede", False)


def test_a_candidate_stored_for_the_team_takes_no_triggers_from_a_private_record(ann):
    old = remember(ann, "The API timeout is 30 seconds.", "--cue", "zebra")
    assert ann.propose("The API timeout is now 60 seconds.").revises == old

    ann.run("dispose", "s1", "c1=stored:team")

    assert (len(bodies(ann)), "zebra" in notes(ann)[0].read_text()) == (1, False)


def test_a_model_drafts_the_teams_merges_without_seeing_a_private_record(ann, model):
    for text in (FOR, AGAINST):
        shared(ann, text)
    for store in ("Zebra", "Redis"):
        remember(ann, f"Sessions are kept in {store}.")
    model.finds(pairs=[])
    ann.run("tidy")

    assert sorted(("Zebra" in str(call), "drafts" in str(call)) for call in model.calls) == [
        (False, True),
        (True, False),
    ]


def test_adding_a_team_store_keeps_what_the_index_has(user):
    id = remember(user, FOR)
    index = user.indexed().current()
    record = index.get(id)
    index.save_later_triggers({record: LaterTriggers(cues=("zebra",))})
    numbers = index.pairs.numbers([id])
    later = user.open_store().create(type(record)(title="t", body="Tabs.", project=record.project))

    user.set(team_store=f"vault:{user.root / 'team'}")

    both = user.indexed().current()
    assert (both.later_triggers(record).cues, both.pairs.numbers([id])) == (("zebra",), numbers)
    assert (both is not index, both.get(later.id)) == (True, later)


def test_a_note_of_an_unchosen_vault_is_no_document_even_with_a_byte_order_mark(user):
    (user.repo / "note.md").write_text(f"---\nmemdesk_id: m1\n---\n# Drafts\n\n{FOR} Zebra.\n", "utf-8-sig")
    user.git(user.repo, "add", "-A")
    user.run("index")

    assert user.holds("Zebra") == []


def test_a_note_that_was_a_document_waits_once_its_vault_is_chosen(user):
    (user.repo / ".team").mkdir()
    (user.repo / ".team" / "one.md").write_text(f"# Drafts\n\n{FOR}\n")
    user.git(user.repo, "add", "-A")
    user.run("index")
    assert FOR in given(user)

    user.run("init", "--team", "vault:.team")

    assert FOR not in given(user)


def test_a_linked_worktree_is_told_where_its_note_went(ann):
    ann.git(ann.repo, "worktree", "add", tree := ann.root / "tree")

    assert str(ann.repo / ".team") in ann.run("edit", remember(ann, FOR), "--visibility", "team", cwd=tree).err


async def test_review_says_what_a_candidate_or_a_teammates_record_contradicts(ann):
    remember(ann, FOR)
    ann.propose(AGAINST)
    async with console(ann, size=(80, 24)) as driver:
        await driver.sees("It contradicts")
        await driver.press("i")
        (ann.repo / ".team").mkdir()
        (ann.repo / ".team" / "one.md").write_text(AGAINST)
        assert json.loads(ann.run("pending", "--json").out)
        await driver.sees("A new record by", "It contradicts")
