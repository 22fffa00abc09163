"""Short orders from the user. Said once, each is a task. Said in session after session, it is a standing rule."""

import re
from collections.abc import Iterator

from memdesk.capture.distillers.rules import cues
from memdesk.capture.distillers.rules.cues import any_of
from memdesk.capture.distillers.rules.sentences import remarks
from memdesk.capture.distillers.rules.wording import compose, headline, sentence, without_filler
from memdesk.model.conversation import Lesson
from memdesk.text.words import SMALL_TALK, terms

_MAX_PROMPT = 400
_OFFERED = "(Recommended)"
"""Ends an answer that the agent wrote and the user only picked."""
_CLAUSE_END = re.compile(r"(?i)[,;] (?!not |never |because |so |since )|,? (?:and then|and|then|but) | \+ ")
_POLITE = re.compile(r"(?i)(?:(?:(?:can|could) you|please|pls|just|now|then|make sure (?:to|you)|remember to) )*")
_ORDER = re.compile(
    r"(?i)(?:always|never|don'?t|do not|no|avoid|keep|stop|ask|use|run|add|update|bump|regenerate|generate|rebuild"
    r"|write|put|include|mention|link|document|format|lint|rebase|squash|sign|tag|label|assign|name|prefix|target|set"
    r"|pass|restart|clean|remove|delete|skip|leave|commit|push|open|create|ensure|make sure|answer|reply|be) "
)
_ROUTINE = frozenset(
    terms(" ".join(SMALL_TALK))
    + terms("add branch build change code comment commit create delete draft everything file fix git issue latest lint")
    + terms("main make master merge new one open origin plan pr pull push remove request run test update use work")
)
"""What every session asks for. An order that holds nothing else must say when it applies, or forbid something."""
_WHEN = any_of(r"before|after|first|every|each|always")
_NOT = any_of(r"never|don'?t|do not|no|avoid|stop|skip")


def instructions(prompt: str) -> Iterator[tuple[str, Lesson]]:
    """Yield each order, after the terms that its other wordings share."""
    said = remarks(prompt, by_topic=True) if len(prompt) <= _MAX_PROMPT and _OFFERED not in prompt else []
    for quote in (text for remark in said for text in remark.sentences if not cues.PASSING.search(text)):
        for clause in map(without_filler, _CLAUSE_END.split(quote)):
            order = _POLITE.sub("", clause, count=1).rstrip("?")
            words, forbids = set(terms(order)), bool(_NOT.match(order))
            if _ORDER.match(order) and len(words) > 1 and (words - _ROUTINE or forbids or _WHEN.search(order)):
                shared = words - _ROUTINE if len(words - _ROUTINE) > 1 else words
                lesson = compose(headline(order), sentence(order), (), quote=quote, kind="convention")
                yield " ".join([str(forbids), *sorted(shared)]), lesson
