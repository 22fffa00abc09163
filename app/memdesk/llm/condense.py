"""Cuts a conversation down to what lessons come from: the user's words, failures with their fixes, and findings."""

import re
from collections.abc import Iterable
from dataclasses import replace

from memdesk.model.conversation import Turn
from memdesk.text.strings import one_line

_MAX_REMARK = 420
_MAX_REPLY = 600
"""For the agent's last message before the user speaks, which the user's words refer to."""
_MAX_ANSWER = 1400
"""For a message that answers the user's question, which is where the agent explains."""
_MAX_PLAIN = 240
"""Sentences that explain nothing fill a message only this far."""
_MAX_COMMAND = 160
_ERROR_START = 280
_ERROR_END = 120
_CALLS_AFTER_FAILURE = 2

_SENTENCE_END = re.compile(r"\n|(?<=[^\d\s.][.!?])\s+(?=[A-Z`*])")
_NARRATION = re.compile(
    r"(?:(?:now|next|first|then|ok|okay|good|great|perfect|also)\W+)*"
    r"(?:let me|let's|i'll|i will|i need to|now\b|all \w+|done\b)"
    r"|[#|]|```|---|- \[[ x]\]|.*\b(?:pass(?:e[sd]|ing)?|committed|pushed|complete|completed|successfully|waiting)\b",
    re.IGNORECASE,
)
_LOOKING = re.compile(r"(?:\w+\W+)?let me (?:\w+ )?(?:check|look|read|see|run|verify|find|search)\b", re.IGNORECASE)
"""A sentence that announces a look, whose result comes later."""
_ASIDE = re.compile(r"[ -_a-~—]{,60}")
"""A short sentence in Latin letters that names no code."""
_FINDING = re.compile(
    r"n't\b|\b(?:because|cause[sd]?|since|so|but|not|no|never|only|must|needs?|requires?|instead|rather|without|"
    r"actually|issue|problem|cannot|fails?|block\w*|intercept\w*|missing|lacks?|wrong|stale|silently|means|decid\w+|"
    r"always|unless|otherwise)\b",
    re.IGNORECASE,
)
_ERROR = re.compile(r"(?i:\b(?:error|fatal|panic):|\b(?:blocked|denied|not found)\b)|\bFAIL")
"""A failure in the output of a command that passed, as one does when it is piped."""


def condense(turns: Iterable[Turn]) -> list[Turn]:
    """Keep the user's turns whole, and cut or drop the others. An ellipsis stands for what is cut from a text."""
    given, kept, edited = list(turns), [], set()
    failure, calls_left, asked = None, 0, False
    for turn, following in zip(given, [*given[1:], None], strict=False):
        if turn.role == "user":
            kept.append(turn)
            asked = "?" in turn.text
        elif turn.role == "assistant":
            answered = following is not None and following.role == "user"
            room = _MAX_REPLY if answered else _MAX_REMARK
            if asked and len(turn.text) > room:
                room, asked = _MAX_ANSWER, False
            if text := _findings(turn.text, room, answered=answered):
                kept.append(replace(turn, text=text))
        elif turn.failed or turn.interrupted:
            kept.append(_call(turn, _ends(turn.text)))
            failure, calls_left = turn, _CALLS_AFTER_FAILURE
        elif turn.tool_kind == "shell" and (error := _ERROR.search(turn.text)):
            kept.append(_call(turn, turn.text[turn.text.rfind("\n", 0, error.start()) + 1 :]))
            failure, calls_left = turn, 1
        elif calls_left and failure and turn.tool_kind == failure.tool_kind:
            if turn.command or turn.file:
                kept.append(_call(turn))
            calls_left -= 1
        elif turn.tool_kind == "edit" and turn.file not in edited:
            kept.append(_call(turn))
            edited.add(turn.file)
    return kept


def _call(turn: Turn, output: str = "") -> Turn:
    file = turn.file.removeprefix(f"{turn.cwd}/") if turn.cwd else turn.file
    return replace(turn, text=output, file=file, command=one_line(turn.command, _MAX_COMMAND))


def _ends(text: str) -> str:
    text = " ".join(text.split())
    if len(text) <= _ERROR_START + _ERROR_END:
        return text
    return f"{one_line(text, _ERROR_START)} {text[-_ERROR_END:].partition(' ')[2]}"


def _findings(text: str, room: int, *, answered: bool) -> str:
    """Keep the sentences that fit, first those that explain or contradict, and none that only report a step."""
    sentences = [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]
    weights = {}
    for index, sentence in enumerate(sentences):
        weight = min(len(_FINDING.findall(sentence)), 2)
        if answered and index == len(sentences) - 1:
            weights[index] = 3
        elif weight < 2 and _LOOKING.match(sentence):
            continue
        elif weight or not (_NARRATION.match(sentence) or _ASIDE.fullmatch(sentence)):
            weights[index] = weight
    used, chosen = 0, {}
    for index in sorted(weights, key=lambda index: -weights[index]):
        sentence = one_line(sentences[index], _MAX_REMARK)
        if used + len(sentence) <= (room if weights[index] or not used else _MAX_PLAIN):
            chosen[index] = sentence
            used += len(sentence)
        elif not weights[index]:
            break
    return " ".join(chosen[at] if at - 1 in chosen else f"… {chosen[at]}" for at in sorted(chosen)).removeprefix("… ")
