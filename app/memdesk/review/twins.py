"""Keeping the Vectros `candidate` record of each imported candidate level with what was decided here."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from sqlalchemy import Connection, select

from memdesk.config.vectros import TWINS_OFF, switch
from memdesk.db.locks import hold
from memdesk.desk import Desk
from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.queue import candidates, dispositions, marks
from memdesk.queue.tables import candidates as table

if TYPE_CHECKING:
    from memdesk.stores.vectros import VectrosStore

_LEVEL_UP_TO = "twins"
"""Marks the candidates' revision up to which nothing is owed."""


def tenant(desk: Desk) -> "VectrosStore | None":
    """None unless Vectros is the chosen store: it is not contacted otherwise."""
    return cast("VectrosStore", desk.store_named("vectros")) if desk.settings.store == "vectros" else None


def settle_twins(desk: Desk) -> None:
    """Safe to repeat, and never raises for Vectros's sake: a failure is a fault, and what is owed stays owed."""
    if desk.settings.store != "vectros" or switch(desk.caller, TWINS_OFF):
        return
    try:
        with hold(desk.home / "run" / "twins.lock", 120):
            _settle_owed(desk)
    except MemdeskError as error:
        message = f"An imported candidate is not yet settled in Vectros, which will be tried again. {error}"
        desk.report("twins", message, quiet=isinstance(error, UnavailableError))
    else:
        desk.all_clear("twins")


def note_level(db: Connection, candidate: int) -> None:
    """Its twin already says what the queue says now."""
    marks.put(db, f"twin {candidate}", _state(db, candidate))


def is_owed(db: Connection, candidate: int) -> bool:
    return bool(_state(db, candidate) != (marks.get(db, f"twin {candidate}", 0) or ["pending", 0]))


def _state(db: Connection, candidate: int) -> list[object]:
    status = db.scalar(select(table.c.status).where(table.c.id == candidate))
    return [status, dispositions.latest(db, candidate)]


def _settle_owed(desk: Desk) -> None:
    with desk.queue.read() as db:
        level = marks.get(db, _LEVEL_UP_TO, 0) or 0
        changed = table.c.remote.is_not(None) & (table.c.revision > level)
        revisions = db.scalars(select(table.c.revision).where(changed)).all()
        owed = [(one, _state(db, one.id)) for one in candidates.where(db, changed) if is_owed(db, one.id)]
    refusal = None
    for candidate, state in owed:
        try:
            _write(desk, candidate)
        except UnavailableError:
            raise
        except MemdeskError as error:  # One record that Vectros will not take must not hold up the rest.
            refusal = error
        else:
            with desk.queue.write() as db:
                marks.put(db, f"twin {candidate.id}", state)
    if refusal:
        raise refusal
    if revisions:
        with desk.queue.write() as db:
            marks.put(db, _LEVEL_UP_TO, max(revisions))


def _write(desk: Desk, candidate: Candidate) -> None:
    from memdesk.stores.vectros.api import record_path
    from memdesk.stores.vectros.errors import NotFoundError

    if (store := tenant(desk)) and candidate.remote:
        payload = _verdict(desk, store, candidate)
        with suppress(NotFoundError):  # Someone deleted it, so there is nothing left to settle.
            store.api.call("PATCH", record_path(candidate.remote), body={"payload": payload})


def _verdict(desk: Desk, store: "VectrosStore", candidate: Candidate) -> dict[str, Any]:
    """In the Node package's terms. None removes a field."""
    cleared = dict.fromkeys(("ref", "resolved", "reopenedWhy"))
    if candidate.status == "replaced":
        return cleared | {"disposition": "ignored", "resolved": "replaced by a later candidate"}
    with desk.queue.read() as db:
        last = dispositions.verdict(db, candidate.id)
    verdict = cleared | {"disposition": candidate.status}
    if last is None or (last.folder and desk.at(last.folder).rule.local):
        return verdict
    if candidate.status == "pending":
        return verdict | {"reopenedWhy": last.reason or None}
    if last.actor == "orphan cap":
        ref = f"auto:orphan-cap-{desk.settings.orphan_cap_days}d"
    elif candidate.status == "stored":
        ref = (store.row(last.target) or {}).get("id", last.target)
    elif candidate.status == "ignored":
        ref = f"covered:{last.target}" if last.target else last.reason
    else:
        ref = last.target
    # What was verified of a document names a path on this machine.
    resolved = last.reason or (f"documented in {ref}" if candidate.status == "documented" else last.verified)
    return verdict | {"ref": ref or None, "resolved": resolved or None}
