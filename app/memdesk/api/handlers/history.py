"""Requests about past sessions."""

from dataclasses import replace

from memdesk.api import history
from memdesk.history import erasing, lookup
from memdesk.history.following import follow
from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError
from memdesk.model.history import MAX_QUERY, MAX_TEXT, Filters, Found, Passage
from memdesk.review import propose
from memdesk.runtime.runtime import Runtime
from memdesk.search.lookup import fetch
from memdesk.state import origins, sessions
from memdesk.text.strings import one_line, shorten, storable, title_of
from memdesk.workspace import Workspace

_WAIT_SECONDS = 20


def search_history(runtime: Runtime, workspace: Workspace, request: history.SearchHistory) -> Found:
    lookup.require_history(workspace)
    filters, notes = request.filters, []
    if request.wait is not None and not follow(runtime, workspace, request.wait):
        notes.append("Past sessions are still being indexed, so some may be missing.")
    if not workspace.settings.capture:
        notes.append("Capture is paused, so nothing new is indexed.")
    elif not (workspace.rule.capture or workspace.rule.off):
        notes.append("This folder is in `no_capture_folders`, so its sessions are left out.")
    if filters.file:
        filters = replace(filters, file=propose.relative_to_root(workspace, [storable(filters.file)])[0])
    found = lookup.search(runtime, workspace, storable(request.query), filters, request.limit, typing=request.typing)
    return Found(found.passages, found.notes + notes)


def read_history(runtime: Runtime, workspace: Workspace, request: history.ReadHistory) -> tuple[list[Passage], int]:
    if ":" not in request.reference:  # No search has listed it, so it may be new.
        follow(runtime, workspace, _WAIT_SECONDS)
    return lookup.around(runtime, workspace, storable(request.reference), request.turns)


def find_source(runtime: Runtime, workspace: Workspace, request: history.FindSource) -> tuple[str, str]:
    """Take the turn that holds the quote, or else the one of its session that is most like the record."""
    scope = workspace.scope(widen=workspace.actor == "person", statuses=frozenset())
    record = fetch(runtime.indexed(workspace), request.record, scope)
    session, quote = next(iter(origins.quotes(runtime.queue, [record.id])), (record.session, ""))
    if not session or session.endswith("-notes"):
        raise MemdeskError("This record did not come from a conversation.")
    follow(runtime, workspace, _WAIT_SECONDS)
    passages, _ = lookup.around(runtime, workspace, session, lookup.WHOLE_SESSION)
    words = " ".join(quote.split())
    holding = [one for one in passages if words and words in " ".join(one.text.split())]
    query = (quote or record.body)[:MAX_QUERY].replace('"', " ")
    found = holding or lookup.search(runtime, workspace, query, Filters(session=session), 1).passages or passages
    return found[0].id, quote


def propose_passage(runtime: Runtime, workspace: Workspace, request: history.ProposePassage) -> Candidate:
    [passage], _ = lookup.around(runtime, workspace, request.reference, 0)
    known = sessions.get(runtime.queue, passage.session.id)
    there = runtime.for_session(workspace, known, asker="user") if known else workspace.at(passage.session.folder)
    text = shorten(passage.text, MAX_TEXT)
    record = propose.draft(there, text, title=one_line(text, 80) if len(title_of(text).split()) < 3 else None)
    if not known:
        past = replace(there.new_session(passage.session.id, passage.turn.at), host=passage.session.host)
        sessions.add_backfilled(runtime.queue, replace(past, ended_at=passage.turn.at))
    return propose.propose(runtime, there, record, session=passage.session.id, evidence=text.removesuffix("…"))


def erase_history(runtime: Runtime, workspace: Workspace, request: history.EraseHistory) -> tuple[int, int]:
    return erasing.erase(runtime, workspace, request.filters, apply=request.apply)
