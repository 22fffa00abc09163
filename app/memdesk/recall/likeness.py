"""How a new lesson stands to an older one that resembles it.

Embeddings see that two lessons share a subject, but hardly whether they agree. So "same" and "revises" also need the
words to bear them out, and whatever is in doubt is "near", which leaves the decision to a person.
"""

import re
from dataclasses import dataclass
from typing import Literal

from memdesk.model.records import Record

Relation = Literal["same", "revises", "near", "other"]

_LONGEST = 1500
_CONTEXT_LINE = re.compile(r"(?:Said with|In reply to|After the agent ran|Task|Why|Symptom|Fix): ")
_TOKEN = re.compile(r"-{0,2}\w(?:[\w./@+-]*[\w+#])?|[,;:.()]")
_CHANGE = re.compile(
    r"(?i)\b(?:no longer|any ?more|used to(?= be| use| have)|now|switched|replace[sd]|instead of|dropped|retired"
    r"|deprecated|(?:moved|changed|migrated|renamed|raised|lowered)(?= (?:\S+ ){0,3}(?:to|from|off)\b))\b"
)
_GIVEN_UP = re.compile(
    r"(?i)\b(?:no longer|used to|instead of|replace[sd]|dropped|retired|off|away from|not|from(?= \S+ to ))"
    r"((?: [^\s,;]+){1,4})"
)
_NEGATIONS = frozenset({"not", "no", "never", "avoid", "without", "nor", "instead", "rather", "stop", "cannot", "over"})
_FILLER_WORDS = """
a an the this that these it its is are was were be been being we our us you your i my they their them to of in on at
for with by as and so do does did has have had here there please always just also should must need needs will would
can than use uses used using repo repository project codebase make sure remember every all any each when whenever
because since which from gets ever longer anymore now
"""
_FILLER = frozenset(_FILLER_WORDS.split())
_ORDER = frozenset({"before", "after"})
_SYNONYMS = {
    "execut": "run", "ran": "run", "runn": "run", "prior": "before", "ahead": "before", "directory": "folder",
    "db": "databas", "prod": "production", "configuration": "config", "requir": "", "prefer": "", "ensur": "",
    "manag": "", "manager": "", "keep": "liv", "kept": "liv", "belong": "liv", "put": "liv", "plac": "liv",
    "go": "liv", "goes": "liv",
    "committ": "commit", "dependency": "packag",
}  # fmt: skip
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten"
_NUMBERS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}


@dataclass(frozen=True, slots=True)
class _Claim:
    terms: tuple[str, ...]
    exact: frozenset[str]
    """Numbers, and names that look like code."""
    names: frozenset[str]
    """Terms written with a capital inside a sentence."""
    denied: frozenset[str]
    """The terms under a negation."""


def wording(text: str) -> str:
    """Without case, spacing and closing punctuation."""
    return " ".join(text.casefold().split()).rstrip(".!")


def gist(record: Record) -> str:
    """The body without the lines of context that the rules add, unless it says too little without them."""
    first, *rest = record.body[:_LONGEST].split("\n")
    stands_alone = all(map(_CONTEXT_LINE.match, rest)) and len(_claim(first).terms) >= 2
    return first if stands_alone else record.body[:_LONGEST]


def relation(new: Record, old: Record, similarity: float) -> Relation:
    """Storing a revision retires the old record, so likeness alone is not enough: the lesson must speak of a change."""
    if wording(new.body) == wording(old.body):
        return "same"
    if max(len(new.body), len(old.body)) <= _LONGEST:
        said, before = gist(new), gist(old)
        ours, theirs = _claim(said), _claim(before)
        if wording(said) == wording(before) or (similarity >= 0.6 and _agree(ours, theirs, similarity)):
            return "same"
        if similarity >= 0.5 and are_peers(new, old) and _CHANGE.search(said) and _overturns(said, ours, theirs):
            return "revises"
    return "near" if similarity >= 0.55 else "other"


def are_peers(new: Record, old: Record) -> bool:
    """A lesson retires no record that has other readers than it will have."""
    return (new.project is None, new.visibility) == (old.project is None, old.visibility)


def may_contradict(new: Record, old: Record) -> bool:
    """Whether it speaks of a change, has another number or name, or denies most of what they both speak of."""
    ours, theirs = _claim(gist(new)), _claim(gist(old))
    shared = set(ours.terms) & set(theirs.terms)
    swapped = bool(ours.exact - theirs.exact and theirs.exact - ours.exact)
    return swapped or len((ours.denied ^ theirs.denied) & shared) > len(shared) / 2 or bool(_CHANGE.search(gist(new)))


def _agree(new: _Claim, old: _Claim, similarity: float) -> bool:
    """A word swapped for another may be a name, so the old must say all that the new does, and little more."""
    ours, theirs = set(new.terms), set(old.terms)
    shared, extra = ours & theirs, ours ^ theirs
    if len(shared) < 2 or new.exact != old.exact or not ours <= theirs or extra & old.names:
        return False
    if new.denied & shared != old.denied & shared or bool(new.denied) != bool(old.denied) or _ORDER & extra:
        return False
    if _ORDER & shared and _ahead(new, shared) != _ahead(old, shared):
        return False
    order = [[term for term in dict.fromkeys(claim.terms) if term in shared] for claim in (new, old)]
    # Two words that trade places, as in "tabs in Go, spaces in Python", say something else.
    moved = [pair for pair in zip(*order, strict=True) if pair[0] != pair[1]]
    if len(moved) == 2 and not new.denied and abs(order[0].index(moved[0][0]) - order[1].index(moved[0][0])) > 1:
        return False
    return not extra or (
        len(extra) <= len(shared) / 3 and similarity >= 0.85 and not extra & {"only", "except", "unless"}
    )


def _ahead(claim: _Claim, shared: set[str]) -> set[str]:
    return shared.intersection(claim.terms[: next(place for place, term in enumerate(claim.terms) if term in _ORDER)])


def _overturns(said: str, new: _Claim, old: _Claim) -> bool:
    """It names as given up something that the old one asks for, or is the old one with another number."""
    ours, theirs = set(new.terms), set(old.terms)
    shared = ours & theirs
    given_up = {term for found in _GIVEN_UP.findall(said) for term in _claim(found).terms}
    if given_up & (theirs - old.denied) and not given_up & old.denied:
        return len(shared) >= max(2, 0.6 * len(theirs))
    lost, gained = theirs - ours, ours - theirs
    numbers = all(any(term[0].isdigit() for term in side) for side in (lost, gained))
    return len(shared) >= 2 and len(lost) == 1 and numbers


def _claim(text: str) -> _Claim:
    text = re.sub(r"(?i)n['’]t\b|\bdont\b", " not", text).replace("'s ", " ")
    terms, exact, denied, negated = [], set(), set(), False
    for token in _TOKEN.findall(text):
        word = token.casefold()
        if word in _NEGATIONS:
            negated = True
        elif word in ",;:.()" or word in ("but", "because", "since", "so"):
            negated = False
        elif word not in _FILLER:
            word = _NUMBERS.get(word, word)
            is_exact = bool(re.search(r"[\d_./@]|^-", word) or re.search(r"[a-z][A-Z]", token))
            if term := word if is_exact else _stem(word):
                terms.append(term)
                exact |= {term} if is_exact else set()
                denied |= {term} if negated else set()
    names = {_stem(name.casefold()) for name in re.findall(r"(?<=[\w,] )[A-Z]\w+", text)}
    return _Claim(tuple(terms), frozenset(exact), frozenset(names), frozenset(denied))


def _stem(word: str) -> str:
    stem = (
        word
        if word in _ORDER or word == "unless"
        else re.sub(r"(?<=\w{3})(?:ing|ed|es|e|(?<!s)s)$", "", re.sub(r"ie[sd]$", "y", word))
    )
    return _SYNONYMS.get(stem, stem)
