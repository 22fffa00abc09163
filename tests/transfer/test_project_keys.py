"""Records from before a repository gained or changed its remote reach the store's other users."""

import pytest

OLD, NEW = "https://example.com/acme/old", "https://example.com/acme/new"


@pytest.fixture(params=["postgresql", "vault"])
def member(request, new_user, tmp_path):
    server = request.param == "postgresql" and request.getfixturevalue("postgres")

    def make(role, remote):
        user = new_user(store=server.url(role) if server else f"vault:{tmp_path / 'notes'}", embedding_model="off")
        if remote:
            user.git(user.repo, "remote", "add", "origin", remote)
        return user

    return make


def found(user):
    """After the chores of a session's start."""
    user.ahead += 60
    user.conversation()
    user.finish_jobs()
    return [hit["body"] for hit in user.json("search", "deploy key project")]


def move(user, remote):
    user.git(user.repo, "config", "remote.origin.url", remote)
    found(user)


@pytest.mark.parametrize("before", [None, OLD], ids=["added", "changed"])
def test_a_fresh_clone_gets_them_until_it_unlinks_that_key(member, before):
    ann, bob = member("ann", before), member("bob", NEW)
    record = ann.store("Deploy from main.", visibility="team")
    move(ann, NEW)
    assert [found(user) for user in (bob, ann, bob)] == [[record.body]] * 3
    assert len(bob.run("export").out.splitlines()) == 2
    bob.run("projects", "--unlink", record.project)
    assert found(bob) == []


def test_a_teammate_who_keeps_the_old_remote_keeps_them_and_no_other_project_gets_them(member):
    ann, bob = member("ann", OLD), member("bob", OLD)
    record = ann.store("Deploy from main.", visibility="team")
    move(ann, NEW)
    assert found(bob) == [record.body]
    bob.repo = bob.new_repo("fork")
    move(bob, NEW)
    assert found(bob) == []


@pytest.mark.parametrize("member", ["postgresql"], indirect=True)
def test_a_private_project_s_remotes_reach_its_owner_s_machines_alone(member):
    ann, laptop, bob = member("ann", OLD), member("ann", NEW), member("bob", NEW)
    record = ann.store("Deploy from main.")
    move(ann, NEW)
    assert (found(laptop), bob.run("export", "--all").out) == ([record.body], "")
