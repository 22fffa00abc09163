"""Each screen as text, at both sizes. After a deliberate change: pytest tests/console --snapshot-update"""

import re
import time

import pytest

from memdesk.claude import wiring
from memdesk.model.activity import Capture, ModelCall
from memdesk.queue import spending
from memdesk.recall.warming import refresh
from memdesk.review.choices import Document, Ignore, Store
from memdesk.review.dispose import dispose
from tests.console.driving import change, console, recall

NOON = 1_800_014_400.0
DAY = 86_400
SESSION, EARLIER = "7172bd20-0000", "09ac41e7-0000"
VIEWS = {
    "review": "",
    "editor": "e",
    "ignore": "I",
    "help": "?",
    "live": "2 k k",
    "store": "3",
    "served": "4",
    "sessions": "5",
    "timeline": "5 enter",
    "settled": "6",
}


@pytest.fixture
def scene(world, monkeypatch):
    def at(ago):
        world.resources.clock = lambda: NOON - ago

    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    wiring.write_settings(world.claude_dir / "settings.json", wiring.with_hooks({}))
    (world.repo / "payments.md").write_text("## Stripe webhooks\n\n- Check the signature of each Stripe webhook.\n")
    body = "Retry failed Stripe webhooks **three** times."
    retry = world.store(body, "Retry Stripe webhooks", id="m0001", tags=("stripe",), created_at=NOON - 9 * DAY)
    cents = world.store("Money is integer cents.", id="m0002", kind="convention", created_at=NOON - 20 * DAY)
    for days in (8, 5, 5, 2):
        at(days * DAY)
        recall(world, "which type for amounts?", cents, session=EARLIER)
    verdicts = {
        "The build is red today.": Ignore("true only for now"),
        "Refunds keep the fee.": Document("payments.md"),
    }
    for number, (text, choice) in enumerate((verdicts | {"Tag each release.": Store()}).items()):
        candidate = world.propose(text, session=EARLIER, id=f"d{number}", created_at=NOON - 30 * DAY)
        dispose(world.desk(), [(candidate.id, choice)])
    change(world, world.propose("Helm needs --atomic in staging.", session=EARLIER), offered_days=5, repeats=2)
    at(600)
    recall(world, "the stripe webhook failed again", retry, session=SESSION)
    at(500)
    recall(world, "thanks", session=SESSION)
    at(300)
    quote = "no, stripe resends for three days"
    revision = world.propose("Stripe redelivers failed webhooks for three days.", session=SESSION, kind="gotcha")
    change(world, revision, revises=retry.id, correction=True, evidence=quote, context=f"agent: I retry.\nyou: {quote}")
    world.propose("Use pnpm, not npm.", session=SESSION)
    with world.resources.queue.write() as db:
        spending.add_capture(
            db, Capture(session=SESSION, distiller="claude", characters=900, proposed=2, at=NOON - 290)
        )
    at(0)
    with world.resources.queue.write() as db:
        spending.add_call(
            db, ModelCall(session=SESSION, purpose="capture", model="haiku", cost=0.03, at=NOON - 2 * DAY)
        )
    refresh(world.desk())
    yield world
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("size", [(80, 24), (140, 32)], ids=["80x24", "140x32"])
async def test_screens(scene, size, snapshot):
    async with console(scene, size=size) as user:
        for name, keys in VIEWS.items():
            await user.press(*keys.split())
            # How alike two texts are is the model's business, and a scrollbar's ends are Textual's.
            screen = re.sub(r"\d\.\d\d alike", "0.00 alike", re.sub("[▁-▇]│", " │", user.screen))
            assert screen == snapshot(name=name)
            await user.press("escape", "1")


async def test_first_run(world, snapshot):
    async with console(world, size=(80, 24)) as user:
        await user.sees("Welcome")
        assert user.screen == snapshot
