"""Commands for candidates: listing, proposing, disposing and undoing, and running the backstops by hand."""

from collections.abc import Sequence
from typing import Any

import click

from memdesk.api import requests
from memdesk.cli.commands import MAX_SERVICE_RESULTS
from memdesk.cli.invocation import Invocation, all_option, command, json_option
from memdesk.cli.masking import decide_to_keep, keep_option
from memdesk.cli.notes import say_similar, warn_of_dropped_flags
from memdesk.cli.options import (
    files_option,
    global_option,
    guard_option,
    kind_option,
    tags_option,
    title_option,
    trigger_options,
)
from memdesk.cli.trim import offer_trim
from memdesk.hosts.instructions import instruction_file
from memdesk.model.candidates import LABEL, TEAM, Store, candidate_json
from memdesk.model.session_ids import short_id
from memdesk.model.tidy import similar_json
from memdesk.text.strings import age, count, one_line

apply_option = click.option("--apply", is_flag=True, help="Do it. Without this, it is a dry run.")


@command
@all_option
@json_option
def pending_command(cli: Invocation, widen: bool) -> None:
    """Example: memdesk pending --all"""
    _print_pending(cli, widen=widen)


@command
@click.argument("text")
@title_option
@click.option("--session", metavar="ID", help="The session that it belongs to.")
@kind_option(default="fact")
@tags_option
@files_option
@trigger_options
@guard_option
@click.option("--evidence", default="", help="The quote that supports it.")
@global_option
@keep_option
@json_option
def propose_command(cli: Invocation, /, text: str, keep: bool, **fields: Any) -> None:
    """TEXT may be `-`, for standard input. Nothing is recalled until it has been reviewed.

    Example: memdesk propose "Releases are cut from main." --kind convention
    """
    fields["body"] = cli.read_text(text)
    proposed = cli.call(requests.Propose(keep=decide_to_keep(cli, keep, fields), **fields))
    [candidate] = proposed.candidates
    text = f"Proposed as {candidate.label} of session {short_id(candidate.session)}. It waits for review in `memdesk`."
    cli.output(
        candidate_json(candidate, proposed.project_names[candidate.project]) | similar_json(proposed.similar), text
    )
    say_similar(cli, proposed.similar, settle=False)
    warn_of_dropped_flags(cli, fields, candidate.draft)


@command
@click.argument("session")
@click.argument("verdicts", nargs=-1)
@click.option("--list", "listing", is_flag=True, help="List the session's pending candidates.")
@click.option("--reopen", is_flag=True, help="Return candidates to pending: name them (c1 c2), then give the reason.")
@click.option("--write", is_flag=True, help="With `documented:`, add the lesson to the document first.")
@click.option("--accept-all", is_flag=True, help="Accept the session's records from teammates, but no pin or guard.")
@json_option
def dispose_command(
    cli: Invocation, session: str, verdicts: Sequence[str], listing: bool, reopen: bool, write: bool, accept_all: bool
) -> None:
    """SESSION may be the start of an id. Every verdict is checked before any is applied.

    \b
    cN=stored                 create the record, superseding the one that it revises
    cN=stored:team            create it for the team
    cN=stored:new             create it and supersede nothing
    cN=stored:ID              a record already says it
    cN=supersedes:ID          create it in place of that record
    cN=documented:PATH#ANCHOR a document says it
    cN=ignored:WHY            drop it
    cN=ignored:covered:REF    drop it, after checking that this record or document exists

    For a teammate's record, `stored` accepts it and `ignored` hides it from you alone.

    Example: memdesk dispose 7172bd20 c1=stored c2=documented:docs/ci.md#caching --write
    """
    if listing and (verdicts or reopen):
        raise click.UsageError("--list takes no verdicts. List first, then dispose.")
    if reopen and not (verdicts and LABEL.fullmatch(verdicts[0])):
        raise click.UsageError('--reopen needs a candidate, as in: --reopen c3 "the page is out of date"')
    if accept_all:
        if verdicts or listing:
            raise click.UsageError("--accept-all takes no verdicts, and no --list.")
        _accept_all(cli, session)
        return
    if not verdicts:
        _print_pending(cli, session=session)
        return
    started = cli.now()
    done = cli.call(requests.DisposeByLabel(session, verdicts, reopen=reopen, write=write))
    lines = (f"{one.label} {one.outcome}: {one.verified or one_line(one.title, 70)}" for one in done)
    cli.output([one.to_json() for one in done], "\n".join(lines))
    for one in done:
        say_similar(cli, one.similar, lead=f"{one.label}: ")
    offer_trim(cli, started)


@command
@click.option(
    "--skip",
    type=click.IntRange(0, 100),
    default=0,
    metavar="N",
    help="Keep the latest N actions, and undo the one before.",
)
@all_option
@json_option
def undo_command(cli: Invocation, skip: int, widen: bool) -> None:
    """It refuses when the record or the document has changed since. Run it again to go further back.
    Undoing a note that you typed archives it. An import cannot be undone.

    Example: memdesk undo
    """
    undone = cli.call(requests.Undo(widen=widen, skip=skip))
    what = f'"{one_line(undone[0].title, 70)}" is' if len(undone) == 1 else f"{len(undone):,} items are"
    cli.output([one.to_json() for one in undone], f"Undone: {what} no longer {undone[0].outcome}.")


@command
@apply_option
@json_option
def reap_command(cli: Invocation, apply: bool) -> None:
    """It never touches a candidate, a decision or a record, and the dashboards keep their totals.

    Example: memdesk reap --apply
    """
    pruned = cli.call(requests.Reap(apply))
    rows = [f"  {number:,} {name}" for name, number in pruned.items() if number]
    kept = f"Activity is kept for {count(cli.workspace.settings.activity_days, 'day')}."
    heading = "Pruned:" if apply else "With --apply, this would prune:"
    text = "\n".join([heading, *rows, kept]) if rows else f"There is nothing to prune. {kept}"
    cli.output({"applied": apply, "pruned": pruned}, text)


@command
@apply_option
@json_option
def orphan_cap_command(cli: Invocation, apply: bool) -> None:
    """Each new session reminds you of earlier sessions' candidates.
    `dispose SESSION --reopen` brings a capped one back.

    Example: memdesk orphan-cap
    """
    settings = cli.workspace.settings
    found = [
        {"session": one.session, "id": one.label, "reason": reason, "title": one.draft.title}
        for one, reason in cli.call(requests.ApplyOrphanCap(apply))
    ]
    days = settings.orphan_cap_days
    if cli.as_json:
        cli.json({"applied": apply, "on": settings.orphan_cap, "days": days, "candidates": found})
    elif not settings.orphan_cap:
        cli.say("The orphan cap is off. `memdesk config orphan_cap` says why.")
    elif not found:
        cli.say(f"No pending candidate has been offered on {count(days, 'day')}.")
    else:
        rows = ((short_id(one["session"]), one["id"], one["reason"], one["title"]) for one in found)
        cli.table(("session", "id", "why", "title"), rows)
        cli.say(f"{'Ignored' if apply else 'With --apply, this would ignore'} {count(len(found), 'candidate')}.")


def _accept_all(cli: Invocation, session: str) -> None:
    waiting = [one for one in cli.call(requests.ListPending(session, False, None)).candidates if one.source == TEAM]
    done = cli.call(requests.Dispose([(one.id, Store()) for one in waiting if not one.needs_own_yes]))
    left = ", ".join(one.label for one in waiting if one.needs_own_yes)
    text = f"{count(len(done), 'record')} accepted." + (f" A pin or guard needs its own yes: {left}." if left else "")
    cli.output([one.to_json() for one in done], text)


def _print_pending(cli: Invocation, *, session: str | None = None, widen: bool = False) -> None:
    found = cli.call(requests.ListPending(session, widen, cli.service_limit(MAX_SERVICE_RESULTS)))
    pending, names = found.candidates, found.project_names
    if cli.as_json:
        rows = [(candidate_json(one, names.get(one.project, "")), found.hosts.get(one.session)) for one in pending]
        cli.json([row | {"agent": host} for row, host in rows])
        return
    heading = None
    for candidate in sorted(pending, key=lambda candidate: (candidate.project, candidate.session)):
        if candidate.session != heading:
            heading = candidate.session
            agent = f" · {found.hosts[heading]}" if heading in found.hosts else ""
            cli.say(f"{names.get(candidate.project, '')} · session {short_id(heading)}{agent}", bold=True)
        facts = [candidate.draft.kind, age(cli.now() - candidate.created_at)]
        if candidate.source == TEAM:
            facts.append(f"the team's, by {one_line(candidate.draft.author or 'an unknown author', 60)}")
            facts += [name for name in ("pinned", "guard") if getattr(candidate.draft, name)]
        if candidate.scripted:
            facts.append("from a script's prompt")
        if candidate.repeats > 1:
            facts.append(f"met in {candidate.repeats} sessions")
        if candidate.revises:
            facts.append(f"revises {candidate.revises}")
        if candidate.relapse:
            surer = instruction_file(found.hosts.get(heading))
            facts.append(f"said again after {candidate.relapse} was served: try {surer}")
        cli.list_item(f"  {candidate.label}", candidate.draft, f"  ({', '.join(facts)})")
        if candidate.source == TEAM and candidate.revises:
            for line in candidate.evidence.splitlines():
                cli.say(f"      {one_line(line, 600)}", fg="green" if line.startswith("+") else "red")
    cli.say(f"{count(len(pending), 'candidate')} pending." if pending else "Nothing is pending.")
