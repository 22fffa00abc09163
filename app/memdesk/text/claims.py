"""Reducing a lesson to the terms that it asserts and denies, for `revisions` and `conflicts` to compare."""

import re
from dataclasses import dataclass
from functools import lru_cache

from memdesk.model.records import Record
from memdesk.text.words import FILLER_WORDS, NUMBERS, terms, terms_of


def stem(word: str) -> str:
    return " ".join(terms_of(word)) or word


MAX_COMPARED = 1500
"""The most characters of a body that are compared."""

_CONTEXT_LINE = re.compile(r"(?:Said with|In reply to|After the agent ran|Why|Symptom|Fix): ")
_TOKEN = re.compile(r"-{0,2}\w(?:[\w./@+-]*[\w+#])?|!=|&&|\|\||[,;:.()—<>=≤≥%$€£^~]")
_EXACT = re.compile(r"[\d_./@<>=≤≥%$€£^~&|]|^-|[a-z][A-Z]")
_PHRASES = {
    r"\bcan(?:not|['’]t)\b|\bwon['’]t\b": "must not",
    r"n['’]t\b|\bdont\b": " not",
    r"\bnot (?:always|all|every)\b": "sometimes",
    r"\b(?:(?<!is )(?<!are )(?<!be )used(?: to)?|was|were|had|did)\b": "formerly",
    r"\?(?= |$)": " perhaps",
    r"\bjust\b": "only",
    r"\b(?:will|would|going to)\b|['’]ll\b": " later",
    r"^I (?!(?:always |never )?(?:prefer|want|like|use|need)\b)": "myself ",
    r"\b(?:(?:in|for|across) (?:this|the|our)|(?<!from )(?<!to )this) (?:repo(?:sitory)?|project|codebase)\b": "",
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
_NEGATIONS = frozenset({"not", "no", "never", "nor", "instead", "rather"})
_REVERSALS = frozenset({"avoid", "without", "stop", "skip"})
_AUXILIARIES = frozenset({"must", "should", "do", "does", "did", "is", "are", "was", "were", "will"})
_CLAUSE_BREAKS = frozenset({*",;:.()—", "but", "because", "since", "so", "when", "whenever", "if", "unless"})
_PREPOSITIONS = {word: word for word in ("from", "to", "in", "on", "at", "for", "with", "by")} | {
    "into": "to",
    "via": "with",
}
_PLACES = frozenset({"repo", "repository", "project", "codebase"})
"""Filler in "in this repo", but a term in "from the repo to Crowdin"."""
_LINKS = frozenset({"because", "since", "so", "if", "when", "whenever", "need", "needs", "use", "uses"})
"""Not terms, but what stands on each side of them matters."""
_PAST = re.compile(r"\w+[^e]ed|ran|went|wrote|kept")
_PASSIVE = re.compile(r"(?i)\b(?:is|are|be|been|gets?)\b")
_SYNONYM_GROUPS = """
- require prefer ensure manage put place go goes belong live contain include
run ran execute apply
store save keep kept persist represent
write wrote written
edit modify change
delete remove
directly straight
folder directory dir
database db
repo repository project codebase
production prod
config configuration
package dependency
deploy deployment
short brief concise
answer reply
"""
"""Each line's words count as its first word. Those after "-" count as nothing."""
_SYNONYMS = {
    stem(word): stem(line.split()[0]).strip("-") for line in _SYNONYM_GROUPS.splitlines() for word in line.split()
}
_OPTIONAL_WORDS = """run store write install add pass show package database folder file code command flag
tool library format type"""
OPTIONAL_TERMS = frozenset(map(stem, _OPTIONAL_WORDS.split()))
"""Terms that a lesson can leave out and still mean the same."""
_EMPTY_TERMS = frozenset({"", *map(stem, FILLER_WORDS | _NEGATIONS | _REVERSALS)})


@dataclass(frozen=True, slots=True)
class Claim:
    """What a text asserts, reduced to terms."""

    terms: dict[str, str]
    """The terms in order, each with the preposition before it."""
    exact: frozenset[str]
    """Numbers, signs, and names that look like code."""
    names: frozenset[str]
    """Terms written with a capital inside a sentence."""
    denied: frozenset[str]
    past: frozenset[str]
    """Terms in the past tense."""
    order: tuple[str, ...]
    """The terms, and the words that link them."""
    denials: tuple[tuple[str, ...], ...]
    """For each negation, the terms that it bears on, most directly first."""


@lru_cache(256)
def parse_claim(text: str) -> Claim:
    names = set(re.findall(r"(?<=[\w,] )[A-Z][a-z]\w*", text))
    for phrase, plain in _PHRASES.items():
        text = re.sub(phrase, plain, text, flags=re.IGNORECASE)
    negations = _NEGATIONS | ({"over"} if "prefer" in text.lower() else set())
    terms: dict[str, str] = {}
    exact, denied, clause = set(), set(), set[str]()
    order: list[str] = []
    around: list[tuple[list[str], list[str]]] = []
    past, passive = set(), _PASSIVE.search(text)
    negated = preposition = previous = ""
    for token in _TOKEN.findall(text):
        word = token if token.startswith("-") else token.casefold()
        if word in _LINKS:
            order.append("(because)" if word in _CLAUSE_BREAKS else "(needs)")
        if word in _CLAUSE_BREAKS:
            negated, preposition, clause = "", "", set()
            if word == "unless":
                terms[word] = ""
        elif word in negations:
            negated = word
            around.append(([term for term in order[::-1] if term in clause], []))
            if previous in _AUXILIARIES:
                denied |= clause  # "Tests must not mock" is "Never mock in tests".
        elif word in _REVERSALS:
            negated = "" if negated else word
            around.append(([], []))
        elif word in _PREPOSITIONS:
            preposition = _PREPOSITIONS[word]
            if negated in ("instead", "rather") and previous not in ("of", "than"):
                negated = ""  # In "ruff rather than black for formatting", only black is denied.
        elif word not in FILLER_WORDS or word in _PLACES:
            if word in NUMBERS or _EXACT.search(token):
                exact.add(term := NUMBERS.get(word, word))
            else:
                term = stem(word) if token in names else _SYNONYMS.get(stem(word), stem(word))
            order.append(term or "(needs)")
            if term:
                terms.setdefault(term, preposition)
                clause.add(term)
                if not passive and _PAST.fullmatch(word):
                    past.add(term)
                if negated:
                    denied.add(term)
                    around[-1][1].append(term)
                preposition = ""
        previous = word
    stems = frozenset(stem(name.casefold()) for name in names)
    denials = (tuple(sorted(after or before, key=OPTIONAL_TERMS.__contains__)) for before, after in around)
    sets = frozenset(exact), stems, frozenset(denied), frozenset(past)
    return Claim(terms, *sets, tuple(dict.fromkeys(order)), tuple(filter(None, denials)))


@lru_cache(4096)
def plain_terms(text: str) -> frozenset[str]:
    """Return a text's search terms without filler, and with one term for each group of synonyms."""
    found = (_SYNONYMS.get(term, term) for term in terms(re.sub(r"(?i)\bpull requests?\b|\bPRs\b", "pr", text)))
    return frozenset(found) - _EMPTY_TERMS


def wording(text: str) -> str:
    """Normalize a text for comparison, by dropping case, spacing and closing punctuation. Options keep their case."""
    return " ".join(word if word.lstrip("`'\"")[:1] == "-" else word.casefold() for word in text.split()).rstrip(".!")


def gist(record: Record) -> str:
    """Return the body without the context lines that the rules distiller adds, unless that leaves too little."""
    first, *rest = record.body[:MAX_COMPARED].split("\n")
    stands_alone = rest and all(map(_CONTEXT_LINE.match, rest)) and len(parse_claim(first).terms) >= 2
    return first if stands_alone else record.body[:MAX_COMPARED]


def swaps_terms(new: Claim, old: Claim, shared: set[str]) -> bool:
    """Say whether two terms change places, as in "from staging to production" or "tabs in Go, spaces in Python"."""
    pairs = {(new.terms[term], old.terms[term]) for term in shared}
    if any(ours != theirs and ((theirs, ours) in pairs or {ours, theirs} == {"from", "to"}) for ours, theirs in pairs):
        return True
    links = set(new.order).intersection(old.order) - shared
    by_place = {term for term in shared if new.terms[term] == old.terms[term]}  # No preposition explains their move.
    for side in (by_place & new.denied, by_place - new.denied):
        places = [old.order.index(term) for term in new.order if term in side or term in links]
        # Something has crossed a term in each direction. Moving one phrase to the front or the end does not do that.
        if any(max(places[:at]) > places[at] > min(places[at + 1 :]) for at in range(1, len(places) - 1)):
            return True
    return False
