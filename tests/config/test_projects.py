import shutil

import pytest

from memdesk.repo.checkout import normalize_remote


def remembers(user, folder):
    return [record["body"] for record in user.json("list", cwd=folder)]


def test_unrelated_repositories_of_one_name_share_nothing(user):
    alpha, beta = user.new_repo("alpha/app"), user.new_repo("beta/app")
    user.run("remember", "Alpha's own.", cwd=alpha)
    user.run("remember", "Everyone's.", "--global", cwd=alpha)
    assert remembers(user, beta) == ["Everyone's."]


@pytest.mark.parametrize("remote", [None, "git@example.com:acme/app.git"])
def test_worktrees_subfolders_clones_and_renames_share_memory(user, remote):
    if remote:
        user.git(user.repo, "remote", "add", "origin", remote)
    user.run("remember", "Shared.")
    (user.repo / "packages/web").mkdir(parents=True)
    user.git(user.repo, "worktree", "add", user.root / "branch")
    user.git(user.root, "clone", user.repo, "clone")
    for folder in ("app/packages/web", "app/.git/refs", "branch", "clone"):
        assert remembers(user, user.root / folder) == ["Shared."], folder
    assert remembers(user, user.repo.rename(user.root / "renamed")) == ["Shared."]


@pytest.mark.parametrize("name", ["example.com/acme/app", "app"])
def test_forks_share_nothing_until_they_are_linked(user, name):
    user.git(user.repo, "remote", "add", "origin", "https://example.com/acme/app")
    user.git(user.root, "clone", user.repo, "fork")
    fork = user.root / "fork"
    user.git(fork, "remote", "set-url", "origin", "https://example.com/other/app")
    user.run("remember", "Acme's.")
    assert remembers(user, fork) == []
    user.run("projects", "--link", name, cwd=fork)
    assert remembers(user, fork) == ["Acme's."]
    user.run("remember", "The fork's.", cwd=fork)
    user.run("projects", "--unlink", "example.com/acme/app", cwd=fork)
    assert (remembers(user, fork), remembers(user, user.repo)) == (["The fork's."], ["Acme's."])


@pytest.mark.parametrize("together", [False, True])
def test_two_projects_made_from_one_starter_stay_apart(user, together):
    def start(name):
        user.git(user.root, "clone", user.repo, name)
        user.git(user.root / name, "remote", "set-url", "origin", "https://example.com/acme/starter")
        user.conversation(user.root / name)

    for name in "ab" * together:
        start(name)
    for name in "ab":
        if not together:
            start(name)
        user.git(user.root / name, "remote", "set-url", "origin", f"https://example.com/{name}/shop")
        assert user.json("remember", f"Of {name}.", cwd=user.root / name)["project"] == f"example.com/{name}/shop"
    assert [remembers(user, user.root / name) for name in "ab"] == [["Of a."], ["Of b."]]


def test_memory_follows_a_remote_that_was_renamed_in_each_clone(user):
    user.git(user.repo, "remote", "add", "origin", "https://example.com/acme/old")
    user.git(user.root, "clone", user.repo, "clone")
    user.run("remember", "Kept.", cwd=user.root / "clone")
    user.propose("Pending.")
    for folder in (user.repo, user.root / "clone"):
        user.git(folder, "remote", "set-url", "origin", "https://example.com/acme/new")
        user.conversation(folder)
    assert (remembers(user, user.repo), len(user.json("pending"))) == (["Kept."], 1)


def test_a_folder_keeps_its_memory_through_git_init_a_commit_and_a_remote(user):
    folder = user.root / "plain"
    folder.mkdir()
    steps = [
        "init",
        "commit --allow-empty -m First",
        "commit --amend --allow-empty -m Better",
        "remote add origin git@example.com:a/b",
    ]
    user.run("remember", "Before git.", cwd=folder)
    for number, step in enumerate(steps, 2):
        user.git(folder, *step.split())
        user.run("remember", f"After {step}.", cwd=folder)
        assert len(remembers(user, folder)) == number


def test_a_new_queue_still_reaches_the_records_of_earlier_keys(user):
    user.run("remember", "Before the remote.")
    user.git(user.repo, "remote", "add", "origin", "https://example.com/acme/app")
    assert len(remembers(user, user.repo)) == 1
    for part in user.home.glob("queue.db*"):
        part.unlink()
    assert remembers(user, user.repo) == ["Before the remote."]


def test_a_repository_of_dotfiles_does_not_join_the_folders_below_it(user):
    user.git(user.root, "init")
    for name in ("taxes", "client"):
        (user.root / name).mkdir()
    user.run("remember", "Taxes.", cwd=user.root / "taxes")
    assert remembers(user, user.root / "client") == []


def test_an_agent_that_moves_into_a_subfolder_stays_in_its_project(user):
    (inner := user.root / "plain/inner").mkdir(parents=True)
    session = user.conversation(inner.parent)
    user.run("propose", "Kept here.", cwd=inner, CLAUDECODE="1", CLAUDE_CODE_SESSION_ID=session.id)
    assert len(user.json("pending", cwd=inner.parent)) == 1


def test_another_repository_at_the_same_path_starts_empty(user):
    user.run("remember", "The old one's.")
    shutil.rmtree(user.repo)
    user.new_repo("unrelated").rename(user.repo)
    assert remembers(user, user.repo) == []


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


@pytest.mark.parametrize("how", ["cloned", "cloned into it", "copied", "moved", "made anew"])
def test_a_repository_does_not_inherit_from_a_plain_folder_that_was_at_its_path(user, how):
    (folder := user.root / "plain").mkdir()
    user.run("remember", "The old one's.", cwd=folder)
    user.propose("Pending.", cwd=folder)
    if how != "cloned into it":
        folder.rmdir()
    if how == "copied":
        shutil.copytree(user.repo, folder)
    elif how == "moved":
        user.repo.rename(folder)
    elif how == "made anew":
        user.new_repo("plain")
    else:
        user.git(user.root, "clone", user.repo, folder)
    assert (remembers(user, folder), user.json("pending", cwd=folder)) == ([], [])


def test_a_plain_folder_keeps_its_memory_when_it_is_restored_and_then_fetches_a_remote(user):
    (folder := user.root / "plain").mkdir()
    user.run("remember", "Kept.", cwd=folder)
    shutil.copytree(folder.rename(user.root / "backup"), folder)
    assert remembers(user, folder) == ["Kept."]
    for step in ("init", f"remote add origin {user.repo}", "pull origin main"):
        user.git(folder, *step.split())
    assert remembers(user, folder) == ["Kept."]


@pytest.mark.parametrize(("remote", "kept"), [("acme", ["Acme's."]), ("fork", [])])
def test_a_new_clone_at_the_same_path_has_the_memory_of_its_own_remote(user, remote, kept):
    user.git(user.repo, "remote", "add", "origin", "https://example.com/acme/app")
    user.run("remember", "Acme's.")
    user.git(user.root, "clone", user.repo.rename(user.root / "old"), user.repo)
    user.git(user.repo, "remote", "set-url", "origin", f"https://example.com/{remote}/app")
    assert remembers(user, user.repo) == kept


def test_a_submodule_is_one_project_with_its_worktrees_and_its_source(user):
    source, module, tree = user.new_repo("source"), user.repo / "lib", user.root / "tree"
    user.git(user.repo, "-c", "protocol.file.allow=always", "submodule", "add", source, "lib")
    user.run("remember", "The library's.", cwd=module)
    user.git(module, "worktree", "add", "-b", "fix", tree)
    assert [remembers(user, one) for one in (source, module, tree, user.repo)] == [["The library's."]] * 3 + [[]]
    assert user.workspace(tree).main == user.workspace(module).main == module
    user.set(off_folders=module / "keys")
    assert user.workspace().rule_inside(tree / "keys").off


@pytest.mark.parametrize("bare", ["shop.git", "shop/.bare", "shop/.git"])
def test_the_worktrees_of_a_bare_repository_are_one_project(user, bare):
    user.git(user.root, "clone", "--bare", user.repo, bare)
    user.git(user.root / bare, "remote", "remove", "origin")
    for name in ("one", "two"):
        user.git(user.root / bare, "worktree", "add", user.root / name)
    user.run("remember", "Shared.", cwd=user.root / "one")
    assert [remembers(user, user.root / name) for name in ("two", bare, "one")] == [["Shared."]] * 3


def test_a_checkout_whose_git_folder_is_elsewhere_stays_the_main_one(user):
    user.git(user.repo, "init", "--separate-git-dir", user.root / "elsewhere")
    user.git(user.repo, "worktree", "add", user.root / "tree")
    user.run("remember", "Shared.")
    assert (user.workspace().main, remembers(user, user.root / "tree")) == (user.repo, ["Shared."])


def test_neither_an_empty_git_folder_nor_a_repository_above_the_home_joins_folders(user):
    home = user.repo / "home"
    for folder in (user.root / "code/.git", user.root / "code/plain", home / "plain"):
        folder.mkdir(parents=True)
    for folder in (user.root / "code/plain", home / "plain"):
        assert user.workspace(folder, HOME=str(home)).root == folder
