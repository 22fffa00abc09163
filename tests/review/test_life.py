"""Any order of propose, dispose, undo, reopen, cap and crash ends in one consistent state."""

import random
from contextlib import suppress
from itertools import pairwise

import pytest

from memdesk.model.candidates import Document, Ignore, Reopen, Store
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Scope
from memdesk.review import effects, journal
from memdesk.review.backstops import apply_cap
from memdesk.review.dispose import dispose, undo
from memdesk.state import candidates, dispositions


class Crash(BaseException):
    """No handler sees it, as none sees a kill."""


def crash_at(patch, chance):
    """Just before or just after one of the next few steps."""
    left, after = [chance.randrange(5)], chance.random() < 0.5

    def fatal(step):
        def run(*arguments, **options):
            left[0] -= 1
            if left[0] == -1 and not after:
                raise Crash
            result = step(*arguments, **options)
            if left[0] == -1:
                raise Crash
            return result

        return run

    for module, name in ((effects, "apply"), (effects, "states"), (effects, "revert"), (journal, "_settle")):
        patch.setattr(module, name, fatal(getattr(module, name)))


def step(user, chance, made):
    workspace = user.workspace()
    action = chance.choice(["propose", "store", "supersede", "document", "ignore", "reopen", "undo", "undo", "cap"])
    if action == "propose" or not made:
        made.append(user.propose(f"Lesson {len(made)} stands alone.").id)
    elif action == "undo":
        undo(user.runtime, workspace)
    elif action == "cap":
        user.ahead += 86_400
        user.conversation()
        apply_cap(*user.at(), apply=True)
    else:
        active = sorted(user.indexed().current().records(Scope()), key=lambda record: record.body)
        choice = {
            "store": Store(),
            "supersede": Store(supersedes=chance.choice(active).id if active else None),
            "document": Document("NOTES.md", write=True),
            "ignore": Ignore(),
            "reopen": Reopen(),
        }[action]
        dispose(user.runtime, workspace, [(chance.choice(made), choice)])


@pytest.mark.parametrize("seed", range(12))
def test_the_log_the_queue_the_store_and_the_document_agree(new_user, monkeypatch, seed):
    user, chance, made = new_user(embedding_model="off", orphan_cap_days=2), random.Random(seed), []
    for _ in range(60):
        with monkeypatch.context() as patch, suppress(MemdeskError, Crash):
            if chance.random() < 0.35:
                crash_at(patch, chance)
            step(user, chance, made)
    workspace = user.workspace()
    journal.finish_interrupted(user.runtime, workspace)
    with user.queue.read() as db:
        assert dispositions.claimed(db) == {}
        standing = dispositions.where(db, dispositions.IN_EFFECT)[::-1]
        queued = candidates.get_all(db, range(1000))
    assert [candidate.id for candidate in queued] == made
    for candidate in queued:
        outcomes = ["reopened", *(one.outcome for one in standing if one.candidate == candidate.id)]
        assert candidate.status == outcomes[-1].replace("reopened", "pending")
        assert all((a == "reopened") != (b == "reopened") for a, b in pairwise(outcomes))
    expected = {e.after.id: e.after.content for one in standing if one.outcome == "stored" for e in one.effects}
    assert {
        record.id: record.content for record in user.indexed().current().records(Scope(statuses=frozenset()))
    } == expected
    notes = user.repo / "NOTES.md"
    written = [f"- {one.title}." for one in standing if one.outcome == "documented"]
    assert (notes.read_text().splitlines() if notes.exists() else []) == written
