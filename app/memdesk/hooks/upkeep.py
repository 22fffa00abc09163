"""The chores that run off the hooks, each debounced."""

from collections.abc import Callable
from functools import partial

from memdesk.capture.jobs import sweep
from memdesk.desk import Desk
from memdesk.desk.workers import tidy
from memdesk.hooks.spool import drain_spool
from memdesk.hooks.visit import Visit
from memdesk.queue import marks
from memdesk.recall.warming import refresh
from memdesk.review.journal import finish_interrupted
from memdesk.review.orphan_cap import cap_routinely
from memdesk.review.reap import reap_routinely
from memdesk.review.twins import settle_twins


def schedule_upkeep(visit: Visit, *, starting: bool = False) -> None:
    """A session's start looks sooner at the repository, and for sessions that were left uncaptured."""
    desk = visit.desk
    chores: list[tuple[str, float, Callable[[Desk], object]]] = [
        (f"refresh {desk.checkout.root}", 2 if starting else 60, refresh),
        ("sweep", 2 if starting else 600, pick_up),
    ]
    if not starting:
        chores += [("orphan cap", 3600, cap_routinely)] * desk.settings.orphan_cap
        chores += [("reap", 86_400, prune)] * desk.settings.reap
    with desk.queue.read() as db:
        due = [(name, job) for name, every, job in chores if marks.is_due(db, f"ran {name}", desk.now(), every)]
    for name, job in due:
        visit.writes.append(partial(marks.put, key=f"ran {name}", value=desk.now(), expires_at=desk.now() + 86_400))
        visit.later(job)


def pick_up(desk: Desk) -> None:
    drain_spool(desk)
    finish_interrupted(desk)
    sweep(desk)
    settle_twins(desk)


def prune(desk: Desk) -> None:
    reap_routinely(desk)
    tidy(desk.home)
