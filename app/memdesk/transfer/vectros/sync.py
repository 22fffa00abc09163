"""Keeping each imported candidate's `candidate` record in Vectros up to date with its verdict here."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any, cast

from memdesk.config.vectros import TWINS_OFF, switch
from memdesk.db.files import hold_lock
from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.runtime.runtime import Runtime
from memdesk.state import candidates, dispositions, key_values, reports
from memdesk.state.database import Queue, Transaction
from memdesk.workspace import Workspace

if TYPE_CHECKING:
    from memdesk.stores.vectros import VectrosStore

_SENT_REVISION = "twins"
"""The key of the candidates' revision up to which every verdict has been sent."""


def vectros_store(runtime: Runtime, workspace: Workspace) -> "VectrosStore | None":
    """Return the Vectros store if it is the chosen one. It is not contacted otherwise."""
    return cast("VectrosStore", runtime.store(workspace, "vectros")) if workspace.settings.store == "vectros" else None


def send_verdicts(runtime: Runtime, workspace: Workspace) -> None:
    """Write the verdicts on imported candidates to Vectros. A failure is saved as a fault and retried later."""
    if workspace.settings.store != "vectros" or switch(workspace.caller, TWINS_OFF):
        return
    try:
        with hold_lock(runtime.home / "run" / "twins.lock", 120):
            _send_unsent(runtime.queue, cast("VectrosStore", vectros_store(runtime, workspace)), workspace)
    except MemdeskError as error:
        message = f"An imported candidate is not yet settled in Vectros, which will be tried again. {error}"
        runtime.report("twins", message, quiet=isinstance(error, UnavailableError))
    else:
        runtime.clear_faults("twins")


def mark_sent(transaction: Transaction, candidate: int) -> None:
    """Note that the candidate's record in Vectros already says what the queue says now."""
    key_values.put(transaction, f"twin {candidate}", _state(transaction, candidate))


def is_unsent(queue: Queue, candidate: int) -> bool:
    return bool(_state(queue, candidate) != (key_values.get(queue, f"twin {candidate}", 0) or ["pending", 0]))


def _state(source: Queue | Transaction, candidate: int) -> list[object]:
    return [candidates.require(source, candidate).status, dispositions.latest(source, candidate)]


def _send_unsent(queue: Queue, store: "VectrosStore", workspace: Workspace) -> None:
    from memdesk.stores.vectros.api import NotFoundError, record_path

    revision, _ = reports.latest_changes(queue)
    changed = candidates.with_remote(queue, after=key_values.get(queue, _SENT_REVISION, 0) or 0)
    refusal = None
    for candidate, state in [(one, _state(queue, one.id)) for one in changed if is_unsent(queue, one.id)]:
        try:
            payload = _verdict_payload(queue, store, workspace, candidate)
            with suppress(NotFoundError):  # Someone deleted it, so there is nothing left to settle.
                store.api.call("PATCH", record_path(candidate.remote or ""), body={"payload": payload})
        except UnavailableError:
            raise
        except MemdeskError as error:  # One record that Vectros will not take must not hold up the rest.
            refusal = error
        else:
            key_values.put(queue, f"twin {candidate.id}", state)
    if refusal:
        raise refusal
    if changed:
        key_values.put(queue, _SENT_REVISION, revision)


def _verdict_payload(queue: Queue, store: "VectrosStore", workspace: Workspace, candidate: Candidate) -> dict[str, Any]:
    """Express the verdict in the Node package's fields. None removes a field."""
    cleared = dict.fromkeys(("ref", "resolved", "reopenedWhy"))
    if candidate.status == "replaced":
        return cleared | {"disposition": "ignored", "resolved": "replaced by a later candidate"}
    last = dispositions.verdict(queue, candidate.id)
    verdict = cleared | {"disposition": candidate.status}
    if last is None or (last.folder and workspace.at(last.folder).rule.local):
        return verdict
    if candidate.status == "pending":
        return verdict | {"reopenedWhy": last.reason or None}
    if last.actor == "orphan cap":
        ref = f"auto:orphan-cap-{workspace.settings.orphan_cap_days}d"
    elif candidate.status == "stored":
        ref = (store.row(last.target) or {}).get("id", last.target)
    elif candidate.status == "ignored":
        ref = f"covered:{last.target}" if last.target else last.reason
    else:
        ref = last.target
    # A document's `verified` text names a path on this machine, so it is not sent.
    resolved = last.reason or (f"documented in {ref}" if candidate.status == "documented" else last.verified)
    return verdict | {"ref": ref or None, "resolved": resolved or None}
