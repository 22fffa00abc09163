"""The end of a turn, a context or a session. These only hand work to the background, and never return context."""

from memdesk.capture.jobs import capture_all, capture_if_enough
from memdesk.hooks.upkeep import schedule_upkeep
from memdesk.hooks.visit import Visit
from memdesk.recall.serving import kept

_WINDOW = 1200


def on_stop(visit: Visit) -> None:
    visit.change(last_reply=kept(visit.event.reply, _WINDOW), seen_at=visit.desk.now())
    visit.later(capture_if_enough, visit.session.id)
    schedule_upkeep(visit)


def on_compaction(visit: Visit) -> None:
    visit.later(capture_all, visit.session.id)


def on_session_end(visit: Visit) -> None:
    visit.change(ended_at=visit.desk.now())
    visit.later(capture_all, visit.session.id)
