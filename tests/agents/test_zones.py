"""Dates are those of the caller's zone, whatever the zone of the process that answers."""

import pytest

from memdesk.model.activity import ModelCall
from memdesk.model.records import parse_iso
from memdesk.state import spend

pytestmark = pytest.mark.keywords

EVENING = parse_iso("2026-07-14T22:30:00Z")


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Asia/Tokyo", 15),
        (":America/New_York", 14),
        ("JST-9", 15),
        ("UTC+12", 14),
        ("<+14>-14", 15),
        ("CET-1CEST,M3.5.0,M10.5.0/3", 15),
        ("CET-1", 14),
        ("", 14),
        ("Nowhere/Land", 14),
    ],
)
def test_a_record_is_listed_and_selected_by_the_callers_date(user, new_bot, zone, day):
    record = user.store("The logo is teal.", created_at=EVENING, updated_at=EVENING)
    date, next_date = f"2026-07-{day}", f"2026-07-{day + 1}"
    assert len(user.json("recall", "--since", date, "--until", next_date, TZ=zone)) == 1
    assert user.json("recall", "--since", next_date, TZ=zone) == user.json("recall", "--until", date, TZ=zone) == []
    assert len(user.json("recall", "--since", "2026-07-14T22:00Z", "--until", "2026-07-14T23:00Z", TZ=zone)) == 1
    assert date in user.run("list", TZ=zone).out
    assert new_bot(env={"TZ": zone})("memory_get", id=record.id)["updated"] == date


def test_todays_spend_is_what_was_spent_since_the_callers_midnight(user):
    user.runtime.now = lambda: EVENING
    for hours_ago in (1, 10, 20):
        at = EVENING - hours_ago * 3600
        spend.add_call(user.queue, ModelCall(session="s", purpose="capture", model="m", ok=True, at=at, cost=0.25))
    for zone, spent in (("Asia/Tokyo", 0.25), ("America/New_York", 0.5), ("Europe/London", 0.75), ("EET-2", 0)):
        assert user.json("quota", TZ=zone)["spent"] == user.json("report", TZ=zone)["spend"]["today"] == spent
