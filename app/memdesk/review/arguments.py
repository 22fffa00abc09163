"""Reading `c1=stored c2=ignored:WHY` and the like."""

import re
from collections.abc import Sequence

from memdesk.desk import Desk
from memdesk.model.candidates import Candidate
from memdesk.model.errors import MemdeskError
from memdesk.model.text import one_line, storable
from memdesk.queue import candidates
from memdesk.review.choices import Choice, Cite, Document, Ignore, Store
from memdesk.review.listing import visible_to

FORMS = "cN=stored, stored:ID, stored:new, supersedes:ID, documented:PATH#ANCHOR, ignored:WHY or ignored:covered:REF"
LABEL = re.compile(r"[cC]([0-9]{1,9})")


def labelled(desk: Desk, session: str, label: str, agent: str | None = None) -> Candidate:
    found = LABEL.fullmatch(label.strip())
    with desk.queue.read() as db:
        candidate = found and candidates.labelled(db, session, int(found[1]))
    if not candidate or not visible_to(desk, candidate, agent):
        raise MemdeskError(
            f'Session {session[:8]} has no candidate "{one_line(label, 40)}". '
            f"`memdesk dispose {session[:8]} --list` shows its pending ones."
        )
    return candidate


def parse_verdicts(
    desk: Desk, session: str, words: Sequence[str], *, write: bool = False, agent: str | None = None
) -> list[tuple[int, Choice]]:
    """Each candidate's id with its choice. Loose words after `ignored:` go on with the reason."""
    joined: list[str] = []
    for word in words:
        if joined and "=ignored:" in joined[-1] and not re.match(r"[cC][0-9]+([=:]|$)", word):
            joined[-1] += f" {word}"
        else:
            joined.append(word)
    verdicts = []
    for argument in joined:
        label, equals, verdict = storable(argument).partition("=")
        if not equals:
            raise MemdeskError(f'"{one_line(argument, 60)}" is not a disposition. Write {FORMS}.')
        candidate = labelled(desk, session, label, agent)
        verdicts.append((candidate.id, parse_choice(candidate, verdict, write=write)))
    return verdicts


def parse_choice(candidate: Candidate, verdict: str, *, write: bool = False) -> Choice:
    word, colon, detail = (part.strip() for part in verdict.partition(":"))
    match word.lower(), detail:
        case "stored", "" if not colon:
            return Store(supersedes=candidate.revises)
        case "stored", "new":
            return Store()
        case "stored", _ if detail:
            return Cite(detail)
        case "supersedes", _ if detail:
            return Store(supersedes=detail)
        case "documented", _ if detail:
            return Document(detail, write)
        case "ignored", _ if not detail.startswith("covered:"):
            return Ignore(detail)
        case "ignored", _ if reference := detail.removeprefix("covered:").strip():
            return Ignore(f"covered by {reference}", reference)
    raise MemdeskError(f'{candidate.label}: "{one_line(verdict, 60)}" is not a disposition. Write {FORMS}.')
