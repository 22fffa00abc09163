"""Removing secrets before text is kept or sent anywhere."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from memdesk.model.conversation import Turn
from memdesk.model.records import Record
from memdesk.redact.assignments import labelled
from memdesk.redact.passphrases import answered
from memdesk.redact.prose import REACH, spoken
from memdesk.redact.spans import MASK, Span, drop_private, fold, mask, private_texts
from memdesk.redact.token_formats import private_keys, shaped

_PASSES = 8
_RUN = re.compile(r"[A-Za-z0-9]+")
_STOCK = frozenset({"postgres", "password", "secret", "example", "testing", "docker", "rabbitmq", "default", "ubuntu"})
"""Stock passwords of local set-ups. Elsewhere in a conversation they are ordinary words."""

GAP = "\n[…]\n"
_MARGIN = 3 * REACH


def secret_spans(text: str) -> list[Span]:
    folded = fold(text)
    found = (*shaped(text), *labelled(text, folded), *spoken(text, folded))
    return [(start, end) for start, end in found if text[start:end] not in MASK]


def redact(text: str) -> str:
    """The text without its private spans, and with `[REDACTED]` for each secret."""
    text = drop_private(text)
    return _settle(text, secret_spans(text))


def redact_after(earlier: Sequence[Turn], turn: Turn) -> str:
    """One turn's text as `redact_turns` would leave it, at less cost."""
    turns = [*earlier, turn]
    return next(_redact_together([_scan(turn.text), *map(_scan_again, _texts(earlier))], _answers(turns)))


def redact_turns(turns: Sequence[Turn]) -> list[Turn]:
    """As `redact`, and a secret that one turn gives away is removed from all of them."""
    clean = _redact_together(map(_scan, _texts(turns)), _answers(turns))
    return [replace(turn, text=next(clean), command=next(clean)) for turn in turns]


def redact_record(record: Record) -> Record:
    title, body, *rest = _redact_together(map(_scan, [record.title, record.body, *record.cues, *record.tags]))
    cues, tags = rest[: len(record.cues)], rest[len(record.cues) :]
    return replace(
        record, title=title, body=body, cues=tuple(filter(str.strip, cues)), tags=tuple(filter(str.strip, tags))
    )


def _texts(turns: Sequence[Turn]) -> list[str]:
    return [text for turn in turns for text in (turn.text, turn.command)]


def _answers(turns: Sequence[Turn]) -> Iterator[str]:
    for question, answer in pairwise(turns):
        if question.role == "assistant" and answer.role == "user":
            yield from (answer.text[start:end] for start, end in answered(question.text, answer.text))


def _settle(text: str, spans: list[Span]) -> str:
    """A mask is shorter than most secrets, so it can bring another within reach of the word that marks it."""
    for _ in range(_PASSES):
        if not spans:
            break
        text = mask(text, spans)
        spans = secret_spans(text)
    return text


class _Scan(NamedTuple):
    public: str
    spans: list[Span]
    secrets: set[str]
    """Its private texts too."""


def _scan(text: str) -> _Scan:
    hidden, public = list(private_texts(text)), drop_private(text)
    spans = secret_spans(public)
    within = (private[start:end] for private in hidden for start, end in secret_spans(private))
    return _Scan(public, spans, {*(public[start:end] for start, end in spans), *hidden, *within})


_scan_again = lru_cache(1024)(_scan)
"""A prompt is held against the turns before it, which the last Stop has scanned while nobody waited."""


def _redact_together(scanned: Iterable[_Scan], answers: Iterable[str] = ()) -> Iterator[str]:
    scans = list(scanned)
    telling = [*(secret for scan in scans for secret in scan.secrets if len(secret) >= 6), *answers]
    known = _Known(secret for secret in telling if secret.lower() not in _STOCK)
    return (_settle(public, [*spans, *known.spans(public)]) for public, spans, _ in scans)


class _Known:
    """Finds any number of secrets in one pass, by the longest run of letters and digits in each."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = set(secrets)
        self._places: dict[str, set[Span]] = defaultdict(set)
        for secret in self._secrets:
            if run := max(_RUN.finditer(secret), key=lambda run: len(run[0]), default=None):
                self._places[run[0]].add((run.start(), len(secret)))

    def spans(self, text: str) -> Iterator[Span]:
        if not self._places:
            return
        for run in _RUN.finditer(text):
            for offset, length in self._places.get(run[0], ()):
                start = run.start() - offset
                if start >= 0 and text[start : start + length] in self._secrets:
                    yield start, start + length


def excerpt(text: str, limit: int) -> str:
    """The head and tail of a text, about `limit` characters together. The result still needs redacting.

    A cut can part a secret from what marks it, so secrets near one are masked here, and no word is cut in two.
    The others stay, for `redact_turns` to learn them.
    """
    if len(text) <= limit:
        return text
    text = drop_private(text)
    text = mask(text, private_keys(text))
    if len(text) <= limit:
        return text
    head, _ = _split(text, limit // 2, limit // 2)
    _, tail = _split(text, len(text) - limit // 2, limit // 2)
    return re.sub(r"^[!-~]+", "", head[::-1])[::-1].rstrip() + GAP + re.sub(r"^[!-~]+", "", tail).lstrip()


def _split(text: str, cut: int, size: int) -> tuple[str, str]:
    """The `size` characters on each side of a cut."""
    low = max(cut - _MARGIN, 0)
    spans = [(low + start, low + end) for start, end in secret_spans(text[low : cut + _MARGIN])]
    near = [(start, end) for start, end in spans if end > cut - 2 * REACH and start < cut + 2 * REACH]

    def side(first: int, last: int) -> str:
        inside = [(max(start - first, 0), end - first) for start, end in near if end > first and start < last]
        return mask(text[first:last], inside)

    return side(max(cut - size, 0), cut), side(cut, cut + size)
