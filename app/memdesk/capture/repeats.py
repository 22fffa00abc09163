"""Counts the sessions in which a failure was solved or an order was given, whichever distiller is chosen.

A count holds a hash and session ids, and no text. The session that completes it supplies the candidate's words.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from memdesk.capture.distillers.protocol import Finding, verify_lesson
from memdesk.capture.distillers.rules.instructions import instructions
from memdesk.capture.distillers.rules.recoveries import recoveries
from memdesk.capture.distillers.rules.wording import overlap, terms
from memdesk.model.conversation import Excerpt, Lesson, Turn
from memdesk.model.records import digest
from memdesk.state import candidates, key_values
from memdesk.state.database import Queue, Transaction
from memdesk.workspace import Workspace

SOURCE = "repeats"
_ENOUGH = 3
"""The number of sessions at which something that no distiller proposed becomes a candidate."""


@dataclass(frozen=True, slots=True)
class Sighting:
    finding: Finding
    turns: Sequence[Turn]
    """The prompt, or the turns from the failure to the words after its fix."""

    @property
    def is_failure(self) -> bool:
        return self.turns[0].role == "tool"

    def is_told_by(self, other: Finding) -> bool:
        """Say whether a distiller's lesson is about the same thing."""
        ours, theirs = self.finding.candidate.draft, other.candidate.draft
        if other.turn not in self.turns or ours.project != theirs.project or other.candidate.revises:
            return False
        same_error = any(error.lower() in self.turns[0].text.lower() for error in theirs.errors)
        return same_error or overlap(terms(ours.body), terms(theirs.body)) >= 0.5


def sightings(workspace: Workspace, session: str, excerpt: Excerpt) -> dict[str, Sighting]:
    """Find what is worth counting in the excerpt, by the key of its count."""
    found = {}
    for identity, lesson, turns in _countable(excerpt):
        if finding := verify_lesson(workspace, session, SOURCE, lesson, turns, {turn.uuid for turn in turns}):
            found[f"repeat {finding.candidate.project} {digest(identity, 16)}"] = Sighting(finding, turns)
    return found


def _countable(excerpt: Excerpt) -> Iterator[tuple[str, Lesson, Sequence[Turn]]]:
    turns = [*excerpt.earlier, *excerpt.turns]
    for one in recoveries(turns):
        if one.last >= len(excerpt.earlier) and one.lesson.errors:
            yield one.identity, one.lesson, [turn for turn in turns[one.first : one.last + 2] if turn.role != "user"]
    for turn in excerpt.turns:
        if turn.role == "user" and not turn.scripted:
            yield from ((identity, lesson, [turn]) for identity, lesson in instructions(turn.text))


class Counts:
    """Joins an excerpt's sightings to the earlier ones, so that each ends as one candidate. Use it under the lock."""

    def __init__(self, queue: Queue, session: str, seen: Mapping[str, Sighting], now: float) -> None:
        self._seen = seen
        self._sessions: dict[str, list[str]] = {}
        self._candidates: dict[str, int] = {}
        self._told_by: dict[str, str] = {}
        for key in seen:
            count = key_values.get(queue, key, now) or {"sessions": [], "candidate": 0}
            self._sessions[key] = sorted({*count["sessions"], session})
            if (known := candidates.get(queue, count["candidate"])) and known.status != "replaced":
                self._candidates[key] = known.id

    @property
    def has_candidates(self) -> bool:
        return bool(self._candidates)

    def merge(self, distilled: Mapping[str, Finding]) -> dict[str, Finding]:
        """Add the lessons that have now come up often enough, and take out new accounts of a known failure."""
        findings = dict(distilled)
        for key, sighting in self._seen.items():
            told = [name for name, one in findings.items() if name in distilled and sighting.is_told_by(one)]
            if key in self._candidates:
                if sighting.is_failure:  # What the user says may hold more than the order, so that is never taken out.
                    findings = {name: one for name, one in findings.items() if name not in told}
            elif told:
                self._told_by[key] = told[0]
                findings[told[0]] = _with_triggers(findings[told[0]], sighting)
            elif len(self._sessions[key]) >= _ENOUGH:
                self._told_by[key] = key
                findings[key] = sighting.finding
        return findings

    def save(self, transaction: Transaction, ids: Mapping[str, int], expires_at: float) -> dict[int, list[str]]:
        """Save the counts, given the candidate of each finding. Return the sessions that each candidate was met in."""
        linked = self._candidates | {key: ids[name] for key, name in self._told_by.items() if name in ids}
        for key, sessions in self._sessions.items():
            key_values.put(transaction, key, {"sessions": sessions, "candidate": linked.get(key, 0)}, expires_at)
        return {id: self._sessions[key] for key, id in linked.items()}


def _with_triggers(finding: Finding, sighting: Sighting) -> Finding:
    own, seen = finding.candidate.draft, sighting.finding.candidate.draft
    draft = replace(own, commands=own.commands or seen.commands, errors=own.errors or seen.errors)
    return replace(finding, candidate=replace(finding.candidate, draft=draft))
