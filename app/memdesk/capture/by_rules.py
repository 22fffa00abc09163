"""Running the rules a turn at a time, with the result of one run over the whole conversation.

The latest turns are distilled again with each new one. A lesson that the new turn takes back or rewords is withdrawn or
reworded on the queue, unless someone has reviewed it meanwhile.
"""

from collections.abc import Callable

from sqlalchemy import Connection

from memdesk.capture.evidence import Finding, support
from memdesk.capture.filing import amend, file_findings
from memdesk.capture.neighbours import embedding
from memdesk.capture.rules import distill
from memdesk.desk import Desk
from memdesk.model.activity import Capture
from memdesk.model.codec import digest
from memdesk.queue import candidates, progress
from memdesk.queue.excerpts import Excerpt

_OPEN_TURNS = 32
_LEAD_IN = 16
"""Where the turns do not go back to the session's start, the first lack their context and are only context."""


def by_rules(
    desk: Desk, session: str, excerpt: Excerpt, done: Callable[[Connection], object], *, whole: bool
) -> Capture:
    with desk.queue.read() as db:
        state = progress.get(db, session)
    turns = [*excerpt.earlier, *excerpt.turns]
    again = [turn.uuid for turn in excerpt.earlier[0 if whole else _LEAD_IN :] if turn.uuid in state.open_turns]
    open_turns = [*again, *(turn.uuid for turn in excerpt.turns)]
    among = set(open_turns)
    found: dict[str, Finding] = {}
    for lesson in distill(turns, embedding(desk)):
        if finding := support(desk, session, "rules", lesson, turns, among):
            found.setdefault(digest(lesson.quote, 16), finding)
    with desk.queue.read() as db:
        made = {
            key: old
            for key, (turn, id) in state.made.items()
            if id and turn in among and (old := candidates.get(db, id))
        }
    amend(
        desk,
        withdrawn={old.id: state.displaced.get(key) for key, old in made.items() if key not in found},
        reworded={
            old.id: new
            for key, old in made.items()
            if key in found and (new := found[key].candidate).draft.content != old.draft.content
        },
    )

    def finish(db: Connection, added: dict[str, int], replaced: dict[str, int]) -> None:
        done(db)
        still_open = open_turns[-_OPEN_TURNS:]
        ids = {key: id for key, (_, id) in state.made.items()} | added
        kept = {key: (one.turn.uuid, ids.get(key)) for key, one in found.items() if one.turn.uuid in still_open}
        displaced = {key: id for key, id in (state.displaced | replaced).items() if key in kept}
        progress.change(db, session, open_turns=still_open, made=kept, displaced=displaced)

    capture = Capture(session=session, distiller="rules", characters=excerpt.characters)
    return file_findings(desk, capture, {key: one for key, one in found.items() if key not in state.made}, finish)
