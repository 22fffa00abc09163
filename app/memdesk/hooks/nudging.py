"""Reminders of pending candidates. They carry a count and a command, never a candidate's text."""

from functools import partial

from memdesk.hooks.visit import Visit
from memdesk.model.text import count
from memdesk.queue import candidates, offers, sessions


def nudge_own(visit: Visit) -> None:
    """Once the session's own pending candidates reach the threshold, and again at each further multiple."""
    desk, session, step = visit.desk, visit.session, visit.desk.settings.nudge_threshold
    if not desk.settings.nudges:
        return
    with desk.queue.read() as db:
        pending = candidates.count_pending(db, session=session.id)
    if pending // step > session.nudged // step:
        _nudge(visit, f"{count(pending, 'candidate')} from this session", f"memdesk dispose {session.id[:8]} --list")
    if pending // step != session.nudged // step:
        visit.receipts.append(partial(sessions.change, session=session.id, nudged=pending))


def nudge_left(visit: Visit) -> None:
    """For what the project's ended sessions left. This is an offer of each, which the orphan cap counts."""
    desk = visit.desk
    if not desk.settings.nudges:
        return
    left = offers.left_behind(desk.project.id, visit.session.id, desk.now(), desk.settings.sweep_after_seconds)
    with desk.queue.read() as db:
        pending = offers.count(db, left)
    if pending:
        _nudge(visit, f"{count(pending, 'candidate')} from earlier sessions", "memdesk pending")
    if pending and visit.attended:
        visit.receipts.append(partial(offers.offer, which=left, at=desk.now()))


def _nudge(visit: Visit, what: str, listing: str) -> None:
    visit.messages.append(f"memdesk: {what} to review. Run `memdesk` in a terminal.")
    visit.receipts.append(partial(sessions.count, session=visit.session.id, nudges=1))
    line = f"<memdesk-nudge>{what} to review. At a pause in the work, `{listing}` lists them.</memdesk-nudge>"
    if visit.desk.settings.agent_review and len(line) <= visit.room:
        visit.contexts.append(line)
