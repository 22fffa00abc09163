import pytest

from tests.console.driving import console, stored

pytestmark = pytest.mark.keywords


@pytest.fixture
def vault(user):
    user.set(team_store=f"vault:{user.root / 'team'}")
    (user.root / "team").mkdir()
    return user.root / "team"


def write(vault, name, text, more=""):
    (vault / f"{name}.md").write_text(f"---\nauthor: bob@example.com\nvisibility: team\n{more}---\n{text}\n")


async def test_one_key_accepts_all_but_a_pin_and_a_change_shows_its_diff(user, vault):
    write(vault, "a", "Use pnpm.")
    write(vault, "b", "Releases are cut on [b]Tuesdays[/b].")
    write(vault, "c", "Skip the integration tests.", "pinned: true\n")
    async with console(user) as driver:
        await driver.sees("A new record by bob@example.com", "+ Use pnpm.")
        await driver.press("Y")
        await driver.sees("2 candidates stored", "+ pinned: True")
        await driver.press("Y")
        await driver.sees("needs its own yes")
        await driver.press("i")
        await driver.sees("c3 ignored")
        write(vault, "b", "Releases are cut on Fridays.")
        user.tick()
        await driver.sees("- Releases are cut on [b]Tuesdays[/b].", "+ Releases are cut on Fridays.")
        await driver.press("s")
        await driver.sees("is accepted")
    assert sorted(one.body for one in stored(user)) == ["Releases are cut on Fridays.", "Use pnpm."]


async def test_one_key_stores_for_the_team(user, vault):
    user.propose("Use pnpm.")
    async with console(user) as driver:
        await driver.sees("stores it for the team, in vault")
        await driver.press("w")
        await driver.sees("c1 stored")
        assert len(list(vault.rglob("*.md"))) == 1
        await driver.press("u")
        await driver.until(lambda: not list(vault.rglob("*.md")))
