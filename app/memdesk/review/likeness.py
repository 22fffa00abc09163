"""How a new lesson stands to an older one that resembles it.

Embeddings see that two lessons share a subject, but hardly whether they agree. So "same" and "revises" also need the
words to bear them out, and whatever is in doubt is "near", which leaves the decision to a person.
"""

import re
from typing import Literal

from memdesk.model.records import Record
from memdesk.review.assertions import LIGHT, Claim, claim

Relation = Literal["same", "revises", "near", "other"]

_LONGEST = 1500
_CONTEXT_LINE = re.compile(r"(?:Said with|In reply to|After the agent ran|Why|Symptom|Fix): ")
_CHANGE = re.compile(
    r"(?i)\b(?:no longer|any ?more|used to(?= be| use| have)|now|switched|replace[sd]|instead of|dropped|retired"
    r"|deprecated|(?:moved|changed|migrated|renamed|raised|lowered)(?= (?:\S+ ){0,3}(?:to|from|off)\b))\b"
)
_GIVEN_UP = re.compile(
    r"(?i)\b(?:no longer|used to|instead of|replace[sd]|dropped|retired|off|away from|not|from(?= \S+ to ))"
    r"((?: [^\s,;]+){1,4})"
)
_ENDED = re.compile(r"(?i)\bno longer ([^,;:()]+?)(?=[,;:(]|\.(?: |$)| because | since |$)")
_REASON = re.compile(r"(?i)\b(?:because|since|so that|otherwise|to avoid|or else)\b")
_PART = re.compile(rf"{_REASON.pattern}|[.;:!] |\n| [—–-] ")
_ORDERS = re.compile(r"(?i)^(?:no|use|prefer|avoid|please)\b|\b(?:always|never|must|should|do not|don['’]?t|we use)\b")
_EXCEPTION = re.compile(r"(?i)\b(?:only|except\w*|unless|but|however|until)\b")
_SEQUENCE = frozenset({"before", "after"})


def wording(text: str) -> str:
    """Without case, spacing and closing punctuation."""
    return " ".join(text.casefold().split()).rstrip(".!")


def gist(record: Record) -> str:
    """The body without the lines of context that the rules add, unless it says too little without them."""
    first, *rest = record.body[:_LONGEST].split("\n")
    stands_alone = all(map(_CONTEXT_LINE.match, rest)) and len(claim(first).terms) >= 2
    return first if stands_alone else record.body[:_LONGEST]


def relation(new: Record, old: Record, similarity: float) -> Relation:
    """Storing a revision retires the old record, so likeness alone is not enough: the lesson must speak of a change."""
    if wording(new.body) == wording(old.body):
        return "same"
    if max(len(new.body), len(old.body)) <= _LONGEST:
        said, before = gist(new), gist(old)
        if wording(said) == wording(before) or (similarity >= 0.5 and _restates(said, before)):
            return "same"
        if are_peers(new, old) and _CHANGE.search(said) and _overturns(said, claim(before), similarity):
            return "revises"
    return "near" if similarity >= 0.55 else "other"


def are_peers(new: Record, old: Record) -> bool:
    """A lesson retires no record that has other readers than it will have."""
    return (new.project is None, new.visibility) == (old.project is None, old.visibility)


def may_contradict(new: Record, old: Record) -> bool:
    """Whether it speaks of a change, swaps a number, a name or one word, or denies most of what both speak of."""
    ours, theirs = claim(gist(new)), claim(gist(old))
    gained, lost = ours.terms.keys() - theirs.terms.keys(), theirs.terms.keys() - ours.terms.keys()
    shared = ours.terms.keys() & theirs.terms.keys()
    return bool(
        _CHANGE.search(gist(new))
        or (gained & (ours.exact | ours.names) and lost & (theirs.exact | theirs.names))
        or len(gained - LIGHT) == len(lost - LIGHT) == 1
        or len((ours.denied ^ theirs.denied) & shared) > len(shared) / 2
        or _trade_places(ours, theirs, shared)
    )


def _restates(said: str, before: str) -> bool:
    """The old may go on to say more, and an order may come with a reason, if that brings no number or name."""
    whole, known = claim(said), claim(before)
    if not whole.exact | whole.names <= known.terms.keys():
        return False
    ours = [whole, claim(_REASON.split(said)[0])] if _ORDERS.search(said) else [whole]
    ends = [end.start() for end in _PART.finditer(before)][:3]
    theirs = [known, *(claim(before[:end]) for end in ends if not _EXCEPTION.search(before, end))]
    return any(_agree(new, old) for new in ours for old in theirs)


def _agree(new: Claim, old: Claim) -> bool:
    """A word swapped for another may be a name, and embeddings put "staging" as close to "production" as a synonym."""
    shared, extra = new.terms.keys() & old.terms.keys(), new.terms.keys() ^ old.terms.keys()
    one_sided = extra <= new.terms.keys() or extra <= old.terms.keys()
    return (
        len(shared) >= 2
        and one_sided
        and extra <= LIGHT
        and new.denied == old.denied
        and _ahead(new, shared) == _ahead(old, shared)
        and not _trade_places(new, old, shared)
    )


def _ahead(said: Claim, shared: set[str]) -> set[str]:
    """What stands ahead of "before" or "after"."""
    terms = list(said.terms)
    return shared.intersection(terms[: next((place for place, term in enumerate(terms) if term in _SEQUENCE), 0)])


def _trade_places(new: Claim, old: Claim, shared: set[str]) -> bool:
    """As in "from staging to production", or "tabs in Go, spaces in Python"."""
    roles = {(new.terms[term], old.terms[term]) for term in shared}
    if any(ours != theirs and (theirs, ours) in roles for ours, theirs in roles):
        return True
    for side in (shared & new.denied, shared - new.denied):
        first, second = ([term for term in said.terms if term in side] for said in (new, old))
        moved = [place for place, term in enumerate(first) if term != second[place]]
        if len(moved) == 2 and moved[1] - moved[0] > 1:
            return True
    return False


def _overturns(said: str, old: Claim, similarity: float) -> bool:
    """It names as given up something that the old one asks for, or is the old one with another number."""
    if similarity < 0.5:
        return False
    ours, theirs = set(claim(said).terms), set(old.terms)
    for ended in (claim(found).terms.keys() for found in _ENDED.findall(said)):
        if similarity >= 0.7 and len(ended) >= 2 and ended <= theirs - old.denied:
            return True
    shared = ours & theirs
    given_up = {term for found in _GIVEN_UP.findall(said) for term in claim(found).terms}
    if given_up & (theirs - old.denied) and not given_up & old.denied:
        return len(shared) >= max(2, 0.6 * len(theirs))
    lost, gained = theirs - ours, ours - theirs
    numbers = all(any(term[0].isdigit() for term in side) for side in (lost, gained))
    return len(shared) >= 2 and len(lost) == 1 and numbers
