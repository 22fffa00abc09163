"""Lessons in what the agent said: traps that it ran into, and advice that the user accepted."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from memdesk.capture.distillers.rules import cues
from memdesk.capture.distillers.rules.cues import any_of, signs
from memdesk.capture.distillers.rules.scoring import Weights, length, margin
from memdesk.capture.distillers.rules.sentences import Remark, heading_of, remarks
from memdesk.capture.distillers.rules.wording import (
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
    r"(?:doesn't|does not|don't|do not|can't|cannot|won't|never|isn't|aren't|(?:is|are) not)|only \w+(?:s|ed)|must"
    r"|needs? to be|ha(?:s|ve) to be|requires|by default"
)
_CAUSE = any_of(
    r"root cause|gotcha|the catch|the (?:real |actual )?(?:cause|culprit|problem|issue|reason)|caused by|turns out"
    r"|found (?:it|the)|that explains|that's why|by design"
)
_PRO = {
    "limit": _LIMIT,
    "harm": cues.HARM,
    "reason": cues.REASON,
    "contrast": any_of(r"but|instead|rather than|not|unless|without"),
    "tooling": cues.TOOLING,
    "command": re.compile(r"`(?:[a-z][\w-]* [a-z-]|--|\$?[A-Z]+_[A-Z]|\.\w)"),
}
_CONTRA = {
    "progress": any_of(r"now|already|currently|the current|still"),
    "checks": any_of(r"tests?|pass(?:es|ed|ing)?|lint\w*|unused|pre-existing"),
    "person": any_of(r"I|me|we|our|your?"),
    "hedge": cues.HEDGE,
}
_LOOKING = re.compile(r"(?i)(?:let me|I'll) (?:\w+ )?(?:check|look|read|see|verify|investigate|find)")
_NARRATION = re.compile(
    r"(?i)\W*(?:(?:but|and|so|also|first),? )?(?:I\b|let me|let's|now\b|need to|(?:added|updated|created|changed"
    r"|removed|fixed|moved|renamed|implemented)\b)|.*[?:]$"
)
_PLAN = any_of(r"plan|next|steps|to-?do|options")
_WAY_ROUND = any_of(r"(?:let me|I'll|need to) (?:use|pass|set|switch)|(?:different|another|simpler) approach|instead")
_RECALLED = any_of(r"memdesk|(?:from|in|per) (?:the|my|your) (?:notes?|memory)|(?:previous|earlier|last) session")
_DISPROVED = any_of(r"still (?:broken|fail\w*|happen\w*|the same)|didn'?t (?:work|help|fix)|same (?:error|problem)")
_MAX_REPLY = 700
"""A longer reply is a report, which describes the work in the words of a diagnosis."""

_ASSENT = re.compile(
    r"(?i)(?:y(?:es|ep|eah)|ok(?:ay)?|sure|agreed|makes sense|sounds good|good call|go ahead|(?:let'?s )?do (?:it"
    r"|that))"
    r"\b(?!.*(?:\b(?:but|no|not|instead|for now)\b|\?)).{0,60}$"
)
_ADVICE = re.compile(r"I(?:'d| would)? (?:recommend|suggest|go with|pick|choose) (?!that|we|you|\w+ing\b)")
_VERDICT = any_of(r"(?:fits?|works?) best|(?:is|are) the (?:better|best|right|safer) (?:fit|choice|option)")


def findings(turns: Sequence[Turn], weights: Weights) -> Iterator[Draft]:
    """Find the traps, at most one in a reply."""
    prompt = ""
    for spoke, group in groupby(range(len(turns)), lambda index: turns[index].role == "user"):
        exchange = list(group)
        if spoke:
            prompt = turns[exchange[-1]].text
            continue
        after = turns[exchange[-1] + 1 : exchange[-1] + 2]
        if all(turns[index].role != "tool" for index in exchange) or any(_DISPROVED.search(one.text) for one in after):
            continue
        for index in exchange:
            best = max(traps(turns, index, prompt), key=lambda one: margin(one.signals, weights), default=None)
            if best and margin(best.signals, weights) >= 0:
                yield best


def traps(turns: Sequence[Turn], index: int, prompt: str) -> Iterator[Draft]:
    """Yield each remark in a reply that explains something, without the narration around it."""
    reply = turns[index].text
    if turns[index].role != "assistant" or _RECALLED.search(reply) or cues.OWN_SLIP.search(reply):
        return
    symptom = [("Symptom", prompt)] if len(prompt) < 200 and cues.FAULT.search(prompt) else []
    for remark in remarks(reply, by_topic=False):
        claims = [place for place, text in enumerate(remark.sentences) if not _NARRATION.match(text)]
        if not claims or _PLAN.search(heading_of(remark) or ""):
            continue
        claim, after = remark.part(claims[0], claims[-1]), "".join(remark.sentences[claims[-1] + 1 :][:1])
        text = without_filler(claim.text)
        above = reply[max(remark.spans[0][0] - 30, 0) : remark.spans[0][0]]
        headed = "#" in above and bool(_CAUSE.search(above))
        signals = signs(claim.text, _PRO, _CONTRA) | {
            "cause": headed or bool(_CAUSE.search(claim.text)),
            "trouble": bool(cues.FAULT.search(prompt[:300]))
            or any(one.failed for one in turns[max(index - 3, 0) : index]),
            "ran": any(
                one.role == "tool" and one.tool_kind in ("shell", "other") for one in turns[max(index - 2, 0) : index]
            ),
            "opening": headed or not remark.spans[0][0],
            "length": length(text),
            "looking": -bool(_LOOKING.search(after)),
            "report": -(len(reply) > _MAX_REPLY and not headed),
        }
        if (
            any(signals[name] for name in ("cause", "limit", "harm", "reason", "contrast"))
            and len(terms(text) - terms(prompt)) > 3
        ):
            main = max(
                claim.sentences, key=lambda one: sum(signs(without_filler(one), _PRO, {}).values()) + length(one)
            )
            context = symptom + ([("Fix", after)] if _WAY_ROUND.search(after) and "?" not in after else [])
            files = edited_next(turns, index)
            lesson = compose(headline(main), sentence(text), context, quote=claim.text, kind="gotcha", files=files)
            yield Draft(lesson, index, signals)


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
