"""Ordering the turns that match a question: by the best turn of each session, and by the session as a whole."""

import json
import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from memdesk.history.index import IN_LIST, SPAN
from memdesk.history.questions import Question
from memdesk.text.words import is_unspaced

_CANDIDATES = 300
_LEADING_SESSIONS = 5
"""Each of so many sessions has its best turn listed before any has a second."""
_WEAKEST = 0.3
"""A turn is dropped under this share of the best one's score."""
_WEIGHTS = {"user": 1.2, "assistant": 1.0, "tool": 0.8}
_COMMAND_WEIGHT = 1.6
_HOLDS = "instr(lower(command || ' ' || file || ' ' || text), lower(?))"


@dataclass(frozen=True, slots=True)
class TurnFilter:
    """The turns that a search may return."""

    sessions: Collection[int]
    since: float
    until: float
    speaker: str | None
    left_out: tuple[int, int] = (0, 0)
    """A range of ids."""

    @property
    def condition(self) -> tuple[str, list[object]]:
        return (
            f"id / {SPAN} {IN_LIST} AND at >= ? AND at < ? AND role = coalesce(?, role) AND id NOT BETWEEN ? AND ?",
            [str(list(self.sessions)), self.since, self.until, self.speaker, *self.left_out],
        )


def rank(db: sqlite3.Connection, question: Question, among: TurnFilter, limit: int, *, typing: bool) -> list[int]:
    """Return the ids of the best turns. While `typing`, the last word may be unfinished."""
    if not question.terms:
        return []
    matches = {term: f'"{term}"' for term in question.terms}
    holding = {term: _turns_with(db, match) for term, match in matches.items()}
    for term in question.terms:
        is_unfinished = (typing and term == question.terms[-1]) or not holding[term]
        if (len(term) > 1 and is_unfinished) or (len(term) == 1 and is_unspaced(term)):
            matches[term] += "*"
            holding[term] = _turns_with(db, matches[term])
    # Words that stand together count for more. The parts of one identifier have their whole for that.
    pairs = [f'"{first} {second}"' for first, second in pairwise(question.terms) if " " in question.text]
    match = " AND ".join([f"({' OR '.join([*matches.values(), *pairs])})", *(f'"{one}"' for one in question.phrases)])
    condition, values = among.condition
    as_written = "".join(f" + ({_HOLDS} > 0)" for _ in question.literals)
    rows = db.execute(
        f"SELECT id, role, tool_kind, 1{as_written} AS exact, -bm25(words) AS score "
        "FROM words CROSS JOIN turns ON id = words.rowid "
        f"WHERE words MATCH ? AND {condition} ORDER BY exact * score DESC, id DESC LIMIT ?",
        [*question.literals, match, *values, max(_CANDIDATES, 3 * limit)],
    )
    turns: dict[int, list[tuple[float, int]]] = defaultdict(list)
    total = db.execute("SELECT count(*) FROM words_docsize").fetchone()[0]
    rarities = [(ids, math.log(1 + total / len(ids))) for ids in holding.values() if ids]
    for id, role, kind, exact, score in rows:
        held = sum(rarity for ids, rarity in rarities if id in ids)
        weight = _COMMAND_WEIGHT if question.wants_command and kind == "shell" else _WEIGHTS[role]
        # BM25 alone would put a short turn with one of the words above a long one with all of them.
        turns[id // SPAN].append(((held + score / 2) * exact * weight, id))
    return _interleave(turns, _session_scores(db, holding.values()))[:limit] if turns else []


def list_turns(db: sqlite3.Connection, text: str, among: TurnFilter, limit: int) -> list[int]:
    """List the turns that hold the text as it is written, newest first. Without a text, the first of each session."""
    condition, values = among.condition
    if text:
        query = f"SELECT id, at FROM turns WHERE {condition} AND {_HOLDS}"
        values.append(text)
    else:
        query = f"SELECT min(id), at FROM turns WHERE {condition} GROUP BY id / {SPAN}"
    return [id for id, _ in db.execute(f"{query} ORDER BY at DESC LIMIT ?", [*values, limit])]


def _turns_with(db: sqlite3.Connection, match: str) -> set[int]:
    [(ids,)] = db.execute("SELECT json_group_array(rowid) FROM words WHERE words MATCH ?", [match])
    return set(json.loads(ids))


def _session_scores(db: sqlite3.Connection, holding: Collection[set[int]]) -> dict[int, float]:
    """BM25 with each session as one document, so that the words of a question may stand in different turns."""
    total = db.execute("SELECT count(*) FROM sessions").fetchone()[0]
    scores: dict[int, float] = defaultdict(float)
    for ids in holding:
        counts = Counter(id // SPAN for id in ids)
        rarity = math.log(1 + (total - len(counts) + 0.5) / (len(counts) + 0.5))
        for session, turns in counts.items():
            scores[session] += rarity * turns / (turns + 1.2)
    return scores


def _interleave(turns: dict[int, list[tuple[float, int]]], wholes: dict[int, float]) -> list[int]:
    best_turn = max(max(found)[0] for found in turns.values())
    best_whole = max(wholes[session] for session in turns)
    firsts, others = [], []
    for session, found in turns.items():
        first, *rest = [
            ((score / best_turn + wholes[session] / best_whole) * 0.8**place, id)
            for place, (score, id) in enumerate(sorted(found, reverse=True))
            if not place or score >= _WEAKEST * best_turn
        ]
        firsts.append(first)
        others += rest
    firsts.sort(reverse=True)
    firsts = [one for one in firsts if one[0] >= _WEAKEST * firsts[0][0]]
    kept = {id // SPAN for _, id in firsts}
    others = [one for one in others if one[1] // SPAN in kept]
    return [id for _, id in firsts[:_LEADING_SESSIONS] + sorted(firsts[_LEADING_SESSIONS:] + others, reverse=True)]
