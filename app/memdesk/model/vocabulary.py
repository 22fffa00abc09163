"""What other tools call the kinds. Each has one table, from its word to memdesk's."""

from collections.abc import Mapping

from memdesk.model.records import KINDS, Kind

CORTEX: Mapping[str, Kind] = {"knowledge": "fact", "projects": "project", "sessions": "session", "fixes": "fix"}
"""A note's folder, or its first tag."""

BASIC_MEMORY: Mapping[str, Kind] = {
    "note": "fact", "guide": "strategy", "technique": "strategy", "pattern": "strategy", "idea": "insight",
    "lesson": "insight", "requirement": "constraint", "principle": "convention", "problem": "gotcha",
    "solution": "fix", "todo": "task", "meeting": "session",
}  # fmt: skip
"""A note's type, or its observations' category. Both are free text, and these are the usual ones."""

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
"""A file's name. The last four are those of Cline's memory bank."""

_OWN: Mapping[str, Kind] = {kind: kind for kind in KINDS}


def kind_of(word: object, table: Mapping[str, Kind]) -> Kind | None:
    """memdesk's own words count too, where the table gives them no other meaning."""
    word = word.strip().lower() if isinstance(word, str) else ""
    return table.get(word) or _OWN.get(word)
