"""Searching, reading and erasing past sessions."""

from collections.abc import Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import cache
from typing import Any, get_args

import click

from memdesk.api import history
from memdesk.cli.invocation import Invocation, all_option, command, json_option, progress_bar
from memdesk.cli.options import parse_time
from memdesk.config.zones import zone_of
from memdesk.history.following import MAX_BYTES_IN_SERVICE, catch_up
from memdesk.history.lookup import require_history
from memdesk.model.errors import BusyError, MemdeskError
from memdesk.model.history import LABEL, Filters, Found, Passage, PastSession, Speaker
from memdesk.text.marking import part_with, pattern_for
from memdesk.text.strings import count, fenced, one_line

_SECONDS_IN_SERVICE = 1
_SHOWN_CHARS = 240


@command
@click.argument("query", nargs=-1)
@click.option("--since", callback=parse_time, metavar="D", help="From this date or age on, such as 2027-01-31 or 2w.")
@click.option("--until", callback=parse_time, metavar="D", help="Before this date or age.")
@click.option("--file", metavar="F", help="Only sessions that read or edited this file, folder or glob.")
@click.option("--speaker", type=click.Choice(get_args(Speaker)), help="`tool` is commands, errors and files.")
@click.option("--session", metavar="ID", help="Only this session. The start of its id is enough.")
@click.option("--project", metavar="NAME", help="That project, in place of this one.")
@all_option
@click.option("--limit", type=click.IntRange(1, 1000), default=10, help="The most turns to list. By default, 10.")
@click.option("--show", metavar="TURN", help="Read the turns around a match, as SESSION:N, or a session's start.")
@click.option("--record", metavar="ID", help="Read the turns that a record came from.")
@click.option("--erase", is_flag=True, help="Erase this project's history, or that of the session or dates named.")
@click.option("--yes", is_flag=True, help="Erase without asking.")
@json_option
def history_command(
    cli: Invocation,
    /,
    query: Sequence[str],
    limit: int,
    show: str | None,
    record: str | None,
    erase: bool,
    yes: bool,
    **narrowed: Any,
) -> None:
    """Give keywords or a plain question, which may name a day. Words in double quotes must stand together.
    Without a query, it lists the latest sessions. Nobody has reviewed what it finds.

    Example: memdesk history "what did we do last Tuesday about the lint cache?"
    """
    filters = Filters(**narrowed)
    if not erase:
        require_history(cli.workspace)
    elif query or filters.file or filters.speaker or show or record:
        raise click.UsageError("--erase goes only with --session, --project, --all, --since and --until.")
    try:
        catch_up_history(cli)
    except MemdeskError as error:  # On a full disk, what is indexed can still be searched.
        cli.warn(f"The latest sessions may be missing. {error}")
    if erase:
        _erase(cli, filters, yes)
        return
    if record:
        show, _ = cli.call(history.FindSource(record))
    if show:
        passages, place = cli.call(history.ReadHistory(show, limit // 2))
    else:
        found = cli.call(history.SearchHistory(cli.read_text(" ".join(query)), filters, limit))
        passages = found.passages
        for note in found.notes:
            cli.warn(note)
    if cli.as_json:
        cli.json([history.passage_json(one) for one in passages])
    elif show:
        _print_turns(cli, passages, place)
    elif passages:
        _print_found(cli, found)
    else:
        cli.say("No past session matches." + ("" if filters.widen else " --all searches every project."))


def catch_up_history(cli: Invocation) -> None:
    """Return once the index has all that the transcripts hold. The service hands long work back to the caller."""
    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(progress_bar(cli, "Indexing past sessions, in MB")))

        def advance(done: float, total: float) -> None:
            if total > MAX_BYTES_IN_SERVICE:
                cli.run_locally()
                bar()(done // 10**6, total // 10**6)

        try:
            catch_up(cli.client.runtime, cli.workspace, advance, _SECONDS_IN_SERVICE)
        except BusyError:
            cli.run_locally()
            cli.warn("Waiting for the past sessions that are being indexed…")
            catch_up(cli.client.runtime, cli.workspace, advance)


def _erase(cli: Invocation, filters: Filters, yes: bool) -> None:
    cli.run_locally()
    if not yes:
        turns, sessions = cli.call(history.EraseHistory(filters, apply=False))
        what = f"{count(turns, 'turn')} of {count(sessions, 'session')}"
        if not cli.interactive:
            raise MemdeskError(f"This would erase {what} for good. Give --yes to go ahead.")
        click.confirm(f"Erase {what} for good?", abort=True)
    turns, sessions = cli.call(history.EraseHistory(filters, apply=True))
    text = f"Erased {count(turns, 'turn')} of {count(sessions, 'session')}. The agent's own transcripts are untouched."
    cli.output({"turns": turns, "sessions": sessions}, text)


def _print_found(cli: Invocation, found: Found) -> None:
    cli.say(LABEL, dim=True)
    for session, passages in found.by_session().items():
        _print_heading(cli, session, passages[0])
        for one in sorted(passages, key=lambda one: one.turn.at):
            text = part_with(" ".join(one.text.split()), one.marks, _SHOWN_CHARS)
            cli.out.write(f"  {_lead(one)}{_marked(cli, text, one.marks)}\n")
        cli.say(f"  resume: {one_line(session.resume, 5000)}", dim=True)
    best = found.passages[0]
    cli.say(f"\nRead around a match: memdesk history --show {best.session.id[:13]}:{best.number}", dim=True)


def _print_turns(cli: Invocation, passages: list[Passage], place: int) -> None:
    cli.say(LABEL, dim=True)
    _print_heading(cli, passages[place].session, passages[place])
    for at, one in enumerate(passages):
        text = fenced(one.text if at == place else part_with(one.text, (), 3 * _SHOWN_CHARS)).strip()
        cli.say(f"{'>' if at == place else ' '} {_lead(one)}" + text.replace("\n", "\n" + " " * 18), bold=at == place)
    cli.say(f"  resume: {one_line(passages[place].session.resume, 5000)}", dim=True)


def _print_heading(cli: Invocation, session: PastSession, passage: Passage) -> None:
    when = datetime.fromtimestamp(passage.turn.at, zone_of(cli.caller))
    cli.say("\n" + one_line(f"{when:%a %Y-%m-%d %H:%M}  {session.project}  {session.host}  {session.id}"), bold=True)


def _lead(passage: Passage) -> str:
    return f"{f':{passage.number}':<6}{'failed' if passage.turn.failed else passage.turn.role:<10}"


def _marked(cli: Invocation, text: str, marks: Sequence[str]) -> str:
    in_colour = cli.columns and not cli.caller.env.get("NO_COLOR")
    form = click.style(r"\g<0>", fg="yellow", bold=True) if in_colour else r"«\g<0>»"
    return pattern_for(marks).sub(form, fenced(text))
