"""The roots of words in languages other than English, so that a search finds a word under another ending.

A stored text gets the roots of its own language. A query is too short to show its language, so it gets those of all.
English text has no roots, and is matched by its terms alone.
"""

import re
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

from Stemmer import Stemmer, algorithms

from memdesk.text.words import EVERYDAY, STOP_WORDS, fold, terms_of, words

ROOT_MARK = "·"
"""Every root starts with it. No term does, and the index's tokenizer keeps it."""

_SCRIPTS = {
    "CYRILLIC": ("russian",),
    "GREEK": ("greek",),
    "ARABIC": ("arabic", "persian"),
    "DEVANAGARI": ("hindi",),
    "TAMIL": ("tamil",),
    "ARMENIAN": ("armenian",),
}
"""The languages that a word's script gives away, by the start of its letters' Unicode names."""

_LATIN = {
    "german": ("äöüß", """aber als am an auch auf aus bei beim das dass dem den der des die ein eine einem einen einer
        im immer in ist kein keine mit muss nach nicht nie nur oder sind und vom von vor was wenn werden wir wird zu zum
        zur"""),
    "french": ("àâçéèêîôùœ", """a au aux avant avec ce ces chaque dans de des doit du en est et il jamais la le les ne
        nous on ou par pas pour que qui se sont sur toujours un une"""),
    "spanish": ("áéíñóú", """a al antes cada con de debe del el en es hay la las lo los no nunca o para por que se
        siempre sin son su un una y"""),
    "portuguese": ("ãõáâçéêíóú", """a antes ao as cada com da das de deve do dos e em na nas no nos nunca o os para pela
        pelo por que se sem sempre um uma"""),
    "italian": ("àèìòù", """a al alla che con da dal dei del della delle deve di e gli i il in la le lo mai nel nella
        non ogni per prima sempre si sono su sul un una"""),
    "dutch": ("ëï", """aan als altijd bij dat de die een elke en geen het in is met moet naar niet nooit of op te uit
        van voor we worden wordt zijn"""),
    "swedish": ("åäö", "aldrig alltid att av de den det efter en ett har i inte innan med och om ska som till vi"),
    "danish": ("åæø", "af aldrig altid at de den det efter en er et for fra har hver i ikke med og skal som til vi"),
    "norwegian": ("åæø", "aldri alltid at av de den det en er et etter for fra har hver i ikke med og skal som til vi"),
    "finnish": ("äö", "aina ei eikä ennen että ja joka jos kanssa koskaan kun mutta on ovat se tai vain"),
    "polish": ("ąćęłńóśźż", "a ale dla do i jest na nie nigdy od oraz po przed przez to tylko w z za zawsze"),
    "czech": ("áčěířšůýž", "a ale do i je jen jsou k na nebo nikdy od po pro s se to v z za"),
    "turkish": ("çğıöşü", "ama asla bir bu da de her ile olarak sadece sonra ve veya zaman"),
    "romanian": ("ăâîșțşţ", "a care cu de din este la nu o pe pentru prin sau se sunt un"),
    "hungarian": ("áéíóöőúüű", "a az csak egy ha hogy kell minden mindig nem soha vagy van"),
    "indonesian": ("", "akan atau dan dari dengan di harus ini itu jangan ke pada sebelum selalu tidak untuk yang"),
}  # fmt: skip
"""The letters and the small words that mark each language of the Latin script."""
_MARKS = {name: (frozenset(letters), frozenset(small.split())) for name, (letters, small) in _LATIN.items()}
_COMMONEST = tuple(_LATIN)[:6]
_ENGLISH = STOP_WORDS | EVERYDAY

_ELISION = re.compile(r"^(?:[cdjlmnst]|qu|un|(?:a|da|de|ne|su)ll)['’]")
_FLEETING_VOWEL = re.compile(r"(?<=\w{3})[еио](?=[кц]$)")
"""Russian drops it in most forms of a word, as in "список" and "списка". Snowball does not."""
_MIN_LETTERS = 3
_stemmer_lock = threading.Lock()


def text_roots(text: str) -> list[tuple[str, str]]:
    """Return each root of a stored text, with the term that it belongs to."""
    found = words(text)
    languages = _latin_languages([word.lower() for word in found])
    return list(dict.fromkeys(pair for word in found for pair in _roots(word, languages)))


@lru_cache(maxsize=2_000)
def query_roots(word: str) -> tuple[tuple[str, str], ...]:
    """Return each root that a query's word may have, with the term that it belongs to."""
    return tuple(_roots(word, tuple(_LATIN)))


def _latin_languages(found: Sequence[str]) -> Sequence[str]:
    """Return the languages that lower-case words may be in: none for English, and the commonest if nothing tells."""
    english = sum(word in _ENGLISH for word in found)
    if english * 2 > len(found):
        return ()
    accented = [word for word in found if not word.isascii()]
    scores = {
        name: sum(map(small.__contains__, found)) + sum(not letters.isdisjoint(word) for word in accented)
        for name, (letters, small) in _MARKS.items()
    }
    best = max(scores.values())
    if best > english:
        return [name for name, score in scores.items() if score * 2 >= best]
    return () if english else _COMMONEST


def _roots(word: str, latin: Sequence[str]) -> Iterator[tuple[str, str]]:
    if not latin and word.isascii():
        return
    for part in re.split("[-/]", word):
        bare = _ELISION.sub("", part.lower())
        if len(bare) < _MIN_LETTERS or len(own := terms_of(part)) != 1 or re.search(r"[\d_.:]", bare):
            continue
        script = unicodedata.name(bare[-1], "").partition(" ")[0]
        for language in latin if script == "LATIN" else _SCRIPTS.get(script, ()):
            if stemmer := _stemmer(language):
                yield f"{ROOT_MARK}{language[:3]}{_root(bare, stemmer)}", own[0]


def _root(word: str, stemmer: Stemmer) -> str:
    """Stem until nothing changes. Once is not enough: Snowball takes "токена" to "токен", but "токен" to "ток"."""
    with _stemmer_lock:
        root = fold(stemmer.stemWord(word))
        while _MIN_LETTERS <= len(shorter := fold(stemmer.stemWord(root))) < len(root):
            root = shorter
    return _FLEETING_VOWEL.sub("", root)


@cache
def _stemmer(language: str) -> Stemmer | None:
    """Return None for a language that came to PyStemmer after the installed release."""
    return Stemmer(language, 0) if language in algorithms() else None
