"""Finds what a repository's instruction files already say about a conversation, so that a model does not propose it."""

import re
from contextlib import suppress

from memdesk.redact.redaction import excerpt, redact
from memdesk.text.strings import one_line
from memdesk.workspace import Workspace

_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md")
_MAX_READ = 100_000
_MAX_SENT = 1500
_WORD = re.compile(r"\w{4,}")


def already_written(workspace: Workspace, conversation: str) -> list[str]:
    """Return the redacted lines that fit, first those that share most words with the conversation."""
    lines: list[str] = []
    for name in _FILES:
        with suppress(OSError, RuntimeError):
            path = (workspace.root / name).resolve()
            # A clone's link could lead to any of the user's files.
            inside = path.is_relative_to(workspace.root) and path.suffix == ".md" and path.is_file()
            if inside and not workspace.rule_inside(path).withholds_more(workspace.rule):
                text = redact(excerpt(path.read_text("utf-8", "replace"), _MAX_READ))
                lines += [one_line(line) for line in text.splitlines() if not line.startswith(("#", "```"))]
    said = set(_WORD.findall(conversation.lower()))
    room, chosen = _MAX_SENT, []
    for line in sorted(dict.fromkeys(lines), key=lambda line: -len(said.intersection(_WORD.findall(line.lower())))):
        if 0 < len(line) < room:
            chosen.append(line)
            room -= len(line) + 3
    return chosen
