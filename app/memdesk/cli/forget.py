"""Archiving and erasing records."""

from collections.abc import Sequence
from dataclasses import replace

import click
from sqlalchemy import func, select

from memdesk.agents.access import require_recall
from memdesk.cli.options import moment
from memdesk.cli.shell import Shell, all_option, json_option
from memdesk.desk import Desk
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.model.text import count
from memdesk.queue import projects
from memdesk.queue.tables import candidates
from memdesk.recall.search import counted, fetch, listed
from memdesk.review.dispose import require_reviewer
from memdesk.review.erasing import backups_in, erase, require_erasable
from memdesk.review.records import archive

_MOST_IN_THE_SERVICE = 1000


@click.command()
@click.argument("references", metavar="[ID]...", nargs=-1)
@click.option("--project", metavar="NAME", help="Every record of that project; `.` is this one.")
@click.option("--before", callback=moment, metavar="DATE", help="Records created before then.")
@click.option("--since", callback=moment, metavar="DATE", help="Records created then or later.")
@click.option("--purge", is_flag=True, help="Erase them, with their history, evidence and backups. There is no undo.")
@click.option("--yes", is_flag=True, help="Do not ask before a purge.")
@click.option("--dry-run", is_flag=True, help="List them, and change nothing.")
@all_option
@json_option
@click.pass_obj
def forget_command(
    shell: Shell,
    references: Sequence[str],
    project: str | None,
    before: float | None,
    since: float | None,
    purge: bool,
    yes: bool,
    dry_run: bool,
    widen: bool,
    as_json: bool,
) -> None:
    """Without --purge they are archived, and `memdesk undo` brings them back. A date narrows this project's records.

    Example: memdesk forget --before 2026-01-01 --dry-run
    """
    desk, dated = shell.desk, before is not None or since is not None
    if bool(references) == bool(project or dated):
        raise click.UsageError("Name records by id, or choose them with --project, --before or --since.")
    if project not in (None, "."):
        with desk.queue.read() as db:
            named = projects.named(db, project or "")
        desk = desk.in_project(named.id)
    require_recall(desk)
    if purge:
        shell.need_terminal()
        require_erasable(desk)
    elif not references:
        require_reviewer(desk)
    scope = desk.scope(widen=desk.actor == "person" if references else widen and not project, statuses=frozenset())
    if references:
        found = list({record.id: record for record in (fetch(desk, one, scope) for one in references)}.values())
    else:
        # What applies everywhere is no one project's to forget.
        scope = replace(scope, everywhere=widen and not project, since=since, until=before)
        if counted(desk, scope) > _MOST_IN_THE_SERVICE:
            shell.need_terminal()
        found = listed(desk, scope)
    found = [record for record in found if purge or record.status != "archived"]
    if purge:
        whole_project = desk.project.id if project and not dated else None
        _purge(shell, desk, found, whole_project, yes or (bool(references) and not shell.interactive), dry_run, as_json)
        return
    if found and not dry_run:
        archive(desk, found)
    if as_json:
        shell.json({"records": [record.id for record in found], "purged": False, "dry_run": dry_run})
    elif dry_run:
        _list(shell, found, f"Would archive {count(len(found), 'record')}.")
    else:
        shell.say(f"Archived {count(len(found), 'record')}." + " `memdesk undo` takes that back." * bool(found))


def _purge(
    shell: Shell, desk: Desk, found: Sequence[Record], project: str | None, agreed: bool, dry_run: bool, as_json: bool
) -> None:
    c = candidates.c
    with desk.queue.read() as db:
        queued = db.execute(select(func.count()).where(c.project == project, c.status != "replaced")).scalar_one()
    backups = [path.name for path in backups_in(desk)] if found or queued else []
    what = ", ".join([count(len(found), "record"), *[count(queued, "candidate")] * bool(queued), *backups])
    if (found or queued) and not dry_run:
        if not agreed and not shell.interactive:
            raise MemdeskError(f"That would erase {what} for good. Add --yes to go ahead, or --dry-run to list them.")
        if not agreed:
            click.confirm(f"Erase {what} for good?", abort=True)
        erase(desk, found, whole_project=project)
    if as_json:
        facts = {"purged": True, "dry_run": dry_run, "candidates": queued, "backups": backups}
        shell.json({"records": [record.id for record in found]} | facts)
    elif dry_run:
        _list(shell, found, f"Would erase {what}.")
    else:
        shell.say(f"Erased {what}. Claude Code's own transcripts, your exports and your documents were not touched.")


def _list(shell: Shell, records: Sequence[Record], summary: str) -> None:
    if records:
        shell.table(("id", "title"), ((record.id, record.title) for record in records))
    shell.say(summary)
