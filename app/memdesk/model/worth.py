"""Figures about whether memdesk helps, each with the moments that it counts."""

from dataclasses import dataclass, field
from typing import Any

from memdesk.model.conversation import Lesson
from memdesk.model.history import LABEL
from memdesk.model.records import format_iso

HEADINGS = {
    "tokens": "Tokens given, against loading every record",
    "guards": "Guards that held a command back",
    "corrections": "Corrections repeated after the lesson was given",
    "recurring_failures": "Recurring failures with no record",
    "recurring_instructions": "Recurring instructions with no record",
    "failures": "Failures before and since their record",
    "servings": "Given to the agent",
    "replay": "Replay against today's store",
}


@dataclass(frozen=True, slots=True)
class Moment:
    session: str
    at: float
    label: str
    """How the figure counts it."""
    text: str = ""
    turn: str = ""
    """`SESSION:NUMBER`, if history has the turn."""
    record: str = ""


@dataclass(frozen=True, slots=True)
class Figure:
    topic: str
    """A key of `HEADINGS`."""
    title: str
    summary: str
    """Its numbers in words, with what they are out of."""
    numbers: dict[str, int]
    moments: list[Moment]
    record: str = ""
    warnings: tuple[str, ...] = ()
    project: str = ""
    """The id of the project whose sessions it counts."""
    lesson: Lesson | None = None
    """What to propose, for something that has no record."""


@dataclass(frozen=True, slots=True)
class Worth:
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What could not be observed, and why."""

    @property
    def notice(self) -> str:
        """The label that goes with any text of a past session."""
        return LABEL if any(one.turn for figure in self.figures for one in figure.moments) else ""

    def by_topic(self) -> dict[str, list[Figure]]:
        groups = {topic: [one for one in self.figures if one.topic == topic] for topic in HEADINGS}
        return {topic: group for topic, group in groups.items() if group}


def worth_json(worth: Worth) -> dict[str, Any]:
    def figure(one: Figure) -> dict[str, Any]:
        moments = [
            {"session": m.session, "time": format_iso(m.at), "what": m.label, "text": m.text}
            | {"turn": m.turn or None, "record": m.record or None}
            for m in one.moments
        ]
        about = {"record": one.record or None, "title": one.title, "summary": one.summary}
        return about | one.numbers | {"warnings": one.warnings, "moments": moments}

    groups: dict[str, Any] = {topic: [figure(one) for one in worth.figures if one.topic == topic] for topic in HEADINGS}
    return groups | {"notes": worth.notes, "notice": worth.notice}
