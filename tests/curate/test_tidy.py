import json
import time

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from memdesk.api import tools
from memdesk.api.client import Client
from memdesk.curate import pairs
from memdesk.model.records import Record
from memdesk.text.conflicts import Closeness, judge
from tests.console.driving import console, recall, stored

FOR, AGAINST = "Always open pull requests as drafts.", "Never open pull requests as drafts."
REWORDED = "Pull requests should always be opened as drafts."


def remember(user, text, *options, **more):
    return user.json("remember", text, *options, **more)["id"]


def listed(user):
    return [(one["problem"], *one["records"]) for one in user.json("tidy")]


@pytest.mark.parametrize("embedding", [True, False])
def test_it_finds_each_kind_of_pair_after_an_import(new_user, embedding):
    user = new_user() if embedding else new_user(embedding_model="off")
    planted = {
        (FOR, REWORDED): "duplicate",
        ("Commit the lockfile.", "The lockfile should not be committed."): "conflict",
        ("The API timeout is 30 seconds.", "The API timeout is 60 seconds."): "conflict",
        ("Format Python code with black.", "Format Python code with ruff."): "conflict",
        ("Run migrations before the deploy.", "Run migrations after the deploy."): "conflict",
        ("The orders table is partitioned by month.", "The events table is partitioned by month."): None,
    }
    lines = "".join(json.dumps({"body": text}) + "\n" for both in planted for text in both)
    assert "It contradicts" in user.run("import", "-", stdin=lines.encode()).out
    user.run("index")
    bodies = {one.id: one.body for one in stored(user)}
    found = listed(user)
    assert {(bodies[old], bodies[new]): how for how, new, old in found} == {k: v for k, v in planted.items() if v}
    assert found[-1][0] == "duplicate"


@pytest.mark.parametrize(
    ("old", "new", "conflict"),
    [
        ("Never log passwords.", "Never log tokens.", False),
        ("Never push to main.", "Never push to develop.", False),
        ("Never run `git push --force`.", "Never run `git reset --hard`.", False),
        ("Run `make lint` before committing.", "Run `make test` before committing.", False),
        ("Always update the changelog in a PR.", "Always update the README in a PR.", False),
        ("Never indent with tabs.", "Never indent with spaces.", True),
        ("Never use npm here, use pnpm.", "Never use npm here, use yarn.", True),
        ("Never deploy from a branch other than main.", "Never deploy from a branch other than develop.", True),
        ("Run `npm install` after pulling.", "Run `pnpm install` after pulling.", True),
        ("Run the tests with jest before pushing.", "Run the tests with vitest before pushing.", True),
    ],
)
def test_a_swapped_name_hides_the_older_rule_only_if_both_cannot_be_obeyed(user, old, new, conflict):
    first, second = remember(user, old, "--cue", "house rules"), remember(user, new, "--cue", "house rules")
    user.run("index")
    assert listed(user) == ([("conflict", second, first)] if conflict else [])
    context = user.conversation().ask("what are the house rules?").context
    assert (new[:-1] in context, old[:-1] in context) == (True, not conflict)


def test_every_write_says_what_it_repeats_or_contradicts(user):
    first = remember(user, FOR)
    assert f"It repeats {first}" in user.run("remember", REWORDED).out
    other = remember(user, "Certificates are renewed by cron.")
    assert f"It contradicts {first}" in user.run("edit", other, "--body", AGAINST, "--title", "Drafts").out
    assert f"It repeats {first}" in user.run("remember", FOR, CLAUDECODE="1").out
    candidate = user.json("propose", AGAINST, "--session", "s1")
    assert {"problem": "conflict", "id": first, "title": FOR[:-1]} in candidate["similar"]
    assert f"It contradicts {first}" in user.run("dispose", "s1", f"{candidate['id']}=stored:new").out


def test_records_of_different_projects_are_no_pair(user):
    remember(user, FOR)
    assert "similar" not in user.json("remember", AGAINST, cwd=user.new_repo("other"))
    assert user.json("tidy", "--all") == []


def test_recall_gives_the_newer_until_both_are_kept(user):
    def context():
        return user.conversation().ask("open a pull request as a draft").context

    old, new = remember(user, FOR, "--cue", "pull request"), remember(user, AGAINST)
    user.run("edit", old, "--tags", "git")
    user.finish_jobs()
    assert AGAINST in context()
    assert FOR[:-1] not in context()
    assert f"an older note disagrees ({old})" in context()
    user.run("tidy", "keep", old, new)
    user.run("index", "--rebuild")
    assert listed(user) == []
    assert FOR in context()
    user.run("undo")
    assert listed(user) == [("conflict", new, old)]


def test_two_notes_for_and_two_against_give_one_side(user):
    for text in (FOR, FOR, AGAINST, AGAINST):
        remember(user, text)
    context = user.conversation().ask("open a pull request as a draft").context
    assert (AGAINST in context, FOR in context, "an older note disagrees" in context) == (True, False, True)


def test_keeping_both_holds_until_one_is_rewritten(user):
    old, new = remember(user, FOR), remember(user, REWORDED)
    user.run("tidy", "keep", old, new)
    user.run("edit", old, "--body", AGAINST, "--title", AGAINST)
    assert listed(user) == [("conflict", old, new)]


@pytest.mark.parametrize("store", ["sqlite", "vault", "postgresql"])
def test_a_merge_keeps_triggers_links_origins_and_history_and_is_undone(user, store, request):
    store = request.getfixturevalue("postgres").url("ann") if store == "postgresql" else store
    user.set(store=f"vault:{user.root / 'vault'}" if store == "vault" else store)
    old = user.store(FOR, cues=("draft",), links=("x",), origin="a wiki", pinned=True)
    new = user.store(REWORDED, commands=("gh pr create",), origin="a review")
    before = [one.content for one in stored(user)]
    user.run("tidy", "merge", old.id, new.id, "--text", "Open every pull request as a draft.")
    [merged] = stored(user)
    assert (merged.cues, merged.commands, merged.pinned) == (("draft",), ("gh pr create",), True)
    assert (merged.links, merged.origin) == (("x", old.id), "a wiki; a review")
    assert FOR in [one["body"] for one in user.json("show", merged.id)["history"]]
    assert listed(user) == []
    user.run("undo")
    assert sorted(one.content for one in stored(user)) == sorted(before)
    assert [one[0] for one in listed(user)] == ["duplicate"]


@pytest.mark.keywords
def test_superseding_takes_a_person_and_costs_no_reader_a_lesson(user):
    everywhere, own, team = user.store(FOR, project=None), user.store(AGAINST), user.store(REWORDED, visibility="team")
    assert "Only a person" in user.refused("tidy", "supersede", everywhere.id, own.id, CLAUDECODE="1")
    assert "every project" in user.refused("tidy", "supersede", own.id, everywhere.id)
    assert "readers differ" in user.refused("tidy", "merge", team.id, own.id)
    assert "two records" in user.refused("tidy", "merge", own.id, own.id)
    user.run("tidy", "supersede", everywhere.id, own.id)
    assert [one.superseded_by for one in stored(user, "superseded")] == [everywhere.id]


@pytest.fixture
def troubled(user):
    (user.repo / "CLAUDE.md").write_text(f"# Rules\n\n- {AGAINST}\n- Certificates are renewed by cron.\n")
    (user.repo / "billing.py").touch()
    records = [
        user.store(FOR),
        user.store("Certificates are renewed by cron."),
        user.store("Invoices are rounded in billing.py."),
        user.store("Write short commit subjects.", created_at=time.time() - 40 * 86_400),
    ]
    user.run("index")
    (user.repo / "billing.py").unlink()
    return records


def test_it_lists_what_the_instructions_say_and_stale_and_unused_records(user, troubled):
    assert listed(user) == list(
        zip(("conflict", "duplicate", "stale", "unused"), (one.id for one in troubled), strict=True)
    )
    assert "CLAUDE.md contradicts it" in user.run("tidy").out
    user.run("tidy", "keep", troubled[3].id)
    user.run("tidy", "archive", troubled[2].id)
    assert len(listed(user)) == 2


@pytest.mark.keywords
def test_a_lesson_from_an_old_session_is_not_unused_on_the_day_it_is_stored(user):
    user.propose(FOR, created_at=time.time() - 40 * 86_400)
    user.run("dispose", "s1", "c1=stored")
    assert stored(user)[0].created_at < time.time() - 39 * 86_400
    assert listed(user) == []


@pytest.mark.keywords
def test_a_record_often_marked_as_noise_is_unused(user):
    record = user.store(FOR)
    for session in ("s1", "s2"):
        assert listed(user) == []
        recall(user, "hello", record, session=session)
        user.run("feedback", record.id, "noise")
    assert listed(user) == [("unused", record.id)]


@pytest.mark.keywords
def test_only_new_records_are_compared(user, monkeypatch):
    for text in (FOR, "Certificates are renewed by cron."):
        user.store(text)
    user.run("index")
    compared, compare = [], pairs._compare
    monkeypatch.setattr(pairs, "_compare", lambda *given: compared.extend(given[2]) or compare(*given))
    new = user.store(AGAINST)
    assert len(listed(user)) == len(listed(user)) == 1
    assert compared == [new]


def test_a_model_judges_once_and_drafts_the_merge(user, model):
    old, new = remember(user, FOR), remember(user, AGAINST)
    model.finds(pairs=[{"number": 1, "verdict": "duplicate", "reason": "one rule", "merged": "Drafts, mostly."}])
    user.set(local_folders=user.repo)
    assert (listed(user), model.calls) == ([("conflict", new, old)], [])
    user.set(local_folders=None)
    assert listed(user) == listed(user) == [("duplicate", new, old)]
    assert (len(model.calls), len(stored(user))) == (1, 2)
    user.run("tidy", "merge", new, old)
    assert [one.body for one in stored(user)] == ["Drafts, mostly."]


@pytest.mark.keywords
def test_a_purge_leaves_nothing_of_a_pair(user):
    old, _ = remember(user, "Sessions are kept in Zanzibardb."), remember(user, "Sessions are kept in Redis.")
    assert len(listed(user)) == 1
    user.run("forget", old, "--purge")
    assert user.holds("Zanzibardb") == []


WORDS = "never not no use the The in 3 4 before after a.py --x [ ; . \n don't Redis rather than over stop"


@given(*[st.lists(st.sampled_from(WORDS.split(" ")), max_size=12).map(" ".join)] * 2, st.floats(0, 1))
@example("Retry FİVE times.", "Retry ſix times.", 0.9)
def test_any_two_texts_are_judged_and_a_copy_is_a_duplicate(one, other, share):
    first, second = Record(title="t", body=one), Record(title="t", body=other)
    likeness, reason = judge(first, second, Closeness(share, share, share))
    assert bool(reason) == (likeness in ("conflict", "duplicate"))
    assert judge(first, first, Closeness(None, share, share))[0] == "duplicate"


async def test_the_console_shows_a_diff_and_settles_with_one_key(user):
    old, new = remember(user, FOR), remember(user, AGAINST)
    async with console(user, size=(80, 24)) as driver:
        await driver.press("3", "C")
        await driver.sees("1 conflict", f"- {FOR}", f"+ {AGAINST}")
        for key, left in (("s", [new]), ("S", [old]), ("m", [new]), ("x", [new]), ("b", [old, new])):
            await driver.press(key)
            await driver.sees("Nothing needs tidying.")
            assert [one.id for one in stored(user)] == left
            await driver.press("u")
            await driver.sees("1 conflict")
        await driver.press("escape")
        await driver.sees("2 records")


@pytest.mark.parametrize("screen", ["2", "4"])
async def test_the_store_filters_by_problem_and_live_and_served_archive_what_is_marked(user, troubled, screen):
    recall(user, "hello", *troubled[:3])
    async with console(user) as driver:
        for words, title in (("is:stale", "Invoices"), ("is:unused", "Write short")):
            await driver.press("3", "slash")
            await driver.write(words)
            await driver.sees("1 hit")
            assert title in driver.cursor
            await driver.press("escape")
        await driver.press(screen)
        await driver.sees("Certificates")
        await driver.press("a", "x", "enter")
        await driver.sees("3 records archived")
    assert stored(user) == troubled[3:]


@pytest.mark.keywords
def test_notes_that_fill_in_one_pattern_are_a_list_and_no_conflict(user):
    for number in range(20, 26):
        user.store(f"Parcel depot {number} closes early on Fridays.")
    assert listed(user) == []


@pytest.mark.keywords
def test_an_agent_is_told_what_it_contradicts_and_finds_the_newer(user):
    client, agent = Client(user.caller(CLAUDECODE="1"), user.runtime), tools.Agent(id="ada")
    old = remember(user, FOR)
    assert f"It contradicts {old}" in client.call(tools.MemoryWrite(agent=agent, content=AGAINST))
    new = remember(user, AGAINST)
    [found] = json.loads(client.call(tools.MemorySearch(agent=agent, query="draft pull requests")))["memories"]
    assert (found["id"], found["older_memories_that_disagree"]) == (new, [old])
