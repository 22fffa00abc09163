"""Decisions that the agent argued for and the user accepted in a word or two."""

import re
from collections.abc import Iterator, Sequence

from memdesk.capture.rules import cues
from memdesk.capture.rules.drafts import Draft, earlier
from memdesk.capture.rules.sentences import Remark, remarks
from memdesk.capture.rules.wording import compose, headline, sentence, terms, titled, without_filler
from memdesk.model.talk import Turn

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


def choices(turns: Sequence[Turn]) -> Iterator[Draft]:
    for index, turn in enumerate(turns[:-1]):
        if turn.role != "assistant" or not _accepts(turns[index + 1]) or cues.RECALLED.search(turn.text):
            continue
        prompt = next((step.text for step in earlier(turns, index) if step.role == "user"), "")
        advice = next(filter(None, map(_advice, remarks(turn.text, by_topic=False))), None)
        # Advice with nothing to weigh it against is the next step of a task.
        if advice and _ALTERNATIVE.search(f"{prompt[:300]} {advice.text}") and not cues.PASSING.search(advice.text):
            yield _draft(advice, index, prompt)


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


def _draft(advice: Remark, index: int, prompt: str) -> Draft:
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
