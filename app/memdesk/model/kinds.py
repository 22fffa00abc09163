"""How record kinds map to other tools' categories, to note types, and to the source and signal pairs of `recall`."""

from collections.abc import Mapping

from memdesk.model.errors import MemdeskError
from memdesk.model.records import KINDS, Kind

CORTEX: Mapping[str, Kind] = {"knowledge": "fact", "projects": "project", "sessions": "session", "fixes": "fix"}
"""By a Cortex note's folder, or its first tag."""

BASIC_MEMORY: Mapping[str, Kind] = {
    "note": "fact", "guide": "strategy", "technique": "strategy", "pattern": "strategy", "idea": "insight",
    "lesson": "insight", "requirement": "constraint", "principle": "convention", "problem": "gotcha",
    "solution": "fix", "todo": "task", "meeting": "session",
}  # fmt: skip
"""By a Basic Memory note's type, or its observations' category. Both are free text, and these are the usual ones."""

AUTO_MEMORY: Mapping[str, Kind] = {
    "user": "preference",
    "feedback": "preference",
    "project": "fact",
    "reference": "fact",
}

CLAUDE_MEM: Mapping[str, Kind] = {
    "bugfix": "fix", "feature": "status", "refactor": "status", "change": "status", "discovery": "insight",
    "security_alert": "gotcha", "security_note": "constraint",
}  # fmt: skip

BANK: Mapping[str, Kind] = {
    "activecontext": "status", "progress": "status", "decisions": "decision", "architecture": "project",
    "projectbrief": "project", "productcontext": "project", "systempatterns": "convention", "techcontext": "fact",
}  # fmt: skip
"""By the name of a memory bank's file. The last four are those of Cline's memory bank."""
BANK_FOLDER = ".claude/memory"
"""Where a repository keeps its memory bank."""


def kind_of(word: object, table: Mapping[str, Kind]) -> Kind | None:
    """Translate another tool's word by its table. A word that the table lacks may be one of memdesk's own kinds."""
    word = word.strip().lower() if isinstance(word, str) else ""
    return table.get(word) or next((kind for kind in KINDS if kind == word), None)


NOTE_TYPES: dict[str, frozenset[Kind]] = {
    "knowledge": frozenset(KINDS) - {"project", "session", "fix"},
    "projects": frozenset({"project"}),
    "sessions": frozenset({"session"}),
    "fixes": frozenset({"fix"}),
}
"""The kinds in four broad groups."""

PAIRS: dict[tuple[str, str], frozenset[Kind]] = {
    ("fact", "verification"): frozenset({"fact", "preference", "project"}),
    ("decision", "commit"): frozenset({"decision"}),
    ("constraint", "discovery"): frozenset({"constraint"}),
    ("instruction", "discovery"): frozenset({"convention"}),
    ("status", "update"): frozenset({"status", "session"}),
    ("task", "result"): frozenset({"task"}),
    ("execution", "failure"): frozenset({"fix", "gotcha"}),
    ("strategy", "pattern"): frozenset({"strategy"}),
    ("insight", "inference"): frozenset({"insight"}),
}
NAMED_PAIRS = ", ".join("/".join(pair) for pair in PAIRS)


def kinds_of(source: str | None, signal: str | None) -> frozenset[Kind]:
    """Return the kinds for a source and signal. With neither, return the empty set, which filters nothing out."""
    if source is None and signal is None:
        return frozenset()
    if source is None or signal is None:
        raise MemdeskError(f"Give --source and --signal together, or neither. The pairs are {NAMED_PAIRS}.")
    if (source.lower(), signal.lower()) not in PAIRS:
        raise MemdeskError(f"{source}/{signal} is not a pair of source and signal. The pairs are {NAMED_PAIRS}.")
    return PAIRS[source.lower(), signal.lower()]


def pair_of(kind: Kind) -> tuple[str, str]:
    return next(pair for pair, kinds in PAIRS.items() if kind in kinds)
