"""The start of a session, of its context after compaction, or of a subagent."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from memdesk.claude import bank
from memdesk.claude.brief import read_brief
from memdesk.credentials.lookups import in_background
from memdesk.hooks import codegraph
from memdesk.hooks.nudging import nudge_left
from memdesk.hooks.spool import drain_spool
from memdesk.hooks.upkeep import schedule_upkeep
from memdesk.hooks.visit import Visit
from memdesk.model.activity import Trigger
from memdesk.model.records import Hit
from memdesk.model.text import count, one_line
from memdesk.queue import faults
from memdesk.recall.blocks import bank_text, brief_text
from memdesk.recall.context import share, units
from memdesk.recall.engine.gate import Verdict
from memdesk.recall.library import quick_index
from memdesk.recall.serving import Injection, serve
from memdesk.recall.warming import warm

Offer = Callable[[int], Injection | str]
"""Gives its text for a room."""

_ONE_OFF = ("hook", "queue", "service")
"""Areas whose faults are events and not states, so that telling them closes them."""
_FOR_THE_NUDGE = 140
_SPOOL_SECONDS = 1


def on_session_start(visit: Visit) -> None:
    desk, compacted = visit.desk, visit.event.source == "compact"
    visit.change(seen_at=desk.now(), ended_at=None, epoch=visit.session.epoch + compacted)
    with _apart(visit):
        _furnish(visit)
    if desk.rule.recall:
        if visit.event.source != "fork":  # A fork has its parent's context.
            _inject_fairly(visit, [_pinned, _bank, _brief] if compacted else [_pinned, _bank])
        if desk.resources.jobs.stays:
            visit.later(warm)
    if not compacted:
        _tell_faults(visit)
        nudge_left(visit)
        schedule_upkeep(visit, starting=True)


def on_subagent_start(visit: Visit) -> None:
    if visit.desk.rule.recall and visit.event.subagent:
        visit.inject(_pinned(visit, "subagent")(visit.room))


@contextmanager
def _apart(visit: Visit) -> Iterator[None]:
    """A part that fails is recorded, and the others go on."""
    try:
        yield
    except Exception as error:
        visit.desk.report("hook", error)


def _furnish(visit: Visit) -> None:
    desk, settings = visit.desk, visit.desk.settings
    if (settings.bank_everywhere or settings.codegraph) and not bank.obstacle(desk.caller, desk.checkout.root):
        if settings.codegraph and codegraph.is_due(desk):
            visit.later(codegraph.start_index)
        if settings.bank_everywhere:
            bank.create_bank(desk.caller, desk.checkout.root)


def _inject_fairly(visit: Visit, sources: list[Callable[[Visit], Offer]]) -> None:
    """The most modest goes first, so that what it leaves of its share passes to the others."""
    nudge = _FOR_THE_NUDGE * visit.desk.settings.agent_review
    offers: list[tuple[Offer, Injection | str]] = []
    for source in sources:
        with _apart(visit):
            offer = source(visit)
            offers.append((offer, offer(visit.room - nudge)))
    offers.sort(key=lambda pair: _size(pair[1]))
    for place, (offer, whole) in enumerate(offers):
        wants = [_size(waiting) for _, waiting in offers[place:]]
        room = share(wants, visit.room - nudge - (len(wants) - 1))[0]
        with _apart(visit):
            given = whole if wants[0] <= room else offer(room)
            if isinstance(given, Injection):
                visit.inject(given)
            elif given:
                visit.contexts.append(given)


def _size(given: Injection | str) -> int:
    return units(given if isinstance(given, str) else given.text)


def _pinned(visit: Visit, trigger: Trigger = "start") -> Callable[[int], Injection]:
    desk, subagent = visit.desk, visit.event.subagent
    records = quick_index(desk, model=False).records(
        desk.scope(owner=False, pinned=True), limit=desk.settings.pinned_limit
    )
    verdict = Verdict(served=tuple(Hit(record=record, score=1.0) for record in records))
    return lambda room: serve(desk, visit.session, trigger, verdict, about="pinned", subagent=subagent, room=room)


def _bank(visit: Visit) -> Offer:
    root = visit.desk.checkout.root
    return partial(bank_text, {} if bank.obstacle(visit.desk.caller, root) else bank.read_bank(root))


def _brief(visit: Visit) -> Offer:
    return partial(brief_text, read_brief(Path(visit.event.transcript), visit.desk.checkout.root))


def _tell_faults(visit: Visit) -> None:
    with _apart(visit), suppress(TimeoutError):  # What a busy queue holds up is told at the next start.
        in_background(partial(drain_spool, visit.desk)).result(_SPOOL_SECONDS)
    with visit.desk.queue.read() as db:
        untold = faults.untold(db)
        stale = any(fault.area in _ONE_OFF for fault in faults.uncleared(db))
    if untold:
        others = f" And {count(len(untold) - 1, 'other fault')}: `memdesk doctor` lists them." * (len(untold) > 1)
        visit.messages.append(f"memdesk had a fault ({untold[0].area}): {one_line(untold[0].message, 400)}{others}")
    if untold and visit.attended:
        visit.receipts.append(partial(faults.mark_told, told=untold))
    if stale and visit.attended:
        visit.receipts.append(lambda db: faults.clear(db, *_ONE_OFF))
