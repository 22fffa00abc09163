"""Deciding whether capture may fold a new lesson into an older one. What a person or an agent is told is `likeness`.

Embeddings show that two lessons share a subject, but hardly whether they agree. So "same" and "revises" also need
support from the words. A doubtful pair is "near", which leaves the decision to a person.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from memdesk.model.records import Record
from memdesk.text.words import FILLER_WORDS, terms, terms_of

Relation = Literal["same", "revises", "near", "other"]


def _stem(word: str) -> str:
    return " ".join(terms_of(word)) or word


NUMBERS = {word: str(n) for n, word in enumerate("zero one two three four five six seven eight nine ten".split())}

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
    _stem(word): _stem(line.split()[0]).strip("-") for line in _SYNONYM_GROUPS.splitlines() for word in line.split()
}
_OPTIONAL_WORDS = """run store write install add pass show package database folder file code command flag
tool library format type"""
_OPTIONAL_TERMS = frozenset(map(_stem, _OPTIONAL_WORDS.split()))
"""Terms that a lesson can leave out and still mean the same."""
_EMPTY_TERMS = frozenset({"", *map(_stem, FILLER_WORDS | _NEGATIONS | _REVERSALS)})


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
                term = _stem(word) if token in names else _SYNONYMS.get(_stem(word), _stem(word))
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
    stems = frozenset(_stem(name.casefold()) for name in names)
    denials = (tuple(sorted(after or before, key=_OPTIONAL_TERMS.__contains__)) for before, after in around)
    sets = frozenset(exact), stems, frozenset(denied), frozenset(past)
    return Claim(terms, *sets, tuple(dict.fromkeys(order)), tuple(filter(None, denials)))


@lru_cache(4096)
def plain_terms(text: str) -> frozenset[str]:
    """Return a text's search terms without filler, and with one term for each group of synonyms."""
    found = (_SYNONYMS.get(term, term) for term in terms(re.sub(r"(?i)\bpull requests?\b|\bPRs\b", "pr", text)))
    return frozenset(found) - _EMPTY_TERMS


_MAX_BODY = 1500
_CONTEXT_LINE = re.compile(r"(?:Said with|In reply to|After the agent ran|Why|Symptom|Fix): ")
_CHANGE = re.compile(
    r"(?i)\b(?:no longer|any ?more|(?<=we )used to|used to(?= be| use| have)|now|switched|replace[sd]|instead of"
    r"|dropped|retired|deprecated|stopped(?= \w+ing)"
    r"|(?:moved|changed|migrated|renamed|raised|lowered)(?= (?:\S+ ){0,3}(?:to|from|off)\b))\b"
)
_GIVEN_UP = re.compile(
    r"(?i)\b(?:no longer|used to|instead of|replace[sd]|dropped|retired|off|away from|not|from(?= \S+ to ))"
    r"((?: [^\s,;]+){1,4})"
)
_ENDED = re.compile(r"(?i)\bno longer ([^,;:()]+?)(?=[,;:(]|\.(?: |$)| because | since |$)")
_REASON = re.compile(r"(?i)\b(?:because|since|so that|otherwise|to avoid|or else)\b")
_CLAUSE_END = re.compile(rf"{_REASON.pattern}|[.;:!] |\n| [—–-] ")
_INSTRUCTION = re.compile(
    r"(?i)^(?:no|use|prefer|avoid|please)\b|\b(?:always|never|must|should|do not|don['’]?t|we use)\b"
)
_EXCEPTION = re.compile(r"(?i)\b(?:only|except\w*|unless|but|however|until)\b")
_SEQUENCE = frozenset({"before", "after"})


def wording(text: str) -> str:
    """Normalize a text for comparison, by dropping case, spacing and closing punctuation. Options keep their case."""
    return " ".join(word if word.lstrip("`'\"")[:1] == "-" else word.casefold() for word in text.split()).rstrip(".!")


def gist(record: Record) -> str:
    """Return the body without the context lines that the rules distiller adds, unless that leaves too little."""
    first, *rest = record.body[:_MAX_BODY].split("\n")
    stands_alone = rest and all(map(_CONTEXT_LINE.match, rest)) and len(parse_claim(first).terms) >= 2
    return first if stands_alone else record.body[:_MAX_BODY]


def relation(new: Record, old: Record, similarity: float) -> Relation:
    """Classify the pair. Storing a revision retires the old record, so a revision must also mention a change."""
    if wording(new.body) == wording(old.body):
        return "same"
    if max(len(new.body), len(old.body)) <= _MAX_BODY:
        said, before = gist(new), gist(old)
        related = similarity >= 0.5
        if wording(said) == wording(before) or (related and _restates(said, before)):
            return "same"
        if related and are_peers(new, old) and _CHANGE.search(said) and _overturns(said, before, similarity):
            return "revises"
    return "near" if similarity >= 0.55 else "other"


def are_peers(new: Record, old: Record) -> bool:
    """Say whether both have the same readers. A lesson may retire a record only if they do."""
    return (new.project is None, new.visibility) == (old.project is None, old.visibility)


def may_contradict(new: Record, old: Record) -> bool:
    """Say whether `new` mentions a change, swaps a number, a name or one word, or negates most of the shared terms."""
    ours, theirs = parse_claim(gist(new)), parse_claim(gist(old))
    gained, lost = ours.terms.keys() - theirs.terms.keys(), theirs.terms.keys() - ours.terms.keys()
    shared = ours.terms.keys() & theirs.terms.keys()
    return bool(
        _CHANGE.search(gist(new))
        or (gained & (ours.exact | ours.names) and lost & (theirs.exact | theirs.names))
        or len(gained - _OPTIONAL_TERMS) == len(lost - _OPTIONAL_TERMS) == 1
        or len((ours.denied ^ theirs.denied) & shared) > len(shared) / 2
        or swaps_terms(ours, theirs, shared)
        or _stem("formerly") in gained | lost
        or (ours.past ^ theirs.past) & shared
    )


def _restates(said: str, before: str) -> bool:
    """Say whether `said` repeats `before` or its start. An instruction may add a reason, but no number or name."""
    whole, known = parse_claim(said), parse_claim(before)
    if not whole.exact | whole.names <= known.terms.keys():
        return False
    ours, rule = [whole], _REASON.split(said)[0]
    if _INSTRUCTION.search(said) and not _EXCEPTION.search(said, len(rule)):
        ours.append(parse_claim(rule))
    ends = [end.start() for end in _CLAUSE_END.finditer(before)][:3]
    theirs = [known, *(parse_claim(before[:end]) for end in ends if not _EXCEPTION.search(before, end))]
    return any(_agree(new, old) for new in ours for old in theirs)


def _agree(new: Claim, old: Claim) -> bool:
    """Say whether two claims match. No word may be swapped: to embeddings, "staging" is a synonym of "production"."""
    shared, extra = new.terms.keys() & old.terms.keys(), new.terms.keys() ^ old.terms.keys()
    one_sided = extra <= new.terms.keys() or extra <= old.terms.keys()
    return (
        len(shared) >= 2
        and one_sided
        and extra <= _OPTIONAL_TERMS
        and new.denied == old.denied
        and new.past == old.past
        and _first_step(new, shared) == _first_step(old, shared)
        and not swaps_terms(new, old, shared)
        and all(_same_role(new.terms[term], old.terms[term]) for term in shared)
    )


def _same_role(ours: str, theirs: str) -> bool:
    """Say whether a term's prepositions agree. "From" and "by" reverse a claim, so they cannot be left out."""
    both = {ours, theirs}
    return len(both) == 1 or both <= {"", "in", "on", "at"} or ("" in both and both.isdisjoint({"from", "by"}))


def _first_step(said: Claim, shared: set[str]) -> set[str]:
    """Return the shared terms that come ahead of the word "before" or "after"."""
    terms = list(said.terms)
    return shared.intersection(terms[: next((place for place, term in enumerate(terms) if term in _SEQUENCE), 0)])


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


def _overturns(said: str, before: str, similarity: float) -> bool:
    """Say whether `said` gives up something that `before` asks for, or repeats it with another number."""
    old = parse_claim(before)
    ours, theirs = set(parse_claim(said).terms), set(old.terms)
    for ended in (parse_claim(found).terms.keys() for found in _ENDED.findall(said)):
        if similarity >= 0.7 and len(ended) >= 2 and ended <= theirs - old.denied:
            return True
    shared = ours & theirs
    given_up = {term for found in _GIVEN_UP.findall(said) for term in parse_claim(found).terms}
    if given_up & (theirs - old.denied) and not given_up & old.denied:
        return len(shared) >= max(2, 0.6 * len(theirs))
    lost, gained = theirs - ours, ours - theirs
    numbers = all(any(term[0].isdigit() for term in side) for side in (lost, gained))
    return len(shared) >= 2 and len(lost) == 1 and numbers
