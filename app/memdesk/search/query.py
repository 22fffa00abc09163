"""A probe is one text to search for, in the forms that the scoring needs."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from memdesk.search.embeddings import Embedder, Encoding
from memdesk.search.synonyms import Relatives, relatives
from memdesk.text.inflection import query_roots
from memdesk.text.words import (
    EVERYDAY_TERMS,
    POINTERS,
    SMALL_TALK,
    STOP_WORDS,
    THANKS,
    is_unspaced,
    terms_of,
    words,
)

_READ_CHARACTERS = 6000
"""Of each end of a prompt."""
_GIST_WORDS = 36
_SEGMENT_END = re.compile(r"\n|(?<=[a-z]{2}[.!?]) (?=[A-Za-z])|(?<=[。！？])")
_TROUBLE = re.compile(r"error|exception|fail|fatal|panic|denied|refused|cannot|unable|invalid|not found", re.IGNORECASE)
_FRAME = re.compile(r'File "|at \S+ ?\(|at \S+$|Traceback|from \S+:\d|#\d+ 0x')
_PLAIN = re.compile(r"[^\W\d_]+(?:['’][a-z]+)?[,.:?!]*")
_SERIAL = re.compile(r"[\d\W_TZ]+|.*\d.*[a-z].*\d.*\d.*|\d\w*")
_FOLDERS = re.compile(r"(?<![\w.@-])(?:[\w.@-]{0,60}/){2,20}")

_MOST_TERMS = 48
_MOST_TOKENS = 60


@dataclass(frozen=True)
class Query:
    text: str
    window: str = ""
    """The previous exchange: the last prompt, a line break, and the end of the reply."""


def segments(text: str) -> list[str]:
    """Lines and sentences, once each. Those that tell most come first: a person's words and an error's message."""
    if len(text) > 2 * _READ_CHARACTERS:
        text = f"{text[:_READ_CHARACTERS]}\n{text[-_READ_CHARACTERS:]}"
    if len(text) < 260 and text.strip().count("\n") < 2:
        return [text.strip()]
    found = list(dict.fromkeys(filter(None, map(str.strip, _SEGMENT_END.split(text)))))
    found = found if len(found) <= 120 else found[:60] + found[-60:]
    worth = {line: _worth(line[:400]) + 0.3 * (line in (found[0], found[-1])) for line in found}
    parts = (part for line in sorted(found, key=lambda line: -worth[line])[:40] for part in _tidy(line))
    return list(dict.fromkeys(parts))


def gist(parts: list[str]) -> tuple[str, list[str]]:
    """As many of the parts as the model has time for, and the rest."""
    taken = spent = 0
    while taken < len(parts) and spent < _GIST_WORDS:
        spent += len(parts[taken]) // 6 + 1
        taken += 1
    return "\n".join(parts[:taken]), parts[taken:]


def subject(text: str) -> list[str]:
    """The words that are neither grammar nor small talk."""
    return [word for word in words(text) if word.lower() not in SMALL_TALK and terms_of(word)]


def with_window(query: Query) -> str:
    """The previous exchange and the prompt as one text, if the prompt leans on it, else ""."""
    if not query.window.strip() or len(query.text) > 200:
        return ""
    said = {word.lower() for word in words(query.text)}
    own = sum(len(terms_of(word)) for word in subject(query.text))
    if not said or (said & THANKS) or own > (4 if said & POINTERS else 2):
        return ""
    if not own and not said & (SMALL_TALK | STOP_WORDS):
        return ""
    return f"{exchange(query.window)} {query.text.strip()}"


def exchange(window: str) -> str:
    """The start of the last prompt and the end of its reply."""
    asked, _, reply = window.strip().partition("\n")
    return " ".join([*asked[:140].split()[:16], *reply[-260:].split()[-34:]])


def _worth(line: str) -> float:
    pieces = line.split()
    plain = sum(bool(_PLAIN.fullmatch(piece)) for piece in pieces)
    return plain / len(pieces) + min(plain, 8) / 8 + bool(_TROUBLE.search(line)) - 2 * bool(_FRAME.match(line))


def _tidy(line: str) -> list[str]:
    """Without times, addresses, folders and marks, in parts of a size that the model can take."""
    kept = [word for word in words(_FOLDERS.sub(" ", line[:1500])) if len(word) < 6 or not _SERIAL.fullmatch(word)]
    kept = [word for word in kept if len(word) == 3 or not word.isdigit()]
    return [" ".join(kept[at : at + _GIST_WORDS]) for at in range(0, len(kept), _GIST_WORDS)]


@dataclass(frozen=True)
class Probe:
    text: str
    rarity: dict[str, float]
    """For each term, how unusual it is in the language at large, up to 1."""
    said: dict[str, str]
    """For each term, the word that it came from."""
    pairs: frozenset[tuple[str, str]]
    """Terms that stand next to each other."""
    relatives: Relatives
    encoding: Encoding | None
    borrowed: bool = False
    """It holds the previous exchange as well as the prompt."""

    @cached_property
    def roots(self) -> dict[str, str]:
        """For each root that a word may have in another language than English, its term."""
        return {root: term for word in self.said.values() for root, term in query_roots(word) if term in self.said}


@lru_cache(maxsize=32)
def probe(text: str, embedder: Embedder | None, *, more: str = "", borrowed: bool = False) -> Probe:
    """The model reads `text`. Keywords come from `more` too, while there is room.

    Remembered: a prompt is judged again when a remote store has answered, and noise is compared on many prompts.
    """
    said: dict[str, str] = {}
    order = []
    for word in words(f"{text}\n{more}"[:2000]):
        for term in terms_of(word):
            if term in said or len(said) < _MOST_TERMS:
                said.setdefault(term, term if is_unspaced(term) else word)
                order.append(term)
    reader = embedder if embedder and embedder.reads(text) else None
    rarity = {term: _rarity(term, word, reader) for term, word in said.items()}
    encoding = encode(reader, text) if reader else None
    related = relatives(text if reader else "")  # Only the weights for meaning use them.
    return Probe(text, rarity, said, frozenset(pairwise(order)), related, encoding, borrowed)


@lru_cache(maxsize=32)
def encode(embedder: Embedder, text: str) -> Encoding:
    """Cached, because a prompt is also judged as a step, and an agent often takes the same step again."""
    return embedder.encode(text, _MOST_TOKENS)


def _rarity(term: str, word: str, embedder: Embedder | None) -> float:
    if is_unspaced(term):
        # Pairs overlap, so a word gives several. Those of hiragana are mostly grammar.
        return 0.15 if any("\u3040" <= letter <= "\u309f" for letter in term) else 0.6
    if term in EVERYDAY_TERMS:
        return 0.1
    if term.isdigit():
        return min(len(term) / 6, 0.6)
    start = word.lower().find(term)
    if embedder and (len(terms_of(word)) == 1 or start >= 0):
        return embedder.rarity(word if len(terms_of(word)) == 1 else term)
    return min(len(term) / 8, 1.0)
