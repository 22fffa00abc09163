"""Reading a reviewer's choice, checking it and working out its effects. Nothing is written here."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from memdesk.model.candidates import (
    LABEL,
    TEAM,
    Candidate,
    Choice,
    Cite,
    Disposition,
    Document,
    Ignore,
    RecordChange,
    Reopen,
    Store,
)
from memdesk.model.errors import ConflictError, MemdeskError
from memdesk.model.records import Record, check, derived_id, has_triggers
from memdesk.model.session_ids import short_id
from memdesk.redact.redaction import redact
from memdesk.review.documents import plan_addition, verify_target
from memdesk.review.records import inherit
from memdesk.runtime.runtime import Runtime
from memdesk.search.lookup import fetch
from memdesk.state import candidates, dispositions, sessions
from memdesk.state.database import Queue
from memdesk.team.guards import GUARD
from memdesk.team.store import is_shared
from memdesk.text.claims import wording
from memdesk.text.strings import one_line, storable
from memdesk.workspace import Workspace

_SYNTAX = (
    "cN=stored, stored:ID, stored:new, stored:team, supersedes:ID, documented:PATH#ANCHOR, ignored:WHY "
    "or ignored:covered:REF"
)


class Planner:
    """Plans what becomes of one candidate. Its `workspace` is in the candidate's project, wherever the reviewer is."""

    def __init__(self, runtime: Runtime, reviewer: Workspace, candidate: Candidate) -> None:
        if candidate.source == TEAM and reviewer.actor != "person":
            raise MemdeskError("Only a person may review a teammate's record. Ask the user to run `memdesk`.")
        self.candidate, self._queue = candidate, runtime.queue
        self.workspace = _workspace_for(runtime, reviewer, candidate)
        self.indexed, self.team = runtime.indexed(self.workspace), runtime.team(self.workspace)

    @property
    def host(self) -> str | None:
        """The agent in whose session the candidate was found."""
        return sessions.hosts_of(self._queue, [self.candidate.session]).get(self.candidate.session)

    def plan(self, choice: Choice) -> Disposition:
        candidate, workspace = self.candidate, self.workspace
        _check_status(candidate, choice)
        base = Disposition(
            candidate=candidate.id,
            outcome="ignored",
            actor=workspace.actor,
            title=candidate.draft.title,
            previous=candidate.status,
            folder=str(workspace.folder),
        )
        match choice:
            case Store() | Cite() if candidate.source == TEAM:
                return self._accept(choice, replace(base, outcome="stored", target=candidate.draft.id))
            case Store():
                return self._store(choice, replace(base, outcome="stored"))
            case Cite(reference):
                return self._cite(self._active_record(reference), replace(base, outcome="stored"))
            case Document(target, False):
                target = verify_target(workspace, target)
                return replace(base, outcome="documented", target=target, verified=f"{target} exists")
            case Document():
                workspace.require_on()
                target, change = plan_addition(workspace, choice.target, check(candidate.draft))
                verified = f"added to {target} in {workspace.root} and read back"
                return replace(base, outcome="documented", target=target, verified=verified, effects=(change,))
            case Ignore(reason, ""):
                return replace(base, reason=_clean_reason(reason))
            case Ignore(reason, reference):
                target = self._verify_reference(reference)
                return replace(base, reason=_clean_reason(reason), target=target, verified=f"{target} exists")
            case Reopen(reason):
                return replace(base, outcome="reopened", reason=_clean_reason(reason))

    def earlier_record(self) -> Record | None:
        """Return the record that storing the candidate created before it was reopened, if that is still active."""
        standing = dispositions.in_effect(self._queue, self.candidate.id)
        stored = [one for one in standing if one.outcome == "stored" and one.effects]
        record = self.indexed.store.get(stored[0].target) if stored else None
        return record if record and record.status == "active" else None

    def _accept(self, choice: Store | Cite, base: Disposition) -> Disposition:
        """Accept a teammate's record. The disposition itself says so, and nothing is written to a store."""
        id, key = self.candidate.draft.id, self.candidate.key or ""
        if (choice.record if isinstance(choice, Cite) else choice.supersedes) not in (None, id):
            raise MemdeskError("It is a teammate's record, so it is accepted as it is or ignored. Edit it afterwards.")
        if key.startswith(GUARD):
            return replace(base, verified=f"the guard of record {id} is accepted")
        if not (self.team and key.startswith(self.team.identity)):
            raise MemdeskError("It is from a team store that is not in use there. Set `team_store` back, or ignore it.")
        return replace(base, verified=f"record {id} of the team's {self.team.name} store is accepted")

    def may_supersede(self, old: Record, draft: Record) -> bool:
        """A private record does not retire one that the team reads, nor a team record a private pin or guard."""
        if draft.visibility == "team":
            return not ((old.pinned or old.guard) and self._would_disclose(old, draft))
        return not self.team or old.visibility != "team"

    def _would_disclose(self, old: Record, new: Record) -> bool:
        store = self.indexed.store
        return new.visibility == "team" and store.name != "sqlite" and not is_shared(store, old)

    def _store(self, choice: Store, base: Disposition) -> Disposition:
        self.workspace.require_on()
        candidate, project, store = self.candidate, self.workspace.project, self.indexed.store
        draft = check(replace(candidate.draft, visibility="team") if choice.team else candidate.draft)
        if choice.team and store.name == "sqlite":
            raise MemdeskError("There is no team store here. `memdesk init --team STORE` adds one.")
        # The id stays the same until the candidate is next settled, so that a retry meets what a failed try left.
        id = derived_id(draft.id, candidate.session, candidate.number, dispositions.latest(self._queue, candidate.id))
        record = replace(
            draft,
            id=id,
            project=project.key if draft.project in project.keys else draft.project,
            session=draft.session or candidate.session,
            origin=draft.origin or f"{candidate.source}, {candidate.label} of session {short_id(candidate.session)}",
        )
        old = self.earlier_record()
        same_words = old and (old.title, wording(old.body)) == (record.title, wording(record.body))
        if old and same_words and (old.visibility == "team" or not choice.team):
            return self._cite(old, base)
        if choice.supersedes and not (old and choice.supersedes == candidate.revises):
            old = self._active_record(choice.supersedes)
        if old and old.id == candidate.revises and not self.may_supersede(old, record):
            old = None
        changes = [RecordChange(before=None, after=self._with_triggers_of(old, record) if old else record)]
        verified = f"record {id} read back from {store.name}"
        if old:
            changes.append(RecordChange(before=old, after=replace(old, status="superseded", superseded_by=id)))
            verified += f", superseding {old.id}"
        return replace(base, target=id, verified=verified, effects=tuple(changes), store=store.identity)

    def _with_triggers_of(self, old: Record, new: Record) -> Record:
        if self._would_disclose(old, new):
            return new
        if has_triggers(new):  # No model will be asked for its triggers, so those written for the old one are kept.
            old = self.indexed.index.with_later_triggers(old)
        chosen = self.candidate.source == "person" or (self.candidate.edited and self.workspace.actor == "person")
        if old.guard and not (new.guard or chosen):  # Only a person decides which commands are held back.
            new = replace(new, commands=old.commands)
        return inherit(new, old)

    def _cite(self, record: Record, base: Disposition) -> Disposition:
        return replace(base, target=record.id, verified=f"record {record.id} exists in {self.indexed.store.name}")

    def _active_record(self, reference: str) -> Record:
        scope = self.workspace.scope(statuses=frozenset(), agent=self.candidate.draft.agent)
        record = fetch(self.indexed, reference, scope)
        if record.status != "active":
            status = f"{record.status} by {record.superseded_by}" if record.superseded_by else record.status
            raise MemdeskError(f"Record {record.id} is {status}. Name an active one, or `stored:new`.")
        return record

    def _verify_reference(self, reference: str) -> str:
        """Check the record or document that is said to cover the candidate, and return its id or `PATH#ANCHOR`."""
        if reference.startswith("§"):
            return verify_target(self.workspace, f"docs/development/CONVENTIONS.md#{reference}")
        if set(reference) & set("./#"):
            return verify_target(self.workspace, reference)
        return self._active_record(reference).id


def find_by_label(queue: Queue, workspace: Workspace, session: str, label: str, agent: str | None = None) -> Candidate:
    """Return the session's candidate with a label such as "c3"."""
    found = LABEL.fullmatch(label.strip())
    candidate = found and candidates.by_number(queue, session, int(found[1]))
    if not candidate or not visible_to(workspace, candidate, agent):
        raise MemdeskError(
            f'Session {short_id(session)} has no candidate "{one_line(label, 40)}". '
            f"`memdesk dispose {short_id(session)} --list` shows its pending ones."
        )
    return candidate


def parse_verdicts(
    queue: Queue,
    workspace: Workspace,
    session: str,
    words: Sequence[str],
    *,
    write: bool = False,
    agent: str | None = None,
) -> list[tuple[int, Choice]]:
    """Parse `cN=...` arguments into candidates' ids and choices. Loose words after `ignored:` join its reason."""
    joined: list[str] = []
    for word in words:
        if joined and "=ignored:" in joined[-1] and not re.match(r"[cC][0-9]+([=:]|$)", word):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    verdicts = []
    for argument in joined:
        label, equals, verdict = storable(argument).partition("=")
        if not equals:
            raise MemdeskError(f'"{one_line(argument, 60)}" is not a disposition. Write {_SYNTAX}.')
        candidate = find_by_label(queue, workspace, session, label, agent)
        verdicts.append((candidate.id, parse_choice(candidate, verdict, write=write)))
    return verdicts


def parse_choice(candidate: Candidate, verdict: str, *, write: bool = False) -> Choice:
    word, colon, detail = (part.strip() for part in verdict.partition(":"))
    match word.lower(), detail:
        case "stored", "" if not colon:
            return Store(supersedes=candidate.revises)
        case "stored", "team":
            return Store(supersedes=candidate.revises, team=True)
        case "stored", "new":
            return Store()
        case "stored", _ if detail:
            return Cite(detail)
        case "supersedes", _ if detail:
            return Store(supersedes=detail)
        case "documented", _ if detail:
            return Document(detail, write)
        case "ignored", _ if not detail.startswith("covered:"):
            return Ignore(detail)
        case "ignored", _ if reference := detail.removeprefix("covered:").strip():
            return Ignore(f"covered by {reference}", reference)
    raise MemdeskError(f'{candidate.label}: "{one_line(verdict, 60)}" is not a disposition. Write {_SYNTAX}.')


def visible_to(workspace: Workspace, candidate: Candidate, agent: str | None = None) -> bool:
    """Whether the caller may see the candidate. One that an agent proposed for itself is hidden from other agents.

    A teammate's record is hidden from all of them.
    """
    for_agent = candidate.source != TEAM and (candidate.draft.visibility != "agent" or candidate.draft.agent == agent)
    return workspace.actor == "person" or for_agent


def parse_reopening(queue: Queue, workspace: Workspace, session: str, words: Sequence[str]) -> list[tuple[int, Choice]]:
    """Read candidates' labels, followed by the reason for reopening them."""
    labels = list(takewhile(LABEL.fullmatch, words))
    choice = Reopen(" ".join(words[len(labels) :]))
    return [(find_by_label(queue, workspace, session, label).id, choice) for label in labels]


def _workspace_for(runtime: Runtime, reviewer: Workspace, candidate: Candidate) -> Workspace:
    """Move to the candidate's project, or to its own folder where that is `local` or the only checkout left."""
    session = sessions.get(runtime.queue, candidate.session)
    there = runtime.for_project(reviewer, candidate.project)
    own = reviewer.at(candidate.folder or (session.folder if session else there.folder))
    # A bare repository, or a checkout that is gone, has no documents to edit.
    only_checkout = there is not reviewer and not (there.folder / ".git").exists() and own.folder.is_dir()
    if (own.rule.local and not there.rule.local) or only_checkout:
        return own.at(own.folder, there.project)
    return there


def _check_status(candidate: Candidate, choice: Choice) -> None:
    name = f"{candidate.label} of session {short_id(candidate.session)}"
    if candidate.status == "replaced":
        raise ConflictError(f"{name} was replaced by a later candidate that revises it. Review that one.")
    if isinstance(choice, Reopen) and candidate.status == "pending":
        raise ConflictError(f"{name} is already pending, so there is nothing to reopen.")
    if not isinstance(choice, Reopen) and candidate.status != "pending":
        raise ConflictError(f"{name} is already {candidate.status}. To decide again, reopen it first.")


def _clean_reason(text: str) -> str:
    return one_line(redact(text), 500)
