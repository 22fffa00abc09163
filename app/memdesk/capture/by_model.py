"""Having a model distil an excerpt. Nothing in its answer is trusted."""

from collections.abc import Callable, Mapping

from sqlalchemy import Connection

from memdesk.capture.briefing import KINDS, MOST_LESSONS, briefing
from memdesk.capture.evidence import support
from memdesk.capture.filing import file_findings
from memdesk.capture.models.calls import ask
from memdesk.capture.models.protocol import Json, Model
from memdesk.claude.transcript_lines import string
from memdesk.desk import Desk
from memdesk.model.activity import Capture
from memdesk.model.records import Kind, Record
from memdesk.model.talk import Lesson
from memdesk.model.text import one_line, shorten
from memdesk.queue.excerpts import Excerpt
from memdesk.review.likeness import may_contradict

_LONGEST = 2000


def by_model(
    desk: Desk, model: Model, session: str, excerpt: Excerpt, done: Callable[[Connection], object], *, insist: bool
) -> Capture | None:
    """None, with nothing done, when the model found lessons but gave none in the shape that was asked for."""
    question, known = briefing(desk, session, excerpt)
    given = ask(desk, model, session, "capture", question, insist=insist)["lessons"]
    lessons = [_lesson(one, known) for one in given[: 2 * MOST_LESSONS] if isinstance(one, dict)]
    if given and not any(lesson.body and lesson.quote for lesson in lessons):
        return None
    turns, among = [*excerpt.earlier, *excerpt.turns], {turn.uuid for turn in excerpt.turns}
    supported = (support(desk, session, model.distiller, lesson, turns, among) for lesson in lessons)
    findings = {str(place): finding for place, finding in enumerate(supported) if finding}
    capture = Capture(
        session=session, distiller=model.distiller, characters=excerpt.characters, dropped=len(given) - len(findings)
    )
    return file_findings(desk, capture, findings, lambda db, *_: done(db))


def _lesson(given: Json, known: Mapping[str, Record]) -> Lesson:
    kind: Kind = next((kind for kind in KINDS if kind == given.get("kind")), "fact")
    revises = string(given.get("revises"))
    said = Record(title=string(given.get("title")), body=shorten(string(given.get("body")), _LONGEST))
    if (repeated := known.get(string(given.get("repeats")))) and not revises and not may_contradict(said, repeated):
        said = repeated  # In the known words, sifting is sure to know it.
    return Lesson(
        title=said.title,
        body=said.body,
        quote=string(given.get("quote"))[:_LONGEST].strip(),
        kind=kind,
        files=_texts(given.get("files")),
        cues=_texts(given.get("cues")),
        correction=given.get("correction") is True,
        revises=revises if revises in known else None,
    )


def _texts(given: object) -> tuple[str, ...]:
    return tuple(filter(None, (one_line(string(one)) for one in given[:5]))) if isinstance(given, list) else ()
