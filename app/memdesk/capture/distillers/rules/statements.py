"""Lessons in what the user said: corrections, standing instructions, decisions and facts."""

import re
from collections.abc import Sequence

from memdesk.capture.distillers.rules import cues
from memdesk.capture.distillers.rules.cues import any_of, opening, points
from memdesk.capture.distillers.rules.sentences import Remark, heading_of, own_words, remarks
from memdesk.capture.distillers.rules.wording import (
    Draft,
    compose,
    edited_next,
    headline,
    overlap,
    sentence,
    terms,
    without_filler,
)
from memdesk.model.conversation import Turn
from memdesk.model.records import Kind
from memdesk.text.strings import one_line

_STANDING = any_of(
    r"from (?:now|here) on|going forward|future reference|next time|(?:every|each) time you|(?:do|use) \w+ every time"
    r"|whenever you|as a rule|(?:new|house|our|team) (?:rule|style|policy|convention|standard)|keep (?:that )?in mind"
    r"|^remember(?! to|,? wh|,? how)|for the record"
    r"|we (?:(?:always|never|only) (?!\w+[^e]ed\b)\w+|prefer|avoid|(?:don'?t|do not) (?:use|do|allow|commit|support))"
    r"|(?:you|should|must) (?:always|never)|I (?:already )?told you|you keep|stop \w+ing"
)
_ORDER = opening(
    r"(?:always|never) (?!mind|seen|heard|\w+[^e]ed\b|\w+[^\Ws]s\b)\w+|(?:every|each) (?:[\w-]+ ){1,3}(?:gets|needs"
    r"|must)"
)
_DECISION = any_of(
    r"(?<!n't )decided|final answer|we agreed|settled? on|(?:going|went|stick|sticking|stay|staying) with|we chose"
    r"|standardi[sz]e|ruled out|it is then|we (?:tried|looked at|evaluated|talked about|dropped)|staying on|voted"
)
_PREFERENCE = any_of(
    r"I(?:'d| would| really| much| always)* (?:prefer|rather|hate|dislike|can'?t stand|never want)|not a fan"
    r"|I like \w+s"
)
_RULES = (_STANDING, _ORDER, _DECISION, _PREFERENCE)
"""Each sets a rule in so many words."""

_OBJECTION = re.compile(
    r"(?i)^\W*(?:(?:hm+|ugh|oh|um|ah|sorry)\W+)*(?:no+|nope|nah|not|wrong|stop|wait|whoa|actually|but|again"
    r"|that'?s (?:not|wrong)|that won'?t|you (?:forgot|used|can'?t)|why (?:are|did)(?:n'?t)? (?:you|we))\b"
)
_CONTRAST = any_of(r"instead|rather than|(?<=, )(?:not|never)|^not(?=.*, but)|anymore|no longer")
_OBLIGATION = any_of(r"must|ha(?:s|ve) to|needs|requires?|can'?t|cannot|not allowed|banned|forbidden|at most|limits?")
_TASK = opening(
    r"add|fix|rerun|write|make(?! sure)|create|implement|refactor|rename|move|delete|remove|update|change|bump|show"
    r"|upgrade|install"
    r"|list|find|check|look|take a look|open|try|explain|give|build|review|investigate|(?:can|could) we|we need"
    r"|continue|keep \w+ing|let'?s (?:have|add|build|fix|write|make|create|do|remove)|I(?:'d)? (?:need|want|like) (?:a"
    r"|an|to|you|us)"
)
_WEIGHTS = {
    **dict.fromkeys(_RULES, 3),
    any_of(r"fyi|heads up|careful|watch out|beware|so you know|(?:in|for|on) this (?:repo|project|codebase|team)"): 2,
    opening(r"(?:don'?t|do not|avoid) (?!commit|push|touch|change|worry|do\b|start|implement|know|forget)\w+"): 2,
    any_of(r"(?:I|we) (?:don'?t|do not) (?:want|like)|the (?:idea|point|goal) is|on purpose|deliberate|intentional"): 1,
    opening(r"no \w+s|use|keep(?! \w+ing\b| all)|prefer|make sure|ensure"): 1,
    any_of(r"always|n?ever|every\w*|only|any(?:thing)?"): 1,
    any_of(
        r"our|(?<!can )(?<!do )(?<!if )we(?! (?:should|could|can|need|just|now)\b)|us|(?<=\w )here(?!'| is| are)"
    ): 1,
    any_of(
        r"(?:go|goes|lives?|belongs?|stays?|sits?|comes?|runs?) (?:in|into|under|through|thru|via|from|on|behind|next)"
    ): 1,
    opening(r"(?:[\w-]+ ){0,3}\w{2,}[^\Wsui]s (?:are|go|get|have|must|use|live|stay|run|don'?t|can'?t|should)"): 1,
    any_of(r"should(?:n'?t)?(?! (?:we|I))"): 1,
    **dict.fromkeys((_OBJECTION, _CONTRAST, _OBLIGATION, cues.REASON, cues.HARM), 1),
    cues.FAULT: -1,
    re.compile(r'"[^"]* [^"]*"|\.\w+:\d+|\bline \d'): -1,  # The wording of one screen, or one place in the code.
    re.compile(f"^(?:{_TASK.pattern})", re.IGNORECASE): -1,
    any_of(r"I'm|I (?:have to|need to|meant|wanted|was|get|see)"): -1,
    cues.HEDGE: -2,
    cues.PASSING: -2,
}
_ENOUGH = 2
_KINDS: dict[re.Pattern[str], Kind] = {
    _DECISION: "decision",
    _PREFERENCE: "preference",
    **dict.fromkeys((_STANDING, _ORDER, _OBJECTION), "convention"),
    _OBLIGATION: "constraint",
    cues.HARM: "gotcha",
}

_QUESTION = re.compile(
    r"(?i)\?\W*$|^(?:(?:so|and|ok|but|also),? )*(?:what|whats|why|how|where|which|who|is|are|does|did"
    r"|(?:do|should|can|could|would|will) (?:we|you|I|it|this|that))\b"
)
_CORRECTING = re.compile(
    r"(?i)\binstead\b|\brather than\b|\bshould\b.*, right\?|\bwhy (?:aren'?t|don'?t|not)\b"
    r"|\byou (?:please )?(?:stop|always|never)\b"
)
"""A question that holds one of these asks for a change, and not for an answer."""
_REVIEW = re.compile(
    r"(?m)^#{1,3} \w|^Requirements:|\]\(http|\bConsider \w+ing\b|\b[Ss]everity\b|^Suggest(?:ion|ed)|\bnit(?:pick)?:"
)
_IDENTIFIER = re.compile(r"[a-z][A-Z]\w+|\w_\w+")
_PERSON = any_of(r"I|me|my|we|our|us|you|your|please|pls")
_MAX_TYPED = 700
_MAX_ASIDE = 250
_VERB = r"(?:is|are|has|gets?|\w+n't|(?<!the )(?<!all )\w{2,}[^\Wsui]s)"
_STATES = re.compile(rf"(?i)[\w)`] {_VERB} [^.,]+[.,;:] \w|[.,;:] (?:\S+ ){{1,4}}{_VERB} \w")
"""Two clauses or more, of which one has a subject and a verb in the present tense."""
_RULES_HEADING = any_of(r"rules|conventions|preferences|house style|to remember|in mind|going forward|from now on")
_RETRACTION = any_of(
    r"(?:forget|ignore|disregard|scratch|scrap) (?:that|what I said|I said that|my last)(?! \w+ ?(?:file|error|test))"
    r"|^(?:\w+,? )?(?:never ?mind|nvm)|(?:just|was) (?:kidding|joking)|take (?:that|it) back|I was (?:wrong|mistaken)"
    r"|drop (?:the|that) (?:\w+ )?rule|hold off(?! on)"
)
_REVISION = any_of(r"change of plans?|changed my mind|second thoughts?|correction|I meant|make that|final answer")
_LEANING = re.compile(
    r"(?i)^(?:\S+ ){0,2}(?:instead(?! of)|it|that|those|they|them|these|this(?! repo| project| codebase))\b"
)
_THEN_A_RULE = re.compile(r"(?i),? (?:and|but) (?=(?:we |please )?(?:always|never) \w+ (?!it\b|them\b)|from now on\b)")
_MAX_PER_PROMPT = 5


def statements(turns: Sequence[Turn]) -> list[Draft]:
    """Find the rules that still stand at the end of the turns."""
    drafts: list[Draft] = []
    previous = -1
    for index, turn in enumerate(turns):
        if turn.role != "user":
            continue
        before, pasted = len(drafts), is_pasted(turn.text)
        for remark in remarks(turn.text, by_topic=True):
            last = drafts[-1] if drafts and drafts[-1].turn >= previous and not pasted else None
            if taken_back := [place for place, text in enumerate(remark.sentences) if _RETRACTION.search(text)]:
                if last and not any(len(terms(without_filler(text))) > 1 for text in remark.sentences[: taken_back[0]]):
                    drafts.pop()
                remark, last = remark.part(taken_back[-1] + 1, len(remark.spans)), None
            draft = _draft(turns, index, remark, pasted=pasted)
            if (
                last
                and remark.spans
                and _REVISION.search(remark.text)
                and (new := _revised(last, draft, remark, index))
            ):
                drafts[-1] = new
            elif draft and len(drafts) - before < _MAX_PER_PROMPT:
                drafts.append(draft)
        previous = index
    return drafts


def is_pasted(message: str) -> bool:
    """Say whether it is a review, a document or a task's brief. Those are full of rules for one task alone."""
    impersonal = len(message) > 200 and len(_IDENTIFIER.findall(message)) > 1 and not _PERSON.search(message)
    return (
        impersonal
        or bool(_REVIEW.search(message))
        or sum(len(one.text) for one in remarks(message, by_topic=False)) > _MAX_TYPED
    )


def _is_kept(text: str) -> bool:
    """Leave out interjections, and questions that ask for an answer."""
    return bool(terms(without_filler(text)) and (not _QUESTION.search(text) or _CORRECTING.search(text)))


def _is_errand(text: str) -> bool:
    return bool(_TASK.match(text) or cues.PASSING.search(text)) and points(text, _WEIGHTS) < _ENOUGH


def _draft(turns: Sequence[Turn], index: int, remark: Remark, *, pasted: bool) -> Draft | None:
    kept = [place for place, text in enumerate(remark.sentences) if _is_kept(text)]
    claims = [place for place in kept if not _is_errand(remark.sentences[place])]
    if not claims:
        return None
    core = remark.part(claims[0], kept[-1])  # An order before the lesson is the task, and one after it the remedy.
    text = own_words(remark.part(claims[0], claims[-1]).text)
    explicit, listed = any(rule.search(text) for rule in _RULES), _RULES_HEADING.search(heading_of(remark) or "")
    answers = index > 0 and turns[index - 1].role != "user"
    score = points(text, _WEIGHTS) + bool(claims[0] and _OBJECTION.match(remark.text))
    if index == 0 and not remark.spans[0][0]:
        score -= 1  # The words that set the agent to work are mostly a task or a symptom.
    elif len(remark.message) <= _MAX_ASIDE and "?" not in remark.text and _STATES.search(text):
        score += 1  # Someone who stops to state a fact is explaining something that the agent did not know.
    if not listed and (score < _ENOUGH or text.endswith(":") or (not explicit and (pasted or len(terms(text)) < 3))):
        return None
    first, *rest = core.sentences
    first = _THEN_A_RULE.split(first)[-1] if _TASK.match(first) else first
    said = [without_filler(first) or first, *rest]
    main = max(said, key=lambda text: points(text, _WEIGHTS) - 3 * bool(_LEANING.match(text)))
    context = []
    if answers and (len(terms(text)) < 3 or _LEANING.match(said[0])):
        step = turns[index - 1]
        replied = [("In reply to", one.text) for one in remarks(step.text, by_topic=False)[-1:]]
        ran = [("After the agent ran", step.command)] if terms(step.command) & terms(text) or step.interrupted else []
        context = [("Said with", remark.text), *(replied if step.role == "assistant" else ran)]
    objects = _OBJECTION.match(remark.message) or _CONTRAST.search(text) or turns[index].interrupted
    correction = answers and bool(objects) and not turns[index - 1].text.endswith("?")
    topic = f" ({one_line(context[-1][1], 50)})" if context and len(terms(main)) < 2 else ""
    lesson = compose(
        headline(main) + topic,
        " ".join(map(sentence, said)),
        context,
        quote=core.text,
        kind=next((kind for cue, kind in _KINDS.items() if cue.search(remark.text)), "convention"),
        files=edited_next(turns, index) if correction else (),
        correction=correction,
    )
    return Draft(lesson, index)


def _revised(old: Draft, new: Draft | None, remark: Remark, index: int) -> Draft | None:
    """Give the rule in its last form. A change too short to stand alone, as "make that 90", keeps the first words."""
    if new and overlap(new.terms, old.terms) >= 0.3:
        return new
    if new or not (re.search(r"\d", remark.text) or terms(remark.text) & old.terms):
        return None
    change = sentence(without_filler(remark.text))
    title = f"{one_line(old.lesson.title, 55)} (changed: {headline(change)})"
    body = f"{old.lesson.body} Then changed: {change}"
    return Draft(compose(title, body, (), quote=remark.text, kind=old.lesson.kind), index)
