"""Any order of propose, dispose, undo, reopen, cap and crash ends in one consistent state."""

import random
from contextlib import suppress
from itertools import pairwise

import pytest

from memdesk.model.errors import MemdeskError
from memdesk.model.records import Scope
from memdesk.queue import candidates, dispositions
from memdesk.recall.search import listed
from memdesk.review import effects, journal
from memdesk.review.choices import Document, Ignore, Reopen, Store
from memdesk.review.dispose import dispose, undo
from memdesk.review.orphan_cap import apply_cap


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


def step(world, chance, made):
    desk = world.desk()
    action = chance.choice(["propose", "store", "supersede", "document", "ignore", "reopen", "undo", "undo", "cap"])
    if action == "propose" or not made:
        made.append(world.propose(f"Lesson {len(made)} stands alone.").id)
    elif action == "undo":
        undo(desk)
    elif action == "cap":
        world.ahead += 86_400
        world.conversation()
        apply_cap(world.desk(), apply=True)
    else:
        active = sorted(listed(desk, Scope()), key=lambda record: record.body)
        choice = {
            "store": Store(),
            "supersede": Store(supersedes=chance.choice(active).id if active else None),
            "document": Document("NOTES.md", write=True),
            "ignore": Ignore(),
            "reopen": Reopen(),
        }[action]
        dispose(desk, [(chance.choice(made), choice)])


@pytest.mark.parametrize("seed", range(12))
def test_the_log_the_queue_the_store_and_the_document_agree(new_world, monkeypatch, seed):
    world, chance, made = new_world(embedding_model="off", orphan_cap_days=2), random.Random(seed), []
    for _ in range(60):
        with monkeypatch.context() as patch, suppress(MemdeskError, Crash):
            if chance.random() < 0.35:
                crash_at(patch, chance)
            step(world, chance, made)
    desk = world.desk()
    journal.finish_interrupted(desk)
    with desk.queue.read() as db:
        assert dispositions.claimed(db) == {}
        standing = dispositions.where(db, dispositions.STANDS)[::-1]
        queued = candidates.where(db)
    assert [candidate.id for candidate in queued] == made
    for candidate in queued:
        outcomes = ["reopened", *(one.outcome for one in standing if one.candidate == candidate.id)]
        assert candidate.status == outcomes[-1].replace("reopened", "pending")
        assert all((a == "reopened") != (b == "reopened") for a, b in pairwise(outcomes))
    expected = {e.after.id: e.after.content for one in standing if one.outcome == "stored" for e in one.effects}
    assert {record.id: record.content for record in listed(desk, Scope(statuses=frozenset()))} == expected
    notes = world.repo / "NOTES.md"
    written = [f"- {one.title}." for one in standing if one.outcome == "documented"]
    assert (notes.read_text().splitlines() if notes.exists() else []) == written
