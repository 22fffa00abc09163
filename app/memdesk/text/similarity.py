"""How a new lesson stands to an older one that resembles it.

Embeddings see that two lessons share a subject, but hardly whether they agree. So "same" and "revises" also need the
words to bear them out, and whatever is in doubt is "near", which leaves the decision to a person.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from rapidfuzz import fuzz

from memdesk.model.records import Record
from memdesk.text.words import terms_of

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

_MOST_COMPARED = 4000
_MOST_LISTED = 10
_SAME_SENTENCE = 70
"""Of 100. Without the embedding model, this is how a sentence with one word changed is noticed."""
_WORD = re.compile(r"\w+(?:(?:[-./:@]|(?<=\d),(?=\d{3}\b)|'(?=t\b))\w+)*")
_NUMBER = re.compile(r"v?(\d[\d.,:]*)([a-z]{0,3})")
_NEGATION = re.compile(r"not?|never|none|nothing|cannot|without|avoid|\w+n't|dont|forbidden|disabled?")
_SHAPED = re.compile(r".[A-Z0-9_./:@]")
_BREAK = re.compile(r"(?:\A|[.!?:\n])[^\w.!?:\n]*(\w+)")
_SMALL_WORDS = frozenset(
    re.findall(
        r"\w+", "a an the and or but of to in on at by for with from is are be it its we our you do always must should"
    )
)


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


def differences(new: str, old: str) -> dict[str, dict[str, list[str]]]:
    """For numbers, names and negation: what each side alone has. Adding a detail is no difference."""
    texts = [text[:_MOST_COMPARED].replace("’", "'") for text in (new, old)]
    words = [{word.lower(): word for word in _WORD.findall(text)} for text in texts]
    numbers = [{number: word for key, word in side.items() if (number := _number(key))} for side in words]
    negations = [[word for key, word in side.items() if _NEGATION.fullmatch(key)] for side in words]
    plain = [
        {
            key: word
            for key, word in side.items()
            if not (_number(key) or _NEGATION.fullmatch(key) or key in _SMALL_WORDS)
        }
        for side in words
    ]
    alone = _alone(plain)
    # Where only a word or two changed, those words are what is named, as with "pnpm" and "yarn".
    swapped = max(map(len, alone)) <= 2
    names = [side if swapped else _names(side, text) for side, text in zip(alone, texts, strict=True)]
    found = {kind: sides for kind, sides in (("numbers", _alone(numbers)), ("names", names)) if all(sides)}
    if bool(negations[0]) != bool(negations[1]):
        found["negation"] = negations
    elif all(flipped := _flipped(texts, plain)):
        found["negation"] = flipped
    return {kind: {"new": sides[0][:_MOST_LISTED], "stored": sides[1][:_MOST_LISTED]} for kind, sides in found.items()}


def compare(new: Record, old: Record, similarity: float) -> dict[str, Any]:
    stands = relation(new, old, similarity)
    if stands == "same":
        return {"relation": "same"}
    if stands == "other" and fuzz.ratio(new.body[:_MOST_COMPARED], old.body[:_MOST_COMPARED]) < _SAME_SENTENCE:
        return {}
    differs = differences(new.body, old.body)
    return {"relation": "may conflict" if differs or may_contradict(new, old) else "similar", "differs": differs}


def _flipped(texts: list[str], words: list[dict[str, str]]) -> list[list[str]]:
    """What each side denies and the other asks for."""
    new, old = map(claim, texts)
    denials = [one.denied & (other.terms.keys() - other.denied) for one, other in ((new, old), (old, new))]
    return [
        [f"not {word}" for word in side.values() if denied and denied & claim(word).terms.keys()]
        for side, denied in zip(words, denials, strict=True)
    ]


def _alone(sides: list[dict[str, str]]) -> list[list[str]]:
    return [[word for key, word in side.items() if key not in other] for side, other in (sides, sides[::-1])]


def _number(word: str) -> str:
    found = _NUMBER.fullmatch(word)
    return found[1].replace(",", "") if found else NUMBERS.get(word, "")


def _names(words: list[str], text: str) -> list[str]:
    """Those written as code, shaped like an identifier or a path, or capitalised inside a sentence."""
    opening = set(_BREAK.findall(text))
    return [
        word
        for word in words
        if f"`{word}" in text or _SHAPED.search(word) or (word[0].isupper() and word not in opening)
    ]
