"""Adds new lessons to the queue, in the same transaction that marks their text as captured."""

import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from memdesk.capture.dedupe import Deduplicator
from memdesk.capture.distillers.protocol import Distilled
from memdesk.db.files import hold_lock
from memdesk.model.activity import Capture
from memdesk.model.candidates import SCRIPT_SUFFIX, Candidate, Disposition
from memdesk.model.conversation import Excerpt, Turn
from memdesk.review.journal import reviewing
from memdesk.runtime.runtime import Runtime
from memdesk.state import candidates, capture_progress, dispositions, spend
from memdesk.state.database import Transaction
from memdesk.workspace import Workspace


@contextmanager
def enqueue(
    runtime: Runtime, workspace: Workspace, session: str, distilled: Distilled, characters: int
) -> Iterator[tuple[Transaction, Capture]]:
    """Put the new lessons on the queue. Yields the open transaction, in which the caller marks their text as done."""
    queue, now = runtime.queue, runtime.now()
    # Sessions take turns, so that two which learn the same lesson at once make one candidate.
    lock = runtime.home / "run" / "sifting.lock"
    if distilled.withdrawn or distilled.reworded:
        with hold_lock(lock, 600), reviewing(runtime, workspace), queue.transaction() as transaction:
            _amend(transaction, distilled.withdrawn, distilled.reworded)
    with ExitStack() as held:
        if distilled.findings:
            held.enter_context(hold_lock(lock, 600))
        by_project: dict[str, Deduplicator] = {}
        for key, finding in distilled.findings.items():
            if (project := finding.candidate.project) not in by_project:
                there = workspace.at(finding.candidate.folder or workspace.folder)
                by_project[project] = Deduplicator(queue, runtime.indexed(there), there, session)
            by_project[project].add(key, finding)
        fresh = {key: new for lessons in by_project.values() for key, new in lessons.new.items()}
        replaced = {key: id for lessons in by_project.values() for key, id in lessons.replaced.items()}
        repeated = [id for lessons in by_project.values() for id in lessons.repeated]
        if repeated or replaced:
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
            at = round(min(distilled.findings[key].turn.at or now, now), 3)  # When it was said, which may be long ago.
            dated = replace(new, draft=replace(new.draft, created_at=at), created_at=at)
            added[key] = candidates.add(transaction, dated).id
        capture = Capture(
            session=session,
            distiller=distilled.distiller,
            characters=characters,
            proposed=len(added),
            folded=len(repeated),
            dropped=distilled.dropped + sum(lessons.dropped for lessons in by_project.values()),
            at=now,
        )
        if characters:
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
            _amend(transaction, {id: displaced.get(id) for id in ids}, {})


def _amend(transaction: Transaction, withdrawn: Mapping[int, int | None], reworded: Mapping[int, Candidate]) -> None:
    """Withdraw and reword candidates. Withdrawing one restores the one it replaced. Safe to repeat."""
    for old in _untouched(transaction, [*withdrawn, *reworded]):
        if new := reworded.get(old.id):
            draft = replace(new.draft, id=old.draft.id, created_at=old.draft.created_at)
            candidates.change(transaction, old.id, draft=draft, context=new.context)
        elif old.repeats == 1:
            candidates.change(transaction, old.id, status="replaced")
            older = candidates.get(transaction, withdrawn[old.id] or 0)
            # A purged candidate also has the status "replaced", but no project.
            if older and older.status == "replaced" and older.draft.project:
                candidates.change(transaction, older.id, status="pending")


def _save_open_lessons(
    transaction: Transaction, session: str, distilled: Distilled, added: dict[str, int], replaced: dict[str, int]
) -> None:
    """Note which candidate each open lesson became, so that the next excerpt can withdraw or reword it."""
    state = capture_progress.get(transaction, session)
    ids = {key: id for key, (_, id) in state.made.items()} | added
    made = {key: (turn, ids.get(key)) for key, turn in distilled.open_lessons.items()}
    displaced = {key: id for key, id in (state.displaced | replaced).items() if key in made}
    capture_progress.change(transaction, session, open_turns=distilled.open_turns, made=made, displaced=displaced)


def _count_repeat(transaction: Transaction, session: str, old: Candidate, now: float) -> None:
    if old.session != session and capture_progress.add_sighting(transaction, old.id, session):
        candidates.change(transaction, old.id, repeats=old.repeats + 1)
    if old.status == "ignored" and dispositions.in_effect(transaction, old.id)[0].actor == "orphan cap":
        reopened = Disposition(
            candidate=old.id,
            outcome="reopened",
            actor="capture",
            title=old.draft.title,
            reason=f"came up again in session {session[:8]}",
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
