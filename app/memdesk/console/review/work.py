"""Review's reads and writes. They run off the interface's thread, and import there what is slow to import."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from memdesk.console.link import Link
from memdesk.console.review.preview import Sheet
from memdesk.model.candidates import Candidate, Disposition
from memdesk.model.records import Record

if TYPE_CHECKING:
    from memdesk.review.one_key import Wish
    from memdesk.review.preview import Preview


def read_sheet(link: Link, id: int) -> Sheet:
    from memdesk.queue import candidates, projects
    from memdesk.review.orphan_cap import days_left

    desk = link.desk()
    with desk.queue.read() as db:
        candidate = candidates.require(db, id)
        project = projects.get(db, candidate.project)
    left = days_left(desk, candidate.offered_days)
    return Sheet(candidate=candidate, project_key=project.key if project else "", days_left=left)


def read_plans(link: Link, candidate: Candidate) -> "Preview":
    from memdesk.review.preview import preview

    return link.call(preview, candidate)


def read_worth(link: Link) -> list[list[int]]:
    from memdesk.review.worth import by_worth

    return link.call(by_worth)


def settle(link: Link, wishes: "Sequence[tuple[int, Wish]]") -> list[Disposition]:
    from memdesk.review.one_key import decide

    return link.call(decide, wishes)


def rewrite(link: Link, id: int, draft: Record, *, edited: bool = True) -> bool:
    """In this process, so that it waits for neither the service nor the store."""
    from memdesk.review import editing

    editing.rewrite(link.desk(), id, draft, edited=edited)
    return True
