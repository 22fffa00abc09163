"""A session follows the agent into a repository other than the one in which it began."""

from pathlib import Path

import pytest

LESSON = "Stripe redelivers webhooks for three days, so dedupe on the event id."
ASKING = "stripe redelivers webhooks, should we dedupe on the event id?"
RULE = "From now on always use pnpm in this repo, never npm."
OTHER_RULE = "From now on always write dates as ISO 8601, never with slashes."


@pytest.fixture
def shop(user):
    return user.new_repo("code/shop")


@pytest.fixture
def blog(user):
    return user.new_repo("code/blog")


def say(session, folder, prompt):
    session.cwd = folder
    reply = send(session, "UserPromptSubmit", cwd=str(folder), prompt=prompt)
    session.write("user", prompt, origin={"kind": "human"})
    session.write("assistant", [{"type": "text", "text": "Done."}])
    return reply.context


def send(session, event, **fields):
    """As the client does, with CLAUDE_PROJECT_DIR left where the session began."""
    here, session.cwd = session.cwd, Path(session.env["CLAUDE_PROJECT_DIR"])
    reply = session.fire(event, **fields)
    session.cwd = here
    return reply


def queued(user, folder):
    return [one["body"] for one in user.json("pending", cwd=folder)]


@pytest.mark.parametrize("start", ["code", "code/blog", ".", "a repository above"])
def test_it_recalls_and_files_where_the_agent_works(user, shop, blog, start):
    if start == "a repository above":
        user.git(shop.parent, "init")
        start = "code"
    user.run("remember", LESSON, cwd=shop)
    (shop / "src").mkdir()
    session = user.conversation(user.root / start)
    assert say(session, blog, ASKING) == ""
    say(session, blog, OTHER_RULE)
    assert LESSON in say(session, shop / "src", ASKING)
    say(session, shop, RULE)
    send(session, "SessionEnd")
    user.finish_jobs()
    assert [["pnpm" in body for body in queued(user, folder)] for folder in (shop, blog)] == [[True], [False]]
    assert "1 candidate" in user.conversation(shop).opening.message
    user.run("dispose", session.id, "c1=stored", "c2=stored", cwd=user.root / start)
    assert [len(user.json("list", cwd=folder)) for folder in (shop, blog, shop.parent)] == [2, 1, 0]


def test_a_repeat_is_judged_in_that_repository_and_distill_there_finds_the_session(user, shop, blog):
    user.run("remember", RULE, cwd=shop)
    session = user.conversation(shop.parent)
    say(session, shop, RULE)
    say(session, shop, OTHER_RULE)
    user.run("distill", cwd=blog)
    assert user.pending() == []
    user.run("distill", cwd=shop)
    assert ["ISO" in body for body in queued(user, shop)] == [True]


def test_its_pinned_records_come_once(user, shop):
    user.run("remember", LESSON, "--pin", cwd=shop)
    user.run("remember", "Answer in British English.", "--pin", cwd=shop)
    session = user.conversation(shop.parent)
    given = say(session, shop, ASKING) + say(session, shop, ASKING)
    assert (given.count("for three days"), given.count("British")) == (1, 1)


def test_a_file_brings_the_records_of_both_repositories(user):
    inner = user.new_repo("app/lib")
    (inner / "pay.py").touch()
    user.run("remember", "Amounts are in cents.", "--files", "pay.py", cwd=inner)
    user.run("remember", "Never patch the vendored copy.", "--files", "lib/pay.py")
    given = user.conversation().tool("Read", {"file_path": str(inner / "pay.py")}).context
    assert ("cents" in given, "vendored" in given) == (True, True)


def test_the_outer_repositorys_lessons_still_apply_in_a_nested_one(user):
    user.run("remember", LESSON)
    assert LESSON in say(user.conversation(), user.new_repo("app/lib"), ASKING)


def test_a_repository_that_is_off_gives_and_gets_nothing(user, shop):
    user.run("remember", LESSON, cwd=shop)
    user.set(off_folders=shop)
    session = user.conversation(shop.parent)
    assert say(session, shop, ASKING) + say(session, shop, RULE) == ""
    user.run("distill", "--all")
    assert user.pending() == []


def test_a_local_sessions_lessons_stay_in_its_own_project(user, shop, blog):
    user.set(local_folders=blog)
    say(user.conversation(blog), shop, RULE)
    user.run("distill", "--all")
    assert [len(queued(user, folder)) for folder in (blog, shop)] == [1, 0]
