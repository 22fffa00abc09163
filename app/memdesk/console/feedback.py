"""Marking a serving helpful or noise."""

from collections.abc import Callable
from functools import partial

from memdesk.console.link import Link
from memdesk.model.activity import Feedback
from memdesk.model.errors import MemdeskError
from memdesk.model.text import one_line
from memdesk.queue import reports, servings


def judge(
    link: Link, title: str, feedback: Feedback, record: str, serving: int | None, then: Callable[[], object]
) -> None:
    """Without a `serving`, it is the record's latest. `then` is called after the change, and after its undo."""

    def give(feedback: Feedback | None, serving: int | None) -> None:
        with link.desk().queue.write() as db:
            if (serving := serving or servings.latest_serving(db, record)) is None:
                raise MemdeskError("It has no recent serving to mark.")
            before = reports.feedback_on(db, serving)
            servings.give_feedback(db, serving, feedback)
        given.append((before, serving))

    def told(news: str, _: object) -> str:
        then()
        return f"“{one_line(title, 50)}” {news}"

    def take_back() -> None:
        link.act("Undoing", lambda: give(*given[0]) if given else None, partial(told, "is marked as it was before."))

    given: list[tuple[Feedback | None, int]] = []
    link.act("Marking", partial(give, feedback, serving), partial(told, f"marked {feedback} · u undo"))
    link.take_back = take_back
