"""Commands for agents: records by source and signal, sessions, spend, feedback, the bank, MCP and the status line."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any, Literal

import click
from msgspec import to_builtins

from memdesk.api import requests
from memdesk.api.tools import DEFAULT_AGENT, Agent
from memdesk.cli.invocation import Invocation, all_option, command, json_option
from memdesk.cli.options import parse_time
from memdesk.config.caller import Caller
from memdesk.config.zones import local_day
from memdesk.hosts.brief import brief_parts
from memdesk.model.conversation import Brief
from memdesk.model.kinds import NAMED_PAIRS, kinds_of, pair_of
from memdesk.model.records import parse_iso, to_json
from memdesk.model.session_ids import short_id
from memdesk.text.strings import count, one_line


@command
@click.option("--source", metavar="S", help=f"With --signal, one of: {NAMED_PAIRS}.")
@click.option("--signal", metavar="G", help="See --source.")
@click.option("--project", metavar="NAME", help="Another project than this folder's.")
@click.option("--session", metavar="ID", help="Only what came from this session.")
@click.option("--entity", default="", metavar="NAME", help="An author, agent, tag, file or name in the text.")
@click.option("--since", callback=parse_time, metavar="WHEN", help="A date, or an age such as 3d.")
@click.option("--until", callback=parse_time, metavar="WHEN", help="As --since.")
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, show_default=True)
@all_option
@json_option
def recall_command(cli: Invocation, /, source: str | None, signal: str | None, **filters: Any) -> None:
    """Reviewed records, newest first. For a question in words, use `memdesk search`.

    Example: memdesk recall --source execution --signal failure --entity stripe --since 30d
    """
    records = cli.call(requests.RecallRecords(kinds=kinds_of(source, signal), **filters))
    if cli.as_json:
        cli.json([to_json(one) | dict(zip(("source", "signal"), pair_of(one.kind), strict=True)) for one in records])
        return
    for record in records:
        cli.list_item(one_line(record.id), record, f"  ({record.kind})")
    if not records:
        cli.say("No record fits.")


@command
@click.argument("session", required=False)
@json_option
def summary_command(cli: Invocation, session: str | None) -> None:
    """Its work, recalled records and candidates. By default the current session, or the project's latest.

    Example: memdesk summary 7172bd20
    """
    summary = cli.call(requests.SummarizeSession(session))
    if cli.as_json:
        cli.json(to_builtins(summary))
        return
    began = local_day(cli.caller, parse_iso(summary.started_at))
    facts = [summary.project, f"began {began}", count(summary.prompts, "prompt")]
    if summary.spend:
        facts.append(f"${summary.spend:.2f} spent")
    if summary.ended:
        facts.append("ended")
    cli.say(" · ".join([f"Session {short_id(summary.session)}", *facts]), bold=True)
    if summary.brief:
        _say_brief(cli, summary.brief)
    for heading, records in (("Recalled:", summary.recalled), ("Stored:", summary.stored)):
        _say_list(cli, heading, [f"- {one_line(one['title'])} ({one['kind']}, id {one['id']})" for one in records])
    outcomes = ", ".join(f"{number} {status}" for status, number in summary.candidates.items())
    cli.say(f"Candidates: {outcomes or 'none'}.")


@command
@click.argument("session", required=False)
@json_option
def brief_command(cli: Invocation, session: str | None) -> None:
    """The goal, open tasks, failed commands and edited files, from the transcript and with no model call. It is what
    a session is given after compaction. By default the current session, or the project's latest.

    Example: memdesk brief
    """
    id, brief = cli.call(requests.ReadBrief(session))
    if cli.as_json:
        cli.json({"session": id} | asdict(brief))
    elif brief_parts(brief):
        _say_brief(cli, brief)
    else:
        cli.say(f"Session {short_id(id)} has nothing in its transcript, or the transcript is gone.")


@command
@json_option
def quota_command(cli: Invocation) -> None:
    """The budget is the `daily_budget` setting, for all projects together. Capture, recall and tidy spend it.

    Example: memdesk quota
    """
    today = cli.call(requests.ReadSpend())
    budget, spent = cli.workspace.settings.daily_budget, round(today["spend"], 6)
    left = round(max(budget - spent, 0.0), 6)
    usage = {name: today[name] for name in ("calls", "input_tokens", "output_tokens")}
    rest = f"${left:.2f} is left." if left else "New text waits until tomorrow."
    text = f"${spent:.2f} of ${budget:.2f} spent today, in {count(today['calls'], 'model call')}. {rest}"
    cli.output({"spent": spent, "budget": budget, "left": left} | usage, text)


@command
@click.argument("record")
@click.argument("verdict", type=click.Choice(["helpful", "noise", "clear"], case_sensitive=False))
@click.option("--session", metavar="ID", help="By default the current session or, outside one, any.")
@json_option
def feedback_command(
    cli: Invocation, record: str, verdict: Literal["helpful", "noise", "clear"], session: str | None
) -> None:
    """It marks the last time that RECORD, an id or a title, was given. `noise` keeps it from prompts like that
    one, and `clear` takes the mark off.

    Example: memdesk feedback m3f9a1c07be42 noise
    """
    feedback = None if verdict == "clear" else verdict
    marked = cli.call(requests.GiveFeedback(record, feedback, session))
    state = f"marked {verdict}" if feedback else "unmarked"
    text = f'The last serving of "{one_line(marked.title, 70)}" is {state}.'
    cli.output({"id": marked.id, "title": marked.title, "feedback": feedback}, text)


@command
@click.option("--agent", default=DEFAULT_AGENT, show_default=True, metavar="ID", help="Whose private records it sees.")
@click.option("--workflow", metavar="ID", help="Put on what it writes, and narrows its searches.")
def mcp_command(cli: Invocation, agent: str, workflow: str | None) -> None:
    """`memdesk init` registers it with each agent. The project is CLAUDE_PROJECT_DIR, or else the current folder.

    Example: memdesk mcp --agent reviewer
    """
    identity = Agent(id=agent, workflow_id=workflow)
    from memdesk.agents.server import serve_stdio

    folder = cli.caller.path(cli.caller.env.get("CLAUDE_PROJECT_DIR", "."))
    serve_stdio(Caller.agent(cli.caller.env, folder), identity)


@command
@json_option
def statusline_command(cli: Invocation) -> None:
    """It reads Claude Code's status JSON on standard input, and prints how many records are in the session's context
    and how many of the project's candidates are pending. Where memdesk is off or failing, it prints nothing.

    Example: memdesk statusline
    """
    with suppress(Exception):  # The hooks run into the same fault, and report it.
        folder, session = None, cli.caller.session
        with suppress(ValueError, AttributeError):  # Without a status, count for the current folder.
            status = json.loads(b"" if cli.interactive else cli.stdin.read())
            session = str(status.get("session_id"))
            folder = status.get("workspace", {}).get("project_dir") or status.get("cwd")
        recalled, pending = cli.call(requests.CountForStatusLine(session or "", str(cli.caller.path(folder or "."))))
        cli.output({"recalled": recalled, "pending": pending}, f"recalled {recalled} · {pending} pending")


@command
@json_option
def bank_command(cli: Invocation) -> None:
    """It adds the missing files of .claude/memory/, which are injected whenever a session starts or is compacted.
    A file named .disabled in that folder turns the bank off.

    Example: memdesk bank
    """
    folder, created = cli.call(requests.CreateBank())
    text = f"Created {', '.join(created)} in {folder}." if created else f"The bank is already in {folder}."
    cli.output({"folder": folder, "created": created}, text)


def _say_brief(cli: Invocation, brief: Brief) -> None:
    for part in brief_parts(brief):
        _say_list(cli, part.heading, part.items)
    if brief.partial:
        cli.say("The transcript is long, so only its start and its end were read.", dim=True)


def _say_list(cli: Invocation, heading: str, items: Sequence[str]) -> None:
    if items:
        cli.say(heading, bold=True)
        cli.say("\n".join(items))
