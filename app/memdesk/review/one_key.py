"""Disposing with one key: what the preview showed is done, or else what it would have shown."""

from collections.abc import Sequence
from typing import Literal

from memdesk.desk import Desk
from memdesk.model.candidates import Disposition
from memdesk.queue import candidates
from memdesk.review.choices import Choice
from memdesk.review.dispose import dispose, require_reviewer
from memdesk.review.plans import desk_for
from memdesk.review.preview import plan_documenting, plan_storing

Wish = Choice | Literal["store", "document"]
"""A word leaves the details to be worked out."""


def decide(desk: Desk, wishes: Sequence[tuple[int, Wish]]) -> list[Disposition]:
    """One undo takes them all back."""
    require_reviewer(desk)
    return dispose(desk, [(id, _choice(desk, id, wish)) for id, wish in wishes], as_one=True)


def _choice(desk: Desk, id: int, wish: Wish) -> Choice:
    if not isinstance(wish, str):
        return wish
    with desk.queue.read() as db:
        candidate = candidates.require(db, id)
    plan = plan_storing if wish == "store" else plan_documenting
    return plan(desk_for(desk, candidate), candidate).choice
