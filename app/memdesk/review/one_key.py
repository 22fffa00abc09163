"""Disposing with one key: what the preview showed is done, or else what it would have shown."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from memdesk.desk import Desk
from memdesk.model.candidates import Disposition
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.queue import candidates
from memdesk.review.choices import Choice, Document, Store
from memdesk.review.dispose import dispose, require_reviewer
from memdesk.review.plans import desk_for
from memdesk.review.preview import plan_documenting, plan_storing

Wish = Choice | Literal["store", "document"]
"""A word leaves the details to be worked out."""


def decide(desk: Desk, wishes: Sequence[tuple[int, Wish]], drafts: Mapping[int, Record]) -> list[Disposition]:
    """One undo takes them all back. `drafts` holds the reviewer's edits, by candidate."""
    require_reviewer(desk)
    return dispose(desk, [(id, _choice(desk, id, wish, drafts.get(id))) for id, wish in wishes], as_one=True)


def _choice(desk: Desk, id: int, wish: Wish, draft: Record | None) -> Choice:
    if isinstance(wish, str):
        with desk.queue.read() as db:
            candidate = candidates.get(db, id)
        if candidate is None:
            raise MemdeskError("That candidate is no longer on the queue.")
        plan = plan_storing if wish == "store" else plan_documenting
        wish = plan(desk_for(desk, candidate), replace(candidate, draft=draft or candidate.draft)).choice
    return replace(wish, draft=draft) if isinstance(wish, Store | Document) else wish
