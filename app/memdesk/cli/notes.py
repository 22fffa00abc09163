"""Notes typed by a person, which are stored at once. An agent's go to the queue."""

from collections.abc import Mapping, Sequence
from typing import Any

import click

from memdesk.api import requests
from memdesk.cli.invocation import Invocation, command, json_option
from memdesk.cli.options import comma_list, files_option, global_option, kind_option, tags_option, title_option
from memdesk.model.candidates import candidate_json
from memdesk.model.records import day_of, to_json
from memdesk.text.strings import one_line

project_option = click.option("--project", metavar="NAME", help="A known project to file it under; any other is a tag.")


@command
@click.argument("text")
@click.option("--topic", help="What it is about: it leads the title, and is a tag.")
@title_option
@tags_option
@kind_option(default="fact")
@files_option
@click.option("--pin", "pinned", is_flag=True, help="Inject it at every session's start.")
@global_option
@json_option
def remember_command(cli: Invocation, /, text: str, topic: str | None, **fields: Any) -> None:
    """TEXT may be `-`, for standard input.

    Example: memdesk remember "The API runs on ASGI" --topic fastapi --tags python,async
    """
    _keep(cli, cli.text(text), topic=topic, **fields)


@command
@click.argument("name")
@click.option("--purpose", default="", help="What it is for.")
@click.option("--path", default="", help="Where it is.")
@click.option("--related", callback=comma_list, help="Related projects, separated by commas.")
@tags_option
@json_option
def project_command(
    cli: Invocation, /, name: str, purpose: str, path: str, related: Sequence[str], **fields: Any
) -> None:
    """It can be recalled in every project, since others may speak of this one.

    Example: memdesk project auth-service --purpose "Issues and checks tokens" --related user-db,redis
    """
    body = _sections({"Purpose": purpose, "Repository": path, "Related projects": related}) or name
    _keep(cli, body, title=name, kind="project", links=related, everywhere=True, **fields)


@command
@click.argument("title", required=False)
@click.option("--summary", default="", help="What was done.")
@click.option("--decisions", default="", help="Separated by |.")
@click.option("--implementations", default="", help="Separated by |.")
@click.option("--open", "open_items", default="", help="What is left to do, separated by |.")
@project_option
@tags_option
@json_option
def capture_command(
    cli: Invocation,
    /,
    title: str | None,
    summary: str,
    decisions: str,
    implementations: str,
    open_items: str,
    **fields: Any,
) -> None:
    """Example: memdesk capture "API refactor" --summary "Split the routers" --open "Add metrics|Write docs" """
    lists = {"Decisions": decisions, "Implementations": implementations, "Open items": open_items}
    items = {heading: [item.strip() for item in text.split("|") if item.strip()] for heading, text in lists.items()}
    body = _sections({"Summary": summary, **items}) or title or ""
    _keep(cli, body, title=title or f"Session of {day_of(cli.now())}", kind="session", **fields)


@command
@click.argument("title")
@click.option("--problem", default="", help="What went wrong, with the error's own words.")
@click.option("--cause", default="")
@click.option("--solution", default="")
@files_option
@project_option
@tags_option
@global_option
@json_option
def fix_command(cli: Invocation, /, title: str, problem: str, cause: str, solution: str, **fields: Any) -> None:
    """Example: memdesk fix "Tokens expire early" --cause "TTL was in seconds" --solution "Set TTL to 3600" """
    body = _sections({"Problem": problem, "Cause": cause, "Solution": solution}) or title
    _keep(cli, body, title=title, kind="fix", **fields)


def _sections(parts: Mapping[str, str | Sequence[str]]) -> str:
    texts = {
        name: part if isinstance(part, str) else "\n".join(f"- {item}" for item in part) for name, part in parts.items()
    }
    return "\n\n".join(f"## {name}\n{text.strip()}" for name, text in texts.items() if text.strip())


def _keep(cli: Invocation, body: str, **fields: Any) -> None:
    kept = cli.call(requests.Remember(body, **fields))
    if candidate := kept.candidate:
        data = candidate_json(candidate, kept.project_name) | {"status": "pending"}
        line = (
            f"Proposed as {candidate.label} of session {candidate.session[:8]}. It is recalled once a person stores it."
        )
    else:
        data = to_json(kept.record)
        line = f"Stored {kept.record.id} and read it back: {one_line(kept.record.title, 80)}"
    if cli.as_json:
        cli.json(data)
        return
    cli.say(line)
    if kept.redacted:
        cli.warn("What looked like a secret, or was marked private, was left out.")
