"""Writing a lesson so that it stands alone."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from memdesk.capture.distillers.rules.scoring import Signals
from memdesk.model.conversation import Lesson, Turn
from memdesk.model.records import Kind
from memdesk.text.strings import one_line
from memdesk.text.words import COMMON_WORDS

MAX_LESSON = 590
_MAX_TITLE = 90

_FILLER = re.compile(
    r"(?i)(?:(?:no+(?: no)*|nope|nah|yes|yeah|yep|ok(?:ay)?|right|thx|good|great|nice|cool|thanks|sorry|well|wait|stop"
    r"|hold on|hang on|again|correction|note|careful|remember|found (?:it|the \w+)|got it|I see|new rule|final answer"
    r"|while you'?re (?:in )?there|one (?:more )?thing|couple(?: of)? things|two (?:things|problems)|makes sense|wrong"
    r"|not quite|almost|scratch that|change of plans?|that explains it|mystery solved|root cause"
    r"|the cause)\s?[,.:!—–-]+\s+"
    r"|(?:no no|yeah|oh|ah|ugh|whoa|wow|oof|hm+|um|ok|and|but|also|so|btw|fyi|by the way|heads up"
    r"|actually|please|for future reference|for the record|just so you know|note that|remember that|keep in mind"
    r"(?: that)?|(?:it )?turns out(?: that)?|from now on|going forward|the (?:root cause|problem|issue"
    r"|reason) is that)\b[,.:!]*\s+)+"
)
_ASIDE = re.compile(r"(?i),? (?:btw|fyi|by the way|lol|tbh|pls)(?=[,.!]|$)")
_CLAUSE_END = re.compile(r"[,;:] | [—–-] | (?=because|since|so |otherwise|which )")
_WORD = re.compile(r"[^\W_]{2,}")
_PATH = re.compile(
    r"(?<![\w/.:@~-])(?:\./)?((?:[\w.-]{1,60}/){0,8}[\w.-]{1,60}\.(?:py|[jt]sx?|go|rs|rb|java|kt|cs|php|sh|sql|ya?ml"
    r"|toml|json|md|tf|vue|cfg|ini))(?![\w/(])"
)

REACH = 16
"""How many turns away anything is looked for, which keeps the work linear."""


def terms(text: str) -> frozenset[str]:
    """The words that carry a text's subject, cut to rough stems."""
    return frozenset(word.rstrip("s")[:6] for word in _WORD.findall(text.lower()) if word not in COMMON_WORDS)


def overlap(some: frozenset[str], others: frozenset[str]) -> float:
    """The share of the smaller set that the other holds too."""
    return len(some & others) / max(min(len(some), len(others)), 1)


def without_filler(text: str) -> str:
    """Without the interjections that open a sentence in conversation."""
    text = text.replace("**", "").strip() + " "
    opening = _FILLER.match(text)
    return text[opening.end() if opening else 0 :].strip()


def sentence(text: str) -> str:
    """With a full stop, and a capital unless it opens with what may be a name from code."""
    if re.match(r"[a-z]+(?:'[a-z]+)?[ ,]", text) and not re.match(r"(?:p?np[mx]|git|uv|pip|[^aeiouy ]+) ", text):
        text = text[0].upper() + text[1:]
    return text if text.endswith((*".!?。！？",)) else text.rstrip(",;:") + "."


def headline(text: str) -> str:
    """A sentence as a title: whole if it fits, else up to the last clause that does."""
    text = sentence(_ASIDE.sub("", without_filler(text) or text)).rstrip(".!")
    if len(text) > _MAX_TITLE:
        text = text[: max((end.start() for end in _CLAUSE_END.finditer(text, 30, _MAX_TITLE + 10)), default=len(text))]
    return one_line(text, _MAX_TITLE)


def compose(
    title: str,
    body: str,
    context: Iterable[tuple[str, str]],
    *,
    quote: str,
    kind: Kind,
    files: Iterable[str] = (),
    correction: bool = False,
) -> Lesson:
    """Each labelled piece of context gets a line, as far as there is room and it adds something."""
    title = one_line(title, _MAX_TITLE)
    body = one_line(body, MAX_LESSON - len(title))
    named = _PATH.findall(body)
    for label, text in context:
        room = MAX_LESSON - len(title) - len(body) - len(label) - 3
        if room >= 40 and terms(text) - terms(body):
            body += f"\n{label}: {one_line(text, min(room, 200))}"
    edited = [file for file in files if file]
    paths = [
        *edited,
        *(name for name in named if not name[0].isupper() and not any(file.endswith(name) for file in edited)),
    ]
    return Lesson(
        title=title, body=body, quote=quote, kind=kind, files=tuple(dict.fromkeys(paths))[:5], correction=correction
    )


@dataclass(frozen=True, slots=True)
class Draft:
    lesson: Lesson
    turn: int
    """The place of the turn that it quotes."""
    signals: Signals = field(default_factory=dict)

    @property
    def terms(self) -> frozenset[str]:
        """Those of the lesson itself, without its context."""
        return terms(self.lesson.body.partition("\n")[0])


def is_edit(turn: Turn) -> bool:
    return turn.tool_kind == "edit" and not turn.failed and not turn.interrupted


def edited_next(turns: Sequence[Turn], index: int) -> list[str]:
    """The files changed in answer to a turn. Many files mean a task, and say nothing of where a lesson applies."""
    exchange = takewhile(lambda turn: turn.role != "user", turns[index + 1 : index + REACH])
    files = list(dict.fromkeys(turn.file for turn in exchange if is_edit(turn)))
    return files if len(files) <= 3 else []
