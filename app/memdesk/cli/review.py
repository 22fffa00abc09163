"""Candidates: listing, proposing, disposing and undoing."""

from collections.abc import Sequence
from typing import Any

import click

from memdesk.cli.commands import LONGEST_SERVED_LIST
from memdesk.cli.options import files_option, global_option, kind_option, tags_option, title_option
from memdesk.cli.shell import Shell, all_option, json_option
from memdesk.model.text import age, count, one_line
from memdesk.queue import candidates, projects, sessions
from memdesk.review import intake
from memdesk.review.arguments import LABEL, labelled, parse_verdicts
from memdesk.review.choices import Choice, Reopen
from memdesk.review.dispose import dispose, undo
from memdesk.review.listing import candidate_json, disposition_json, visible_to


@click.command()
@all_option
@json_option
@click.pass_obj
def pending_command(shell: Shell, widen: bool, as_json: bool) -> None:
    """Example: memdesk pending --all"""
    _list(shell, as_json, project=None if widen else shell.desk.project.id)


@click.command()
@click.argument("text")
@title_option
@click.option("--session", metavar="ID", help="The session that it belongs to.")
@kind_option(default="fact")
@tags_option
@files_option
@click.option("--evidence", default="", help="The quote that supports it.")
@global_option
@json_option
@click.pass_obj
def propose_command(
    shell: Shell, /, text: str, session: str | None, evidence: str, as_json: bool, **fields: Any
) -> None:
    """TEXT may be `-`, for standard input. Nothing is recalled until it has been reviewed.

    Example: memdesk propose "Releases are cut from main." --kind convention
    """
    desk = shell.desk
    candidate = intake.propose(desk, intake.draft(desk, shell.text(text), **fields), session=session, evidence=evidence)
    if as_json:
        shell.json(candidate_json(candidate, desk.project.name))
    else:
        shell.say(
            f"Proposed as {candidate.label} of session {candidate.session[:8]}. It waits for review in `memdesk`."
        )


@click.command()
@click.argument("session")
@click.argument("verdicts", nargs=-1)
@click.option("--list", "listing", is_flag=True, help="List the session's pending candidates.")
@click.option("--reopen", is_flag=True, help="The arguments are candidates to return to pending, then the reason.")
@click.option("--write", is_flag=True, help="With `documented:`, add the lesson to the document first.")
@json_option
@click.pass_obj
def dispose_command(
    shell: Shell, session: str, verdicts: Sequence[str], listing: bool, reopen: bool, write: bool, as_json: bool
) -> None:
    """SESSION may be the start of an id. Every verdict is checked before any is applied.

    \b
    cN=stored                 create the record, superseding the one that it revises
    cN=stored:new             create it and supersede nothing
    cN=stored:ID              a record already says it
    cN=supersedes:ID          create it in place of that record
    cN=documented:PATH#ANCHOR a document says it
    cN=ignored:WHY            drop it; ignored:covered:REF checks a record or document

    Example: memdesk dispose 7172bd20 c1=stored c2=documented:docs/ci.md#caching --write
    """
    desk = shell.desk
    with desk.queue.read() as db:
        id = sessions.resolve(db, session).id
    if listing and (verdicts or reopen):
        raise click.UsageError("--list takes no verdicts. List first, then dispose.")
    if not verdicts and not reopen:
        _list(shell, as_json, session=id)
        return
    choices: list[tuple[int, Choice]]
    if reopen:
        named = next((place for place, word in enumerate(verdicts) if not LABEL.fullmatch(word)), len(verdicts))
        if not named:
            raise click.UsageError('--reopen needs a candidate, as in: --reopen c3 "the page is out of date"')
        choices = [(labelled(desk, id, label).id, Reopen(" ".join(verdicts[named:]))) for label in verdicts[:named]]
    else:
        choices = parse_verdicts(desk, id, verdicts, write=write)
    done = [disposition_json(desk, disposition) for disposition in dispose(desk, choices)]
    if as_json:
        shell.json(done)
    for one in () if as_json else done:
        shell.say(f"{one['id']} {one['outcome']}: {one['verified'] or one_line(one['title'], 70)}")


@click.command()
@click.option(
    "--skip", type=click.IntRange(0, 100), default=0, metavar="N", help="Leave the latest N actions standing."
)
@all_option
@json_option
@click.pass_obj
def undo_command(shell: Shell, skip: int, widen: bool, as_json: bool) -> None:
    """It refuses when the record or the document has changed since. Run it again to go further back.
    A typed note is archived. An import cannot be undone.

    Example: memdesk undo
    """
    undone = undo(shell.desk, widen=widen, skip=skip)
    if as_json:
        shell.json([disposition_json(shell.desk, disposition) for disposition in undone])
        return
    what = f'"{one_line(undone[0].title, 70)}" is' if len(undone) == 1 else f"{len(undone):,} items are"
    shell.say(f"Undone: {what} no longer {undone[0].outcome}.")


def _list(shell: Shell, as_json: bool, **within: str | None) -> None:
    desk = shell.desk
    with desk.queue.read() as db:
        if candidates.count_pending(db, **within) > LONGEST_SERVED_LIST:
            shell.need_terminal()
        pending, names = candidates.pending(db, **within), projects.names(db)
    pending = [candidate for candidate in pending if visible_to(desk, candidate)]
    if as_json:
        shell.json([candidate_json(candidate, names.get(candidate.project, "")) for candidate in pending])
        return
    session = None
    for candidate in sorted(pending, key=lambda candidate: (candidate.project, candidate.session)):
        if candidate.session != session:
            session = candidate.session
            shell.say(f"{names.get(candidate.project, '')} · session {session[:8]}", bold=True)
        facts = [candidate.draft.kind, age(desk.now() - candidate.created_at)]
        facts += [f"in {candidate.repeats} sessions"] * (candidate.repeats > 1)
        facts += [f"revises {candidate.revises}"] * bool(candidate.revises)
        facts += [f"said again after {candidate.relapse} was served: try CLAUDE.md"] * bool(candidate.relapse)
        shell.entry(f"  {candidate.label}", candidate.draft, f"  ({', '.join(facts)})")
    shell.say(f"{count(len(pending), 'candidate')} pending." if pending else "Nothing is pending.")
