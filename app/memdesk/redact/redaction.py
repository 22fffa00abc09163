"""Removing secrets before text is kept or sent anywhere."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import pairwise

from memdesk.model.conversation import Turn
from memdesk.model.records import Record
from memdesk.redact.assignments import find_by_name
from memdesk.redact.formats import find_by_format, find_private_keys
from memdesk.redact.positions import find_by_position
from memdesk.redact.sentences import find_in_answer, find_in_sentences
from memdesk.redact.spans import MASK, REACH, Span, drop_private, fold, mask, merge, private_texts

GAP = "\n[…]\n"

_MAX_PASSES = 8
_FEW_SECRETS = 50
"""Up to this many, looking for each is quicker than going through a text's words."""
_RUN = re.compile(r"[A-Za-z0-9]+")
_STOCK = frozenset({"postgres", "password", "secret", "example", "testing", "docker", "rabbitmq", "default", "ubuntu"})
"""Stock passwords of local set-ups. Elsewhere in a conversation they are ordinary words."""

_Scan = tuple[str, list[Span], set[str]]
"""A text without its private spans, where its secrets stand, and those secrets together with its private texts."""


def redact(text: str) -> str:
    """The text without its private spans, and with `[REDACTED]` for each secret."""
    text = drop_private(text)
    return _mask_until_clean(text, secret_spans(text))[0]


def masked_pieces(text: str) -> list[str]:
    """The pieces that `redact` would replace, in order and each once. Private spans are not among them."""
    text = drop_private(text)
    return list(dict.fromkeys(_mask_until_clean(text, secret_spans(text))[1]))


def redact_after(earlier: Sequence[Turn], turn: Turn) -> str:
    """One turn's text as `redact_turns` would leave it, at less cost."""
    scans = [_scan(turn.text), *(_scan_cached(text) for other in earlier for text in (other.text, other.command))]
    return next(_redact_together(scans, [*earlier, turn]))


def redact_turns(turns: Sequence[Turn]) -> list[Turn]:
    """As `redact`, and a secret that one turn gives away is removed from all of them."""
    clean = redacted_texts((text for turn in turns for text in (turn.text, turn.command)), turns)
    return [replace(turn, text=next(clean), command=next(clean)) for turn in turns]


def redacted_texts(texts: Iterable[str], turns: Iterable[Turn] = ()) -> Iterator[str]:
    """As `redact_turns`, for any texts of those turns."""
    return _redact_together(list(map(cache(_scan), texts)), turns)


def redact_record(record: Record) -> Record:
    return with_texts(record, redacted_texts(texts_of(record)))


def texts_of(record: Record | None) -> tuple[str, ...]:
    return (record.title, record.body, *record.cues, *record.tags, *record.commands, *record.errors) if record else ()


def with_texts(record: Record, clean: Iterator[str]) -> Record:
    """Replace its `texts_of`. A command or error that changes is dropped, since with a mask it would match nothing."""
    return replace(
        record,
        title=next(clean),
        body=next(clean),
        cues=tuple(filter(str.strip, [next(clean) for _ in record.cues])),
        tags=tuple(filter(str.strip, [next(clean) for _ in record.tags])),
        commands=tuple(text for text in record.commands if next(clean) == text),
        errors=tuple(text for text in record.errors if next(clean) == text),
    )


def secret_spans(text: str) -> list[Span]:
    folded = fold(text)
    found = [*find_by_format(text), *find_by_name(text, folded), *find_by_position(text, folded)]
    return [(start, end) for start, end in (*found, *find_in_sentences(text, folded)) if text[start:end] not in MASK]


def excerpt(text: str, limit: int) -> str:
    """The head and tail of a text, about `limit` characters together. The result still needs redacting.

    A cut can part a secret from what marks it, so secrets near one are masked here, and no word is cut in two.
    The others stay, for `redact_turns` to learn them.
    """
    if len(text) <= limit:
        return text
    text = drop_private(text)
    text = mask(text, find_private_keys(text))
    if len(text) <= limit:
        return text
    head = _slice_at_cut(text, 0, limit // 2, cut=limit // 2)
    tail = _slice_at_cut(text, len(text) - limit // 2, len(text), cut=len(text) - limit // 2)
    return re.sub(r"^[!-~]+", "", head[::-1])[::-1].rstrip() + GAP + re.sub(r"^[!-~]+", "", tail).lstrip()


def _slice_at_cut(text: str, first: int, last: int, *, cut: int) -> str:
    low = max(cut - 3 * REACH, 0)
    spans = ((low + start, low + end) for start, end in secret_spans(text[low : cut + 3 * REACH]))
    near = (span for span in spans if span[1] > max(cut - 2 * REACH, first) and span[0] < min(cut + 2 * REACH, last))
    return mask(text[first:last], ((max(start - first, 0), end - first) for start, end in near))


def _mask_until_clean(text: str, spans: list[Span]) -> tuple[str, list[str]]:
    """The text and its masked pieces. A mask is short, so it can bring another secret within reach of a label."""
    pieces: list[str] = []
    for _ in range(_MAX_PASSES):
        if not spans:
            break
        pieces += (text[start:end] for start, end in merge(spans))
        text = mask(text, spans)
        spans = secret_spans(text)
    return text, pieces


def _scan(text: str) -> _Scan:
    if not text:
        return text, [], set()
    hidden, public = private_texts(text), drop_private(text)
    spans = secret_spans(public)
    within = (private[start:end] for private in hidden for start, end in secret_spans(private))
    return public, spans, {*(public[start:end] for start, end in spans), *hidden, *within}


# A prompt is checked against the turns before it, which the last Stop hook has scanned while nobody waited.
_scan_cached = lru_cache(1024)(_scan)


def _redact_together(scans: list[_Scan], turns: Iterable[Turn]) -> Iterator[str]:
    """Mask in each text its own secrets, those of the others, and the user's answers to requests for one."""
    secrets = {secret for _, _, found in scans for secret in found if len(secret) >= 6}
    for question, answer in pairwise(turns):
        if question.role == "assistant" and answer.role == "user":
            secrets.update(answer.text[start:end] for start, end in find_in_answer(question.text, answer.text))
    # Indexed by the longest run of letters and digits in each, any number of secrets is found in one pass.
    index: dict[str, set[tuple[int, int]]] = defaultdict(set)
    for secret in secrets:
        run = max(_RUN.finditer(secret), key=lambda run: len(run[0]), default=None)
        if run and secret.lower() not in _STOCK:
            index[run[0]].add((run.start(), len(secret)))
    for text, spans, _ in scans:
        may_repeat = len(index) > _FEW_SECRETS or any(map(text.__contains__, index))
        runs = _RUN.finditer(text) if may_repeat else ()
        starts = ((run.start() - offset, size) for run in runs for offset, size in index.get(run[0], ()))
        repeats = [(at, at + size) for at, size in starts if at >= 0 and text[at : at + size] in secrets]
        yield _mask_until_clean(text, spans + repeats)[0]
