"""Loading what Review's side pane shows: first the candidate, then what each key would do with it."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from memdesk.api import requests
from memdesk.api.worth import TryCandidate
from memdesk.console.review.preview import CandidateDetail, read_detail
from memdesk.console.workers import Backend
from memdesk.model.candidates import Action, Ignore, Preview
from memdesk.model.errors import MemdeskError
from memdesk.model.worth import Worth

Verb = Literal["store", "share", "document", "ignore"]


class Previewer:
    def __init__(
        self, backend: Backend, is_current: Callable[[int], bool], show: Callable[[CandidateDetail | str], object]
    ) -> None:
        """`show` is given the detail each time that more of it is known, or else why it cannot be read."""
        self._backend, self._is_current, self._show = backend, is_current, show
        self.detail: CandidateDetail | None = None

    async def load(self, id: int) -> None:
        """Show the candidate first. What `s` and `d` would do takes longer, so another worker adds it."""
        try:
            detail = await self._backend.run(read_detail, self._backend, id)
        except MemdeskError as error:
            self.detail = None
            self._show(str(error))
            return
        if not self._is_current(id):
            return
        if self.detail and self.detail.candidate == detail.candidate:
            detail.plans, detail.tried = self.detail.plans, self.detail.tried
        self.detail = detail
        self._show(detail)
        if detail.candidate.status == "pending":
            self._backend.start("plans", self._load_plans, detail)

    def plans_for(self, id: int) -> Preview | None:
        return self.detail.plans if self.detail and self.detail.candidate.id == id else None

    def tried_for(self, id: int) -> Worth | None:
        return self.detail.tried if self.detail and self.detail.candidate.id == id else None

    def action(self, verb: Verb, id: int) -> Action:
        """Return the choice that the preview shows or, if it shows none, the verb alone."""
        if verb == "ignore":
            return Ignore()
        if verb == "share" or not (plans := self.plans_for(id)):
            return verb
        plan = plans.storing if verb == "store" else plans.documenting
        return verb if isinstance(plan, str) else plan.choice

    async def _load_plans(self, detail: CandidateDetail) -> None:
        try:
            detail.plans = await self._backend.request(requests.PreviewCandidate(detail.candidate))
        except MemdeskError as error:
            detail.plans, detail.error = None, str(error)
        if self._is_shown(detail):
            self._show(detail)
            if detail.tried is None:
                self._backend.start("tried", self._load_tried, detail)

    async def _load_tried(self, detail: CandidateDetail) -> None:
        """It comes last and in a worker of its own, since no key depends on it."""
        from memdesk.console.worth import fetch_at_rest

        is_shown = partial(self._is_shown, detail)
        detail.tried = await fetch_at_rest(self._backend, TryCandidate(detail.candidate), is_shown)
        if self._is_shown(detail):
            self._show(detail)

    def _is_shown(self, detail: CandidateDetail) -> bool:
        return detail is self.detail and self._is_current(detail.candidate.id)
