"""Makes every model call: keeps to the daily budget, limits concurrency, records the cost and backs off."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal

from memdesk.db.files import hold_lock
from memdesk.llm.protocol import CHARS_PER_TOKEN, Json, Model, ModelError, Request, Usage, price_of
from memdesk.model.activity import ModelCall
from memdesk.model.errors import BusyError, MemdeskError
from memdesk.state import capture_progress, key_values, spend
from memdesk.state.database import Queue

Purpose = Literal["capture", "second pass"]

_MAX_CALLS = 2
_OVERHEAD = (3000, 2000)
"""Input and output tokens that a call may add to its request: the client's prompt, the schema and the response."""
_MAX_REQUEST_CHARS = 80_000
_FIRST_PAUSE = {"login": 600, "limit": 900}
_MAX_PAUSE = {"offline": 600}
_LAST_SUCCESS = "model last answered"
_SLOT_WAIT_SECONDS = {"capture": 3600, "second pass": 1}


class DeferredError(MemdeskError):
    """No call was made. One may be possible later."""


class OverBudgetError(DeferredError):
    """The day's budget is spent."""


@dataclass(frozen=True)
class ModelClient:
    """Calls one model on behalf of one session."""

    model: Model
    session: str
    queue: Queue
    daily_budget: float
    now: Callable[[], float]

    def ask(self, purpose: Purpose, request: Request, *, insist: bool = False) -> Json:
        """Return the model's answer. With `insist`, a recent failure does not defer the call; the budget still does."""
        with self._slot(purpose, request, insist):
            try:
                response = self.model.ask(request)
                if not request.accepts(response.value):
                    message = f"{self.model.name} gave no usable answer. It is tried again later."
                    raise ModelError(message, "answer", response.usage)
            except ModelError as error:
                self._record(purpose, error.usage, ok=False)
                raise self._back_off(error) from None
            self._record(purpose, response.usage, ok=True)
        return response.value

    @property
    def _back_off_key(self) -> str:
        return f"back-off {self.model.route}"

    def _check(self, purpose: Purpose, request: Request, insist: bool) -> bool:
        """Raise unless the call may be made. Returns whether the budget also has room for a second call beside it."""
        budget, now = self.daily_budget, self.now()
        spent, costliest = spend.spent_today(self.queue, now), spend.max_cost_today(self.queue, now)
        pause = key_values.get(self.queue, self._back_off_key, now)
        if purpose != "capture" and (spent >= budget / 2 or capture_progress.waiting_characters(self.queue)):
            raise DeferredError("The rest of today's budget is kept for capture.")

        def cost(characters: int) -> float:
            input_tokens = characters / CHARS_PER_TOKEN + _OVERHEAD[0]
            return max(price_of(self.model, input_tokens, _OVERHEAD[1]), costliest or 0)

        # The day's first call is always made, or a small budget would keep its text waiting for ever.
        if spent >= budget or (spent and spent + cost(len(request.instructions + request.text)) > budget):
            raise OverBudgetError(
                f"The daily budget of ${budget:g} is spent. "
                "The text waits for tomorrow, or for a higher `daily_budget`."
            )
        if pause and not insist and 0 < pause["until"] - now <= pause["seconds"]:
            raise DeferredError("The model failed a short while ago.")
        return costliest is not None and spent + _MAX_CALLS * cost(_MAX_REQUEST_CHARS) <= budget

    def _record(self, purpose: Purpose, usage: Usage, *, ok: bool) -> None:
        call = ModelCall(
            session=self.session, purpose=purpose, model=self.model.name, ok=ok, at=self.now(), **asdict(usage)
        )
        with self.queue.transaction() as transaction:
            spend.add_call(transaction, call)
            if ok:
                key_values.put(transaction, _LAST_SUCCESS, call.at)
                key_values.remove(transaction, self._back_off_key)

    def _back_off(self, error: ModelError) -> ModelError:
        """Pause further calls, twice as long for each failure in a row. Returns the error for the user."""
        now = self.now()
        with self.queue.transaction() as transaction:
            before = (key_values.get(transaction, self._back_off_key, now) or {}).get("seconds", 0)
            seconds = min(max(before * 2, _FIRST_PAUSE.get(error.cause, 60)), _MAX_PAUSE.get(error.cause, 7200))
            key_values.put(transaction, self._back_off_key, {"until": now + seconds, "seconds": seconds}, now + 86_400)
        last = key_values.get(self.queue, _LAST_SUCCESS, now)
        when = f"{datetime.fromtimestamp(last).astimezone():%Y-%m-%d %H:%M}" if last else "none yet"
        return ModelError(f"{error} Nothing is lost. Last success: {when}.", error.cause, error.usage)

    @contextmanager
    def _slot(self, purpose: Purpose, request: Request, insist: bool) -> Iterator[None]:
        """Hold one of the slots for model calls, or all of them if the budget has no room for a second call."""
        deadline = time.monotonic() + _SLOT_WAIT_SECONDS[purpose]
        self._check(purpose, request, insist)
        while True:
            with ExitStack() as held:
                slots = []
                for number in range(_MAX_CALLS):
                    with suppress(BusyError):
                        slot = held.enter_context(ExitStack())
                        slot.enter_context(hold_lock(self.queue.path.parent / "run" / f"model-{number}.lock", 0))
                        slots.append(slot)
                if slots and ((has_room := self._check(purpose, request, insist)) or len(slots) == _MAX_CALLS):
                    if has_room:
                        for spare in slots[1:]:
                            spare.close()
                    yield
                    return
            if time.monotonic() > deadline:
                raise DeferredError("Other model calls are still running. Try again.")
            time.sleep(random.uniform(0.02, 0.1))  # At random, so that two callers do not keep taking one slot each.
