"""The requests for tidying a store."""

from collections.abc import Sequence

from memdesk.api.requests import Request
from memdesk.api.results import Decision
from memdesk.model.tidy import Item, Remedy


class ListItems(Request[list[Item]]):
    """List what needs a decision, most harmful first.

    With `wait`, it first asks the model, where one may be called. Otherwise a job does.
    """

    limit: int
    widen: bool = False
    wait: bool = False


class FindItems(Request[list[Item]]):
    """Make an item of two records, in the order given, or list the items of one record alone."""

    references: Sequence[str]


class SettleItems(Request[list[Decision]]):
    """One undo takes it all back."""

    items: Sequence[Item]
    remedy: Remedy
