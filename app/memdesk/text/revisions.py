"""Deciding whether a new lesson repeats or revises an older one, which capture acts on unasked.

Embeddings show that two lessons share a subject, but hardly whether they agree. So "same" and "revises" also need
support from the words. A doubtful pair is "near", which leaves the decision to a person.
"""

import re
from typing import Literal

from memdesk.model.records import Record
from memdesk.text.claims import MAX_COMPARED, OPTIONAL_TERMS, Claim, gist, parse_claim, stem, swaps_terms, wording

Relation = Literal["same", "revises", "near", "other"]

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


def relation(new: Record, old: Record, similarity: float) -> Relation:
    """Classify the pair. Storing a revision retires the old record, so a revision must also mention a change."""
    if wording(new.body) == wording(old.body):
        return "same"
    if max(len(new.body), len(old.body)) <= MAX_COMPARED:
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
        or len(gained - OPTIONAL_TERMS) == len(lost - OPTIONAL_TERMS) == 1
        or len((ours.denied ^ theirs.denied) & shared) > len(shared) / 2
        or swaps_terms(ours, theirs, shared)
        or stem("formerly") in gained | lost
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
        and extra <= OPTIONAL_TERMS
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
