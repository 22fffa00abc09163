"""The user taking back or changing what they said."""

import re
from dataclasses import replace

from memdesk.capture.distillers.rules import cues
from memdesk.capture.distillers.rules.sentences import Remark
from memdesk.capture.distillers.rules.wording import Draft, compose, headline, overlap, sentence, terms, without_filler
from memdesk.text.strings import shorten

_RECENT = 6
_AS_BEFORE = re.compile(
    r"(?i)\b(?:(?:like|as) before|(?:as|how|the way) (?:it was|it is|they were)|(?:it|them) back)\b"
)
_AMENDMENT = re.compile(r"(?i)\b(?:make that|I meant|correction|change of plans?|changed my mind|second thoughts?)\b")


def withdraw(drafts: list[Draft], remark: Remark, latest: int) -> None:
    """Remove the draft that a remark takes back. `latest` is the turn of the user's words before it."""
    found = cues.RETRACTION.search(remark.text)
    if not found or _retracts_itself(remark, found):
        return
    clause = re.split(r"[.,;!] ", remark.text[found.start() :])[0]
    named = terms(clause.partition(" about ")[2] or clause.partition(" the ")[2])
    for place in _recent(drafts):
        draft = drafts[place]
        if named & draft.terms or (draft.last == latest and " about " not in clause):
            del drafts[place]
            return


def after_retraction(remark: Remark) -> Remark | None:
    """What still stands of a remark."""
    sentences = remark.sentences
    for place in reversed(range(len(sentences))):
        if found := cues.RETRACTION.search(sentences[place]):
            rest = sentences[place][found.end() :]
            first = place if len(terms(rest)) > 3 and not _AS_BEFORE.search(rest) else place + 1
            return remark.part(first, len(sentences)) if first < len(sentences) else None
    return remark


def revised(drafts: list[Draft], new: Draft | None, remark: Remark, latest: int, index: int) -> Draft | None:
    """Remove the draft that a remark changes, and give the one to keep in its place."""
    if not cues.REVISION.search(remark.text):
        return new
    subject, amends = terms(remark.text), _AMENDMENT.search(remark.text)
    for place in _recent(drafts):
        old = drafts[place]
        shared = len(subject & old.terms) > 1 and overlap(subject, old.terms) >= 0.4
        redecided = (
            old.lesson.kind == "decision" and cues.DECISION.search(remark.text) and subject & terms(old.lesson.body)
        )
        if new and (shared or redecided or (amends and old.last == latest and subject & old.terms)):
            del drafts[place]
            return new
        if amends and old.last == latest and (shared or _swaps_number(remark.text, old)):
            del drafts[place]
            return _amended(old, remark, index)
    return new


def _recent(drafts: list[Draft]) -> range:
    return range(len(drafts) - 1, max(len(drafts) - _RECENT, 0) - 1, -1)


def _retracts_itself(remark: Remark, found: re.Match[str]) -> bool:
    """As in "could you also … never mind"."""
    return len(terms(without_filler(remark.text[: found.start()]))) > 1 and found[0].lower().startswith("n")


def _swaps_number(text: str, old: Draft) -> bool:
    return bool(re.search(r"\d", text) and re.search(r"\d", old.lesson.quote))


def _amended(old: Draft, remark: Remark, index: int) -> Draft:
    """Where the change is too short to stand alone, the first statement stays to give it a subject."""
    body = sentence(without_filler(remark.text))
    title = headline(body)
    if len(terms(body) & old.terms) < 2:
        title = f"{shorten(old.lesson.title, 55)} (changed: {title})"
        body = f"{sentence(without_filler(old.lesson.quote))} Then changed: {body}"
    lesson = compose(title, body, (), quote=remark.text, kind=old.lesson.kind, files=old.lesson.files)
    return replace(old, lesson=lesson, last=index, terms=terms(body))
