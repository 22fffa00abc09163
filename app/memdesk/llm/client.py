"""Makes every model call: keeps to the daily budget, limits concurrency, records the cost and backs off."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import datetime, tzinfo
from typing import Literal

from memdesk.config.zones import zone_of
from memdesk.db.files import hold_lock
from memdesk.llm.answers import read_answer
from memdesk.llm.protocol import CHARS_PER_TOKEN, MAX_COST, Model, ModelError, Request, Usage, price_of
from memdesk.model.activity import ModelCall
from memdesk.model.errors import BusyError, MemdeskError
from memdesk.state import capture_progress, key_values, spend
from memdesk.state.database import Queue
from memdesk.text.json_values import Json
from memdesk.workspace import Workspace

Purpose = Literal["capture", "second pass", "triggers", "tidy"]

_MAX_CALLS = 2
_OVERHEAD = (3000, 2000)
"""Input and output tokens that a call may add to its request: the client's prompt, the schema and the response."""
_MAX_REQUEST_CHARS = 80_000
_SMALLEST_CONTEXT_CHARS = 4000
_CONTEXT_SECONDS = 3600
"""How long a request that did not fit limits later ones. The user may enlarge the context meanwhile."""
_FIRST_PAUSE = {"login": 600, "limit": 900}
_MAX_PAUSE = {"offline": 600}
_LAST_SUCCESS = "model last answered"
_SLOT_WAIT_SECONDS = {"capture": 3600, "second pass": 1, "triggers": 600, "tidy": 30}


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
    zone: tzinfo | None = None
    """The caller's, at whose midnight the budget begins anew."""

    def ask(self, purpose: Purpose, request: Request, *, insist: bool = False) -> Json:
        """Return the model's answer. With `insist`, a recent failure does not defer the call; the budget still does."""
        longest = key_values.get(self.queue, self._context_key, self.now())
        if longest and request.characters > longest:
            raise ModelError(f"The text does not fit the context of {self.model.name}. Enlarge that.", "too long")
        with self._slot(purpose, request, insist) as max_cost:
            request = replace(request, max_cost=max_cost)
            try:
                response = self.model.ask(request)
                if (answer := read_answer(response.value, request.properties)) is None:
                    message = f"{self.model.name} gave no usable answer. If this lasts, try a larger model."
                    raise ModelError(message, "answer", response.usage)
            except ModelError as error:
                usage = error.usage
                if error.cause == "timeout":  # No cost was reported, but the text was probably read and billed.
                    usage = Usage(cost=min(price_of(self.model, request.characters / CHARS_PER_TOKEN, 0), max_cost))
                self._record(purpose, usage, ok=False)
                raise self._after_failure(purpose, error, request) from None
            self._record(purpose, response.usage, ok=True)
        return answer

    @property
    def _context_key(self) -> str:
        return f"longest request {self.model.route} {self.model.name}"

    def _back_off_key(self, purpose: Purpose) -> str:
        """Each purpose pauses by itself, so that a model that fails at a pick still captures."""
        return f"back-off {self.model.route} {purpose}"

    def _check(self, purpose: Purpose, request: Request, insist: bool) -> bool:
        """Raise unless the call may be made. Returns whether the budget also has room for a second call beside it."""
        budget, now = self.daily_budget, self.now()
        spent, costliest = spend.spent_today(self.queue, now, self.zone), spend.max_cost_today(self.queue, now)
        pause = key_values.get(self.queue, self._back_off_key(purpose), now)
        if purpose != "capture" and (spent >= budget / 2 or capture_progress.waiting_characters(self.queue)):
            raise DeferredError("The rest of today's budget is kept for capture.")

        def cost(characters: int) -> float:
            input_tokens = characters / CHARS_PER_TOKEN + _OVERHEAD[0]
            return max(price_of(self.model, input_tokens, _OVERHEAD[1]), costliest or 0)

        # The day's first call is always made, or a small budget would keep its text waiting for ever.
        if spent >= budget or (spent and spent + cost(request.characters) > budget):
            raise OverBudgetError(
                f"The daily budget of ${budget:g} has no room for another call. "
                "The text waits for tomorrow, or for a higher `daily_budget`."
            )
        if pause and not insist and 0 < pause["until"] - now <= pause["seconds"]:
            raise DeferredError("The model failed a short while ago.")
        return costliest is not None and spent + MAX_COST + _MAX_CALLS * cost(_MAX_REQUEST_CHARS) <= budget

    def _record(self, purpose: Purpose, usage: Usage, *, ok: bool) -> None:
        call = ModelCall(
            session=self.session, purpose=purpose, model=self.model.name, ok=ok, at=self.now(), **asdict(usage)
        )
        with self.queue.transaction() as transaction:
            spend.add_call(transaction, call)
            if ok:
                key_values.put(transaction, _LAST_SUCCESS, call.at)
                key_values.remove(transaction, self._back_off_key(purpose))

    def _after_failure(self, purpose: Purpose, error: ModelError, request: Request) -> MemdeskError:
        """Return the error for the caller. One that is about this request alone pauses no other call."""
        if error.cause == "too dear":
            message = f"A call was stopped at ${request.max_cost:.2g}, the most that it could have of the daily budget."
            if request.max_cost < min(MAX_COST, self.daily_budget):
                return OverBudgetError(f"{message} The text waits for tomorrow, or for a higher `daily_budget`.")
            # No day has more room than this call had.
            error = ModelError(f"{message} Raise `daily_budget`, or choose a cheaper model.", "answer", error.usage)
        if error.cause == "too long":
            longest = max(int(request.characters * 0.7), _SMALLEST_CONTEXT_CHARS)
            key_values.put(self.queue, self._context_key, longest, self.now() + _CONTEXT_SECONDS)
        return error if error.cause in ("too long", "flagged") else self._back_off(purpose, error)

    def _back_off(self, purpose: Purpose, error: ModelError) -> ModelError:
        """Pause further calls, twice as long for each failure in a row. Returns the error for the user."""
        now = self.now()
        with self.queue.transaction() as transaction:
            before = (key_values.get(transaction, self._back_off_key(purpose), now) or {}).get("seconds", 0)
            seconds = min(max(before * 2, _FIRST_PAUSE.get(error.cause, 60)), _MAX_PAUSE.get(error.cause, 7200))
            key_values.put(
                transaction, self._back_off_key(purpose), {"until": now + seconds, "seconds": seconds}, now + 86_400
            )
        last = key_values.get(self.queue, _LAST_SUCCESS, now)
        when = f"{datetime.fromtimestamp(last, self.zone):%Y-%m-%d %H:%M}" if last else "none yet"
        return ModelError(f"{error} Nothing is lost. Last success: {when}.", error.cause, error.usage)

    @contextmanager
    def _slot(self, purpose: Purpose, request: Request, insist: bool) -> Iterator[float]:
        """Hold one of the slots for model calls, or all of them if the budget has no room for a second call.

        Yields the most that the call may cost: what is left of the day, less the most that a running call may cost.
        """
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
                    left = self.daily_budget - spend.spent_today(self.queue, self.now(), self.zone)
                    yield min(MAX_COST, left - MAX_COST * (_MAX_CALLS - len(slots)))
                    return
            if time.monotonic() > deadline:
                raise DeferredError("Other model calls are still running. Try again.")
            time.sleep(random.uniform(0.02, 0.1))  # At random, so that two callers do not keep taking one slot each.


def client_for(model: Model, workspace: Workspace, session: str, queue: Queue, now: Callable[[], float]) -> ModelClient:
    return ModelClient(model, session, queue, workspace.settings.daily_budget, now, zone_of(workspace.caller))
