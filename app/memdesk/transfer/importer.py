"""Importing a source, either into the store or onto the queue."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from memdesk.curate.pairs import describe_import
from memdesk.db import batches
from memdesk.local_records import LocalRecords
from memdesk.model.activity import Session
from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError
from memdesk.model.records import MAX_BODY, MAX_TITLE, Record, derived_id
from memdesk.redact.redaction import redact, redact_record
from memdesk.review.propose import project_session
from memdesk.runtime.runtime import Runtime
from memdesk.state import candidates, dispositions, origins, sessions
from memdesk.state.database import Transaction, sync_writes
from memdesk.stores.factory import without_password
from memdesk.stores.protocol import IdsTakenError, Store
from memdesk.team.guards import note_own_guards
from memdesk.text.strings import shorten, storable, title_of
from memdesk.transfer.entries import Entry, Progress, Report, Source
from memdesk.transfer.projects import Place, Placer
from memdesk.workspace import Workspace

ALREADY_STORED = "already in the store"
STANDARD_INPUT = "standard input"


def import_source(
    runtime: Runtime,
    workspace: Workspace,
    source: Source,
    report: Report,
    *,
    review: bool | None,
    place: Place,
    progress: Progress,
) -> None:
    """Import the source. With `review` None, it is queued if a model wrote it or an agent is importing it."""
    report.source = f"{report.source} and {source.name}" if report.source else source.name
    if review is False and not workspace.may_review:
        raise MemdeskError("An agent's import goes to the queue. Leave out --no-review, or run it yourself.")
    queued = not workspace.may_review or (source.unreviewed if review is None else review)
    placer = Placer(runtime, workspace, source, place, report)
    entries = source.entries
    if source.unreviewed and not queued:
        entries = (replace(one, versions=(clean,)) for one in entries if (clean := _without_secrets(one.record)))
    writer: _QueueWriter | Writer
    if queued:
        writer = _QueueWriter(runtime, workspace, report)
    else:
        writer = Writer(runtime.store(workspace), report, partial(_note_origins, runtime, workspace))
    done = 0
    writer.prepare(filter(None, map(Placer(runtime, workspace, source, place, Report()).place, source.referenced)))
    for batch in batches(filter(None, map(placer.place, entries))):
        writer.write([_as_agents(entry, report) for entry in batch] if workspace.actor == "agent" else batch)
        progress(done := done + len(batch), source.total)
    placer.finish()
    if report.queued and not report.dry_run:
        report.notice("Nothing on the queue is recalled until you store it. Review it with `memdesk`.")


def index_imported(runtime: Runtime, workspace: Workspace, report: Report, progress: Progress) -> None:
    """Index the keywords now, so that no prompt waits for it. Embedding follows in the background."""
    sync_writes()  # Every import ends here.
    if not report.dry_run and (total := report.stored + report.updated):
        runtime.indexed(workspace).read_changes(lambda read: progress(read, max(read, total)))
        for text in describe_import(runtime, workspace, total):
            report.notice(text)
        runtime.enqueue(workspace, "sync")
    if not report.dry_run and report.queued:
        runtime.enqueue(workspace, "rank")


def note_store(runtime: Runtime, workspace: Workspace, spec: str | None = None) -> None:
    """Note that records are copied to or from a store, by default the folder's, so that a purge looks there too."""
    if (store := runtime.store(workspace, spec)).identity.startswith(
        "postgresql"
    ):  # The others leave their traces in the home.
        origins.add_store(runtime.queue, store.identity, without_password(spec or workspace.settings.store))


def _as_agents(entry: Entry, report: Report) -> Entry:
    if entry.record.pinned or entry.record.guard:
        report.notice("Pins and guards were not imported, since only a person sets them. Ask the user to.")
    versions = tuple(replace(version, pinned=False, guard=False) for version in entry.versions)
    return replace(entry, versions=versions, by_agent=True)


def _note_origins(runtime: Runtime, workspace: Workspace, entries: Sequence[Entry]) -> None:
    """Note where the records come from, since a rule for that place also holds when they are copied onwards."""
    ids = defaultdict(list)
    for entry in entries:
        for path in filter(None, (workspace.folder, entry.path and entry.path.parent)):
            ids[storable(str(path))].append(entry.record.id)
    origins.add_import(runtime.queue, dict(ids))
    note_store(runtime, workspace)
    if runtime.store(workspace).identity != "sqlite":
        note_own_guards(runtime.queue, (entry.record for entry in entries))


class Writer:
    """Writes one import to a store. A record whose id is taken gets a new one, and links to it are updated."""

    def __init__(self, store: Store, report: Report, before_write: Callable[[Sequence[Entry]], object] = bool) -> None:
        self._store, self._report, self._before_write = store, report, before_write
        self._renamed: dict[str, str] = {}

    def prepare(self, referenced: Iterable[Entry]) -> None:
        """Decide these entries' ids before anything that links to them is written."""
        for entry, stored in _with_stored(self._store, referenced):
            id = entry.record.id
            while (
                stored and not _is_same_record(entry, stored) and _content(_merged(entry, stored)) != _content(stored)
            ):
                id = self._rename(id, entry)
                stored = self._store.get(id)

    def write(self, entries: Sequence[Entry]) -> None:
        store, report = self._store, self._report
        _report_store_limits(store, entries, report)
        if self._renamed:
            entries = [replace(entry, versions=tuple(map(self._with_ids, entry.versions))) for entry in entries]
        if not report.dry_run:
            self._before_write(entries)
        try:
            added = 0 if report.dry_run else store.load([entry.versions for entry in entries])
        except IdsTakenError as taken:
            if any(entry.has_id and entry.record.id in taken.ids for entry in entries):
                report.notice("Some records have new ids, since another member's private records have theirs.")
            self._renamed |= {id: derived_id(id, store.identity) for id in taken.ids}
            self.write(entries)
        else:
            report.stored += added
            if added < len(entries):
                self._merge_existing(entries, added)

    def _merge_existing(self, entries: Sequence[Entry], added: int) -> None:
        """Handle a batch in which some ids existed already. The `added` records also read back as unchanged."""
        unchanged, report = 0, self._report
        colliding = []
        present = self._store.get_all([entry.record.id for entry in entries])
        for entry in entries:
            record = entry.record
            if (stored := present.get(record.id)) is None:
                if not report.dry_run:
                    report.skip("removed from the store while it was being imported", record.title)
                present[record.id] = record
                report.stored += report.dry_run
            elif stored.content == record.content or stored.content == _merged(entry, stored).content:
                unchanged += 1
            elif _is_same_record(entry, stored):
                present[record.id] = _reconcile(self._store, entry, stored, report)
            else:
                self._rename(record.id, entry)
                colliding.append(entry)
        report.skip(ALREADY_STORED, times=max(unchanged - added, 0))
        if colliding:
            self.write(colliding)

    def _rename(self, id: str, entry: Entry) -> str:
        """Derive a new id that the same line of the same file gets again next time, even after an edit."""
        record = entry.record
        return self._renamed.setdefault(id, derived_id(id, record.project, _source_file(record) or _content(record)))

    def _id(self, id: str) -> str:
        while id in self._renamed:
            id = self._renamed[id]
        return id

    def _with_ids(self, record: Record) -> Record:
        successor = record.superseded_by and self._id(record.superseded_by)
        links = tuple(map(self._id, record.links))
        return replace(record, id=self._id(record.id), links=links, superseded_by=successor)


class _QueueWriter:
    """Queues one import. A candidate gets its record id only when stored, so links to it use its title."""

    def __init__(self, runtime: Runtime, workspace: Workspace, report: Report) -> None:
        self._runtime, self._workspace, self._report = runtime, workspace, report
        self._store = runtime.store(workspace)
        self._local = LocalRecords(runtime.queue, workspace)
        self._titles: dict[str, str] = {}

    def prepare(self, referenced: Iterable[Entry]) -> None:
        for entry, stored in _with_stored(self._store, referenced):
            is_stored = stored and stored.content == entry.record.content
            if not is_stored and (draft := _without_secrets(entry.record)):
                self._titles[draft.id] = draft.title

    def write(self, entries: Sequence[Entry]) -> None:
        session_of = {key: self._session(key) for key in {entry.record.project for entry in entries}}
        found = _with_stored(self._store, entries)
        drafts = [(entry, draft) for entry, stored in found if (draft := self._draft(entry, stored))]
        with self._runtime.queue.transaction() as transaction:
            for project in {draft.project for _, draft in drafts}:
                sessions.add(transaction, session_of[project])
            for entry, draft in drafts:
                linked = replace(draft, links=tuple(self._titles.get(link, link) for link in draft.links))
                key, session = _candidate_key(entry, draft), session_of[draft.project]
                _enqueue(transaction, key, linked, session, self._local_folder(entry), self._report)
            if self._report.dry_run:
                transaction.rollback()

    def _local_folder(self, entry: Entry) -> str:
        """Return the `local` folder that the entry was read from, if any, so that storing it follows that rule."""
        return str(entry.path.parent) if entry.path and self._local.is_local_path(entry.path) else ""

    def _session(self, project: str | None) -> Session:
        workspace = self._runtime.for_project(self._workspace, project) if project else self._workspace
        return project_session(workspace, self._runtime.now(), "import")

    def _draft(self, entry: Entry, stored: Record | None) -> Record | None:
        record = entry.record
        if record.status != "active":
            self._report.skip("archived or superseded, so not for review", record.title)
        elif stored and stored.content == (_merged(entry, stored) if entry.by_agent else record).content:
            self._report.skip(ALREADY_STORED)
        elif draft := _without_secrets(record):
            return replace(draft, author=None, version=1, updated_at=0.0)
        else:
            self._report.skip("wholly marked private")
        return None


def _with_stored(store: Store, entries: Iterable[Entry]) -> Iterator[tuple[Entry, Record | None]]:
    """Pair each entry with the stored record that has its id."""
    for batch in batches(entries):
        found = store.get_all([entry.record.id for entry in batch])
        yield from ((entry, found.get(entry.record.id)) for entry in batch)


def _is_same_record(entry: Entry, stored: Record) -> bool:
    """An equal id is not enough to overwrite a record, since two files may both number their lines from 1."""
    record = entry.record
    if not entry.has_id or (entry.exact and record.created_at in (0, stored.created_at)):
        return True
    if entry.exact and any(version.content == stored.content for version in entry.versions):
        return True
    return (
        record.project == stored.project
        and _source_file(record) is not None
        and _source_file(record) == _source_file(stored)
    )


def _source_file(record: Record) -> str | None:
    """Return the record's origin, or None for a pipe, which could be any file."""
    origin = record.origin or "an export"
    return None if origin.endswith(STANDARD_INPUT) else origin


def _content(record: Record) -> tuple[object, ...]:
    """Return the record's content without its links, which new ids would change."""
    return replace(record, links=(), superseded_by=None).content


def _merged(entry: Entry, stored: Record) -> Record:
    """Return the entry's record, with the stored values of the fields that the source does not give."""
    kept = [
        *(() if entry.has_visibility else ("visibility",)),
        *(() if entry.has_visibility or entry.record.agent else ("agent",)),
        *(() if entry.has_id else ("project",)),
        *(("status", "superseded_by", "pinned") if entry.key else ()),
        *(name for name in ("cues", "commands", "errors", "guard") if entry.key and not getattr(entry.record, name)),
        *(("pinned", "guard") if entry.by_agent else ()),
        *(("commands",) if entry.by_agent and stored.guard else ()),
    ]
    return replace(entry.record, **{name: getattr(stored, name) for name in kept})


def _reconcile(store: Store, entry: Entry, stored: Record, report: Report) -> Record:
    """Update the stored record from the entry, unless it has newer local changes. Return what is then stored."""
    record = entry.record
    contents = [version.content for version in entry.versions]
    updates: Sequence[Record] = ()
    if stored.content in contents and stored.version < record.version:
        updates = entry.versions[len(contents) - contents[::-1].index(stored.content) :]
    elif not (entry.has_id or entry.key) or record.content in (old.content for old in store.history(record.id)):
        report.skip("changed here since, and kept as it is here", record.title)
    elif 0 < max(record.updated_at, entry.modified) < stored.updated_at and (entry.exact or stored.version > 1):
        report.skip("changed in the source, but changed here later, and kept as it is here", record.title)
    else:
        updates = [_merged(entry, stored)]
    report.updated += bool(updates)
    if not report.dry_run:
        for version in updates:
            stored = store.update(replace(version, version=stored.version))
    return stored


def _report_store_limits(store: Store, entries: Sequence[Entry], report: Report) -> None:
    if "history" not in store.abilities and any(len(entry.versions) > 1 for entry in entries):
        report.notice(f"The {store.name} store cannot hold earlier versions, so only the latest was imported.")
    if store.name == "postgresql" and any(version.author for entry in entries for version in entry.versions):
        report.notice("The postgresql store records your role as the author of every version.")
    if store.name == "vault" and any(one.record.author and one.record.visibility != "team" for one in entries):
        report.notice("The vault records your git address as the author of every private record.")
    if "privacy" not in store.abilities and any(entry.record.visibility != "team" for entry in entries):
        report.notice(f"The {store.name} store cannot hide private records from others who have access to it.")


def _without_secrets(record: Record) -> Record | None:
    """Redact the record, or return None if nothing is left. Masks can lengthen the text, so it is cut again."""
    links = tuple(filter(str.strip, map(redact, record.links)))
    clean = replace(redact_record(record), links=links, origin=redact(record.origin or "") or None)
    title = shorten(clean.title.strip(), MAX_TITLE) or title_of(clean.body)
    clean = replace(clean, title=title, body=shorten(clean.body, MAX_BODY), guard=clean.guard and bool(clean.commands))
    return clean if clean.body.strip() else None


def _candidate_key(entry: Entry, draft: Record) -> str:
    """Return `import:<identity>:<content>`. The identity finds the candidates of earlier imports of the same note."""
    content = replace(draft, project=None).content
    # A derived id already covers the project, and does not change when the project's key does.
    identity = derived_id(draft.id, entry.has_id and draft.project, None if entry.key or entry.exact else content)
    return f"import:{identity}:{derived_id(content)}"


def _enqueue(transaction: Transaction, key: str, draft: Record, session: Session, folder: str, report: Report) -> None:
    earlier = candidates.with_key_prefix(transaction, key.rpartition(":")[0] + ":")
    if same := next((one for one in earlier if one.key == key), None):
        report.skip("already on the queue" if same.status == "pending" else "already reviewed")
        return
    revises = None
    for one in earlier:
        if one.status == "pending":
            candidates.change(transaction, one.id, status="replaced")
        elif one.status == "stored" and (stored := dispositions.last_stored(transaction, one.id)):
            revises = stored.target
    candidate = Candidate(
        session=session.id,
        project=session.project,
        folder=folder,
        draft=draft,
        source="import",
        revises=revises,
        key=key,
        created_at=session.seen_at,
    )
    candidates.add(transaction, candidate)
    report.queued += 1
