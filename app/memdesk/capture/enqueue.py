"""Adds new lessons to the queue, in the same transaction that marks their text as captured."""

import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from memdesk.capture.dedupe import Deduplicator
from memdesk.capture.distillers.protocol import Distilled
from memdesk.capture.repeats import Counts, sightings
from memdesk.db.files import hold_lock
from memdesk.model.activity import Capture
from memdesk.model.candidates import SCRIPT_SUFFIX, Candidate, Disposition
from memdesk.model.conversation import Excerpt, Turn
from memdesk.model.session_ids import short_id
from memdesk.review.journal import reviewing
from memdesk.runtime.runtime import Runtime
from memdesk.state import candidates, capture_progress, dispositions, spend
from memdesk.state.database import Transaction
from memdesk.workspace import Workspace


@contextmanager
def enqueue(
    runtime: Runtime, workspace: Workspace, session: str, distilled: Distilled, excerpt: Excerpt
) -> Iterator[tuple[Transaction, Capture]]:
    """Put the new lessons on the queue. Yields the open transaction, in which the caller marks their text as done."""
    queue, now, seen = runtime.queue, runtime.now(), sightings(workspace, session, excerpt)
    # Sessions take turns, so that two which learn the same lesson at once make one candidate.
    lock = runtime.home / "run" / "sifting.lock"
    if distilled.withdrawn:
        with hold_lock(lock, 600), reviewing(runtime, workspace), queue.transaction() as transaction:
            _withdraw(transaction, distilled.withdrawn)
    with ExitStack() as held:
        if distilled.findings or seen:
            held.enter_context(hold_lock(lock, 600))
        counts = Counts(queue, session, seen, now)
        findings = counts.merge(distilled.findings)
        by_project: dict[str, Deduplicator] = {}
        for key, finding in findings.items():
            if (project := finding.candidate.project) not in by_project:
                there = workspace.at(finding.candidate.folder or workspace.folder)
                by_project[project] = Deduplicator(queue, runtime.indexed(there), there, session)
            by_project[project].add(key, finding)
        fresh = {key: new for lessons in by_project.values() for key, new in lessons.new.items()}
        replaced = {key: id for lessons in by_project.values() for key, id in lessons.replaced.items()}
        repeated = [id for lessons in by_project.values() for id in lessons.repeated]
        same = {key: id for lessons in by_project.values() for key, id in lessons.same.items()}
        if repeated or replaced or counts.has_candidates:
            held.enter_context(reviewing(runtime, workspace))
        transaction = held.enter_context(queue.transaction())
        for old in _untouched(transaction, replaced.values()):
            candidates.change(transaction, old.id, status="replaced")
        for old in _unclaimed(transaction, repeated):
            _count_repeat(transaction, session, old, now)
            if old.scripted and any(old.id in lessons.said_by_user for lessons in by_project.values()):
                candidates.change(transaction, old.id, source=old.source.removesuffix(SCRIPT_SUFFIX))
        added = {}
        for key, new in fresh.items():
            at = round(min(findings[key].turn.at or now, now), 3)  # When it was said, which may be long ago.
            dated = replace(new, draft=replace(new.draft, created_at=at), created_at=at)
            added[key] = candidates.add(transaction, dated).id
        met = counts.save(transaction, same | added, now + workspace.settings.activity_days * 86_400)
        for old in _unclaimed(transaction, met):
            if old.status in ("pending", "ignored") and not old.relapse:  # Those sessions may have lacked the record.
                _count_repeat(transaction, session, old, now, met[old.id])
        for old in _unclaimed(transaction, same.values()):
            if old.relapse and old.session != session:  # A settled one counts too: see `reports.relapses`.
                capture_progress.add_sighting(transaction, old.id, session)
        capture = Capture(
            session=session,
            distiller=distilled.distiller,
            characters=excerpt.characters,
            proposed=len(added),
            folded=len(repeated),
            dropped=distilled.dropped + sum(lessons.dropped for lessons in by_project.values()),
            at=now,
        )
        if capture.characters:
            spend.add_capture(transaction, capture)
        if distilled.open_turns is not None:
            _save_open_lessons(transaction, session, distilled, added, replaced)
        yield transaction, capture


def withdraw_rewound(
    runtime: Runtime, workspace: Workspace, session: str, rewound: Sequence[Turn], excerpt: Excerpt
) -> None:
    """Withdraw the session's candidates that quote a rewound turn, unless the excerpt has the same words."""

    def quotes(candidate: Candidate, turns: Sequence[Turn]) -> bool:
        return any(candidate.evidence in text for turn in turns for text in (turn.text, turn.command))

    queue, standing = runtime.queue, [*excerpt.earlier, *excerpt.turns]
    pending = candidates.pending(queue, session=session) if rewound else []
    distilled = [one for one in pending if one.evidence and one.source not in ("person", "agent")]
    if ids := [one.id for one in distilled if quotes(one, rewound) and not quotes(one, standing)]:
        state = capture_progress.get(queue, session)
        displaced = {id: state.displaced.get(key) for key, (_, id) in state.made.items()}
        lock = runtime.home / "run" / "sifting.lock"
        with hold_lock(lock, 600), reviewing(runtime, workspace), queue.transaction() as transaction:
            _withdraw(transaction, {id: displaced.get(id) for id in ids})


def _withdraw(transaction: Transaction, withdrawn: Mapping[int, int | None]) -> None:
    """Withdraw candidates, and restore those that they replaced. Safe to repeat."""
    for old in _untouched(transaction, withdrawn):
        if old.repeats == 1:
            candidates.change(transaction, old.id, status="replaced")
            older = candidates.get(transaction, withdrawn[old.id] or 0)
            # A purged candidate also has the status "replaced", but no project.
            if older and older.status == "replaced" and older.draft.project:
                candidates.change(transaction, older.id, status="pending")


def _save_open_lessons(
    transaction: Transaction, session: str, distilled: Distilled, added: dict[str, int], replaced: dict[str, int]
) -> None:
    """Note which candidate each open lesson became, so that the next excerpt can withdraw it."""
    state = capture_progress.get(transaction, session)
    ids = {key: id for key, (_, id) in state.made.items()} | added
    made = {key: (turn, ids.get(key)) for key, turn in distilled.open_lessons.items()}
    displaced = {key: id for key, id in (state.displaced | replaced).items() if key in made}
    capture_progress.change(transaction, session, open_turns=distilled.open_turns, made=made, displaced=displaced)


def _count_repeat(transaction: Transaction, session: str, old: Candidate, now: float, met: Sequence[str] = ()) -> None:
    """Count the session, and any others that the candidate was `met` in. Reopen it if the orphan cap ignored it."""
    if new := sum(capture_progress.add_sighting(transaction, old.id, id) for id in {session, *met} - {old.session}):
        candidates.change(transaction, old.id, repeats=old.repeats + new)
    if old.status == "ignored" and dispositions.in_effect(transaction, old.id)[0].actor == "orphan cap":
        reopened = Disposition(
            candidate=old.id,
            outcome="reopened",
            actor="capture",
            title=old.draft.title,
            reason=f"came up again in session {short_id(session)}",
            previous="ignored",
            batch=secrets.token_hex(8),
            at=now,
        )
        dispositions.settle(transaction, reopened)


def _untouched(transaction: Transaction, ids: Collection[int]) -> list[Candidate]:
    """Return those of the candidates that no reviewer has claimed, settled or edited."""
    return [old for old in _unclaimed(transaction, ids) if old.status == "pending" and not old.edited]


def _unclaimed(transaction: Transaction, ids: Collection[int]) -> list[Candidate]:
    claimed = {claim.candidate for claim in dispositions.claimed(transaction).values()} if ids else set()
    return [old for id in set(ids) - claimed if (old := candidates.get(transaction, id))]
