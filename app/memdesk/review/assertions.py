"""What an English sentence asserts, reduced to terms that two wordings of it share."""

import re
from dataclasses import dataclass
from functools import lru_cache

from memdesk.recall.engine.words import terms_of


def _stem(word: str) -> str:
    return " ".join(terms_of(word)) or word


_NUMBER_WORDS = "zero one two three four five six seven eight nine ten"
NUMBERS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}

_TOKEN = re.compile(r"-{0,2}\w(?:[\w./@+-]*[\w+#])?|[,;:.()—<>=≤≥%$€£]")
_EXACT = re.compile(r"[\d_./@<>=≤≥%$€£]|^-|[a-z][A-Z]")
_PHRASES = {
    r"\bcan(?:not|['’]t)\b|\bwon['’]t\b": "must not",
    r"n['’]t\b|\bdont\b": " not",
    r"\b(?:do(?:es)? +not (?:need|have) to|no need to|need not|can|may)\b": "optionally",
    r"\b(?:is|are) +(?:not (?:allowed|permitted)|forbidden|banned|prohibited)\b": "must not",
    r"\b(?:stay|keep) away from\b": "avoid",
    r"['’]s\b|\bmake sure(?: to)?\b|\b(?:ha(?:ve|s)|needs?) to\b": "",
    r"\bas I (?:said|told you)\b|\bfrom now on\b|\bstick (?:to|with)\b": "",
    r"\bprior to\b|\bahead of\b": "before",
    r"\bby hand\b": "manually",
    r"\bpull requests?\b": "pr",
    r"\btwice\b": "2 times",
}
_FILLER_WORDS = """
a an the this that these it its is are was were be been being we our us you your i my they their them of as and do
does did has have had here there please always just also should must need needs will would than use uses used using
repo repository project codebase remember every all any each which gets ever longer anymore now
"""
_FILLER = frozenset(_FILLER_WORDS.split())
_NEGATIONS = frozenset({"not", "no", "never", "nor", "instead", "rather"})
_REVERSALS = frozenset({"avoid", "without", "stop", "skip"})
_AUXILIARIES = frozenset({"must", "should", "do", "does", "did", "is", "are", "was", "were", "will"})
_BREAKS = frozenset({*",;:.()—", "but", "because", "since", "so", "when", "whenever", "if", "unless"})
_ROLES = {word: word for word in ("from", "to", "in", "on", "at", "for", "with", "by")} | {"into": "to", "via": "with"}
_ALIKE = """
- require prefer ensure manage put place go goes belong live contain include
run ran execute apply
store save keep kept persist represent
write wrote written
edit modify change
delete remove
directly straight
folder directory dir
database db
production prod
config configuration
package dependency
deploy deployment
short brief concise
answer reply
"""
_SYNONYMS = {_stem(word): _stem(line.split()[0]).strip("-") for line in _ALIKE.splitlines() for word in line.split()}
_LIGHT_WORDS = """
run store write install add pass show
package database folder file code command flag tool library format type
"""
LIGHT = frozenset(map(_stem, _LIGHT_WORDS.split()))
"""Terms that a wording can leave unsaid."""


@dataclass(frozen=True, slots=True)
class Claim:
    terms: dict[str, str]
    """In order, each with the preposition before it."""
    exact: frozenset[str]
    """Numbers, signs, and names that look like code."""
    names: frozenset[str]
    """Terms written with a capital inside a sentence."""
    denied: frozenset[str]


@lru_cache(256)
def claim(text: str) -> Claim:
    names = set(re.findall(r"(?<=[\w,] )[A-Z][a-z]\w*", text))
    for phrase, plain in _PHRASES.items():
        text = re.sub(phrase, plain, text, flags=re.IGNORECASE)
    negations = _NEGATIONS | ({"over"} if "prefer" in text.lower() else set())
    terms: dict[str, str] = {}
    exact, denied, clause = set(), set(), set[str]()
    negated = role = previous = ""
    for token in _TOKEN.findall(text):
        word = token.casefold()
        if word in _BREAKS:
            negated, role, clause = "", "", set()
            terms |= {word: ""} if word == "unless" else {}
        elif word in negations:
            negated = word
            denied |= clause if previous in _AUXILIARIES else set()  # "Tests must not mock" is "Never mock in tests".
        elif word in _REVERSALS:
            negated = "" if negated else word
        elif word in _ROLES:
            role = _ROLES[word]
            if negated in ("instead", "rather") and previous not in ("of", "than"):
                negated = ""  # In "ruff rather than black for formatting", only black is denied.
        elif word not in _FILLER:
            if word in NUMBERS or _EXACT.search(token):
                exact.add(term := NUMBERS.get(word, word))
            else:
                term = _stem(word) if token in names else _SYNONYMS.get(_stem(word), _stem(word))
            if term:
                terms.setdefault(term, role)
                clause.add(term)
                denied |= {term} if negated else set()
                role = ""
        previous = word
    return Claim(terms, frozenset(exact), frozenset(_stem(name.casefold()) for name in names), frozenset(denied))
