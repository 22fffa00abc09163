"""Notes typed by a person, which are stored at once. An agent's go to the queue."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import click

from memdesk.cli.options import comma_list, files_option, global_option, kind_option, tags_option, title_option
from memdesk.cli.shell import Shell, json_option
from memdesk.desk import Desk
from memdesk.model.codec import to_json
from memdesk.model.text import one_line, storable
from memdesk.queue import projects
from memdesk.queue.tables import day_of
from memdesk.review import intake, records
from memdesk.review.listing import candidate_json

project_option = click.option("--project", metavar="NAME", help="A known project to file it under; any other is a tag.")


@click.command()
@click.argument("text")
@click.option("--topic", help="What it is about: it leads the title, and is a tag.")
@title_option
@tags_option
@kind_option(default="fact")
@files_option
@click.option("--pin", "pinned", is_flag=True, help="Inject it at every session's start.")
@global_option
@json_option
@click.pass_obj
def remember_command(shell: Shell, /, text: str, topic: str | None, **fields: Any) -> None:
    """TEXT may be `-`, for standard input.

    Example: memdesk remember "The API runs on ASGI" --topic fastapi --tags python,async
    """
    _keep(shell, shell.text(text), topic=topic, **fields)


@click.command()
@click.argument("name")
@click.option("--purpose", default="", help="What it is for.")
@click.option("--path", default="", help="Where it is.")
@click.option("--related", callback=comma_list, help="Related projects, separated by commas.")
@tags_option
@json_option
@click.pass_obj
def project_command(shell: Shell, /, name: str, purpose: str, path: str, related: Sequence[str], **fields: Any) -> None:
    """It can be recalled in every project, since others may speak of this one.

    Example: memdesk project auth-service --purpose "Issues and checks tokens" --related user-db,redis
    """
    body = _sections({"Purpose": purpose, "Repository": path, "Related projects": related}) or name
    _keep(shell, body, title=name, kind="project", links=related, everywhere=True, **fields)


@click.command()
@click.argument("title", required=False)
@click.option("--summary", default="", help="What was done.")
@click.option("--decisions", default="", help="Separated by |.")
@click.option("--implementations", default="", help="Separated by |.")
@click.option("--open", "open_items", default="", help="What is left to do, separated by |.")
@project_option
@tags_option
@json_option
@click.pass_obj
def capture_command(
    shell: Shell,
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
    _keep(shell, body, title=title or f"Session of {day_of(shell.desk.now())}", kind="session", **fields)


@click.command()
@click.argument("title")
@click.option("--problem", default="", help="What went wrong, with the error's own words.")
@click.option("--cause", default="")
@click.option("--solution", default="")
@files_option
@project_option
@tags_option
@global_option
@json_option
@click.pass_obj
def fix_command(shell: Shell, /, title: str, problem: str, cause: str, solution: str, **fields: Any) -> None:
    """Example: memdesk fix "Tokens expire early" --cause "TTL was in seconds" --solution "Set TTL to 3600" """
    body = _sections({"Problem": problem, "Cause": cause, "Solution": solution}) or title
    _keep(shell, body, title=title, kind="fix", **fields)


def _sections(parts: Mapping[str, str | Sequence[str]]) -> str:
    texts = {
        name: part if isinstance(part, str) else "\n".join(f"- {item}" for item in part) for name, part in parts.items()
    }
    return "\n\n".join(f"## {name}\n{text.strip()}" for name, text in texts.items() if text.strip())


def _keep(
    shell: Shell, body: str, *, as_json: bool, project: str | None = None, topic: str | None = None, **fields: Any
) -> None:
    desk = _desk_of(shell.desk, project)
    desk.require_on()
    label, title = (topic or project or "").strip(), (fields["title"] or "").strip()
    tags = fields["tags"] = tuple(filter(None, dict.fromkeys((*fields["tags"], label))))
    record = intake.draft(
        desk, body, origin=f"typed by {'an agent' if desk.actor == 'agent' else 'a person'}", **fields
    )
    if topic and label and not title and len(record.tags) == len(tags):  # None was private.
        record = replace(record, title=one_line(f"{record.tags[tags.index(label)]}: {record.title}"))
    if desk.actor == "agent" and not desk.settings.agent_review:
        candidate = intake.propose(desk, record)
        data = candidate_json(candidate, desk.project.name) | {"status": "pending"}
        line = (
            f"Proposed as {candidate.label} of session {candidate.session[:8]}. It is recalled once a person stores it."
        )
    else:
        records.create(desk, record)
        data = to_json(desk.store.get(record.id) or record)
        line = f"Stored {record.id} and read it back: {one_line(record.title, 80)}"
    if as_json:
        shell.json(data)
        return
    shell.say(line)
    if record.body != storable(body).strip() or record.tags != tags or title not in ("", record.title):
        shell.warn("What looked like a secret, or was marked private, was left out.")


def _desk_of(desk: Desk, name: str | None) -> Desk:
    with desk.queue.read() as db:
        if not name or not any(name in (one.name, one.key) for one in projects.every(db)):
            return desk
        return desk.in_project(projects.named(db, name).id)
