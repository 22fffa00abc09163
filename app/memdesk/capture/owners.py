"""Acting for a session under its own project, folder rule and overrides, whoever asks."""

from dataclasses import replace

from memdesk.config.caller import Caller
from memdesk.config.loading import load_settings
from memdesk.desk import Desk
from memdesk.model.activity import Session
from memdesk.queue import projects
from memdesk_hooks.places import SESSIONS_OWN

_CHOICES = ("MEMDESK_DISTILLER", "MEMDESK_CLAUDE_MODEL", "MEMDESK_CLAUDE_ACCOUNT")


def at_session(desk: Desk, session: Session) -> Desk:
    with desk.queue.read() as db:
        project = projects.get(db, session.project)
    there = desk.at(session.folder)
    return there.as_project(project) if project else there


def as_session(desk: Desk, session: Session, *, by_hand: bool = False) -> Desk:
    """For a caller other than its hooks. By hand, the caller's variables count too, and choose the model."""
    env = dict(desk.caller.env)
    if by_hand:
        env |= {name: value for name, value in session.overrides.items() if name not in _CHOICES or name not in env}
    else:
        theirs = set(SESSIONS_OWN)
        env = {name: value for name, value in env.items() if name not in theirs} | session.overrides
    if env != desk.caller.env:
        caller = Caller(env, desk.caller.cwd)
        desk = replace(desk, caller=caller, settings=load_settings(caller))
    return at_session(desk, session)
