"""Merging, superseding, archiving and keeping records. Each is a disposition, so it is verified and can be undone."""

from collections.abc import Sequence
from dataclasses import replace

from memdesk.model.candidates import Disposition, RecordChange
from memdesk.model.errors import MemdeskError
from memdesk.model.records import LISTS, Record, has_triggers
from memdesk.model.tidy import Item, Remedy
from memdesk.review import records
from memdesk.runtime.runtime import Runtime
from memdesk.search.sync import IndexedStore
from memdesk.team.store import is_shared
from memdesk.text.strings import title_of
from memdesk.workspace import Workspace

_READERS = ("agent", "private", "team")
"""The visibilities, from the fewest readers to the most."""


def settle(runtime: Runtime, workspace: Workspace, items: Sequence[Item], remedy: Remedy) -> list[Disposition]:
    """Apply the remedy to each item, as one action. An item with a record that an earlier one changes is left open.

    Of two records, the first supersedes the second, and the second is archived.
    """
    if remedy == "archive":
        return records.archive(runtime, workspace, list(dict.fromkeys(item.records[-1] for item in items)))
    workspace.require_reviewer()
    indexed, wanted, changed = runtime.indexed(workspace), [], set[str]()
    for item in items:
        first = item.records[0]
        if remedy == "keep":
            kept = Disposition(
                outcome="kept", actor=workspace.actor, title=first.title, target=first.id, reason=item.id
            )
            wanted.append(kept)
        elif changed.isdisjoint(ids := {record.id for record in item.records}):
            changed |= ids
            wanted.append(_plan(indexed, workspace, item, remedy))
    return records.apply_together(runtime, workspace, wanted)


def _plan(indexed: IndexedStore, workspace: Workspace, item: Item, remedy: Remedy) -> Disposition:
    if len({record.id for record in item.records}) != 2:
        raise MemdeskError(f"It takes two records to {remedy}. Archive, edit or keep this one.")
    if retired := [record for record in item.records if record.status != "active"]:
        raise MemdeskError(f"Record {retired[0].id} is {retired[0].status} already. Name two active ones.")
    kept, other = item.merge_order if remedy == "merge" else item.records
    same_readers = _readers(indexed, kept) == _readers(indexed, other)
    _check_readers(kept, other, remedy, same=same_readers)
    ours, theirs = kept, other
    if has_triggers(kept) or has_triggers(other):  # The result has its own, so a model's would no longer count.
        ours, theirs = map(indexed.index.with_later_triggers, (kept, other))
    if remedy == "merge":
        after = _merged(ours, theirs, item.merged)
    else:
        after = records.inherit(ours, theirs) if same_readers else kept
    changes = [RecordChange(before=other, after=replace(other, status="superseded", superseded_by=kept.id))]
    if after != kept:
        changes.insert(0, records.checked_edit(workspace, kept, after))
    return Disposition(
        outcome="merged" if remedy == "merge" else "superseded",
        actor=workspace.actor,
        title=changes[0].after.title if remedy == "merge" else other.title,
        target=kept.id if remedy == "merge" else other.id,
        reason=f"with {other.id}" if remedy == "merge" else f"by {kept.id}",
        effects=tuple(changes),
    )


def _merged(kept: Record, other: Record, text: str) -> Record:
    """Combine the two, and link to the other record, which is how `show` finds its text and earlier versions."""
    other = replace(other, links=(*other.links, other.id))
    lists = {name: tuple(dict.fromkeys(getattr(kept, name) + getattr(other, name))) for name in LISTS}
    lists["links"] = tuple(link for link in lists["links"] if link != kept.id)
    origins = dict.fromkeys(part for one in (other, kept) if one.origin for part in one.origin.split("; "))
    has_own_title = not kept.body.startswith(kept.title.removesuffix("…"))
    return replace(
        kept,
        title=kept.title if has_own_title or not text else title_of(text),
        body=text or kept.body,
        pinned=kept.pinned or other.pinned,
        guard=kept.guard or other.guard,
        origin="; ".join(origins) or None,
        **lists,  # type: ignore[arg-type]
    )


def _readers(indexed: IndexedStore, record: Record) -> tuple[str, bool, str | None]:
    return record.visibility, is_shared(indexed.store, record), record.agent if record.visibility == "agent" else None


def _check_readers(kept: Record, other: Record, remedy: Remedy, *, same: bool) -> None:
    """Nobody may lose a lesson by this, and nothing of a private record may pass into a shared one."""
    fewer = _READERS.index(kept.visibility) < _READERS.index(other.visibility)
    if not same and (remedy == "merge" or fewer or kept.visibility == "agent"):
        only_one = ", but only one is in the team store" if kept.visibility == other.visibility == "team" else ""
        raise MemdeskError(
            f"{kept.id} is {kept.visibility} and {other.id} is {other.visibility}{only_one}, so their readers differ. "
            "Archive one of them, keep both, or give them the same readers first."
        )
    if kept.project and not other.project:
        raise MemdeskError(
            f"{other.id} applies in every project and {kept.id} in one. Keep both, archive one, or move one first."
        )
