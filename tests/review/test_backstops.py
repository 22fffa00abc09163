import pytest

DAY = 86_400


@pytest.fixture
def left(world):
    """A candidate that an ended session left."""
    talk = world.conversation()
    world.propose("Releases are cut on Tuesdays.", session=talk.id)
    talk.end()
    return talk.id


def offer(world, days_later=1):
    world.ahead += days_later * DAY
    return world.conversation().opening


def test_a_start_tells_the_user_alone_what_ended_sessions_left(world, left):
    opening = offer(world)
    assert "1 candidate" in opening.message
    assert "`memdesk`" in opening.message
    assert "Tuesdays" not in opening.printed
    assert opening.context == ""


def test_the_agent_is_nudged_only_under_agent_review(world, left):
    world.set(agent_review="true")
    opening = offer(world)
    assert "memdesk pending" in opening.context
    assert "Tuesdays" not in opening.printed


def test_no_offer_is_made_elsewhere_of_a_live_session_or_with_nudges_off(world, left):
    other = world.new_repo("other")
    world.propose("Still talking.", session=world.conversation(other).id, cwd=other)
    assert world.conversation(other).opening.printed == ""
    world.set(nudges="off")
    assert offer(world).printed == ""
    assert [candidate.offered_days for candidate in world.pending()] == [0, 0]


def test_a_run_that_nobody_watches_is_no_offer(world, left):
    world.conversation(CLAUDE_CODE_ENTRYPOINT="sdk-cli")
    assert world.pending()[0].offered_days == 0


def test_a_session_is_nudged_once_at_five_of_its_own(world):
    talk, messages = world.conversation(), []
    for number in range(7):
        world.propose(f"Lesson {number}.", session=talk.id)
        messages.append(talk.ask("go on").message)
    assert [bool(message) for message in messages] == [False] * 4 + [True, False, False]
    assert "5 candidates" in messages[4]


def test_the_cap_counts_days_with_an_offer(world, left):
    for days_later in (1, 0, 0, 40, 1, 1, 1, 1):
        offer(world, days_later)
    assert world.json("orphan-cap")["candidates"] == []
    offer(world)
    assert [one["id"] for one in world.json("orphan-cap")["candidates"]] == ["c1"]
    assert world.pending(), "a dry run changes nothing"
    world.run("orphan-cap", "--apply")
    assert world.pending() == []
    assert world.json("report")["dispositions"] == {"orphan cap": {"ignored": 1}}
    assert "nothing to undo" in world.refused("undo")


def test_the_cap_runs_off_the_stop_hook_and_reopening_starts_the_count_again(world, left):
    world.set(orphan_cap_days=2)
    offer(world)
    offer(world)
    world.conversation().answer("Done.")
    world.finish_jobs()
    assert world.pending() == []
    world.run("dispose", left, "--reopen", "c1", "it matters")
    offer(world)
    world.run("orphan-cap", "--apply")
    assert [candidate.offered_days for candidate in world.pending()] == [1]


@pytest.mark.parametrize("switch", ["setting", "file"])
def test_the_cap_has_an_off_switch(world, left, switch):
    world.set(orphan_cap_days=1, orphan_cap="off" if switch == "setting" else None)
    if switch == "file":
        (world.home / "ORPHAN_CAP_OFF").touch()
    offer(world)
    world.run("orphan-cap", "--apply")
    assert world.pending()


def test_reap_prunes_old_activity_and_keeps_candidates_records_and_totals(world, left):
    world.store("Stripe redelivers webhooks for three days, so dedupe on the event id.")
    assert world.conversation().ask("why does stripe redeliver webhooks, should we dedupe on the event id?").context
    world.conversation()
    assert not any(world.json("reap")["pruned"].values())
    before = world.json("report")["recall"], world.json("report", "--served")
    world.ahead += 400 * DAY
    receipt = world.json("reap")["pruned"]
    assert (receipt["servings"], receipt["empty sessions"]) == (1, 1)
    assert world.json("reap", "--apply")["pruned"] == receipt
    assert not any(world.json("reap")["pruned"].values())
    assert (world.json("report")["recall"], world.json("report", "--served")) == before
    assert (len(world.pending()), len(world.json("list"))) == (1, 1)
