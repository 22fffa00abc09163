"""Commands for agents: records by source and signal, a session's state, spend and feedback."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, Literal

import click

from memdesk.agents import signals, working
from memdesk.agents.access import require_recall
from memdesk.claude.brief import Brief
from memdesk.cli.options import moment
from memdesk.cli.shell import Shell, all_option, json_option
from memdesk.model.codec import to_json
from memdesk.model.text import count, one_line
from memdesk.queue import projects, sessions, totals
from memdesk.recall.blocks import brief_parts
from memdesk.recall.search import counted


@click.command()
@click.option("--source", metavar="S", help=f"With --signal, one of: {signals.NAMED_PAIRS}.")
@click.option("--signal", metavar="G", help="See --source.")
@click.option("--project", metavar="NAME", help="Another project than this folder's.")
@click.option("--session", metavar="ID", help="Only what came from this session.")
@click.option("--entity", default="", metavar="NAME", help="An author, agent, tag, file or name in the text.")
@click.option("--since", callback=moment, metavar="WHEN", help="A date, or an age such as 3d.")
@click.option("--until", callback=moment, metavar="WHEN", help="As --since.")
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, show_default=True)
@all_option
@json_option
@click.pass_obj
def recall_command(
    shell: Shell,
    /,
    source: str | None,
    signal: str | None,
    project: str | None,
    session: str | None,
    entity: str,
    limit: int,
    as_json: bool,
    **filters: Any,
) -> None:
    """Reviewed records, newest first. For a question in words, use `memdesk search`.

    Example: memdesk recall --source execution --signal failure --entity stripe --since 30d
    """
    desk, kinds = shell.desk, signals.kinds_of(source, signal)
    require_recall(desk)
    with desk.queue.read() as db:
        named = projects.named(db, project) if project else None
    if named:
        require_recall(desk := desk.in_project(named.id))
    # A record can be of a session on another machine, or of one that was reaped.
    if session and not counted(desk, desk.scope(widen=True, session=session)):
        with desk.queue.read() as db:
            session = sessions.resolve(db, session).id
    records = signals.about(desk, replace(desk.scope(**filters), kinds=kinds, session=session or None), entity, limit)
    if as_json:
        shell.json(
            [to_json(one) | dict(zip(("source", "signal"), signals.pair_of(one.kind), strict=True)) for one in records]
        )
        return
    for record in records:
        shell.entry(one_line(record.id), record, f"  ({record.kind})")
    if not records:
        shell.say("No record fits.")


@click.command()
@click.argument("session", required=False)
@json_option
@click.pass_obj
def summary_command(shell: Shell, session: str | None, as_json: bool) -> None:
    """What it did, what it was served and what it left. By default the current session, or the project's latest.

    Example: memdesk summary 7172bd20
    """
    summary = working.summary_of(shell.desk, working.session_of(shell.desk, session))
    if as_json:
        shell.json(asdict(summary))
        return
    facts = [summary.project, f"began {summary.started_at[:10]}", count(summary.prompts, "prompt")]
    facts += [f"${summary.spend:.2f} spent"] * bool(summary.spend) + ["ended"] * summary.ended
    shell.say(" · ".join([f"Session {summary.session[:8]}", *facts]), bold=True)
    if summary.brief:
        _say_brief(shell, summary.brief)
    for heading, records in (("Recalled:", summary.recalled), ("Stored:", summary.stored)):
        _say_list(shell, heading, [f"- {one_line(one['title'])} ({one['kind']}, id {one['id']})" for one in records])
    outcomes = ", ".join(f"{number} {status}" for status, number in summary.candidates.items())
    shell.say(f"Candidates: {outcomes or 'none'}.")


@click.command()
@click.argument("session", required=False)
@json_option
@click.pass_obj
def brief_command(shell: Shell, session: str | None, as_json: bool) -> None:
    """The goal, open tasks, failed commands and edited files, from the transcript and with no model call. It is what
    a session is given after compaction. By default the current session, or the project's latest.

    Example: memdesk brief
    """
    found = working.session_of(shell.desk, session)
    brief = working.brief_of(shell.desk, found)
    if as_json:
        shell.json({"session": found.id} | asdict(brief))
    elif brief_parts(brief):
        _say_brief(shell, brief)
    else:
        shell.say(f"Session {found.id[:8]} has nothing in its transcript, or the transcript is gone.")


@click.command()
@json_option
@click.pass_obj
def quota_command(shell: Shell, as_json: bool) -> None:
    """The budget is the `daily_budget` setting, for all projects together. Only capture and the second pass spend.

    Example: memdesk quota
    """
    desk = shell.desk
    with desk.queue.read() as db:
        today = totals.on(db, desk.now())
    budget, spent = desk.settings.daily_budget, round(today["spend"], 6)
    left = round(max(budget - spent, 0.0), 6)
    if as_json:
        usage = {name: today[name] for name in ("calls", "input_tokens", "output_tokens")}
        shell.json({"spent": spent, "budget": budget, "left": left} | usage)
    else:
        rest = f"${left:.2f} is left." if left else "New text waits until tomorrow."
        shell.say(f"${spent:.2f} of ${budget:.2f} spent today, in {count(today['calls'], 'model call')}. {rest}")


@click.command()
@click.argument("record")
@click.argument("verdict", type=click.Choice(["helpful", "noise", "clear"], case_sensitive=False))
@click.option("--session", metavar="ID", help="By default the current session or, outside one, any.")
@json_option
@click.pass_obj
def feedback_command(
    shell: Shell, record: str, verdict: Literal["helpful", "noise", "clear"], session: str | None, as_json: bool
) -> None:
    """It marks the latest serving of RECORD, an id or a title. `noise` holds the record back from prompts like that
    one, and `clear` takes the mark off.

    Example: memdesk feedback m3f9a1c07be42 noise
    """
    feedback = None if verdict == "clear" else verdict
    marked = working.give_feedback(shell.desk, record, feedback, session)
    if as_json:
        shell.json({"id": marked.id, "title": marked.title, "feedback": feedback})
    else:
        shell.say(
            f'The last serving of "{one_line(marked.title, 70)}" is {f"marked {verdict}" if feedback else "unmarked"}.'
        )


def _say_brief(shell: Shell, brief: Brief) -> None:
    for part in brief_parts(brief):
        _say_list(shell, part.heading, part.items)
    if brief.partial:
        shell.say("The transcript is long, so only its start and its end were read.", dim=True)


def _say_list(shell: Shell, heading: str, items: Sequence[str]) -> None:
    if items:
        shell.say(heading, bold=True)
        shell.say("\n".join(items))
