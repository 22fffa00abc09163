"""Vectros bills for searches and reads."""

import time

from memdesk.model.records import Scope


def test_polls_slow_down_while_nothing_happens(store, server, monkeypatch):
    now = [time.monotonic()]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    start, cursor, polls = now[0], "", 0
    while now[0] < start + 3600:
        cursor, polls = store.changes(cursor, 100).cursor, polls + 1
        now[0] += store.next_poll()
    assert polls < 10
    store.search("stripe webhooks", Scope(), 5, 30)
    assert store.next_poll() == 45
    now[0] += 3600
    server.add(title="News", body="From a teammate.")
    store.changes(cursor, 100)
    assert store.next_poll() == 45


def test_without_its_search_a_prompt_makes_no_request(member, server):
    lesson = "Stripe webhooks must be verified against the raw body."
    server.add(title="Stripe webhooks", body=lesson)
    member.set(vectros_search="off")
    session = member.conversation()
    member.finish_jobs()
    server.requests.clear()
    assert lesson in session.ask("How do I verify Stripe webhooks?").context
    assert member.json("search", "stripe") and server.requests == []
