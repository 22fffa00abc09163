"""Notes typed by a person, which are stored at once. An agent's go to the queue."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

from memdesk.api import requests
from memdesk.cli.invocation import Invocation, command, json_option
from memdesk.cli.masking import decide_to_keep, keep_option
from memdesk.cli.options import (
    files_option,
    global_option,
    guard_option,
    kind_option,
    split_commas,
    tags_option,
    title_option,
    trigger_options,
)
from memdesk.config.zones import local_day
from memdesk.model.candidates import candidate_json
from memdesk.model.records import Record, to_json
from memdesk.model.session_ids import short_id
from memdesk.model.tidy import Similar, describe_similar, similar_json
from memdesk.text.strings import one_line

project_option = click.option("--project", metavar="NAME", help="A known project to file it under; any other is a tag.")


@command
@click.argument("text")
@click.option("--topic", help="What it is about: it leads the title, and is a tag.")
@title_option
@tags_option
@kind_option(default="fact")
@files_option
@trigger_options
@guard_option
@click.option("--pin", "pinned", is_flag=True, help="Inject it at every session's start.")
@global_option
@keep_option
@json_option
def remember_command(cli: Invocation, /, text: str, topic: str | None, **fields: Any) -> None:
    """TEXT may be `-`, for standard input.

    Example: memdesk remember "The API runs on ASGI" --topic fastapi --tags python,async
    """
    _save_note(cli, cli.read_text(text), topic=topic, **fields)


@command
@click.argument("name")
@click.option("--purpose", default="", help="What it is for.")
@click.option("--path", default="", help="Where it is.")
@click.option("--related", callback=split_commas, help="Related projects, separated by commas.")
@tags_option
@keep_option
@json_option
def project_command(
    cli: Invocation, /, name: str, purpose: str, path: str, related: Sequence[str], **fields: Any
) -> None:
    """It can be recalled in every project, since others may speak of this one.

    Example: memdesk project auth-service --purpose "Issues and checks tokens" --related user-db,redis
    """
    body = _sections({"Purpose": purpose, "Repository": path, "Related projects": _bullets(related)}) or name
    _save_note(cli, body, title=name, kind="project", links=related, everywhere=True, **fields)


@command
@click.argument("title", required=False)
@click.option("--summary", default="", help="What was done.")
@click.option("--decisions", default="", help="Separated by |.")
@click.option("--implementations", default="", help="Separated by |.")
@click.option("--open", default="", help="What is left to do, separated by |.")
@project_option
@tags_option
@keep_option
@json_option
def capture_command(cli: Invocation, /, title: str | None, summary: str, **fields: Any) -> None:
    """Example: memdesk capture "API refactor" --summary "Split the routers" --open "Add metrics|Write docs" """
    options = {"Decisions": "decisions", "Implementations": "implementations", "Open items": "open"}
    lists = {heading: _bullets(fields.pop(option).split("|")) for heading, option in options.items()}
    body = _sections({"Summary": summary, **lists}) or title or ""
    _save_note(cli, body, title=title or f"Session of {local_day(cli.caller, cli.now())}", kind="session", **fields)


@command
@click.argument("title")
@click.option("--problem", default="", help="What went wrong, with the error's own words.")
@click.option("--cause", default="")
@click.option("--solution", default="")
@files_option
@project_option
@tags_option
@global_option
@keep_option
@json_option
def fix_command(cli: Invocation, /, title: str, problem: str, cause: str, solution: str, **fields: Any) -> None:
    """Example: memdesk fix "Tokens expire early" --cause "TTL was in seconds" --solution "Set TTL to 3600" """
    body = _sections({"Problem": problem, "Cause": cause, "Solution": solution}) or title
    _save_note(cli, body, title=title, kind="fix", **fields)


def say_similar(cli: Invocation, similar: Sequence[Similar], *, lead: str = "", settle: bool = True) -> None:
    """Say which records a write repeats or contradicts. JSON has them as `similar`."""
    if similar and not cli.as_json:
        cli.say(lead + "\n".join(describe_similar(similar)) + (" `memdesk tidy` settles that." if settle else ""))


def warn_of_dropped_flags(cli: Invocation, asked: Mapping[str, Any], record: Record) -> None:
    if any(asked.get(name) and not getattr(record, name) for name in ("pinned", "guard")):
        cli.warn("Only a person may pin a record or make it a guard, so that was left out. Ask the user to do it.")


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {item.strip()}" for item in items if item.strip())


def _sections(texts: Mapping[str, str]) -> str:
    return "\n\n".join(f"## {heading}\n{text.strip()}" for heading, text in texts.items() if text.strip())


def _save_note(cli: Invocation, body: str, keep: bool, **fields: Any) -> None:
    keep = decide_to_keep(cli, keep, fields | {"body": body, "topic": fields.get("topic") or fields.get("project")})
    note = cli.call(requests.Remember(body, keep=keep, **fields))
    if candidate := note.candidate:
        proposed = f"Proposed as {candidate.label} of session {short_id(candidate.session)}."
        data = candidate_json(candidate, note.project_name) | {"status": "pending"} | similar_json(note.similar)
        cli.output(data, f"{proposed} It is recalled once a person stores it.")
    else:
        stored = f"Stored {note.record.id} and read it back: {one_line(note.record.title, 80)}"
        cli.output(to_json(note.record) | similar_json(note.similar), stored)
    say_similar(cli, note.similar, settle=not candidate)
    warn_of_dropped_flags(cli, fields, note.record)
