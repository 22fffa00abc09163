"""Taking in a source: into the store, or onto the queue."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from memdesk.db import batches
from memdesk.model.activity import Session
from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError
from memdesk.model.records import MAX_BODY, MAX_TITLE, Record, derived_id
from memdesk.redact.redaction import redact, redact_record
from memdesk.review.propose import standing_session
from memdesk.runtime.runtime import Runtime
from memdesk.state import candidates, dispositions, sessions
from memdesk.state.database import Transaction
from memdesk.stores.protocol import Store
from memdesk.stores.sql.store import IdsTakenError
from memdesk.text.strings import shorten, title_of
from memdesk.transfer.entries import Entry, Progress, Report, Source
from memdesk.transfer.projects import Place, Placer
from memdesk.workspace import Workspace

PRESENT = "already in the store"
STANDARD_INPUT = "standard input"


def take_in(
    runtime: Runtime,
    workspace: Workspace,
    source: Source,
    receipt: Report,
    *,
    review: bool | None,
    place: Place,
    progress: Progress,
) -> None:
    """With `review` None, the queue gets what a model wrote and what an agent brings."""
    receipt.source = source.name
    barred = not workspace.may_review
    if barred and review is False:
        raise MemdeskError("An agent's import goes to the queue. Leave out --no-review, or run it yourself.")
    queued = barred or (source.unreviewed if review is None else review)
    placer = Placer(runtime, workspace, source, place, receipt)
    entries = source.entries if queued or not source.unreviewed else filter(None, map(_redacted, source.entries))
    writer, done = Queuer(runtime, workspace, receipt) if queued else Writer(runtime.store(workspace), receipt), 0
    writer.foresee(filter(None, map(Placer(runtime, workspace, source, place, Report()).place, source.cited)))
    for batch in batches(filter(None, map(placer.place, entries))):
        writer.write(batch)
        progress(done := done + len(batch), source.total)
    placer.finish()
    if receipt.queued and not receipt.dry_run:
        receipt.notice("Nothing on the queue is recalled until you store it. Review it with `memdesk`.")


def _redacted(entry: Entry) -> Entry | None:
    record = without_secrets(entry.record)
    return replace(entry, versions=(record,)) if record else None


def index_imported(runtime: Runtime, workspace: Workspace, receipt: Report, progress: Progress) -> None:
    """Keywords are indexed here, so that no prompt has to do it. Embedding follows in the background."""
    if not receipt.dry_run and (total := receipt.stored + receipt.updated):
        runtime.indexed(workspace).read_changes(lambda read: progress(read, max(read, total)))
        runtime.enqueue(workspace, "sync")


class Writer:
    """For one import. A record whose id is taken gets another, and the references to it follow."""

    def __init__(self, store: Store, receipt: Report) -> None:
        self._store, self._receipt = store, receipt
        self._renamed: dict[str, str] = {}

    def foresee(self, cited: Iterable[Entry]) -> None:
        """Settle these entries' ids before anything that refers to them is written."""
        for entry, stored in with_stored(self._store, cited):
            id = entry.record.id
            while stored and not _is_same_record(entry, stored) and _gist(_as_kept(entry, stored)) != _gist(stored):
                id = self._rename(id, entry)
                stored = self._store.get(id)

    def write(self, entries: Sequence[Entry]) -> None:
        store, receipt = self._store, self._receipt
        _tell_limits(store, entries, receipt)
        if self._renamed:
            entries = [replace(entry, versions=tuple(map(self._with_ids, entry.versions))) for entry in entries]
        try:
            added = 0 if receipt.dry_run else store.load([entry.versions for entry in entries])
        except IdsTakenError as taken:
            if any(entry.has_id and entry.record.id in taken.ids for entry in entries):
                receipt.notice("Some records have new ids, since another member's private records have theirs.")
            self._renamed |= {id: derived_id(id, store.identity) for id in taken.ids}
            self.write(entries)
        else:
            receipt.stored += added
            if added < len(entries):
                self._compare(entries, added)

    def _compare(self, entries: Sequence[Entry], added: int) -> None:
        """Some ids were there already. Those just added read back alike, so they are taken off the count."""
        alike, receipt = 0, self._receipt
        strangers = []
        present = self._store.get_all([entry.record.id for entry in entries])
        for entry in entries:
            record = entry.record
            if (stored := present.get(record.id)) is None:
                if not receipt.dry_run:
                    receipt.skip("removed from the store while it was being imported", record.title)
                present[record.id] = record
                receipt.stored += receipt.dry_run
            elif stored.content == record.content or stored.content == _as_kept(entry, stored).content:
                alike += 1
            elif _is_same_record(entry, stored):
                present[record.id] = _reconcile(self._store, entry, stored, receipt)
            else:
                self._rename(record.id, entry)
                strangers.append(entry)
        receipt.skip(PRESENT, times=max(alike - added, 0))
        if strangers:
            self.write(strangers)

    def _rename(self, id: str, entry: Entry) -> str:
        """To an id that the same line of the same file will be given again, whatever it has come to say."""
        record = entry.record
        return self._renamed.setdefault(id, derived_id(id, record.project, _file_of(record) or _gist(record)))

    def _id(self, id: str) -> str:
        while id in self._renamed:
            id = self._renamed[id]
        return id

    def _with_ids(self, record: Record) -> Record:
        successor = record.superseded_by and self._id(record.superseded_by)
        return replace(
            record, id=self._id(record.id), links=tuple(map(self._id, record.links)), superseded_by=successor
        )


def with_stored(store: Store, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Record | None]]:
    """Each with the record that has its id."""
    for batch in batches(entries):
        found = store.get_all([entry.record.id for entry in batch])
        yield from ((entry, found.get(entry.record.id)) for entry in batch)


def _is_same_record(entry: Entry, stored: Record) -> bool:
    """Two files may both number their lines from 1, so a bare id is no licence to overwrite."""
    record = entry.record
    if not entry.has_id or (entry.exact and record.created_at in (0, stored.created_at)):
        return True
    if entry.exact and any(version.content == stored.content for version in entry.versions):
        return True
    return record.project == stored.project and _file_of(record) is not None and _file_of(record) == _file_of(stored)


def _file_of(record: Record) -> str | None:
    """None for a pipe, which may be any file."""
    origin = record.origin or "an export"
    return None if origin.endswith(STANDARD_INPUT) else origin


def _gist(record: Record) -> tuple[object, ...]:
    """Its content, less what new ids would change."""
    return replace(record, links=(), superseded_by=None).content


def _as_kept(entry: Entry, stored: Record) -> Record:
    """What the source has no say in stays as it is in the store."""
    kept = [
        *(() if entry.has_visibility else ("visibility",)),
        *(() if entry.has_visibility or entry.record.agent else ("agent",)),
        *(() if entry.has_id else ("project",)),
        *(("status", "superseded_by", "pinned") if entry.key else ()),
    ]
    return replace(entry.record, **{name: getattr(stored, name) for name in kept})


def _reconcile(store: Store, entry: Entry, stored: Record, receipt: Report) -> Record:
    """Returns what is stored afterwards."""
    record = entry.record
    contents = [version.content for version in entry.versions]
    news: Sequence[Record] = ()
    if stored.content in contents and stored.version < record.version:
        news = entry.versions[len(contents) - contents[::-1].index(stored.content) :]
    elif not (entry.has_id or entry.key) or record.content in (old.content for old in store.history(record.id)):
        receipt.skip("changed here since, and kept as it is here", record.title)
    elif 0 < record.updated_at < stored.updated_at and (entry.exact or stored.version > 1):
        receipt.skip("changed in the source, but changed here later, and kept as it is here", record.title)
    else:
        news = [_as_kept(entry, stored)]
    receipt.updated += bool(news)
    for version in () if receipt.dry_run else news:
        stored = store.update(replace(version, version=stored.version))
    return stored


def _tell_limits(store: Store, entries: Sequence[Entry], receipt: Report) -> None:
    if "history" not in store.abilities and any(len(entry.versions) > 1 for entry in entries):
        receipt.notice(f"The {store.name} store cannot hold earlier versions, so each record has its latest alone.")
    if store.name == "postgresql" and any(version.author for entry in entries for version in entry.versions):
        receipt.notice("The postgresql store records your role as the author of every version.")
    if "privacy" not in store.abilities and any(entry.record.visibility != "team" for entry in entries):
        receipt.notice(f"The {store.name} store cannot hide private records from others who have access to it.")


class Queuer:
    """For one import. A candidate gets its record's id only when it is stored, so links to it go by its title."""

    def __init__(self, runtime: Runtime, workspace: Workspace, receipt: Report) -> None:
        self._runtime, self._workspace, self._receipt = runtime, workspace, receipt
        self._store = runtime.store(workspace)
        self._titles: dict[str, str] = {}

    def foresee(self, cited: Iterable[Entry]) -> None:
        for entry, stored in with_stored(self._store, cited):
            if not _is_present(entry.record, stored) and (draft := without_secrets(entry.record)):
                self._titles[draft.id] = draft.title

    def write(self, entries: Sequence[Entry]) -> None:
        runtime, receipt = self._runtime, self._receipt
        homes = {
            project: _session(runtime, self._workspace, project)
            for project in {entry.record.project for entry in entries}
        }
        found = with_stored(self._store, entries)
        drafts = [(entry, draft) for entry, stored in found if (draft := _draft(entry.record, stored, receipt))]
        with runtime.queue.transaction() as transaction:
            for project in {draft.project for _, draft in drafts}:
                sessions.add(transaction, homes[project])
            for entry, draft in drafts:
                links = tuple(self._titles.get(link, link) for link in draft.links)
                _add(transaction, _key(entry, draft), replace(draft, links=links), homes[draft.project], receipt)
            if receipt.dry_run:
                transaction.rollback()


def without_secrets(record: Record) -> Record | None:
    """None where nothing is left. A mask may be longer than what it hides."""
    links = tuple(filter(str.strip, map(redact, record.links)))
    clean = replace(redact_record(record), links=links, origin=redact(record.origin or "") or None)
    title = shorten(clean.title.strip(), MAX_TITLE) or title_of(clean.body)
    return replace(clean, title=title, body=shorten(clean.body, MAX_BODY)) if clean.body.strip() else None


def _session(runtime: Runtime, workspace: Workspace, key: str | None) -> Session:
    return standing_session(runtime.for_project(workspace, key) if key else workspace, runtime.now(), "import")


def _is_present(record: Record, stored: Record | None) -> bool:
    return stored is not None and stored.content == record.content


def _draft(record: Record, stored: Record | None, receipt: Report) -> Record | None:
    if record.status != "active":
        receipt.skip("archived or superseded, so not for review", record.title)
    elif _is_present(record, stored):
        receipt.skip(PRESENT)
    elif draft := without_secrets(record):
        return replace(draft, author=None, version=1, updated_at=0.0)
    else:
        receipt.skip("wholly marked private")
    return None


def _key(entry: Entry, draft: Record) -> str:
    """The note's identity, then its content: the first part finds what an earlier import made of the note."""
    content = replace(draft, project=None).content
    # An id that was derived stands for its project too, by a name that outlasts the project's key.
    family = derived_id(draft.id, entry.has_id and draft.project, None if entry.key or entry.exact else content)
    return f"import:{family}:{derived_id(content)}"


def _add(transaction: Transaction, key: str, draft: Record, home: Session, receipt: Report) -> None:
    family = key.rpartition(":")[0]
    earlier = candidates.with_key_prefix(transaction, f"{family}:")
    if twin := next((one for one in earlier if one.key == key), None):
        receipt.skip("already on the queue" if twin.status == "pending" else "already reviewed")
        return
    revises = None
    for one in earlier:
        if one.status == "pending":
            candidates.change(transaction, one.id, status="replaced")
        elif one.status == "stored" and (stored := dispositions.last_stored(transaction, one.id)):
            revises = stored.target
    candidate = Candidate(
        session=home.id,
        project=home.project,
        draft=draft,
        source="import",
        revises=revises,
        key=key,
        created_at=home.seen_at,
    )
    candidates.add(transaction, candidate)
    receipt.queued += 1
