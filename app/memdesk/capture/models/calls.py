"""The one way to call a model: within the budget, a few at a time, recorded, and backing off when it fails."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from functools import partial
from typing import Literal

from memdesk.capture.models.protocol import CHARS_PER_TOKEN, Json, Model, ModelError, Question, Usage, price_of
from memdesk.db.locks import BusyError, hold
from memdesk.desk import Desk
from memdesk.model.activity import ModelCall
from memdesk.model.errors import MemdeskError
from memdesk.queue import excerpts, marks, spending

Purpose = Literal["capture", "second pass"]

_AT_ONCE = 2
_ALLOWANCE = (3000, 2000)
"""Tokens in and out that a call may take beyond its question: the client's own prompt, the schema and the answer."""
_LARGEST_QUESTION = 80_000
_FIRST_PAUSE = {"login": 600, "limit": 900}
_LONGEST_PAUSE = {"offline": 600}
_LAST_SUCCESS = "model last answered"


class DeferredError(MemdeskError):
    """No call was made, and one may be later."""


class OverBudgetError(DeferredError):
    """The day's budget is spent."""


def ask(desk: Desk, model: Model, session: str, purpose: Purpose, question: Question, *, insist: bool = False) -> Json:
    """With `insist`, an earlier failure is no reason to wait. The budget always is."""
    check = partial(_check, desk, model, purpose, question, insist=insist)
    with _turn(desk, check, 3600 if purpose == "capture" else 1):
        try:
            answer = model.ask(question)
            if not question.accepts(answer.value):
                raise ModelError(
                    f"{model.name} gave no usable answer. It is tried again later.", "answer", answer.usage
                )
        except ModelError as error:
            _record(desk, model, session, purpose, error.usage, ok=False)
            raise _backed_off(desk, model, error) from None
        _record(desk, model, session, purpose, answer.usage, ok=True)
    return answer.value


def _check(desk: Desk, model: Model, purpose: Purpose, question: Question, *, insist: bool) -> bool:
    """Raises unless the call may be made. Says whether the budget also has room for another beside it."""
    budget, now = desk.settings.daily_budget, desk.now()
    with desk.queue.read() as db:
        spent, dearest = spending.spent_today(db, now), spending.dearest_today(db, now)
        pause = marks.get(db, f"back-off {model.route}", now)
        if purpose == "second pass" and (spent >= budget / 2 or excerpts.waiting(db)):
            raise DeferredError("Capture has first call on the budget.")

    def cost(characters: int) -> float:
        return max(price_of(model, characters / CHARS_PER_TOKEN + _ALLOWANCE[0], _ALLOWANCE[1]), dearest or 0)

    # The day's first is always made, or a small budget would keep its text waiting for ever.
    if spent >= budget or (spent and spent + cost(len(question.instructions + question.text)) > budget):
        raise OverBudgetError(
            f"The daily budget of ${budget:g} is spent. The text waits for tomorrow, or for a higher `daily_budget`."
        )
    if pause and not insist and 0 < pause["until"] - now <= pause["seconds"]:
        raise DeferredError("The model failed a short while ago.")
    return dearest is not None and spent + _AT_ONCE * cost(_LARGEST_QUESTION) <= budget


def _record(desk: Desk, model: Model, session: str, purpose: Purpose, usage: Usage, *, ok: bool) -> None:
    call = ModelCall(
        session=session,
        purpose=purpose,
        model=model.name,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost=usage.cost,
        ok=ok,
        at=desk.now(),
    )
    with desk.queue.write() as db:
        spending.add_call(db, call)
        if ok:
            marks.put(db, _LAST_SUCCESS, call.at)
            marks.remove(db, f"back-off {model.route}")


def _backed_off(desk: Desk, model: Model, error: ModelError) -> ModelError:
    """Each failure in a row doubles the pause."""
    key, now = f"back-off {model.route}", desk.now()
    with desk.queue.write() as db:
        before = (marks.get(db, key, now) or {}).get("seconds", 0)
        seconds = min(max(before * 2, _FIRST_PAUSE.get(error.cause, 60)), _LONGEST_PAUSE.get(error.cause, 7200))
        marks.put(db, key, {"until": now + seconds, "seconds": seconds}, now + 86_400)
        last = marks.get(db, _LAST_SUCCESS, now)
    when = f"{datetime.fromtimestamp(last).astimezone():%Y-%m-%d %H:%M}" if last else "none yet"
    return ModelError(f"{error} Nothing is lost. Last success: {when}.", error.cause, error.usage)


@contextmanager
def _turn(desk: Desk, check: Callable[[], bool], wait: float) -> Iterator[None]:
    """Holds one slot, or all of them where `check` finds no room for a call beside this one."""
    deadline = time.monotonic() + wait
    check()
    while True:
        with ExitStack() as held:
            slots = []
            for number in range(_AT_ONCE):
                with suppress(BusyError):
                    slot = held.enter_context(ExitStack())
                    slot.enter_context(hold(desk.home / "run" / f"model-{number}.lock", 0))
                    slots.append(slot)
            if slots and ((roomy := check()) or len(slots) == _AT_ONCE):
                for spare in slots[1:] if roomy else ():
                    spare.close()
                yield
                return
        if time.monotonic() > deadline:
            raise DeferredError("Other model calls are still running. Try again.")
        time.sleep(random.uniform(0.02, 0.1))  # Two that each held one slot must not meet again.
