"""Text to search terms. A term holds only letters and digits, so in quotes it is always a safe FTS query."""

import re
import threading
import unicodedata
from collections.abc import Set
from functools import lru_cache

from Stemmer import Stemmer

STOP_WORDS = frozenset(
    """a about above after again all also am an and any anything are aren as at be because been before being below
    between both but by can cannot cant could couldn did didn didnt do does doesn doesnt doing don dont each else even
    ever few for from further get gets getting got had has hasn have haven having he her here hers him his how i if im
    in into is isn isnt it its itself ive just let lets like may me might more most much must my no nor not now of off
    on once one only or other our ours out over own please pls same shall she should shouldn so some something still
    such than that thats the their theirs them then there theres these they thing things this those though through to
    too u under until up us very via was wasn we were what whats when where whether which while who whom whose why
    will with without won wont would wouldn yet you your yours""".split()
)

FOREIGN_STOP_WORDS = frozenset(
    """aber auch auf aus bitte das dass dem den der die du ein eine einen für ich ist kann kannst nicht noch oder sich
    sind und von warum werden wie wir wird zu zum al como cómo con cuál de el en entre está esto hay la las lo los para
    pero por que qué se un una au avec ce cette dans des est et il je le les mais nous pas pour qui sont sur une vous
    da não os uma che della di gli sono een het ik niet voor и в во не на что как это для по с из у к но или мы
    уже она он""".split()
)
"""Of German, Spanish, French, Portuguese, Italian, Dutch and Russian."""

EVERYDAY = frozenset(
    """add always back call change check code create day different explain file find first fix give help instead know
    last list look make many move need never new next old put run say see set show start take tell think time two update
    use want way work write wrong""".split()
)
"""In prompts and notes of every subject, however few records of a small store hold them."""

THANKS = frozenset("bye cheers goodbye goodnight thank thanks thanx thx ty".split())

SMALL_TALK = THANKS | frozenset(
    """actually agreed ah ahead alright anyway awesome brb btw continue cool exactly fair fine go going good gotcha
    great ha haha hello hey hi hm hmm k keep kk lgtm lol maybe meanwhile nah next nice nope oh ok okay oops perfect
    plz proceed really right sorry sounds sure sweet tho try undo unrelated wait well whichever wow yeah yep yes
    yup""".split()
)

POINTERS = frozenset("again both former it latter one option same that them then there these this those".split())
"""They stand for something that was said before."""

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
