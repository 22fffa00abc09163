"""Telling a person what would be masked in their text, and letting them keep it."""

from collections.abc import Mapping
from typing import Any

import click

from memdesk.api import requests
from memdesk.cli.invocation import Invocation
from memdesk.model.records import Record
from memdesk.text.strings import one_line

keep_option = click.option("--no-redact", "keep", is_flag=True, help="Keep what looks like a secret, as you typed it.")

_TEXTS = ("title", "body", "topic", "evidence")
_LISTS = ("tags", "cues", "commands", "errors")
_MAX_LISTED = 10


def decide_to_keep(cli: Invocation, keep: bool, typed: Mapping[str, Any], before: Record | None = None) -> bool:
    """Say whether to keep the secrets in the typed fields. On a terminal it asks; elsewhere it says what is masked."""
    texts = [typed.get(name) or "" for name in _TEXTS] + [text for name in _LISTS for text in typed.get(name, ())]
    found = cli.call(requests.FindSecrets(texts, before))
    pieces, keep = found.pieces[:_MAX_LISTED], keep and found.may_keep
    more = f" and {len(found.pieces) - len(pieces):,} more" if found.pieces != pieces else ""
    if pieces and not keep:
        if cli.columns and found.may_keep:
            cli.run_locally()
        if cli.interactive and found.may_keep:
            cli.warn(f"This looks like a secret: {', '.join(f'“{one_line(piece, 60)}”' for piece in pieces)}{more}.")
            keep = click.confirm("Keep it as you typed it, for agents to read? If not, it is masked.", err=True)
        else:
            advice = "--no-redact keeps the text as typed." if found.may_keep else "Only a person may keep it."
            cli.warn(f"What looks like a secret is left out: {', '.join(map(_start_of, pieces))}{more}. {advice}")
    if found.private:
        cli.warn("What is marked <private> is left out.")
    return keep


def _start_of(secret: str) -> str:
    """Name a secret by too little of it to matter, since standard error may go to a log."""
    return f"“{one_line(secret[: min(len(secret) // 3, 4)])}…” ({len(secret):,} characters)"
