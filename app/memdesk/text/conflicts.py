"""Judging, with no model, whether two records repeat or contradict each other.

Closeness says that they share a subject. Their sentences are then lined up, to see whether a number, a name or a
negation differs. A person decides every pair, so this is bolder than `revisions.relation`, by which capture
drops a lesson unseen.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from memdesk.model.records import Record
from memdesk.model.tidy import Likeness
from memdesk.text.claims import MAX_COMPARED, Claim, gist, parse_claim, plain_terms, swaps_terms, wording
from memdesk.text.words import NUMBERS

_SAME_SUBJECT = 1.06
"""The least sum of cosine and shared terms. Distinct records of one repository seldom reach it."""
_CLOSE = 1.2
"""Below this sum, a negation in a long record is more often about something else. A false conflict hides a record."""
_MIN_LIST = 3
_SHORT = 8
"""The most terms in a one-line note, where each word matters more."""
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.;!?:](?:\s+|$)|\n")
_WORD = re.compile(r"-{0,2}\w(?:[\w./@'’-]*\w)?")
_NUMBER = re.compile(rf"(?i)(?<![a-z\d_])v?(\d+(?:\.\d+)*)|\b({'|'.join(NUMBERS)}|twice|once(?= an? | per ))\b")
_CODE = re.compile(r"\w[_./@]\w\w|^-|[a-z][A-Z]")
_PLAINER = {
    r"(?:\bnot|\bno|n['’]t) (?:need|have) to\b|\bneed not\b": " not",
    r"\bpull request": "PR",
    r"\bstop\b(?! \w+ing)": "halt",
    r"(?<= )\.(?=\w)|(?<=\d),(?=\d{3})": "",
}
_UNASSERTED = re.compile(
    r"(?i)^(?:if|when|without|unless)\b[^,]*,|(?:\bnot|\bnever|n['’]t)\b.*\b(?:without|unless|until)\b.*|\botherwise\b.*"
)
"""Conditions and double negatives, which neither ask for a thing nor deny it."""
_DISAPPROVES = re.compile(
    r"(?i)\b(?:reject|refus|block|flag(?:s|ged) |fail|break|crash|throw|off.limits|out of|free of|leave out|instead$)"
)
"""A sentence with such a word may name a thing only to warn of it."""
_NOT = re.compile(r"(?i)\b(?:not|never|no|cannot|avoid|without|instead|rather|over)\b|n['’]t\b")
_LABEL = re.compile(
    rf"(?i)\b(?:note|rule|record|lesson|fact|item|step|number|ticket|issue) #?(\d+|{'|'.join(NUMBERS)})\b(?! times)"
)
_SUBJECT = re.compile(r"(?i)(?:the|in|for|on)(?: the)? ([\w./-]+),? (\w+)")
_BEFORE_VERB = frozenset("always never must should to we not don't be is are please and".split()) | {""}
_OPPOSITE_WORDS = """before after, above below, over under, first last, minimum maximum, least most, true false,
enable disable, enabled disabled, include exclude, included excluded, allow deny, allowed denied, accepts rejects,
required optional, mandatory optional, keep drop, keep remove, add remove, public private, sync async, safe unsafe,
synchronous asynchronous, manually automatically, uppercase lowercase, ascending descending, absolute relative,
tabs spaces, single double, seconds minutes hours days weeks months years, hourly daily weekly monthly, kb mb gb"""
_OPPOSITES = [set(group.split()) for group in _OPPOSITE_WORDS.split(",")]
"""The words of each group exclude one another, although embeddings take them for synonyms."""
_PLAIN_NAMES = [
    {"staging", "production"},
    {"main", "master", "develop", "trunk"},
    {"patch", "minor", "major"},
    {"monday", "tuesday", "wednesday", "thursday", "friday"},
]
"""Groups of names that look like ordinary words."""
_PROHIBITION = re.compile(r"(?i)(?:we |you |please )?(?:never|(?:do|must|should)(?: not|n['’]t)|avoid|no) (.+)")
_STEP = re.compile(
    r"(?i)(?:always )?(?:run|update|add|include|check|bump|write) (.+?) "
    r"((?:before|after|when|whenever|(?:in|to|with|for|on) (?:an?|every|each)) .+)"
)
_CLAUSE_END = re.compile(r"[,;:.!](?: |$)|\n| [—–-] ")
_PICKS_ONE = re.compile(r"(?i)\b(?:use|using|with|via|instead|prefer|only)\b")
_EXCEPTION = re.compile(r"(?i)\b(?:except|other than|but|outside)\b")


class Closeness(NamedTuple):
    cosine: float | None
    """Of the embeddings, if both have one."""
    shared: float
    """The share of their terms that both have. Rare terms count for more."""
    covered: float
    """The share of the shorter text's terms that the longer has."""


class Judged(NamedTuple):
    record: Record
    likeness: Likeness
    reason: str
    similarity: float


class _Sentence(NamedTuple):
    words: list[str]
    terms: frozenset[str]
    claim: Claim
    disapproves: bool


class _Text(NamedTuple):
    body: str
    sentences: list[_Sentence]
    words: frozenset[str]
    terms: frozenset[str]
    denied: frozenset[str]
    numbers: frozenset[str]


def judge(new: Record, old: Record, closeness: Closeness) -> tuple[Likeness, str]:
    """Classify the pair, and say why in a few words."""
    if wording(new.body) == wording(old.body):
        return "duplicate", "the same words"
    cosine, shared, covered = closeness
    score = 2.25 * shared if cosine is None else cosine + shared
    if (score < 0.85 and covered < 0.65) or "session" in (new.kind, old.kind):  # Each session's summary is its own.
        return "other", ""
    ours, theirs = _read(new.title, gist(new)), _read(old.title, gist(old))
    short = max(len(ours.terms), len(theirs.terms)) <= _SHORT
    contained = covered >= 0.65 and len(ours.terms & theirs.terms) >= 5
    if (score < _SAME_SUBJECT and not contained) or _other_subject(ours, theirs):
        return "near", ""
    if contradiction := next(_contradictions(ours, theirs, closeness, short, loose=score < _CLOSE), ""):
        return "conflict", contradiction
    if swap := next(_swapped_names(ours, theirs, closeness, short), ""):
        return ("near", "") if _both_hold(ours, theirs) else ("conflict", swap)
    too_loose = short and (shared < 0.6 if cosine is None else cosine < 0.6 and covered < 0.75)
    if too_loose or max(len(new.body), len(old.body)) > 2 * MAX_COMPARED:
        return "near", ""
    return "duplicate", "the same in other words"


def judge_all(new: Record, around: Sequence[tuple[Record, Closeness]]) -> list[Judged]:
    """Judge a record against its neighbours, and leave out the unrelated ones.

    Notes that differ only in one word of the same sentence are a list, if there are several, and do not conflict.
    """
    words, slots = new.body[:MAX_COMPARED].split(), {}
    for old, _ in around:
        if len(theirs := old.body[:MAX_COMPARED].split()) == len(words):
            changes = [(at, word) for at, word in enumerate(theirs) if word != words[at]]
            if 0 < len(changes) <= len(words) / 3:
                slots[old.id] = changes[0]
    fillings = Counter(at for at, _ in set(slots.values()))
    listed = {id for id, (at, _) in slots.items() if fillings[at] >= _MIN_LIST}
    judged = (
        Judged(old, *(("near", "") if old.id in listed else judge(new, old, close)), close.cosine or close.shared)
        for old, close in around
    )
    return [one for one in judged if one.likeness != "other"]


@lru_cache(1024)
def _read(title: str, body: str) -> _Text:
    text = body if body.startswith(title.removesuffix("…")) else f"{title}\n{body}"
    for phrase, plain in _PLAINER.items():
        text = re.sub(phrase, plain, text, flags=re.IGNORECASE)
    sentences = []
    for part in filter(None, _SENTENCE_END.split(text)):
        claim = parse_claim(_UNASSERTED.sub("", part))
        sentences.append(_Sentence(_WORD.findall(part), plain_terms(part), claim, bool(_DISAPPROVES.search(part))))
    spelled = NUMBERS | {"once": "1", "twice": "2"}
    return _Text(
        body,
        sentences,
        frozenset(word.lower() for one in sentences for word in one.words),
        frozenset(term for one in sentences for term in one.terms),
        frozenset(term for one in sentences for denial in one.claim.denials for term in denial),
        frozenset(digits or spelled.get(word.lower(), word) for digits, word in _NUMBER.findall(text)),
    )


def _other_subject(ours: _Text, theirs: _Text) -> bool:
    """Say whether one pattern is filled in for two things, as in "The orders table…" and "The events table…"."""
    one, other = _SUBJECT.match(ours.body), _SUBJECT.match(theirs.body)
    if one and other and one[2] == other[2] and _lacks(theirs, one[1]) and _lacks(ours, other[1]):
        return True
    if (one := _LABEL.search(ours.body)) and (other := _LABEL.search(theirs.body)) and one[1] != other[1]:
        return True
    first, second = _WORD.findall(ours.body), _WORD.findall(theirs.body)
    if len(first) != len(second) or len(first) > 3 * _SHORT:
        return False
    places = [at for at, (a, b) in enumerate(zip(first, second, strict=True)) if _lacks(theirs, a) and _lacks(ours, b)]
    same = sum(a == b for a, b in zip(first, second, strict=True))
    named = [at for at in places if _is_name(first, at) or first[at][-1].isdigit()]
    return len(places) + same == len(first) and bool(named) and places[0] < 3 and places[-1] - places[0] > 2


def _both_hold(ours: _Text, theirs: _Text) -> bool:
    """Say whether two short notes forbid two things, or ask for two steps at one moment. An agent can obey both."""
    if max(len(ours.terms), len(theirs.terms)) > 2 * _SHORT:
        return False
    (our_rule, *our_rest), (their_rule, *their_rest) = _CLAUSE_END.split(ours.body), _CLAUSE_END.split(theirs.body)
    if our_rest != their_rest and _PICKS_ONE.search(" ".join(our_rest + their_rest)):
        return False
    if (one := _PROHIBITION.match(our_rule)) and (other := _PROHIBITION.match(their_rule)):
        return one[1] != other[1] and not _EXCEPTION.search(one[1])
    if (one := _STEP.match(our_rule)) and (other := _STEP.match(their_rule)):
        our_arguments, their_arguments = one[1].split()[1:], other[1].split()[1:]
        other_program = bool(our_arguments) and our_arguments == their_arguments  # `npm install` and `pnpm install`.
        return one[2] == other[2] and one[1] != other[1] and not other_program and not _PICKS_ONE.search(one[1])
    return False


def _contradictions(ours: _Text, theirs: _Text, closeness: Closeness, short: bool, *, loose: bool) -> Iterator[str]:
    """Describe each number, negation or opposite by which the texts disagree. A detail that only one has is none."""
    gained, lost = ours.numbers - theirs.numbers, theirs.numbers - ours.numbers
    if gained and lost and (short or closeness.shared > 0.8 or "1" not in (*gained, *lost) or len(gained | lost) > 2):
        yield f"{min(gained - {'1'} or gained)} against {min(lost - {'1'} or lost)}"
    for one, other in _lined_up(ours, theirs):
        denied = (short or not loose) and (_denies(one, other, theirs) or _denies(other, one, ours))
        if denied or _only_negated(one, other):
            yield "one denies what the other says"
        shared = one.claim.terms.keys() & other.claim.terms.keys()
        if sorted(one.words) == sorted(other.words) and swaps_terms(one.claim, other.claim, shared):
            yield "two things change places"
    yield from _swapped_within(_OPPOSITES, ours, theirs)


def _swapped_names(ours: _Text, theirs: _Text, closeness: Closeness, short: bool) -> Iterator[str]:
    """Describe each place where the texts name different things."""
    names = _new_names(ours.sentences, theirs), _new_names(theirs.sentences, ours)
    if all(names) and closeness.shared >= 0.75:
        yield f"{names[0][0]} against {names[1][0]}"
    yield from _swapped_within(_PLAIN_NAMES, ours, theirs)
    # Where little else changed, a noun that did is as good as a name. Embeddings can tell only in a short note.
    near_copy = not short and closeness.shared > 0.9
    only_change = near_copy or len(ours.terms ^ theirs.terms) <= (3 if short else 4)
    nouns_count = only_change and not (short and (closeness.cosine or 0) > 0.88)
    for one, other in _lined_up(ours, theirs):
        names = _new_names([one], theirs), _new_names([other], ours)
        if all(names):
            yield f"{names[0][0]} against {names[1][0]}"
        for a, b in _replaced(one, other, verbs=near_copy):
            if (nouns_count or (only_change and any(names))) and (near_copy or _lacks(theirs, a) or _lacks(ours, b)):
                yield f"{a} against {b}"


def _swapped_within(groups: list[set[str]], ours: _Text, theirs: _Text) -> Iterator[str]:
    """Describe each word that stands where the other text has another word of its group."""
    for one, other in _lined_up(ours, theirs):
        new = {word.lower() for word in one.words} - theirs.words
        old = {word.lower() for word in other.words} - ours.words
        if bool(one.claim.denials) == bool(other.claim.denials):
            for group in groups:
                if new & group and old & group:
                    yield f"{min(new & group)} against {min(old & group)}"


def _lined_up(ours: _Text, theirs: _Text) -> Iterator[tuple[_Sentence, _Sentence]]:
    """Yield the sentences that are about the same thing: those that share half of the shorter one's terms."""
    for one in ours.sentences:
        for other in theirs.sentences:
            shared = len(one.terms & other.terms)
            whole = len(ours.sentences) == len(theirs.sentences) == 1
            if whole or (shared >= 2 and 2 * shared >= min(len(one.terms), len(other.terms))):
                yield one, other


def _only_negated(one: _Sentence, other: _Sentence) -> bool:
    """Say whether the sentences have the same terms, and one of them has a "not" more."""
    ours, theirs = (len(_NOT.findall(" ".join(side.words))) for side in (one, other))
    return one.terms == other.terms and abs(ours - theirs) == 1 and abs(len(one.words) - len(other.words)) <= 2


def _denies(one: _Sentence, other: _Sentence, whole: _Text) -> bool:
    """Say whether most of what a negation in `one` bears on is asked for in `other`, a sentence of `whole`."""
    asked = other.claim.terms.keys() - other.claim.denied
    alike = len(one.terms & other.terms) >= 0.7 * len(one.terms | other.terms)
    for denial in one.claim.denials:
        held = len(asked.intersection(denial))
        agrees = denial[0] in whole.denied or other.disapproves
        if denial[0] in asked and (alike or (not agrees and held >= max(2, len(denial) / 2))):
            return True
    return False


def _new_names(sentences: list[_Sentence], other: _Text) -> list[str]:
    names = (word for one in sentences for at, word in enumerate(one.words) if _is_name(one.words, at))
    return [name for name in names if name.lower() not in other.words and (name[0] == "-" or _lacks(other, name))]


def _replaced(one: _Sentence, other: _Sentence, *, verbs: bool) -> Iterator[tuple[str, str]]:
    """Yield the words that stand in each other's place. Another verb is mostly a synonym."""
    from rapidfuzz.distance import Levenshtein  # Here, because a hook without the service imports this module.

    ours, theirs = ([word.lower() for word in side.words] for side in (one, other))
    for change in Levenshtein.opcodes(ours, theirs):
        if change.tag == "replace" and change.src_end - change.src_start <= 2:
            a, b = one.words[change.src_start], other.words[change.dest_start]
            differ = plain_terms(a) and plain_terms(b) and plain_terms(a) != plain_terms(b)
            if differ and (verbs or not _is_verb(ours, change.src_start)):
                yield a, b


def _lacks(text: _Text, word: str) -> bool:
    """Say whether the word is new to the text. A path or an identifier is not if the text has each of its parts."""
    return any(not plain_terms(part) <= text.terms for part in re.split(r"[-_./@]", word))


def _is_name(words: list[str], at: int) -> bool:
    word = words[at]
    return bool(_CODE.search(word)) or (at > 0 and word[0].isupper() and word[1:2].islower())


def _is_verb(words: list[str], at: int) -> bool:
    if at == 0:  # An order starts with its verb, and a statement has one next.
        return not (len(words) > 2 and words[1].endswith("s") and words[2] in ("the", "all", "our", "every"))
    before = words[at - 1].lower()
    return before in _BEFORE_VERB and (before not in ("to", "is", "are") or words[at].endswith(("ed", "ing")))
