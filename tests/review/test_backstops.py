import pytest

DAY = 86_400


@pytest.fixture
def left(user):
    """A candidate that an ended session left."""
    session = user.conversation()
    user.propose("Releases are cut on Tuesdays.", session=session.id)
    session.end()
    return session.id


def offer(user, days_later=1):
    user.ahead += days_later * DAY
    return user.conversation().opening


def test_a_start_tells_the_user_alone_what_ended_sessions_left(user, left):
    opening = offer(user)
    assert "1 candidate" in opening.message
    assert "`memdesk`" in opening.message
    assert "Tuesdays" not in opening.printed
    assert opening.context == ""


def test_the_agent_is_nudged_only_under_agent_review(user, left):
    user.set(agent_review="true")
    opening = offer(user)
    assert "memdesk pending" in opening.context
    assert "Tuesdays" not in opening.printed


def test_no_offer_is_made_elsewhere_of_a_live_session_or_with_nudges_off(user, left):
    other = user.new_repo("other")
    user.propose("Still talking.", session=user.conversation(other).id, cwd=other)
    assert user.conversation(other).opening.printed == ""
    user.set(nudges="off")
    assert offer(user).printed == ""
    assert [candidate.offered_days for candidate in user.pending()] == [0, 0]


def test_a_run_that_nobody_watches_is_no_offer(user, left):
    user.conversation(CLAUDE_CODE_ENTRYPOINT="sdk-cli")
    assert user.pending()[0].offered_days == 0


def test_a_session_is_nudged_once_at_five_of_its_own(user):
    session, messages = user.conversation(), []
    for number in range(7):
        user.propose(f"Lesson {number}.", session=session.id)
        messages.append(session.ask("go on").message)
    assert [bool(message) for message in messages] == [False] * 4 + [True, False, False]
    assert "5 candidates" in messages[4]


def test_the_cap_counts_days_with_an_offer(user, left):
    for days_later in (1, 0, 0, 40, 1, 1, 1, 1):
        offer(user, days_later)
    assert user.json("orphan-cap")["candidates"] == []
    offer(user)
    assert [one["id"] for one in user.json("orphan-cap")["candidates"]] == ["c1"]
    assert user.pending(), "a dry run changes nothing"
    user.run("orphan-cap", "--apply")
    assert user.pending() == []
    assert user.json("report")["dispositions"] == {"orphan cap": {"ignored": 1}}
    assert "nothing to undo" in user.refused("undo")


def test_the_cap_runs_off_the_stop_hook_and_reopening_starts_the_count_again(user, left):
    user.set(orphan_cap_days=2)
    offer(user)
    offer(user)
    user.conversation().answer("Done.")
    user.finish_jobs()
    assert user.pending() == []
    user.run("dispose", left, "--reopen", "c1", "it matters")
    offer(user)
    user.run("orphan-cap", "--apply")
    assert [candidate.offered_days for candidate in user.pending()] == [1]


@pytest.mark.parametrize("switch", ["setting", "file"])
def test_the_cap_has_an_off_switch(user, left, switch):
    user.set(orphan_cap_days=1, orphan_cap="off" if switch == "setting" else None)
    if switch == "file":
        (user.home / "ORPHAN_CAP_OFF").touch()
    offer(user)
    user.run("orphan-cap", "--apply")
    assert user.pending()


def test_reap_prunes_old_activity_and_keeps_candidates_records_and_totals(user, left):
    user.store("Stripe redelivers webhooks for three days, so dedupe on the event id.")
    assert user.conversation().ask("why does stripe redeliver webhooks, should we dedupe on the event id?").context
    user.conversation()
    assert not any(user.json("reap")["pruned"].values())
    before = user.json("report")["recall"], user.json("report", "--served")
    user.ahead += 400 * DAY
    receipt = user.json("reap")["pruned"]
    assert (receipt["servings"], receipt["empty sessions"]) == (1, 1)
    assert user.json("reap", "--apply")["pruned"] == receipt
    assert not any(user.json("reap")["pruned"].values())
    assert (user.json("report")["recall"], user.json("report", "--served")) == before
    assert (len(user.pending()), len(user.json("list"))) == (1, 1)
