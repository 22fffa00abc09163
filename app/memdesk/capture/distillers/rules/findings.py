"""Root causes and traps that the agent found. At most one for each exchange with the user."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile, groupby

from memdesk.capture.distillers.rules import cues
from memdesk.capture.distillers.rules.classifier import Classifier
from memdesk.capture.distillers.rules.sentences import Remark, remarks
from memdesk.capture.distillers.rules.wording import (
    REACH,
    Draft,
    compose,
    earlier,
    edited_next,
    headline,
    sentence,
    terms,
    titled,
    without_filler,
)
from memdesk.model.conversation import Turn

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

_ASSENT = re.compile(
    r"(?i)\W*(?:👍|\+1|(?:y(?:es|ep|eah|up)|ok(?:ay)?|sure|agreed?|fine|fair|sold|deal|lgtm|sgtm|perfect|convinced"
    r"|(?:that )?(?:makes sense|works)|(?:sounds|looks) (?:good|right)|good (?:call|point|idea)|go (?:ahead|for it"
    r"|with (?:that|it))|(?:let'?s )?do (?:it|that))\b)"
)
_DEMUR = re.compile(r"(?i)\b(?:but|no|not|instead|rather|though|other|wait|think about)\b|n't\b|\?")
_VIEW = (
    r"I(?:'d| would)? (?:recommend|suggest|propose|lean towards?)|I(?:'d| would) (?:go (?:with|for)|pick|choose|use)"
)
_ADVICE = re.compile(
    rf"(?i)\b(?:{_VIEW}|I(?:'d| would) (?:keep|stay|stick)|my (?:recommendation|pick|vote)|(?:fits?|suits?|works?)"
    r"(?: \w+)? (?:best|better)|(?:is|are) (?:the |a )?(?:better|best|right|safer|simpler) (?:fit|choice|option|tool"
    r"|approach|bet|here))\b"
)
_OPENING = re.compile(rf"(?i)^(?:{_VIEW}) (?!that|we|you|\w+ing\b)")
_ALTERNATIVE = re.compile(
    r"(?i)\b(?:or|vs|versus|than|whereas|while|instead|options?|which|would(?! \w+ (?:with|for)))\b"
)
_MAX_ASSENT = 80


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


def choices(turns: Sequence[Turn]) -> Iterator[Draft]:
    for index, turn in enumerate(turns[:-1]):
        if turn.role != "assistant" or not _accepts(turns[index + 1]) or cues.RECALLED.search(turn.text):
            continue
        prompt = next((step.text for step in earlier(turns, index) if step.role == "user"), "")
        advice = next(filter(None, map(_advice, remarks(turn.text, by_topic=False))), None)
        # Advice with nothing to weigh it against is the next step of a task.
        if advice and _ALTERNATIVE.search(f"{prompt[:300]} {advice.text}") and not cues.PASSING.search(advice.text):
            yield _choice_draft(advice, index, prompt)


def _accepts(turn: Turn) -> bool:
    opening = re.split(r"[.!]\s|\n", turn.text[: 2 * _MAX_ASSENT])[0]
    return (
        turn.role == "user"
        and len(opening) <= _MAX_ASSENT
        and bool(_ASSENT.match(opening))
        and not (_DEMUR.search(turn.text[:_MAX_ASSENT]) or cues.PASSING.search(opening))
    )


def _advice(remark: Remark) -> Remark | None:
    """From the sentence that recommends, if enough follows to be its reason."""
    said = [place for place, text in enumerate(remark.sentences) if not text.endswith("?")]
    first = next((place for place in said if _ADVICE.search(remark.sentences[place])), None)
    advice = None if first is None else remark.part(first, said[-1])
    return advice if advice and len(terms(advice.text)) >= 8 else None


def _choice_draft(advice: Remark, index: int, prompt: str) -> Draft:
    verdict = sentence(_OPENING.sub("Use ", without_filler(advice.sentences[0])))
    body = " ".join([verdict, *advice.sentences[1:]])
    asked = [said.text for said in remarks(prompt, by_topic=True)[:1]]
    title = headline(verdict)
    if asked and len(terms(verdict)) < 5 and not terms(verdict) & terms(asked[0]):
        title = titled(title, asked[0])
    lesson = compose(
        title, body, [("Accepted in answer to", text) for text in asked], quote=advice.text, kind="decision"
    )
    return Draft(lesson, index, index + 1, terms(body))
