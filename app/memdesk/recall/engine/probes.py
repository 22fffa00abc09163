"""A probe is one text to search for, in the forms that the scoring needs."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from memdesk.recall.engine.embeddings import Embedder, Encoding
from memdesk.recall.engine.related import Relatives, relatives
from memdesk.recall.engine.vocabulary import EVERYDAY, SMALL_TALK
from memdesk.recall.engine.words import is_unspaced, terms, terms_of, words

_MOST_TERMS = 48
_MOST_TOKENS = 60
_EVERYDAY = frozenset(terms(" ".join(EVERYDAY | SMALL_TALK)))


@dataclass(frozen=True, slots=True)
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


@lru_cache(maxsize=64)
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
    encoding = reader.encode(text, _MOST_TOKENS) if reader else None
    related = relatives(text if reader else "")  # Only the weights for meaning use them.
    return Probe(text, rarity, said, frozenset(pairwise(order)), related, encoding, borrowed)


def _rarity(term: str, word: str, embedder: Embedder | None) -> float:
    if is_unspaced(term):
        # Pairs overlap, so a word gives several. Those of hiragana are mostly grammar.
        return 0.15 if any("\u3040" <= letter <= "\u309f" for letter in term) else 0.6
    if term in _EVERYDAY:
        return 0.1
    if term.isdigit():
        return min(len(term) / 6, 0.6)
    start = word.lower().find(term)
    if embedder and (len(terms_of(word)) == 1 or start >= 0):
        return embedder.rarity(word if len(terms_of(word)) == 1 else term)
    return min(len(term) / 8, 1.0)
