"""The stop-word lists, and splitting text into words, stems and search terms.

A term holds only letters and digits, so in quotes it is always a safe FTS query.
"""

import re
import threading
import unicodedata
from collections.abc import Set
from functools import lru_cache

from Stemmer import Stemmer


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Several stop-word lists share each of these groups. Changing a group changes all of them.
_BASIC = _set("an and are be do is it its must of our should the we you")
_FREQUENT = _BASIC | _set(
    "all any as been does gets had has have here just my now please that them there these they this us was were will "
    "your"
)
_JOINING = _set("at but by for from in on or to with")
_QUALIFYING = _set("because can cant dont get if me no not only so those when")
_CONVERSATIONAL = _set("about also did didn doesn don he how into let lets one out she than then up what which why")
_INSTRUCTING = _set("always every need needs use")
_FUNCTION_WORDS = _FREQUENT | _JOINING | _QUALIFYING

STOP_WORDS = _FUNCTION_WORDS | _CONVERSATIONAL
STOP_WORDS |= _set(
    """a above after again am anything aren before being below between both cannot could couldn didnt doesnt doing each
    else even ever few further getting got hasn haven having her hers him his i im isn isnt itself ive like may might
    more most much nor off once other ours over own pls same shall shouldn some something still such thats their theirs
    theres thing things though through too u under until very via wasn whats where whether while who whom whose without
    won wont would wouldn yet yours"""
)
"""Left out of search terms. The index and the ranking's fitted weights depend on exactly these."""

COMMON_WORDS = _FUNCTION_WORDS | _CONVERSATIONAL | _INSTRUCTING
COMMON_WORDS |= _set("actually go goes instead ll make never ok re redacted sorry ve wait yes")
"""Left out when the rules distiller compares the subjects of two texts."""

NUMBERS = {word: str(n) for n, word in enumerate("zero one two three four five six seven eight nine ten".split())}

FILLER_WORDS = _FREQUENT | _INSTRUCTING
FILLER_WORDS |= _set("a also being did each ever i than their which would")
FILLER_WORDS |= _set("anymore codebase longer project remember repo repository used uses using")
"""Left out of what a lesson claims. Negations and prepositions are not among them, since they change the claim."""

SMALL_WORDS = _BASIC | _JOINING | _set("a always")
"""Never reported as a difference between two lessons."""

FOREIGN_STOP_WORDS = _set(
    """aber auch auf aus bitte das dass dem den der die du ein eine einen für ich ist kann kannst nicht noch oder sich
    sind und von warum werden wie wir wird zu zum al como cómo con cuál de el en entre está esto hay la las lo los para
    pero por que qué se un una au avec ce cette dans des est et il je le les mais nous pas pour qui sont sur une vous
    da não os uma che della di gli sono een het ik niet voor и в во не на что как это для по с из у к но или мы
    уже она он"""
)
"""The stop words of German, Spanish, French, Portuguese, Italian, Dutch and Russian."""

EVERYDAY = _set(
    """add always back call change check code create day different explain file find first fix give help instead know
    last list look make many move need never new next old put run say see set show start take tell think time two update
    use want way work write wrong"""
)
"""Words that are common on every subject, even if few records of a small store contain them."""

THANKS = _set("bye cheers goodbye goodnight thank thanks thanx thx ty")

SMALL_TALK = THANKS | _set(
    """actually agreed ah ahead alright anyway awesome brb btw continue cool exactly fair fine go going good gotcha
    great ha haha hello hey hi hm hmm k keep kk lgtm lol maybe meanwhile nah next nice nope oh ok okay oops perfect
    plz proceed really right sorry sounds sure sweet tho try undo unrelated wait well whichever wow yeah yep yes
    yup"""
)

POINTERS = _set("again both former it latter one option same that them then there these this those")
"""Words that refer to something said earlier."""

_UNSPACED = "\u0e00-\u0eff\u1100-\u11ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0002ffff"
"""The scripts that are searched by pairs of characters, because spaces do not mark their words."""
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0980-\u0dff])"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,200}}|{_LETTER}{{1,60}}(?:(?:_{{1,2}}|[-./'’]|::){_LETTER}{{1,60}}){{0,12}}")
_UNSPACED_LETTER = re.compile(f"[{_UNSPACED}]")
_PART_BOUNDARY = re.compile(r"[-_./:]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_PATH_SEPARATOR = re.compile(r"[./:]+")
_PLAIN = re.compile("[a-z0-9]{1,60}")
_CONTRACTION = re.compile(r"['’](?:s|t|d|m|ll|re|ve)$")
_ACCENTS = re.compile("[\u0300-\u036f'’]")

_ALL_STOP_WORDS = STOP_WORDS | FOREIGN_STOP_WORDS
_stemmer = Stemmer("english", 0)
_stemmer_lock = threading.Lock()


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def terms(text: str) -> list[str]:
    """Return the search terms in order, with repeats. An identifier gives its parts and its whole."""
    return [term for word in words(text) for term in terms_of(word)]


@lru_cache(maxsize=20_000)
def terms_of(word: str) -> tuple[str, ...]:
    if is_unspaced(word):
        return tuple(word[at : at + 2] for at in range(max(len(word) - 1, 1)))
    word = _CONTRACTION.sub("", word)
    parts = _PART_BOUNDARY.split(word)
    found = [_stem(fold(part)) for part in parts if part and part.lower() not in _ALL_STOP_WORDS]
    if len(parts) > 1:
        pieces = _PATH_SEPARATOR.split(word)
        wholes = dict.fromkeys([*pieces, ".".join(pieces[-2:]), word])
        found += [_stem(fold(_PART_BOUNDARY.sub("", whole))) for whole in wholes if _PART_BOUNDARY.search(whole)]
    return tuple(found)


def stems(text: str) -> list[str]:
    """Stem every run of English letters and digits, stop words included. The index holds `terms`, not these."""
    return [_stem(word) for word in _PLAIN.findall(_ACCENTS.sub("", text.lower()))]


def is_unspaced(term: str) -> bool:
    return bool(_UNSPACED_LETTER.match(term))


def fold(word: str) -> str:
    """Remove case, accents and apostrophes."""
    return _ACCENTS.sub("", unicodedata.normalize("NFD", word.casefold()))


@lru_cache(maxsize=5_000)
def _stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmer.stemWord(word))


def is_foreign(text: str) -> bool:
    """Say whether the text is mostly in a language other than English."""
    found = words(text.lower())
    if sum(len(word) for word in found if word[0] > "\u024f") * 4 > sum(map(len, found)):
        return True
    return sum(word in FOREIGN_STOP_WORDS for word in found) > max(sum(word in STOP_WORDS for word in found), 1)


def overlap(left: Set[str], right: Set[str]) -> float:
    """Score the similarity of two sets of terms, on about the same scale as the cosine of two embeddings."""
    return float((len(left & right) / max(len(left) * len(right), 1) ** 0.5) ** 0.6)


EVERYDAY_TERMS = frozenset(terms(" ".join(EVERYDAY | SMALL_TALK)))
"""The terms of everyday words and small talk, which say nothing about a subject."""
