"""Lessons in what the user said: corrections, standing instructions, decisions and facts."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import islice

from memdesk.capture.distillers.rules import cues
from memdesk.capture.distillers.rules.classifier import Classifier
from memdesk.capture.distillers.rules.retractions import after_retraction, revised, withdraw
from memdesk.capture.distillers.rules.sentences import (
    Remark,
    has_pasted_text,
    heading_of,
    opens_topic,
    own_words,
    remarks,
)
from memdesk.capture.distillers.rules.wording import (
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
from memdesk.model.records import Kind
from memdesk.redact.spans import MASK

_BRIEF = 600
"""A longer prompt is the brief for a task. It is full of rules for that task alone."""
_DOCUMENT = re.compile(r"(?m)^#{2,3} \w|\]\(http")
_OUR_WAY = re.compile(r"(?i)\bwe (?:always|never|only|don'?t|do not|can'?t|use|prefer|avoid)\b")
_HANDOVER = terms("password passphrase pw pin token key secret code login creds user admin account case")
_MAX_PER_PROMPT = 5
_MAX_WEIGHED = 60
_RULES_HEADING = re.compile(
    r"(?i)\b(?:rules|conventions|preferences|house style|to remember|in mind|going forward|from now on)\b"
)
_COMMANDMENT = re.compile(
    r"(?i)(?:^|[.,:] |please |can you |you should |you must )(?:always|never) (?!mind|seen|heard|\w+ed\b|\w+[^\Ws]s\b)"
    r"|from (?:now|here) on|going forward|\bdo (?:it|that|this) .{0,20}every time"
    r"|^(?:(?:and|also|oh|btw),? )*(?:every|each) (?:new )?(?:[\w-]+ ){1,2}(?:gets|needs|must|has to)\b"
)
_PROPOSAL = re.compile(
    r"(?i)\b(?:I(?:'ll| will| can|'d) (?:use|go|pull)|options?|either|recommend|suggest)\b|\bor\b[^.]{0,200}\?"
)
_LEANING = re.compile(
    r"(?i)^(?:\S+ ){0,3}(?:it|its|it's|that|that's|those|they|them|these|this(?! (?:repo|project|codebase|team|service"
    r"|app)))\b|\b(?:option \w|the (?:first|second|third|former|latter)|that way|like that|(?:do|for) that"
    r"|same goes)\b"
)
_FAULT = re.compile(
    r"(?i)\b(?:(?:fail|crash|die|exit|error)(?:s|es|e?d|ing)? (?:out )?with|(?:says|throws|gives|prints|shows|returns"
    r"|getting|I get)\b.{0,40}(?:error|exception|fail|denied|refused|not found))"
)
_REMEDY = re.compile(r"(?i)[,;:] (?:\w+ ){0,2}(?:use|run|set|pass|add|it'?s|that'?s|means)\b")
_ERRAND = re.compile(r"(?i)let'?s (?:add|build|fix|write|make|create|implement|start|work on)\b")
_THEN_A_RULE = re.compile(r"(?i),? (?:and|but) (?=(?:we |please )?(?:always|never)\b|from now on\b)")
_PRONOUN = re.compile(r"(?i)(?:it|its|they|those|these)\b")
_KINDS: tuple[tuple[re.Pattern[str], Kind], ...] = (
    (cues.DECISION, "decision"),
    (cues.PREFERENCE, "preference"),
    (cues.LIMIT, "constraint"),
    (cues.STANDING, "convention"),
    (cues.ABSOLUTE, "convention"),
    (cues.OBJECTION, "convention"),
    (cues.OBLIGATION, "constraint"),
    (cues.HARM, "gotcha"),
    (cues.FAMILIES["ban"], "convention"),
    (cues.PLACE, "convention"),
    (cues.PLURAL, "convention"),
    (cues.FAMILIES["team"], "convention"),
)


def statements(turns: Sequence[Turn], classifier: Classifier) -> list[Draft]:
    drafts: list[Draft] = []
    previous = -1
    for index, turn in enumerate(turns):
        if turn.role != "user":
            continue
        said = remarks(turn.text, by_topic=True)
        brief = sum(len(remark.text) for remark in said) > _BRIEF or bool(_DOCUMENT.search(turn.text))
        before = len(drafts)
        for place, remark in enumerate(said[:_MAX_WEIGHED]):
            latest = index if place else previous
            if not brief:
                withdraw(drafts, remark, latest)
            rest = after_retraction(remark)
            core = rest and _core(rest, classifier, _bar(turns, index, rest, brief=brief))
            draft = _draft(turns, index, rest, *core) if rest and core else None
            draft = draft if brief else revised(drafts, draft, remark, latest, index)
            if draft and len(drafts) - before < _MAX_PER_PROMPT:
                drafts.append(draft)
        previous = index
    return drafts


def is_symptom(draft: Draft) -> bool:
    """Whether the words may only report a fault. They do, if the agent goes on to find its cause."""
    quote = draft.lesson.quote
    rule = _sets_rule(quote) if draft.first == 0 else _claims_to_last(quote)
    return bool(cues.TROUBLE.search(quote)) and not draft.lesson.correction and not rule


def _bar(turns: Sequence[Turn], index: int, remark: Remark, *, brief: bool) -> float:
    """The log odds that a remark must reach. The classifier sees only its words, and not where it stands."""
    text = own_words(remark.text)
    if _RULES_HEADING.search(heading_of(remark)):
        return -4.0
    lasting = _claims_to_last(text)
    if not lasting and all(map(_reports_fault, remark.sentences)):
        return math.inf
    if (text.endswith(":") and len(terms(text)) < 6) or (brief and not _sets_rule(text)):
        return math.inf
    doubts = (
        0
        if cues.STANDING.search(text)
        else sum(bool(cue.search(text)) for cue in (cues.PASSING, cues.HEDGE, cues.ASKING))
    )
    if brief:
        return 1.0 + doubts
    if not doubts and (_COMMANDMENT.search(text) or _answers_proposal(turns, index, text)):
        return -1.5 if _COMMANDMENT.search(text) else -1.0
    if not lasting:
        doubts += all(map(cues.TASK.match, remark.sentences)) + 2 * has_pasted_text(remark.message)
    if (doubts or not lasting) and remark.spans[0][0] == 0 and not cues.OBJECTION.match(text):
        # The words that set the agent to work are mostly a task or a symptom.
        return doubts + (1.5 if index == 0 else 0.25)
    return doubts


def _reports_fault(text: str) -> bool:
    """Says that something went wrong, and nothing of when, why or what to do."""
    teaches = (cues.REASON, cues.ABSOLUTE, cues.OBLIGATION, cues.WARNING, cues.FAMILIES["condition"], _REMEDY)
    return bool(_FAULT.search(text)) and not any(cue.search(text) for cue in teaches)


def _answers_proposal(turns: Sequence[Turn], index: int, text: str) -> bool:
    """Whether the user takes up something that the agent proposed, at enough length to be giving a reason."""
    if not index or turns[index - 1].role != "assistant" or len(text.split()) < 8:
        return False
    proposal = turns[index - 1].text[-600:]
    return bool(_PROPOSAL.search(proposal) and terms(proposal) & terms(text))


def _core(remark: Remark, classifier: Classifier, bar: float) -> tuple[Remark, str] | None:
    """The part of a remark that is worth keeping, and its main sentence."""
    sentences = remark.sentences
    meant = [place for place, text in enumerate(sentences) if _is_statement(text)]
    if not meant or bar == math.inf or len(terms(remark.text)) < (1 if _claims_to_last(remark.text) else 2):
        return None
    odds = {place: classifier.odds("user", sentences[place]) for place in meant}
    best = max(meant, key=odds.__getitem__)
    whole = classifier.odds("user", remark.part(meant[0], meant[-1]).text) if len(meant) > 1 else odds[best]
    if max(whole, odds[best] - 0.5) < bar:
        return None
    kept = [
        place
        for place in meant
        if place == best or not _is_errand(sentences[place], odds[place], opens=not remark.spans[place][0])
    ]
    heads = [place for place in kept if _COMMANDMENT.search(sentences[place]) or cues.DECISION.search(sentences[place])]
    heads += [place for place in kept if odds[place] > 0]
    main = next((place for place in heads if not _LEANING.search(without_filler(sentences[place]))), best)
    return remark.part(kept[0], kept[-1]), sentences[main]


def _is_statement(text: str) -> bool:
    """No interjection, no handing over of a secret, and no question, unless that is a polite way to set a rule."""
    if cues.HEDGE.search(text) and len(terms(text)) < 4:
        return False
    if MASK in text and len(terms(text) - _HANDOVER) < 4 and not _sets_rule(text):
        return False
    if not terms(without_filler(text)) and not cues.STANDING.search(text):
        return False
    polite = re.match(r"(?i)(?:\w+,? )?(?:can|could|would|will) you\b", text)
    return not cues.QUESTION.search(text) or bool(polite and (_claims_to_last(text) or " stop " in text))


def _claims_to_last(text: str) -> bool:
    ours = cues.FAMILIES["team"].search(text) and not cues.TASK.match(text) and not cues.ASKING.search(text)
    return bool(ours) or any(cue.search(text) for cue in (cues.STANDING, cues.DECISION, cues.PREFERENCE, _COMMANDMENT))


def _sets_rule(text: str) -> bool:
    """In so many words, as it takes to stand out in a brief or a pasted document."""
    return any(cue.search(text) for cue in (_OUR_WAY, _COMMANDMENT, cues.STANDING, cues.DECISION, cues.PREFERENCE))


def _is_errand(text: str, odds: float, *, opens: bool) -> bool:
    """An order after a lesson may be its remedy. One that opens the prompt is the task, unless it says when or why."""
    if opens and (cues.TASK.match(text) or _ERRAND.match(text)):
        lasting = (cues.STANDING, cues.ABSOLUTE, cues.REASON, cues.FAMILIES["condition"], cues.FAMILIES["every"])
        if not any(cue.search(text) for cue in lasting):
            return True
    return odds < -1.5 and bool(cues.REQUEST.match(text) or cues.PASSING.search(text))


def _draft(turns: Sequence[Turn], index: int, remark: Remark, core: Remark, main: str) -> Draft:
    main, first = _without_task(main), _without_task(core.sentences[0])
    said = [without_filler(first) or first, *core.sentences[1:]]
    body = " ".join(map(sentence, said))
    answers = index > 0 and turns[index - 1].role != "user"
    objects = cues.OBJECTION.match(remark.message) or cues.FAMILIES["contrast"].search(core.text)
    asked = answers and turns[index - 1].text.endswith("?")
    correction = answers and not asked and bool(objects or turns[index].interrupted or turns[index - 1].interrupted)
    leans = len(terms(main)) < 3 or any(_LEANING.search(text) for text in (said[0], without_filler(main)))
    picks = _answers_proposal(turns, index, remark.text) or (asked and len(terms(body)) < 7)
    context = list(_context(turns, index, remark, core)) if leans or picks else []
    task = _task(turns, index) if context else None
    lesson = compose(
        _title(said, main, dict(context), task),
        body,
        context,
        quote=core.text,
        kind=next((kind for cue, kind in _KINDS if cue.search(remark.text)), "convention" if correction else "fact"),
        files=edited_next(turns, index) if correction else (),
        correction=correction,
    )
    return Draft(lesson, index, index, terms(body))


def _without_task(text: str) -> str:
    """As in "add lodash, and always use pnpm". What a rule points back to stays."""
    parts = _THEN_A_RULE.split(text, maxsplit=1)
    standalone = len(terms(parts[-1])) > 1 and not re.search(
        r"(?i)\b(?:it|its|that|this|them|those)\b(?! repo)", parts[-1]
    )
    return parts[-1] if standalone and cues.TASK.match(text) and not _sets_rule(parts[0]) else text


def _title(said: Sequence[str], main: str, context: dict[str, str], task: str | None) -> str:
    """A pronoun gets its subject from a short sentence before it, and a bare answer gets it from the exchange."""
    subject = said[said.index(main, 1) - 1] if main in said[1:] else ""
    if _PRONOUN.match(main) and len(subject) <= 40 and terms(subject):
        return headline(f"{subject.rstrip('.!')}: {main[0].lower()}{main[1:]}")
    title, leans = headline(main), _LEANING.search(without_filler(main))
    rules = cues.ABSOLUTE.search(title) or cues.FAMILIES["ban"].search(title)
    if "In reply to" in context and len(terms(title)) < 3 and (leans or not rules):
        return titled(title, task or context["In reply to"])
    return title


def _context(turns: Sequence[Turn], index: int, remark: Remark, core: Remark) -> Iterator[tuple[str, str]]:
    """What the words lean on: the request that they came with, or else the exchange that they answer."""
    opening = remark.message[remark.spans[0][0] : core.spans[0][0]]
    if len(terms(without_filler(opening))) > 1 and _LEANING.search(without_filler(core.sentences[0])):
        yield "Said with", opening
    if (remark.spans[0][0] or opens_topic(remark)) and not _LEANING.search(without_filler(core.text)):
        return
    for step in islice(earlier(turns, index), 1):
        if step.role == "assistant":
            said = remarks(step.text, by_topic=False)
            if said and len(terms(said[-1].text)) > 1:
                yield "In reply to", said[-1].text
        elif step.tool_kind == "shell" and (step.interrupted or terms(step.command) & terms(core.text)):
            yield "After the agent ran", step.command


def _task(turns: Sequence[Turn], index: int) -> str | None:
    """The latest prompt that asked for something, or else the one that opened the conversation."""
    for turn in earlier(turns, index):
        said = remarks(turn.text, by_topic=True) if turn.role == "user" else []
        opening = said[0].sentences[0] if said else ""
        if len(terms(opening)) > 1 and (cues.REQUEST.search(opening) or turn is turns[0]):
            # A rule is no task, and may have been taken back since.
            ruling = _COMMANDMENT.search(opening) or cues.ABSOLUTE.search(opening)
            return None if ruling or MASK in opening else opening
    return None
