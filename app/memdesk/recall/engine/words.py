"""Text to search terms. A term holds only letters and digits, so in quotes it is always a safe FTS query."""

import re
import threading
import unicodedata
from functools import lru_cache

from Stemmer import Stemmer

_UNSPACED = "\u0e00-\u0eff\u1100-\u11ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0980-\u0dff])"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,200}}|{_LETTER}{{1,60}}(?:(?:_{{1,2}}|[-./'’]|::){_LETTER}{{1,60}}){{0,12}}")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_JOINT = re.compile(r"[-_./:]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_PATH_JOINT = re.compile(r"[./:]+")
_CONTRACTION = re.compile(r"['’](?:s|t|d|m|ll|re|ve)$")
_ACCENTS = re.compile("[\u0300-\u036f'’]")

STOP_WORDS = frozenset(
    """a about above after again all also am an and any anything are aren as at be because been before being below
    between both but by can cannot cant could couldn did didn didnt do does doesn doesnt doing don dont each else even
    ever few for from further get gets getting got had has hasn have haven having he her here hers him his how i if im
    in into is isn isnt it its itself ive just let lets like may me might more most much must my no nor not now of off
    on once one only or other our ours out over own please pls same shall she should shouldn so some something still
    such than that thats the their theirs them then there theres these they thing things this those though through to
    too u under until up us very via was wasn we were what whats when where whether which while who whom whose why
    will with without won wont would wouldn yet you your yours""".split()  # noqa: SIM905
)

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
    found = [_stem(part) for part in map(_fold, parts) if part and part not in STOP_WORDS]
    if len(parts) > 1:
        pieces = _PATH_JOINT.split(word)
        wholes = dict.fromkeys([*pieces, ".".join(pieces[-2:]), word])
        found += [_stem(_fold(_JOINT.sub("", whole))) for whole in wholes if _JOINT.search(whole)]
    return tuple(found)


def is_unspaced(term: str) -> bool:
    return bool(_IS_UNSPACED(term))


def _fold(word: str) -> str:
    return word.lower() if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", word.casefold()))


def _stem(word: str) -> str:
    with _stemming:
        return str(_stemmer.stemWord(word))
