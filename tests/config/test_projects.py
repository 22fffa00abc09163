import shutil

import pytest

from memdesk.repo.checkout import normalize_remote


def remembers(world, folder):
    return [record["body"] for record in world.json("list", cwd=folder)]


def test_unrelated_repositories_of_one_name_share_nothing(world):
    alpha, beta = world.new_repo("alpha/app"), world.new_repo("beta/app")
    world.run("remember", "Alpha's own.", cwd=alpha)
    world.run("remember", "Everyone's.", "--global", cwd=alpha)
    assert remembers(world, beta) == ["Everyone's."]


@pytest.mark.parametrize("remote", [None, "git@example.com:acme/app.git"])
def test_worktrees_subfolders_clones_and_renames_share_memory(world, remote):
    if remote:
        world.git(world.repo, "remote", "add", "origin", remote)
    world.run("remember", "Shared.")
    (world.repo / "packages/web").mkdir(parents=True)
    world.git(world.repo, "worktree", "add", world.root / "branch")
    world.git(world.root, "clone", world.repo, "clone")
    for folder in ("app/packages/web", "app/.git/refs", "branch", "clone"):
        assert remembers(world, world.root / folder) == ["Shared."], folder
    assert remembers(world, world.repo.rename(world.root / "renamed")) == ["Shared."]


def test_forks_share_nothing_until_they_are_linked(world):
    world.git(world.repo, "remote", "add", "origin", "https://example.com/acme/app")
    world.git(world.root, "clone", world.repo, "fork")
    fork = world.root / "fork"
    world.git(fork, "remote", "set-url", "origin", "https://example.com/other/app")
    world.run("remember", "Acme's.")
    assert remembers(world, fork) == []
    world.run("projects", "--link", "example.com/acme/app", cwd=fork)
    assert remembers(world, fork) == ["Acme's."]
    world.run("remember", "The fork's.", cwd=fork)
    world.run("projects", "--unlink", "example.com/acme/app", cwd=fork)
    assert (remembers(world, fork), remembers(world, world.repo)) == (["The fork's."], ["Acme's."])


@pytest.mark.parametrize("together", [False, True])
def test_two_projects_made_from_one_starter_stay_apart(world, together):
    def start(name):
        world.git(world.root, "clone", world.repo, name)
        world.git(world.root / name, "remote", "set-url", "origin", "https://example.com/acme/starter")
        world.conversation(world.root / name)

    for name in "ab" * together:
        start(name)
    for name in "ab":
        if not together:
            start(name)
        world.git(world.root / name, "remote", "set-url", "origin", f"https://example.com/{name}/shop")
        assert world.json("remember", f"Of {name}.", cwd=world.root / name)["project"] == f"example.com/{name}/shop"
    assert [remembers(world, world.root / name) for name in "ab"] == [["Of a."], ["Of b."]]


def test_memory_follows_a_remote_that_was_renamed_in_each_clone(world):
    world.git(world.repo, "remote", "add", "origin", "https://example.com/acme/old")
    world.git(world.root, "clone", world.repo, "clone")
    world.run("remember", "Kept.", cwd=world.root / "clone")
    world.propose("Pending.")
    for folder in (world.repo, world.root / "clone"):
        world.git(folder, "remote", "set-url", "origin", "https://example.com/acme/new")
        world.conversation(folder)
    assert (remembers(world, world.repo), len(world.json("pending"))) == (["Kept."], 1)


def test_a_folder_keeps_its_memory_through_git_init_a_commit_and_a_remote(world):
    folder = world.root / "plain"
    folder.mkdir()
    steps = [
        "init",
        "commit --allow-empty -m First",
        "commit --amend --allow-empty -m Better",
        "remote add origin git@example.com:a/b",
    ]
    world.run("remember", "Before git.", cwd=folder)
    for number, step in enumerate(steps, 2):
        world.git(folder, *step.split())
        world.run("remember", f"After {step}.", cwd=folder)
        assert len(remembers(world, folder)) == number


def test_a_new_queue_still_reaches_the_records_of_earlier_keys(world):
    world.run("remember", "Before the remote.")
    world.git(world.repo, "remote", "add", "origin", "https://example.com/acme/app")
    assert len(remembers(world, world.repo)) == 1
    for part in world.home.glob("queue.db*"):
        part.unlink()
    assert remembers(world, world.repo) == ["Before the remote."]


def test_a_repository_of_dotfiles_does_not_join_the_folders_below_it(world):
    world.git(world.root, "init")
    for name in ("taxes", "client"):
        (world.root / name).mkdir()
    world.run("remember", "Taxes.", cwd=world.root / "taxes")
    assert remembers(world, world.root / "client") == []


def test_an_agent_that_moves_into_a_subfolder_stays_in_its_project(world):
    (inner := world.root / "plain/inner").mkdir(parents=True)
    talk = world.conversation(inner.parent)
    world.run("propose", "Kept here.", cwd=inner, CLAUDECODE="1", CLAUDE_CODE_SESSION_ID=talk.id)
    assert len(world.json("pending", cwd=inner.parent)) == 1


def test_another_repository_at_the_same_path_starts_empty(world):
    world.run("remember", "The old one's.")
    shutil.rmtree(world.repo)
    world.new_repo("unrelated").rename(world.repo)
    assert remembers(world, world.repo) == []


@pytest.mark.parametrize(
    "url",
    [
        "git@Example.com:Acme/app.git",
        "https://user:to@ken@example.com/acme/app/",
        "ssh://git@example.com:2222/acme/app.git",
        "example.com:acme/app",
    ],
)
def test_a_remote_has_one_name_and_no_credentials(url):
    assert normalize_remote(url) == "example.com/acme/app"


@pytest.mark.parametrize("path", ["/srv/git/app.git", "../app", "file:///srv/app", "C:/git/app"])
def test_a_path_is_not_a_remote_name(path):
    assert normalize_remote(path) is None
