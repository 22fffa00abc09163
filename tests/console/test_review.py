import threading

import pytest

from memdesk.model.errors import UnavailableError
from memdesk.review.choices import Ignore
from memdesk.review.dispose import dispose
from tests.console.driving import change, console, statuses, stored

LESSONS = (
    "Releases are cut on Tuesdays.",
    "Use pnpm, never npm.",
    "The staging database is wiped nightly.",
    "Images are built for ARM too.",
    "Feature flags live in flags.toml.",
)
PAYMENTS = "# Payments\n\n## Webhooks\n\n- Check each Stripe webhook's signature.\n\n## Office\n\nWater the plants.\n"


@pytest.fixture
def five(world):
    return [world.propose(lesson) for lesson in LESSONS]


@pytest.fixture
def slow_store(world, monkeypatch):
    """Writes wait until the event is set."""
    store, go = world.desk().store, threading.Event()
    create = store.create
    monkeypatch.setattr(store, "create", lambda record: go.wait(60) and create(record))
    yield go
    go.set()


async def test_one_key_stores_and_undo_takes_it_back_after_a_restart(world, five):
    async with console(world) as user:
        await user.sees("stores a new record")
        await user.press("s")
        await user.sees("c1 stored", "read back from sqlite", "Review 4")
        assert "Use pnpm" in user.cursor
    assert [record.body for record in stored(world)] == [LESSONS[0]]
    async with console(world) as user:
        await user.press("u")
        await user.until(lambda: "Releases" in user.cursor)
    assert (stored(world), statuses(world)) == ([], ["pending"] * 5)


async def test_keys_typed_ahead_fall_on_the_candidates_that_came_into_view(world, five, slow_store):
    async with console(world) as user:
        user.type_ahead("s", "s", "i", "s")
        await user.until(lambda: "Feature flags" in user.cursor)
        assert user.screen.count("storing…") == 3
        assert "Storing c1… 3 more waiting" in user.screen
        assert statuses(world) == ["pending"] * 5
        slow_store.set()
        await user.sees("Review 1")
    assert statuses(world) == ["stored", "stored", "ignored", "stored", "pending"]


async def test_quitting_waits_for_what_was_typed(world, five, slow_store):
    async with console(world) as user:
        user.type_ahead("s", "s", "q")
        await user.sees("Finishing what is under way")
        slow_store.set()
        await user.until(lambda: user.app.return_code == 0)
    assert statuses(world)[:3] == ["stored", "stored", "pending"]


async def test_a_failed_write_stays_pending_with_its_cause_on_screen(world, five, monkeypatch):
    def refuse(record):
        raise UnavailableError("The store is away.")

    async with console(world) as user:
        with monkeypatch.context() as patch:
            patch.setattr(world.desk().store, "create", refuse)
            user.type_ahead("s", "i")
            await user.sees("The store is away", "✗ failed", "c2 ignored")
        assert statuses(world)[:2] == ["pending", "ignored"]
        await user.press("g", "s")
    assert statuses(world)[0] == "stored"


async def test_an_undo_typed_behind_a_failure_takes_nothing_earlier_back(world, five, monkeypatch):
    def refuse(record):
        go.wait(60)
        raise UnavailableError("The store is away.")

    go = threading.Event()
    monkeypatch.setattr(world.desk().store, "create", refuse)
    async with console(world) as user:
        await user.press("i", "space", "space")
        user.type_ahead("s", "u")
        await user.sees("1 more waiting")
        go.set()
        await user.sees("The store is away", "u took nothing back")
        assert user.screen.count("✗ failed") == 2
    assert statuses(world)[:3] == ["ignored", "pending", "pending"]


async def test_an_arrival_shows_at_once_and_leaves_the_cursor(world, five):
    async with console(world) as user:
        world.propose("A newer session's lesson.", session="s2")
        await user.sees("A newer session's lesson", "Review 6")
        assert "Releases" in user.cursor


async def test_what_is_settled_elsewhere_never_redirects_a_key(world, five):
    async with console(world) as user:
        dispose(world.desk(), [(five[0].id, Ignore()), (five[2].id, Ignore())])
        await user.sees("ignored elsewhere")
        assert "staging database" not in user.screen
        await user.press("s")
        await user.sees("that key did nothing")
        assert "Use pnpm" in user.cursor
        assert "Releases" not in user.screen
    assert stored(world) == []


@pytest.mark.parametrize("how", ["settled elsewhere", "filtered out"])
async def test_a_key_for_marked_rows_that_are_gone_falls_on_no_other(world, five, how):
    async with console(world) as user:
        await user.press("space", "space")
        if how == "filtered out":
            await user.press("slash", *"arm", "enter")
        else:
            dispose(world.desk(), [(five[0].id, Ignore()), (five[1].id, Ignore())])
        await user.sees("0 marked")
        await user.press("s")
        await user.sees("that key did nothing")
    assert stored(world) == []


async def test_a_revision_is_shown_as_a_diff_and_supersedes(world):
    old = world.store("Deploy from master.")
    change(world, world.propose("Deploy from main, no longer master."), revises=old.id)
    async with console(world) as user:
        await user.sees("supersedes “Deploy from master.”", "- Deploy from master.", "+ Deploy from main")
        await user.press("s")
    assert [record.id for record in stored(world, "superseded")] == [old.id]


async def test_what_is_stored_already_is_cited_even_when_typed_ahead(world):
    world.propose("Use pnpm, never npm.")
    world.propose("Use pnpm, never npm.", session="s2")
    async with console(world) as user:
        user.type_ahead("s", "s")
        await user.sees("exists in sqlite")
    assert (len(stored(world)), statuses(world)) == (1, ["stored", "stored"])


async def test_d_adds_under_the_fitting_heading_and_undo_refuses_after_a_change(world):
    page = world.repo / "payments.md"
    page.write_text(PAYMENTS)
    world.propose("Dedupe Stripe webhooks on event.id.")
    async with console(world) as user:
        await user.sees("adds to payments.md#webhooks", "in ~/app", "+ - Dedupe Stripe")
        await user.press("d")
        assert "signature.\n- Dedupe Stripe webhooks on event.id.\n\n## Office" in page.read_text()
        await user.press("u")
        assert page.read_text() == PAYMENTS
        await user.sees("adds to payments.md#webhooks")
        await user.press("d")
        page.write_text(page.read_text() + "More.\n")
        await user.press("u")
        await user.sees("Cannot undo")
    assert statuses(world) == ["documented"]


async def test_capital_s_stores_beside_the_record_that_s_would_supersede(world):
    old = world.store("Deploy from master.")
    change(world, world.propose("Deploy from main, no longer master."), revises=old.id)
    async with console(world) as user:
        await user.press("S")
        await user.sees("A new record", "Store it in place of", "already said by")
        await user.press("enter")
    assert len(stored(world)) == 2


async def test_capital_d_writes_to_the_bank_or_cites_a_section(world, five):
    (bank := world.repo / ".claude" / "memory").mkdir(parents=True)
    (bank / "decisions.md").write_text("# Decisions\n")
    (world.repo / "payments.md").write_text(PAYMENTS)
    async with console(world) as user:
        await user.press("D")
        await user.write("decis")
        await user.press("enter", "D")
        await user.write("payments.md#office")
        await user.press(*["down"] * 5, "enter")
        await user.sees("payments.md#office exists")
    assert (bank / "decisions.md").read_text() == f"# Decisions\n\n- {LESSONS[0]}\n"
    assert (world.repo / "payments.md").read_text() == PAYMENTS


async def test_a_reason_typed_ahead_is_text_and_not_commands(world, five):
    async with console(world) as user:
        user.type_ahead("I", *"sided", "enter", "6")
        await user.sees("Reason      sided")
    assert statuses(world) == ["ignored", *["pending"] * 4]


async def test_an_edit_changes_what_is_stored(world, five):
    async with console(world) as user:
        await user.press("e")
        await user.write(" Or Wednesdays.")
        await user.press("tab")
        await user.write("release, ci")
        await user.press("tab", "enter", "down", "enter")
        await user.press("tab", "enter", "down", "enter")
        await user.press("tab", "enter", "down", "enter", "ctrl+s")
        await user.sees("+ Releases are cut on Tuesdays. Or Wednesdays.", "every project", "edited")
        await user.press("s")
    [record] = stored(world)
    assert (record.body, record.tags) == ("Releases are cut on Tuesdays. Or Wednesdays.", ("release", "ci"))
    assert (record.kind, record.visibility, record.project) == ("decision", "team", None)


async def test_an_edit_outlives_the_console_without_its_secrets(world, five):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    async with console(world) as user:
        await user.press("e")
        user.app.screen.body.insert(f" Use {secret} for it.")
        await user.press("ctrl+q", "ctrl+s")
    assert not world.holds(secret)
    async with console(world) as user:
        await user.sees("edited", "Tuesdays. Use")
        await user.press("s")
    assert stored(world)[0].body.endswith("for it.")


async def test_an_edit_typed_ahead_is_stored_by_the_key_behind_it(world, five):
    async with console(world) as user:
        user.type_ahead("e", "x", "ctrl+s", "s")
        await user.sees("c1 stored")
    assert stored(world)[0].body == f"{LESSONS[0]}x"


async def test_an_edit_of_what_was_settled_meanwhile_stays_in_the_editor(world, five):
    async with console(world) as user:
        await user.press("e", "x")
        dispose(world.desk(), [(five[0].id, Ignore())])
        await user.press("ctrl+s")
        await user.sees("no longer pending", "Tuesdays.x")


async def test_undo_after_an_edit_takes_back_the_edit_alone(world, five):
    async with console(world) as user:
        await user.press("i", "e", "x", "ctrl+s")
        await user.sees("never npm.x")
        await user.press("u")
        await user.stops_seeing("never npm.x")
        assert "edited" not in user.cursor
    assert statuses(world)[0] == "ignored"


async def test_all_in_the_filter_are_settled_and_undone_as_one(world, five):
    async with console(world) as user:
        user.type_ahead("slash", *"are", "enter", "a", "i")
        await user.sees("2 candidates ignored", "Nothing matches")
        assert statuses(world) == ["ignored", "pending", "pending", "ignored", "pending"]
        await user.press("escape", "u")
        await user.sees("Review 5", "Releases")
        await user.press("g", "space", "space", "s")
    assert statuses(world) == ["stored", "stored", "pending", "pending", "pending"]


async def test_this_project_comes_first_and_worth_puts_look_alikes_together(world, five):
    world.propose("Helm needs --atomic.", session="s2", cwd=world.new_repo("aardvark"))
    change(world, world.propose("Always use pnpm and never npm here.", session="s3"), repeats=3)
    async with console(world) as user:
        assert user.screen.index("Feature flags") < user.screen.index("aardvark")
        await user.press("j", "o")
        await user.sees("by worth")
        assert "╭c1  Always use pnpm" in user.lines[3]
        assert "╰c2  Use pnpm" in user.lines[4]


async def test_personal_data_is_flagged_before_it_is_stored(world):
    world.propose("Send the report to maria.keller@acme-corp.de each week.")
    async with console(world) as user:
        await user.sees("Personal data: email address")


async def test_an_agent_is_refused(world, five):
    async with console(world, CLAUDECODE="1") as user:
        await user.press("s")
        await user.sees("Only a person may do this")
    assert stored(world) == []


async def test_it_works_from_a_folder_that_is_off(world, five):
    world.set(off_folders=(off := world.new_repo("secret")))
    async with console(world, cwd=off) as user:
        await user.press("s", "3")
        await user.sees("1 record", "Origin")
    assert stored(world)[0].project == world.desk().project.key
