import threading

import pytest

from memdesk.model.candidates import Ignore
from memdesk.model.errors import UnavailableError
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
def five(user):
    return [user.propose(lesson) for lesson in LESSONS]


@pytest.fixture
def slow_store(user, monkeypatch):
    """Writes wait until the event is set."""
    store, go = user.open_store(), threading.Event()
    create = store.create
    monkeypatch.setattr(store, "create", lambda record: go.wait(60) and create(record))
    yield go
    go.set()


async def test_one_key_stores_and_undo_takes_it_back_after_a_restart(user, five):
    async with console(user) as driver:
        await driver.sees("stores a new record")
        await driver.press("s")
        await driver.sees("c1 stored", "read back from sqlite", "Review 4")
        assert "Use pnpm" in driver.cursor
    assert [record.body for record in stored(user)] == [LESSONS[0]]
    async with console(user) as driver:
        await driver.press("u")
        await driver.until(lambda: "Releases" in driver.cursor)
    assert (stored(user), statuses(user)) == ([], ["pending"] * 5)


async def test_keys_typed_ahead_fall_on_the_candidates_that_came_into_view(user, five, slow_store):
    async with console(user) as driver:
        driver.type_ahead("s", "s", "i", "s")
        await driver.until(lambda: "Feature flags" in driver.cursor)
        assert driver.screen.count("storing…") == 3
        assert "Storing c1… 3 more waiting" in driver.screen
        assert statuses(user) == ["pending"] * 5
        slow_store.set()
        await driver.sees("Review 1")
    assert statuses(user) == ["stored", "stored", "ignored", "stored", "pending"]


async def test_quitting_waits_for_what_was_typed(user, five, slow_store):
    async with console(user) as driver:
        driver.type_ahead("s", "s", "q")
        await driver.sees("Finishing what is under way")
        slow_store.set()
        await driver.until(lambda: driver.app.return_code == 0)
    assert statuses(user)[:3] == ["stored", "stored", "pending"]


async def test_a_failed_write_stays_pending_with_its_cause_on_screen(user, five, monkeypatch):
    def refuse(record):
        raise UnavailableError("The store is away.")

    async with console(user) as driver:
        with monkeypatch.context() as patch:
            patch.setattr(user.open_store(), "create", refuse)
            driver.type_ahead("s", "i")
            await driver.sees("The store is away", "✗ failed", "c2 ignored")
        assert statuses(user)[:2] == ["pending", "ignored"]
        await driver.press("g", "s")
    assert statuses(user)[0] == "stored"


async def test_an_undo_typed_behind_a_failure_takes_nothing_earlier_back(user, five, monkeypatch):
    def refuse(record):
        go.wait(60)
        raise UnavailableError("The store is away.")

    go = threading.Event()
    monkeypatch.setattr(user.open_store(), "create", refuse)
    async with console(user) as driver:
        await driver.press("i", "space", "space")
        driver.type_ahead("s", "y", "u")
        await driver.sees("1 more waiting")
        go.set()
        await driver.sees("The store is away", "u took nothing back")
        assert driver.screen.count("✗ failed") == 2
    assert statuses(user)[:3] == ["ignored", "pending", "pending"]


async def test_an_arrival_shows_at_once_and_leaves_the_cursor(user, five):
    async with console(user) as driver:
        user.propose("A newer session's lesson.", session="s2")
        await driver.sees("A newer session's lesson", "Review 6")
        assert "Releases" in driver.cursor


async def test_what_is_settled_elsewhere_never_redirects_a_key(user, five):
    async with console(user) as driver:
        dispose(*user.at(), [(five[0].id, Ignore()), (five[2].id, Ignore())])
        await driver.sees("ignored elsewhere")
        assert "staging database" not in driver.panes
        await driver.press("s")
        await driver.sees("that key did nothing")
        assert "Use pnpm" in driver.cursor
        assert "Releases" not in driver.screen
    assert stored(user) == []


@pytest.mark.parametrize("how", ["settled elsewhere", "filtered out"])
async def test_a_key_for_marked_rows_that_are_gone_falls_on_no_other(user, five, how):
    async with console(user) as driver:
        await driver.press("space", "space")
        if how == "filtered out":
            await driver.press("slash", *"arm", "enter")
        else:
            dispose(*user.at(), [(five[0].id, Ignore()), (five[1].id, Ignore())])
        await driver.sees("0 marked")
        await driver.press("s")
        await driver.sees("that key did nothing")
    assert stored(user) == []


async def test_a_revision_is_shown_as_a_diff_and_supersedes(user):
    old = user.store("Deploy from master.")
    change(user, user.propose("Deploy from main, no longer master."), revises=old.id)
    async with console(user) as driver:
        await driver.sees("supersedes “Deploy from master.”", "- Deploy from master.", "+ Deploy from main")
        await driver.press("s")
    assert [record.id for record in stored(user, "superseded")] == [old.id]


async def test_what_is_stored_already_is_cited_even_when_typed_ahead(user):
    user.propose("Use pnpm, never npm.")
    user.propose("Use pnpm, never npm.", session="s2")
    async with console(user) as driver:
        driver.type_ahead("s", "s")
        await driver.sees("exists in sqlite")
    assert (len(stored(user)), statuses(user)) == (1, ["stored", "stored"])


async def test_d_adds_under_the_fitting_heading_and_undo_refuses_after_a_change(user):
    page = user.repo / "payments.md"
    page.write_text(PAYMENTS)
    user.propose("Dedupe Stripe webhooks on event.id.")
    async with console(user) as driver:
        await driver.sees("adds to payments.md#webhooks", "in ~/app", "+ - Dedupe Stripe")
        await driver.press("d")
        assert "signature.\n- Dedupe Stripe webhooks on event.id.\n\n## Office" in page.read_text()
        await driver.press("u")
        assert page.read_text() == PAYMENTS
        await driver.sees("adds to payments.md#webhooks")
        await driver.press("d")
        page.write_text(page.read_text() + "More.\n")
        await driver.press("u")
        await driver.sees("Cannot undo")
    assert statuses(user) == ["documented"]


async def test_capital_s_stores_beside_the_record_that_s_would_supersede(user):
    old = user.store("Deploy from master.")
    change(user, user.propose("Deploy from main, no longer master."), revises=old.id)
    async with console(user) as driver:
        await driver.press("S")
        await driver.sees("A new record", "Store it in place of", "already said by")
        await driver.press("enter")
    assert len(stored(user)) == 2


async def test_capital_d_writes_to_the_bank_or_cites_a_section(user, five):
    (bank := user.repo / ".claude" / "memory").mkdir(parents=True)
    (bank / "decisions.md").write_text("# Decisions\n")
    (user.repo / "payments.md").write_text(PAYMENTS)
    async with console(user) as driver:
        await driver.press("D")
        await driver.write("decis")
        await driver.press("enter", "D")
        await driver.write("payments.md#office")
        await driver.press(*["down"] * 5, "enter")
        await driver.sees("payments.md#office exists")
    assert (bank / "decisions.md").read_text() == f"# Decisions\n\n- {LESSONS[0]}\n"
    assert (user.repo / "payments.md").read_text() == PAYMENTS


async def test_a_reason_typed_ahead_is_text_and_not_commands(user, five):
    async with console(user) as driver:
        driver.type_ahead("I", *"sided", "enter", "6")
        await driver.sees("Reason      sided")
    assert statuses(user) == ["ignored", *["pending"] * 4]


async def test_an_edit_changes_what_is_stored(user, five):
    async with console(user) as driver:
        await driver.press("e")
        await driver.write(" Or Wednesdays.")
        await driver.press("tab")
        await driver.write("release, ci")
        await driver.press("tab", "enter", "down", "enter")
        await driver.press("tab", "enter", "down", "enter")
        await driver.press("tab", "enter", "down", "enter", "ctrl+s")
        await driver.sees("+ Releases are cut on Tuesdays. Or Wednesdays.", "every project", "edited")
        await driver.press("s")
    [record] = stored(user)
    assert (record.body, record.tags) == ("Releases are cut on Tuesdays. Or Wednesdays.", ("release", "ci"))
    assert (record.kind, record.visibility, record.project) == ("decision", "team", None)


async def test_an_edit_outlives_the_console_without_its_secrets(user, five):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    async with console(user) as driver:
        await driver.press("e")
        driver.app.screen.body.insert(f" Use {secret} for it.")
        await driver.press("ctrl+q", "ctrl+s", "enter")
    assert not user.holds(secret)
    async with console(user) as driver:
        await driver.sees("edited", "Tuesdays. Use")
        await driver.press("s")
    assert stored(user)[0].body.endswith("for it.")


async def test_an_edit_typed_ahead_is_stored_by_the_key_behind_it(user, five):
    async with console(user) as driver:
        driver.type_ahead("e", "x", "ctrl+s", "s")
        await driver.sees("c1 stored")
    assert stored(user)[0].body == f"{LESSONS[0]}x"


async def test_an_edit_of_what_was_settled_meanwhile_stays_in_the_editor(user, five):
    async with console(user) as driver:
        await driver.press("e", "x")
        dispose(*user.at(), [(five[0].id, Ignore())])
        await driver.press("ctrl+s")
        await driver.sees("no longer pending", "Tuesdays.x")


async def test_undo_after_an_edit_takes_back_the_edit_alone(user, five):
    async with console(user) as driver:
        await driver.press("i", "e", "x", "ctrl+s")
        await driver.sees("never npm.x")
        await driver.press("u")
        await driver.stops_seeing("never npm.x")
        assert "edited" not in driver.cursor
    assert statuses(user)[0] == "ignored"


async def test_all_in_the_filter_are_settled_and_undone_as_one(user, five):
    async with console(user) as driver:
        driver.type_ahead("slash", *"are", "enter", "a", "i", "y")
        await driver.sees("2 candidates ignored", "Nothing matches")
        assert statuses(user) == ["ignored", "pending", "pending", "ignored", "pending"]
        await driver.press("escape", "u")
        await driver.sees("Review 5", "Releases")
        await driver.press("g", "space", "space", "s", "y")
    assert statuses(user) == ["stored", "stored", "pending", "pending", "pending"]


async def test_this_project_comes_first_and_worth_puts_look_alikes_together(user, five):
    user.propose("Helm needs --atomic.", session="s2", cwd=user.new_repo("aardvark"))
    change(user, user.propose("Always use pnpm and never npm here.", session="s3"), repeats=3)
    async with console(user) as driver:
        assert driver.screen.index("Feature flags") < driver.screen.index("aardvark")
        await driver.press("j", "o")
        await driver.sees("by worth")
        assert "╭c1  Always use pnpm" in driver.lines[3]
        assert "╰c2  Use pnpm" in driver.lines[4]


async def test_personal_data_is_flagged_before_it_is_stored(user):
    user.propose("Send the report to maria.keller@acme-corp.de each week.")
    async with console(user) as driver:
        await driver.sees("Personal data: email address")


async def test_an_agent_is_refused(user, five):
    async with console(user, CLAUDECODE="1") as driver:
        await driver.press("s")
        await driver.sees("Only a person may do this")
    assert stored(user) == []


async def test_it_works_from_a_folder_that_is_off(user, five):
    user.set(off_folders=(off := user.new_repo("secret")))
    async with console(user, cwd=off) as driver:
        await driver.press("s", "3")
        await driver.sees("1 record", "Origin")
    assert stored(user)[0].project == user.workspace().project.key
