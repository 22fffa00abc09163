"""Text to search terms. A term holds only letters and digits, so in quotes it is always a safe FTS query."""

import re
import threading
import unicodedata
from collections.abc import Set
from functools import lru_cache

from Stemmer import Stemmer

from memdesk.recall.engine.vocabulary import FOREIGN_STOP_WORDS, STOP_WORDS

_UNSPACED = "\u0e00-\u0eff\u1100-\u11ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0980-\u0dff])"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,200}}|{_LETTER}{{1,60}}(?:(?:_{{1,2}}|[-./'’]|::){_LETTER}{{1,60}}){{0,12}}")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_JOINT = re.compile(r"[-_./:]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_PATH_JOINT = re.compile(r"[./:]+")
_PLAIN = re.compile("[a-z0-9]{1,60}")
_CONTRACTION = re.compile(r"['’](?:s|t|d|m|ll|re|ve)$")
_ACCENTS = re.compile("[\u0300-\u036f'’]")

_SKIPPED = STOP_WORDS | FOREIGN_STOP_WORDS
_stemmer = Stemmer("english", 0)
_stemming = threading.Lock()


def terms(text: str) -> list[str]:
    """In order, with repeats. An identifier gives its parts and its whole; unspaced scripts give pairs."""
    return [term for word in words(text) for term in terms_of(word)]


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text))


@lru_cache(maxsize=20_000)
def terms_of(word: str) -> tuple[str, ...]:
    if _IS_UNSPACED(word):
        return tuple(word[at : at + 2] for at in range(max(len(word) - 1, 1)))
    word = _CONTRACTION.sub("", word)
    parts = _JOINT.split(word)
    found = [_stem(fold(part)) for part in parts if part and part.lower() not in _SKIPPED]
    if len(parts) > 1:
        pieces = _PATH_JOINT.split(word)
        wholes = dict.fromkeys([*pieces, ".".join(pieces[-2:]), word])
        found += [_stem(fold(_JOINT.sub("", whole))) for whole in wholes if _JOINT.search(whole)]
    return tuple(found)


def stems(text: str) -> list[str]:
    """Of every run of English letters and digits, small words included. These are not what the index holds."""
    return [_stem(word) for word in _PLAIN.findall(_ACCENTS.sub("", text.lower()))]


def is_foreign(text: str) -> bool:
    """Whether text is mostly in a language other than English."""
    found = words(text.lower())
    if sum(len(word) for word in found if word[0] > "\u024f") * 4 > sum(map(len, found)):
        return True
    return sum(word in FOREIGN_STOP_WORDS for word in found) > max(sum(word in STOP_WORDS for word in found), 1)


def overlap(left: Set[str], right: Set[str]) -> float:
    """The likeness of two sets of terms. The root brings it to about the scale of the cosine of embeddings."""
    return float((len(left & right) / max(len(left) * len(right), 1) ** 0.5) ** 0.6)


def is_unspaced(term: str) -> bool:
    return bool(_IS_UNSPACED(term))


def fold(word: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFD", word.casefold()))


@lru_cache(maxsize=5_000)
def _stem(word: str) -> str:
    with _stemming:
        return str(_stemmer.stemWord(word))
