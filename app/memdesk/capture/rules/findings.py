"""Root causes and traps that the agent found. At most one for each exchange with the user."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, groupby

from memdesk.capture.rules import cues
from memdesk.capture.rules.classifier import Classifier
from memdesk.capture.rules.drafts import REACH, Draft, edited_next
from memdesk.capture.rules.sentences import Remark, remarks
from memdesk.capture.rules.wording import compose, headline, sentence, terms, without_filler
from memdesk.model.talk import Turn

_BAR = -0.75
_MAX_WEIGHED = 6
_REPORT_LENGTH = 700
_DISPROVED = re.compile(
    r"(?i)\b(?:still (?:broken|fail|happen|get|see|the same|not|does|crash|hang|slow|there)|didn'?t (?:work|help|fix)"
    r"|same (?:error|problem|thing)|not (?:it|the (?:cause|problem|issue))\b|I was wrong|red herring|ruled? (?:that "
    r"|it )?out)"
)
_REPORT = re.compile(
    r"(?i)\W*(?:I(?:'ve| have)? )?(?:added|updated|created|implemented|changed|removed|renamed|moved|wrote|now)\b"
    r"|.*\bnow\b"
)
_STEP = re.compile(r"I(?:'ve)? (?:\w+ed|ran|read|took|had a look)\b")
_CURIOSITY = re.compile(
    r"(?i)\b(?:explain|difference between|what(?:'s| is| does| are)|how (?:do|does|would)|is it (?:true|ok|bad)"
    r"|curious)\b"
)


def findings(turns: Sequence[Turn], classifier: Classifier) -> Iterator[Draft]:
    prompt, start = "", 0
    for spoke, group in groupby(turns, lambda turn: turn.role == "user"):
        end = start + len(list(group))
        if spoke:
            prompt = " ".join(turn.text for turn in turns[start:end])
        elif found := max(
            _weighed(turns, range(start, end), prompt, classifier), key=lambda found: found[0], default=None
        ):
            _, index, remark, main = found
            if not any(
                turn.role != "tool" and _DISPROVED.search(turn.text[:200])
                for turn in turns[index + 1 : min(end + 1, index + REACH)]
            ):
                yield _draft(turns, index, remark, main, prompt)
        start = end


def _weighed(
    turns: Sequence[Turn], exchange: range, prompt: str, classifier: Classifier
) -> Iterator[tuple[float, int, Remark, str]]:
    asked = terms(prompt)
    reported, curious = bool(cues.TROUBLE.search(prompt[:600])), bool(_CURIOSITY.search(prompt[:200]))
    worked = any(turns[index].role == "tool" for index in exchange)
    if not worked and (curious or not reported):
        return
    failed = False
    for index in exchange:
        turn = turns[index]
        failed |= turn.failed
        if turn.role != "assistant" or cues.RECALLED.search(turn.text):
            continue
        bar = _BAR + (0 if reported or failed else 2.0) + curious + (not worked)
        for remark in _diagnostic(turn.text):
            sentences = [text for text in remark.sentences if _is_claim(text)]
            if not sentences or cues.OWN_SLIP.search(remark.text) or cues.HEDGE.search(sentences[0]):
                continue
            odds, main = max((classifier.odds("agent", text), text) for text in sentences)
            if len(remark.spans) > 1:
                odds = max(odds - 0.5, classifier.odds("agent", remark.text))
            if odds > bar and len(terms(main) - asked) > 0.4 * len(terms(main)):
                yield odds + _names_cause(remark), index, remark, main


def _diagnostic(reply: str) -> list[Remark]:
    """The remarks to weigh. A report describes much in the words of a diagnosis, so there one must say that it is."""
    said = remarks(reply, by_topic=False)
    if len(said) <= 2 and len(reply) <= _REPORT_LENGTH and not reply.startswith("#"):
        return said
    opens = bool(said) and said[0].spans[0][0] == 0 and cues.REASON.search(said[0].text)
    return [remark for remark in said if _names_cause(remark) or (opens and remark is said[0])][:_MAX_WEIGHED]


def _is_claim(text: str) -> bool:
    return len(terms(text)) > 3 and not _REPORT.match(text) and not text.endswith("?")


def _is_fix(text: str) -> bool:
    return (
        len(terms(text)) > 4 and bool(re.match(r"(?:I(?:'ve)? )?(?:\w+ed|Set|Made|Put) \w", text)) and "?" not in text
    )


def _names_cause(remark: Remark) -> bool:
    """In its own words, or in the heading above it."""
    start, end = remark.spans[0][0], remark.spans[-1][1]
    return bool(cues.CAUSE.search(remark.message, max(start - 30, 0), end))


def _draft(turns: Sequence[Turn], index: int, remark: Remark, main: str, prompt: str) -> Draft:
    sentences = [text for text in remark.sentences if not text.endswith("?") and terms(without_filler(text))]
    # What the agent did on its way to the cause is no part of it.
    body = sentence(without_filler(" ".join(dropwhile(lambda text: text != main and _STEP.match(text), sentences))))
    context = [("Symptom", said.text) for said in remarks(prompt, by_topic=True)[:1] if cues.TROUBLE.search(said.text)]
    closing = next((turn for turn in turns[index + 1 : index + 5] if turn.role != "tool"), None)
    files = edited_next(turns, index)
    if closing and closing.role == "assistant" and files:
        context += [("Fix", said.text) for said in remarks(closing.text, by_topic=False)[:1] if _is_fix(said.text)]
    lesson = compose(headline(main), body, context, quote=remark.text, kind="gotcha", files=files)
    return Draft(lesson, index, index, terms(body))
