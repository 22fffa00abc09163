"""Lessons in what the user said: corrections, standing instructions, decisions and facts."""

import re
from collections.abc import Sequence

from memdesk.capture.distillers.rules import cues
from memdesk.capture.distillers.rules.cues import any_of, opening, signs
from memdesk.capture.distillers.rules.scoring import Weights, length, margin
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
    r"|(?<!can )(?<!if )we use|our (?:\w+ ){1,2}(?:always|never|must)|\w{2,}[^\Wsui]s (?:always|never)"
    r"|fyi|heads up|watch out|beware|so you know|in this (?:repo|project|codebase)(?=,)"
    r"|(?:you|should|must) (?:always|never)|I (?:already )?told you|you keep|stop \w+ing"
)
_ORDER = opening(
    r"(?:always|never) (?!mind|seen|heard|\w+[^e]ed\b|\w+[^\Ws]s\b)\w+|(?:every|each) (?:[\w-]+ ){1,3}(?:gets|needs"
    r"|must)|(?:don'?t|do not) (?:ever|use)|use [^.?]{1,60}(?:, not| instead of| rather than)"
)
_DECISION = any_of(
    r"(?<!n't )decided|final answer|we agreed|settled? on|(?:going|went|stick|sticking|stay|staying) with|we chose"
    r"|standardi[sz]e|ruled out|it is then|we (?:tried|looked at|evaluated|talked about|dropped)|staying on|voted"
)
_PREFERENCE = any_of(
    r"I(?:'d| would| really| much| always)* (?:prefer|rather|hate|dislike|can'?t stand|never want)|not a fan"
    r"|I like \w+s"
)
_RULE = re.compile("|".join(cue.pattern for cue in (_STANDING, _ORDER, _DECISION, _PREFERENCE)), re.IGNORECASE)
"""Sets a rule in so many words. That is proposed whatever its score, unless it is asked, hedged or passing."""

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
_PRO = {
    "rule": _RULE,
    "ban": opening(r"(?:don'?t|do not|avoid) (?!worry|know|forget)\w+|no \w+s|use|keep(?! \w+ing\b)|prefer"),
    "wish": any_of(r"should(?:n'?t)?(?! we| I)|make sure|ensure|(?:don'?t|do not) (?:want|like)|expected|supposed to"),
    "obligation": _OBLIGATION,
    "general": any_of(r"always|n?ever|every\w*|only|any(?:thing)?|all|each"),
    "place": any_of(r"(?:go|goes|lives?|belongs?|stays?|comes?|runs?) (?:in|into|under|through|via|from|on|behind)"),
    "contrast": _CONTRAST,
    "reason": cues.REASON,
    "harm": cues.HARM,
    "tooling": cues.TOOLING,
}
_CONTRA = {
    "task": re.compile(f"^(?:{_TASK.pattern})", re.IGNORECASE),
    "question": re.compile(
        r"(?i)^(?:(?:so|and|ok|but|also),? )*(?:what|whats|why|how|where|which|who|is|are|was|does|did"
        r"|(?:do|should|can|could|would|will) (?:we|I|it|this|that))\b"
    ),
    "fault": cues.FAULT,
    "hedge": cues.HEDGE,
    "passing": cues.PASSING,
}
_KINDS: dict[re.Pattern[str], Kind] = {
    _DECISION: "decision",
    _PREFERENCE: "preference",
    **dict.fromkeys((_STANDING, _ORDER, _OBJECTION), "convention"),
    _OBLIGATION: "constraint",
    cues.HARM: "gotcha",
}

_CONCEDED = re.compile(
    r"(?i)[^\n]{0,40}\b(?:you(?:'re| are) (?:\w+ )?right|(?:good|fair|great) (?:point|call|catch|idea)|understood|noted"
    r"|got it|makes sense|agreed|my mistake|sorry|apolog\w+)\b[\s,.:!—–-]*"
)
"""How a reply opens when the user has told the agent something that it did not know."""
_REVIEW = re.compile(
    r"(?m)^#{1,3} \w|^Requirements:|\]\(http|\bConsider \w+ing\b|\b[Ss]everity\b|^Suggest(?:ion|ed)|\bnit(?:pick)?:"
)
_IDENTIFIER = re.compile(r"[a-z][A-Z]\w+|\w_\w+")
_PERSON = any_of(r"I|me|my|we|our|us|you|your|please|pls")
_MAX_TYPED = 700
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


def statements(turns: Sequence[Turn], weights: Weights) -> list[Draft]:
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
            draft = _draft(turns, index, remark, weights, pasted=pasted)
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


def _is_errand(text: str) -> bool:
    return bool(text.endswith("?") or _TASK.match(text) or cues.PASSING.search(text)) and not _RULE.search(text)


def _draft(turns: Sequence[Turn], index: int, remark: Remark, weights: Weights, *, pasted: bool) -> Draft | None:
    kept = [place for place, text in enumerate(remark.sentences) if terms(without_filler(text))]
    if not kept:
        return None
    # An order before the lesson is the task, and one after it the remedy.
    core = remark.part(next((place for place in kept if not _is_errand(remark.sentences[place])), kept[0]), kept[-1])
    text = own_words(core.text)
    answers = index > 0 and turns[index - 1].role != "user"
    reply = "".join(turn.text for turn in turns[index + 1 : index + 2] if turn.role == "assistant")
    conceded = _CONCEDED.match(reply) if answers else None
    signals = signs(text, _PRO, _CONTRA) | {
        "objection": bool(_OBJECTION.match(remark.text)),
        "statement": bool(_STATES.search(text)),
        # Someone who stops only to state a fact is explaining something that the agent did not know.
        "aside": answers and len(remark.message) < 200 and "?" not in remark.text and bool(_STATES.search(text)),
        "conceded": bool(conceded),
        "length": length(text),
        "opening": -(index == 0 and not remark.spans[0][0]),
        "first": -(index == 0),
        "long": -(len(remark.message) > 300),
    }
    firm = any(
        _RULE.search(one) and not any(_CONTRA[name].search(one) for name in ("question", "hedge", "passing"))
        for one in map(own_words, core.sentences)
    )
    listed = _RULES_HEADING.search(heading_of(remark) or "")
    asked = _CONTRA["question"].match(text) and not (conceded or signals["contrast"] or signals["wish"])
    likely = not pasted and not asked and len(terms(text)) >= 3 and margin(signals, weights) >= 0
    if not listed and (text.endswith(":") or not (firm or likely)):
        return None
    first, *rest = core.sentences
    first = _THEN_A_RULE.split(first)[-1] if _TASK.match(first) else first
    said = [without_filler(first) or first, *rest]
    main = max(said, key=lambda text: sum(signs(text, _PRO, _CONTRA).values()) - 3 * bool(_LEANING.match(text)))
    context = []
    if answers and (len(terms(text)) < 3 or _LEANING.match(said[0])):
        step = turns[index - 1]
        replied = [("In reply to", one.text) for one in remarks(step.text, by_topic=False)[-1:]]
        ran = [("After the agent ran", step.command)] if terms(step.command) & terms(text) or step.interrupted else []
        context = [("Said with", remark.text), *(replied if step.role == "assistant" else ran)]
    objects = _OBJECTION.match(remark.message) or _CONTRAST.search(text) or turns[index].interrupted
    correction = answers and bool(objects) and not turns[index - 1].text.endswith("?")
    topic = f" ({one_line(context[-1][1], 50)})" if context and len(terms(main)) < 2 else ""
    if conceded and not firm:  # The agent says in full what the user only pointed at.
        retold = [one for part in remarks(reply[conceded.end() :], by_topic=False)[:2] for one in part.sentences]
        closest = max(retold, key=lambda one: len(terms(one) & terms(text)), default="")
        context += [("The agent agreed", without_filler(closest))] if terms(closest) & terms(text) else []
    lesson = compose(
        headline(main) + topic,
        " ".join(map(sentence, said)),
        context,
        quote=core.text,
        kind=next((kind for cue, kind in _KINDS.items() if cue.search(remark.text)), "convention"),
        files=edited_next(turns, index) if correction else (),
        correction=correction,
    )
    return Draft(lesson, index, signals)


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
