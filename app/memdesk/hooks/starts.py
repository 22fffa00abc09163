"""The start of a session, of its context after compaction, or of a subagent."""

from functools import partial

from memdesk.hooks.nudging import nudge_left
from memdesk.hooks.spool import drain_spool
from memdesk.hooks.upkeep import schedule_upkeep
from memdesk.hooks.visit import Visit
from memdesk.model.activity import Trigger
from memdesk.model.records import Hit
from memdesk.model.text import count, one_line
from memdesk.queue import faults
from memdesk.recall.engine.gate import Verdict
from memdesk.recall.library import quick_index
from memdesk.recall.serving import Injection, serve
from memdesk.recall.warming import warm

_ONE_OFF = ("hook", "queue", "service")
"""Areas whose faults are events and not states, so that telling them closes them."""


def on_session_start(visit: Visit) -> None:
    desk, compacted = visit.desk, visit.event.source == "compact"
    visit.change(seen_at=desk.now(), ended_at=None, epoch=visit.session.epoch + compacted)
    if desk.rule.recall:
        visit.inject(pinned(visit, "start", visit.room))
        if desk.resources.jobs.stays:
            visit.later(warm)
    if not compacted:
        _tell_faults(visit)
        nudge_left(visit)
        schedule_upkeep(visit, starting=True)


def on_subagent_start(visit: Visit) -> None:
    if visit.desk.rule.recall and visit.event.subagent:
        visit.inject(pinned(visit, "subagent", visit.room))


def pinned(visit: Visit, trigger: Trigger, room: int) -> Injection:
    desk = visit.desk
    records = quick_index(desk, model=False).records(
        desk.scope(owner=False, pinned=True), limit=desk.settings.pinned_limit
    )
    verdict = Verdict(served=tuple(Hit(record=record, score=1.0) for record in records))
    return serve(desk, visit.session, trigger, verdict, about="pinned", subagent=visit.event.subagent, room=room)


def _tell_faults(visit: Visit) -> None:
    drain_spool(visit.desk)
    with visit.desk.queue.read() as db:
        untold = faults.untold(db)
        stale = any(fault.area in _ONE_OFF for fault in faults.uncleared(db))
    if untold:
        others = f" And {count(len(untold) - 1, 'other fault')}: `memdesk doctor` lists them." * (len(untold) > 1)
        visit.messages.append(f"memdesk had a fault ({untold[0].area}): {one_line(untold[0].message, 400)}{others}")
        visit.writes.append(partial(faults.mark_told, told=untold))
    if stale:
        visit.writes.append(lambda db: faults.clear(db, *_ONE_OFF))
