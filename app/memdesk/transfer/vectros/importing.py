"""Taking over what the Node package leaves: its settings, its queues, and its records' projects."""

from dataclasses import replace
from pathlib import Path

from memdesk.config.saving import save_settings
from memdesk.config.vectros_files import carried_settings
from memdesk.desk import Desk
from memdesk.model.text import count
from memdesk.review.dispose import require_reviewer
from memdesk.review.twins import settle_twins, tenant
from memdesk.transfer.receipt import Receipt
from memdesk.transfer.vectros.places import Places, assign_projects
from memdesk.transfer.vectros.queueing import queue_session
from memdesk.transfer.vectros.remote import candidate_records, join
from memdesk.transfer.vectros.runtime import OldSession, read_sessions


def import_runtime(desk: Desk, path: Path, *, dry_run: bool) -> Receipt:
    """Safe to repeat, and leaves the folder as it was. Everything is read before anything is written."""
    require_reviewer(desk)
    receipt = Receipt(source="Vectros's Node package", dry_run=dry_run)
    carried = carried_settings(desk.caller, path)
    desk = replace(desk, settings=replace(desk.settings, **carried.changes), given_project=desk.project)
    old = read_sessions(path, receipt)
    memories = []
    if store := tenant(desk):
        join(old, candidate_records(store))
        memories = list(store.api.walk({"type": "memory"}))
    else:
        receipt.notice(
            "Vectros was not contacted, since it is not your store. For the records and open candidates there, "
            "run `memdesk init --store vectros`, then import again."
        )
    if carried.changes:
        if not dry_run:
            save_settings(desk.caller, carried.changes)
        receipt.notice(f"Settings {'to carry' if dry_run else 'carried'} over: {', '.join(carried.changes)}.")
    receipt.notices += carried.notices
    places = Places(desk, old)
    if settled := sum(_take(desk, session, places, receipt) for session in old.values()):
        receipt.notice(f"Already settled, and kept as history: {count(settled, 'candidate')}.")
    if store:
        assign_projects(desk, store, memories, old, places, receipt)
    if not dry_run:
        settle_twins(desk)
    return receipt


def _take(desk: Desk, session: OldSession, places: Places, receipt: Receipt) -> int:
    there, transcript = places.desk(session.id), places.transcript(session.id)
    if there and there.rule.off:
        receipt.skip("from a folder in which memdesk is off", times=len(session.proposals))
        return 0
    if not session.proposals and not (there and transcript):
        return 0
    if there is None and desk.rule.off:
        receipt.skip("of no known folder, so import again from one where memdesk is on", times=len(session.proposals))
        return 0
    if there is None and any(proposal.status == "pending" for proposal in session.proposals):
        receipt.notice("Candidates whose folder is unknown or gone wait in this project, and apply everywhere.")
    return queue_session(desk, there, session, transcript, receipt)
