"""Each screen as text, at both sizes. After a deliberate change: pytest tests/console --snapshot-update"""

import re
import time

import pytest

from memdesk.hosts.claude_code import settings as claude_settings
from memdesk.model.activity import Capture, ModelCall
from memdesk.model.candidates import Document, Ignore, Store
from memdesk.review.dispose import dispose
from memdesk.state import spend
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
    "teach": "2 k k w",
    "try": "2 greater_than_sign",
    "store": "3",
    "served": "4",
    "sessions": "5",
    "timeline": "5 enter",
    "settled": "6",
}


@pytest.fixture
def scene(user, monkeypatch):
    def at(ago):
        user.runtime.now = lambda: NOON - ago

    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    claude_settings.write_settings(user.claude_dir / "settings.json", claude_settings.with_hooks({}))
    (user.repo / "payments.md").write_text("## Stripe webhooks\n\n- Check the signature of each Stripe webhook.\n")
    body = "Retry failed Stripe webhooks **three** times."
    retry = user.store(
        body, "Retry Stripe webhooks", id="m0001", tags=("stripe",), cues=("stripe webhook",), created_at=NOON - 9 * DAY
    )
    cents = user.store("Money is integer cents.", id="m0002", kind="convention", created_at=NOON - 20 * DAY)
    for days in (8, 5, 5, 2):
        at(days * DAY)
        recall(user, "which type for amounts?", cents, session=EARLIER)
    verdicts = {
        "The build is red today.": Ignore("true only for now"),
        "Refunds keep the fee.": Document("payments.md"),
    }
    for number, (text, choice) in enumerate((verdicts | {"Tag each release.": Store()}).items()):
        candidate = user.propose(text, session=EARLIER, id=f"d{number}", created_at=NOON - 30 * DAY)
        dispose(*user.at(), [(candidate.id, choice)])
    change(user, user.propose("Helm needs --atomic in staging.", session=EARLIER), offered_days=5, repeats=2)
    at(600)
    recall(user, "the stripe webhook failed again", retry, session=SESSION)
    at(500)
    recall(user, "thanks", session=SESSION)
    at(300)
    quote = "no, stripe resends for three days"
    revision = user.propose(
        "Stripe redelivers failed webhooks for three days.", session=SESSION, kind="gotcha", files=("src/webhooks/**",)
    )
    change(user, revision, revises=retry.id, correction=True, evidence=quote, context=f"agent: I retry.\nyou: {quote}")
    user.propose("Use pnpm, not npm.", session=SESSION)
    with user.queue.write() as db:
        spend.add_capture(db, Capture(session=SESSION, distiller="claude", characters=900, proposed=2, at=NOON - 290))
    at(0)
    with user.queue.write() as db:
        spend.add_call(db, ModelCall(session=SESSION, purpose="capture", model="haiku", cost=0.03, at=NOON - 2 * DAY))
    user.run_job("refresh")
    yield user
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("size", [(80, 24), (140, 32)], ids=["80x24", "140x32"])
async def test_screens(scene, size, snapshot):
    async with console(scene, size=size) as driver:
        for name, keys in VIEWS.items():
            await driver.press(*keys.split())
            # How alike two texts are is the model's business, and a scrollbar's ends are Textual's.
            screen = re.sub(r"\d\.\d\d alike", "0.00 alike", re.sub("[▁-▇]│", " │", driver.screen))
            assert screen == snapshot(name=name)
            await driver.press("escape", "1")


async def test_first_run(user, snapshot):
    async with console(user, size=(80, 24)) as driver:
        await driver.sees("Welcome")
        assert driver.screen == snapshot
