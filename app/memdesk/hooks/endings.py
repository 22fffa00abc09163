"""The end of a turn, a context or a session. These only hand work to the background, and never return context."""

from memdesk.capture.jobs import capture_all, capture_if_enough
from memdesk.hooks.upkeep import schedule_upkeep
from memdesk.hooks.visit import Visit
from memdesk.recall.serving import kept, recent_turns

_WINDOW = 1200


def on_stop(visit: Visit) -> None:
    # The window joins a later prompt's query, which may be sent from a folder with a looser rule.
    stricter = visit.rule.off or visit.rule.local != visit.desk.rule.local
    reply = "" if stricter else kept(visit.event.reply, _WINDOW, recent_turns(visit.event.transcript))
    visit.change(last_reply=reply, seen_at=visit.desk.now())
    visit.later(capture_if_enough, visit.session.id)
    schedule_upkeep(visit)


def on_compaction(visit: Visit) -> None:
    visit.later(capture_all, visit.session.id)


def on_session_end(visit: Visit) -> None:
    visit.change(ended_at=visit.desk.now())
    visit.later(capture_all, visit.session.id)
