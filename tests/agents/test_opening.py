"""An agent opens a record from the index of titles, and proposes one with its triggers."""

import pytest

pytestmark = pytest.mark.keywords

TITLE = "Refunds need a second approver " + "whenever the amount is large or the customer is new, " * 3
BODY = "Ask the finance channel."


@pytest.mark.parametrize("way", ["tool", "command", "sdk"])
def test_an_opened_record_is_not_injected_into_that_context_again(user, new_bot, way):
    user.store(BODY, TITLE, commands=("make refund",))
    session = user.conversation()
    [listed] = [line[2:].upper() for line in session.opening.context.splitlines() if line.endswith("…")]
    env = {"CLAUDE_CODE_SESSION_ID": session.id}
    for _ in range(2):
        if way == "command":
            assert user.json("show", listed, CLAUDECODE="1", **env)["body"] == BODY
        else:
            bot = new_bot(env=env) if way == "tool" else new_bot(session=session.id)
            assert bot("memory_get", id=listed)["body"] == BODY
    user.finish_jobs()
    assert [one["servings"] for one in user.json("report", "--served")] == [1]
    assert BODY not in session.tool("Bash", {"command": "make refund"}).context
    session.compact()
    assert BODY in session.tool("Bash", {"command": "make refund"}).context


def test_a_persons_look_is_no_serving(user):
    record = user.store(BODY, commands=("make refund",))
    session = user.conversation()
    user.run("show", record.id[:5])
    assert BODY in session.tool("Bash", {"command": "make refund"}).context


def test_a_shortened_title_that_fits_two_records_names_both(user, bot):
    ids = [user.store(BODY, TITLE + end).id for end in "ab"]
    assert all(id in bot.refused("memory_get", id=TITLE[:60] + "…") for id in ids)


def test_the_write_tool_takes_triggers_but_no_guard(user, bot):
    bot("memory_write", content=BODY, cues=["refund"], commands="make refund", errors="a, b", guard=True, pinned=True)
    [draft] = [one.draft for one in user.pending()]
    assert (draft.cues, draft.commands, draft.errors) == (("refund",), ("make refund",), ("a, b",))
    assert not draft.guard
    assert not draft.pinned
