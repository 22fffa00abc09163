"""Lessons in what the agent said: traps that it ran into, and advice that the user accepted."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from memdesk.capture.distillers.rules import cues
from memdesk.capture.distillers.rules.cues import any_of, points
from memdesk.capture.distillers.rules.sentences import Remark, heading_of, remarks
from memdesk.capture.distillers.rules.wording import (
    REACH,
    Draft,
    compose,
    edited_next,
    headline,
    sentence,
    terms,
    without_filler,
)
from memdesk.model.conversation import Turn

_LIMIT = any_of(
    r"(?:doesn't|does not|don't|do not|can't|cannot|won't|never) (?!\w+ed\b|exist|need|matter|seem|make|match"
    r"|work\b)[\w-]+"
    r"|but \S+(?: \S+){0,3} (?:doesn't|does not|don't)"
    r"|(?:is|are)(?:n't| not) (?:available|supported|allowed|installed|included|loaded)|only (?:\w+[^\Ws]s|\w+ed)"
    r"|must(?! be (?:in|with|from)\b| have)|needs? to be|ha(?:s|ve) to be|requires|by default|out of (?:date|sync)"
    r"|relative to"
)
"""How a thing behaves, in the present tense. What happened once is told in the past."""
_CONSEQUENCE = re.compile(r", (?:so|which means) (?!I\b|we\b|let\b)")
_CAUSE = any_of(
    r"root cause|gotcha|the catch|the (?:real |actual )?(?:cause|culprit|problem|issue|reason)|caused by|turns out"
    r"|found (?:it|the)|that explains|that's why|by design"
)
_WEIGHTS = {
    _CAUSE: 1,
    cues.REASON: 1,
    cues.HARM: 2,
    _LIMIT: 1,
    # The tools and the setting outlast the task. A fault in the code at hand is gone once it is fixed.
    any_of(
        r"hooks?|CI|sandbox|docker|containers?|images?|shell|bash|env\w*|tools?|CLI|SDK|API|MCP|packages?|librar\w+"
        r"|plugins?|drivers?|builds?|bundle\w*|compiler|linter|cache[sd]?|migrations?|(?:re)?generate[sd]|versions?"
        r"|proxy"
        r"|production|staging|workers?|runner|headers?|database|transaction|macOS|linux|windows"
    ): 1,
    re.compile(r"(?<=[a-z,] )[A-Z][a-z]+[A-Za-z]*\b(?![`(])"): 1,  # A product's name.
    any_of(
        r"now|currently|the current|lines? \d+|this (?:function|test|file|change)|the tests? (?:is|expects)|looking at"
        r"|bug|regression"
    ): -2,
    any_of(r"I|me|we|our|you"): -1,
    re.compile(r"(?:`\w*[a-z][A-Z][^`]*`[^`]*){3}"): -1,  # A walk through the code.
    cues.HEDGE: -2,
}
_ENOUGH = 3
_NARRATION = re.compile(
    r"(?i)\W*(?:(?:but|and|so|also|first),? )?(?:I\b|let me|let's|now\b|need to|(?:added|updated|created|changed"
    r"|removed|fixed|moved|renamed|implemented)\b)|.*[?:]$"
)
_WAY_ROUND = any_of(r"(?:let me|I'll|need to) (?:use|pass|set|switch)|(?:different|another|simpler) approach|instead")
_RECALLED = any_of(r"memdesk|(?:from|in|per) (?:the|my|your) (?:notes?|memory)|(?:previous|earlier|last) session")
_TROUBLE = any_of(
    r"hang\w*|stuck|wrong|why|sometimes|missing|\w+n't|not|never|keeps?|twice|time[sd]? ?outs?|[45]\d\d\w*"
    r"|stale|empty|but"
)
_DISPROVED = any_of(r"still (?:broken|fail\w*|happen\w*|the same)|didn'?t (?:work|help|fix)|same (?:error|problem)")
_MAX_REPLY = 700
"""A longer reply is a report, and so is a list. Those describe the work in the words of a diagnosis."""

_ASSENT = re.compile(
    r"(?i)(?:y(?:es|ep|eah)|ok(?:ay)?|sure|agreed|makes sense|sounds good|good call|go ahead|(?:let'?s )?do (?:it"
    r"|that))"
    r"\b(?!.*(?:\b(?:but|no|not|instead|for now)\b|\?)).{0,60}$"
)
_ADVICE = re.compile(r"I(?:'d| would)? (?:recommend|suggest|go with|pick|choose) (?!that|we|you|\w+ing\b)")
_VERDICT = any_of(r"(?:fits?|works?) best|(?:is|are) the (?:better|best|right|safer) (?:fit|choice|option)")


def findings(turns: Sequence[Turn]) -> Iterator[Draft]:
    """Find the traps. One that closely follows another is mostly the same one, told again."""
    prompt = ""
    for spoke, group in groupby(range(len(turns)), lambda index: turns[index].role == "user"):
        exchange = list(group)
        if spoke:
            prompt = turns[exchange[-1]].text
            continue
        after = turns[exchange[-1] + 1 : exchange[-1] + 2]
        if all(turns[index].role != "tool" for index in exchange) or any(_DISPROVED.search(one.text) for one in after):
            continue
        last = -REACH
        for index in exchange:
            if index - last > 4 and (draft := _trap(turns, index, prompt)):
                last = index
                yield draft


def _trap(turns: Sequence[Turn], index: int, prompt: str) -> Draft | None:
    reply = turns[index].text
    if turns[index].role != "assistant" or _RECALLED.search(reply) or cues.OWN_SLIP.search(reply):
        return None
    reported = cues.FAULT.search(prompt[:300]) or _TROUBLE.search(prompt[:300])
    troubled = bool(reported) or any(turn.failed for turn in turns[max(index - 3, 0) : index])
    symptom = [("Symptom", prompt)] if len(prompt) < 200 and cues.FAULT.search(prompt) else []
    for remark in remarks(reply, by_topic=False):
        above = reply[max(remark.spans[0][0] - 30, 0) : remark.spans[0][0]]
        headed = "#" in above and bool(_CAUSE.search(above))
        named = headed or bool(_CAUSE.search(remark.text))
        claims = [place for place, text in enumerate(remark.sentences) if not _NARRATION.match(text)]
        limits = [text for place in claims if _is_limit(text := remark.sentences[place], named=named)]
        is_report = len(reply) > _MAX_REPLY and not named
        if not limits or is_report or heading_of(remark) is not None:
            continue
        claim, after = remark.part(claims[0], claims[-1]), remark.sentences[claims[-1] + 1 :]
        context = symptom + [("Fix", text) for text in after[:1] if _WAY_ROUND.search(text) and "?" not in text]
        if (
            points(claim.text, _WEIGHTS) + headed + troubled + len(context) >= _ENOUGH
            and len(terms(limits[0]) - terms(prompt)) > 2
        ):
            body = sentence(without_filler(claim.text))
            files = edited_next(turns, index)
            lesson = compose(headline(limits[0]), body, context, quote=claim.text, kind="gotcha", files=files)
            return Draft(lesson, index)
    return None


def _is_limit(text: str, *, named: bool) -> bool:
    explains = named and cues.REASON.search(text)
    return bool(explains or _LIMIT.search(text) or cues.HARM.search(text) or _CONSEQUENCE.search(text))


def choices(turns: Sequence[Turn]) -> Iterator[Draft]:
    """Find what the agent recommended, with a reason, where the user's next words accept it."""
    for index, turn in enumerate(turns[:-1]):
        answer = turns[index + 1]
        if (
            turn.role == "assistant"
            and len(turn.text) <= _MAX_REPLY
            and answer.role == "user"
            and _ASSENT.match(answer.text)
        ):
            for advice in filter(None, map(_advice, remarks(turn.text, by_topic=False))):
                body = _ADVICE.sub("Use ", advice.text, count=1)
                title = headline(_ADVICE.sub("Use ", advice.sentences[0]))
                yield Draft(compose(title, body, (), quote=advice.text, kind="decision"), index)


def _advice(remark: Remark) -> Remark | None:
    said = [place for place, text in enumerate(remark.sentences) if not text.endswith("?")]
    advises = (place for place in said if _ADVICE.match(text := remark.sentences[place]) or _VERDICT.search(text))
    advice = next((remark.part(place, said[-1]) for place in advises), None)
    return advice if advice and len(terms(advice.text)) >= 8 else None
