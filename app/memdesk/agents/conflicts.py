"""What differs between a new text and the records that resemble it. Words are compared, so the agent judges."""

import re
from typing import Any

from rapidfuzz import fuzz

from memdesk.agents.access import require_recall, scope_of
from memdesk.agents.identity import Agent
from memdesk.agents.memories import shown
from memdesk.desk import Desk
from memdesk.model.records import Record
from memdesk.recall.search import nearest
from memdesk.review.assertions import NUMBERS, claim
from memdesk.review.intake import draft
from memdesk.review.likeness import may_contradict, relation

_MOST = 5
_MOST_COMPARED = 4000
_MOST_LISTED = 10
_SAME_SENTENCE = 70
"""Of 100. Without the embedding model, this is how a sentence with one word changed is noticed."""
_WORD = re.compile(r"\w+(?:(?:[-./:@]|(?<=\d),(?=\d{3}\b)|'(?=t\b))\w+)*")
_NUMBER = re.compile(r"v?(\d[\d.,:]*)([a-z]{0,3})")
_NEGATION = re.compile(r"not?|never|none|nothing|cannot|without|avoid|\w+n't|dont|forbidden|disabled?")
_SHAPED = re.compile(r".[A-Z0-9_./:@]")
_BREAK = re.compile(r"(?:\A|[.!?:\n])[^\w.!?:\n]*(\w+)")
_SMALL_WORDS = frozenset(
    re.findall(
        r"\w+", "a an the and or but of to in on at by for with from is are be it its we our you do always must should"
    )
)


def memory_check_conflicts(desk: Desk, agent: Agent, content: str) -> dict[str, Any]:
    require_recall(desk)
    new = draft(desk, content)
    found = [
        shown(hit.record, 1000) | {"similarity": round(float(hit.similarity), 2)} | comparison
        for hit in nearest(desk, new, scope_of(desk, agent), _MOST)
        if (comparison := _compare(new, hit.record, hit.similarity))
    ]
    return {"similar": found}


def differences(new: str, old: str) -> dict[str, dict[str, list[str]]]:
    """For numbers, names and negation: what each side alone has. Adding a detail is no difference."""
    texts = [text[:_MOST_COMPARED].replace("’", "'") for text in (new, old)]
    words = [{word.lower(): word for word in _WORD.findall(text)} for text in texts]
    numbers = [{number: word for key, word in side.items() if (number := _number(key))} for side in words]
    negations = [[word for key, word in side.items() if _NEGATION.fullmatch(key)] for side in words]
    plain = [
        {
            key: word
            for key, word in side.items()
            if not (_number(key) or _NEGATION.fullmatch(key) or key in _SMALL_WORDS)
        }
        for side in words
    ]
    alone = _alone(plain)
    # Where only a word or two changed, those words are what is named, as with "pnpm" and "yarn".
    swapped = max(map(len, alone)) <= 2
    names = [side if swapped else _names(side, text) for side, text in zip(alone, texts, strict=True)]
    found = {kind: sides for kind, sides in (("numbers", _alone(numbers)), ("names", names)) if all(sides)}
    if bool(negations[0]) != bool(negations[1]):
        found["negation"] = negations
    elif all(flipped := _flipped(texts, plain)):
        found["negation"] = flipped
    return {kind: {"new": sides[0][:_MOST_LISTED], "stored": sides[1][:_MOST_LISTED]} for kind, sides in found.items()}


def _compare(new: Record, old: Record, similarity: float) -> dict[str, Any]:
    stands = relation(new, old, similarity)
    if stands == "same":
        return {"relation": "same"}
    if stands == "other" and fuzz.ratio(new.body[:_MOST_COMPARED], old.body[:_MOST_COMPARED]) < _SAME_SENTENCE:
        return {}
    differs = differences(new.body, old.body)
    return {"relation": "may conflict" if differs or may_contradict(new, old) else "similar", "differs": differs}


def _flipped(texts: list[str], words: list[dict[str, str]]) -> list[list[str]]:
    """What each side denies and the other asks for."""
    new, old = map(claim, texts)
    denials = [one.denied & (other.terms.keys() - other.denied) for one, other in ((new, old), (old, new))]
    return [
        [f"not {word}" for word in side.values() if denied and denied & claim(word).terms.keys()]
        for side, denied in zip(words, denials, strict=True)
    ]


def _alone(sides: list[dict[str, str]]) -> list[list[str]]:
    return [[word for key, word in side.items() if key not in other] for side, other in (sides, sides[::-1])]


def _number(word: str) -> str:
    found = _NUMBER.fullmatch(word)
    return found[1].replace(",", "") if found else NUMBERS.get(word, "")


def _names(words: list[str], text: str) -> list[str]:
    """Those written as code, shaped like an identifier or a path, or capitalised inside a sentence."""
    opening = set(_BREAK.findall(text))
    return [
        word
        for word in words
        if f"`{word}" in text or _SHAPED.search(word) or (word[0].isupper() and word not in opening)
    ]
