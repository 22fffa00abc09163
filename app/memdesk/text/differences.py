"""Telling an agent what differs between a new lesson and a stored one: numbers, names and negations."""

import re

from memdesk.text.claims import parse_claim
from memdesk.text.words import NUMBERS, SMALL_WORDS

_MAX_COMPARED = 4000
_MAX_LISTED = 10
_WORD = re.compile(r"\w+(?:(?:[-./:@]|(?<=\d),(?=\d{3}\b)|'(?=t\b))\w+)*")
_NUMBER = re.compile(r"v?(\d[\d.,:]*)([a-z]{0,3})")
_NEGATION = re.compile(r"not?|never|none|nothing|cannot|without|avoid|\w+n't|dont|forbidden|disabled?")
_IDENTIFIER = re.compile(r".[A-Z0-9_./:@]")
_FIRST_WORD = re.compile(r"(?:\A|[.!?:\n])[^\w.!?:\n]*(\w+)")


def differences(new: str, old: str) -> dict[str, dict[str, list[str]]]:
    """List the numbers, names and negations that only one side has. A detail that is only added does not count."""
    texts = [text[:_MAX_COMPARED].replace("’", "'") for text in (new, old)]
    words = [{word.lower(): word for word in _WORD.findall(text)} for text in texts]
    numbers = [{number: word for key, word in side.items() if (number := _number(key))} for side in words]
    negations = [[word for key, word in side.items() if _NEGATION.fullmatch(key)] for side in words]
    plain = [{key: word for key, word in side.items() if _is_plain(key)} for side in words]
    alone = _unshared(plain)
    # Where only a word or two changed, those words are what is named, as with "pnpm" and "yarn".
    swapped = max(map(len, alone)) <= 2
    names = [side if swapped else _names(side, text) for side, text in zip(alone, texts, strict=True)]
    found = {kind: sides for kind, sides in (("numbers", _unshared(numbers)), ("names", names)) if all(sides)}
    if bool(negations[0]) != bool(negations[1]):
        found["negation"] = negations
    elif all(flipped := _opposite_denials(texts, plain)):
        found["negation"] = flipped
    return {kind: {"new": sides[0][:_MAX_LISTED], "stored": sides[1][:_MAX_LISTED]} for kind, sides in found.items()}


def _opposite_denials(texts: list[str], words: list[dict[str, str]]) -> list[list[str]]:
    """List, for each side, what it negates and the other asks for."""
    new, old = map(parse_claim, texts)
    denials = [one.denied & (other.terms.keys() - other.denied) for one, other in ((new, old), (old, new))]
    return [
        [f"not {word}" for word in side.values() if denied and denied & parse_claim(word).terms.keys()]
        for side, denied in zip(words, denials, strict=True)
    ]


def _unshared(sides: list[dict[str, str]]) -> list[list[str]]:
    return [[word for key, word in side.items() if key not in other] for side, other in (sides, sides[::-1])]


def _is_plain(word: str) -> bool:
    return not (_number(word) or _NEGATION.fullmatch(word) or word in SMALL_WORDS)


def _number(word: str) -> str:
    found = _NUMBER.fullmatch(word)
    return found[1].replace(",", "") if found else NUMBERS.get(word, "")


def _names(words: list[str], text: str) -> list[str]:
    """Pick the words that are written as code, look like an identifier or a path, or have a capital in mid-sentence."""
    opening = set(_FIRST_WORD.findall(text))
    return [
        word
        for word in words
        if f"`{word}" in text or _IDENTIFIER.search(word) or (word[0].isupper() and word not in opening)
    ]
