"""Words that stand for each other. A prompt says "megs" or "kicked out" where a note says "MB" or "session".

Each line of `synonyms.txt` is a group. The small model knows few of these ties, and none from the jargon of software.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise

import numpy as np

from memdesk.text.words import stems, terms

Member = str | tuple[str, ...]
"""A term, or two in a row."""
Group = frozenset[Member]

_LONGEST_PHRASE = 3
_FEWEST_RIVALS = 12
_ALREADY_SHARED = 0.4
"""What a word's relatives still count for in a passage that holds the word itself."""


@dataclass(frozen=True, slots=True)
class Relatives:
    """The groups that a text's words and phrases belong to."""

    phrases: list[str]
    starts: list[int]
    """Each phrase has a row for each of its groups, from this one on."""
    rows: dict[Member, list[int]]
    """For each member of those groups, other than the phrase itself, the rows that it counts in."""
    size: int


def relatives(text: str) -> Relatives:
    said = stems(text)
    runs = (" ".join(said[at : at + size]) for at in range(len(said)) for size in range(1, _LONGEST_PHRASE + 1))
    phrases = [phrase for phrase in dict.fromkeys(runs) if phrase in _groups()]
    rows: dict[Member, list[int]] = {}
    starts, size = [], 0
    for phrase in phrases:
        starts.append(size)
        for group in _groups()[phrase]:
            for member in group - {phrase}:
                rows.setdefault(member, []).append(size)
            size += 1
    return Relatives(phrases, starts, rows, size)


def relatedness(asked: Relatives, passages: Sequence[list[str]], specific: Mapping[str, float]) -> list[float]:
    """For each passage's terms. A group that many of the passages touch tells little, as does a word of many senses."""
    if not asked.size or not passages:
        return [0.0] * len(passages)
    members = set(asked.rows)
    held: list[set[Member]] = [{*words, *pairwise(words)} for words in passages]
    cells = [at * asked.size + row for at, own in enumerate(held) for one in own & members for row in asked.rows[one]]
    counts = np.bincount(np.array(cells, np.int64), minlength=len(held) * asked.size).reshape(len(held), -1)
    touching = np.maximum(np.count_nonzero(counts, axis=0), 1)
    telling = 1 - np.log(touching) / np.log(2 * max(len(held), _FEWEST_RIVALS))
    best = np.maximum.reduceat(np.log2(1 + counts) * telling, asked.starts, axis=1)
    best[np.array([[phrase in own for phrase in asked.phrases] for own in held])] *= _ALREADY_SHARED
    senses = np.diff([*asked.starts, asked.size])
    weights = np.array([specific.get(phrase, 1.0) for phrase in asked.phrases]) / np.sqrt(senses)
    found: list[float] = np.log1p(best @ weights).tolist()
    return found


@cache
def _groups() -> dict[str, list[Group]]:
    """By the stems of each word or phrase."""
    found: dict[str, list[Group]] = {}
    for line in files(__package__).joinpath("synonyms.txt").read_text("utf-8").splitlines():
        entries = {" ".join(stems(entry)): terms(entry) for entry in line.split(", ")}
        # The index drops small words, and "log in" without its "in" is something else.
        kept = (own for phrase, own in entries.items() if len(own) == 2 or own == [phrase])
        group = frozenset(tuple(own) if len(own) == 2 else own[0] for own in kept)
        for phrase in entries:
            found.setdefault(phrase, []).append(group)
    return found
