"""Guards in a `store` that others write to. One holds a command back only if this home set or accepted it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from memdesk.model.records import Changes, Record, digest
from memdesk.state import candidates, key_values
from memdesk.state.database import Queue, Transaction
from memdesk.team.review import Inbox

GUARD = "team guard "
"""Starts the key of a candidate that asks about a guard in a shared `store`."""


def is_own_guard(queue: Queue | Transaction, record: Record) -> bool:
    """Whether this home set the guard of a record in a shared `store`, or the user accepted it."""
    key = _guard_key(record)
    asked = candidates.with_key(queue, key)
    return bool(key_values.get(queue, key, 0) or (asked and asked.status == "stored"))


def note_own_guards(queue: Queue, records: Iterable[Record]) -> None:
    for record in records:
        if record.guard:
            key_values.put(queue, _guard_key(replace(record, status="active")), True)


def ask_about_guards(queue: Queue, inbox: Inbox, guards: Sequence[Record]) -> None:
    """Queue each guard that the user has not been asked about. A guard of an unknown project is asked about here."""
    with queue.transaction() as transaction:
        for record in guards:
            if not (is_own_guard(transaction, record) or candidates.with_key(transaction, _guard_key(record))):
                inbox.projects.setdefault(record.project, inbox.projects[None])
                inbox.add(transaction, _guard_key(record), record, replace(record, guard=False, commands=()))


def withdraw_old_guards(queue: Queue, page: Changes) -> None:
    """Stop asking about the guards that this page changes or removes."""
    keys = dict.fromkeys(page.removed, "") | {one.id: _guard_key(one) for one in page.records}
    asked = (one for one in candidates.with_key_prefix(queue, GUARD) if one.status == "pending")
    if old := [one for one in asked if keys.get(one.draft.id, one.key) != one.key]:
        candidates.withdraw(queue, old)


def _guard_key(record: Record) -> str:
    return GUARD + digest(
        (record.guard and record.status == "active", record.commands, record.title, record.body, record.project), 32
    )
