"""Changing a record, by options or in an editor."""

from dataclasses import replace
from typing import Any

import click

from memdesk.cli.options import comma_list, kind_option
from memdesk.cli.records import find_record
from memdesk.cli.shell import Shell, json_option
from memdesk.model.codec import to_json
from memdesk.model.errors import MemdeskError
from memdesk.model.records import VISIBILITIES, Record
from memdesk.model.text import storable
from memdesk.queue import projects
from memdesk.review import records
from memdesk.review.dispose import require_reviewer
from memdesk.review.intake import from_root


@click.command()
@click.argument("reference", metavar="ID")
@click.option("--title")
@click.option("--body", help="The new text, or `-` for standard input.")
@kind_option()
@click.option("--tags", help="All its tags, separated by commas.")
@click.option("--files", help="All its files, separated by commas.")
@click.option("--links", help="Ids or titles of related records, separated by commas.")
@click.option("--visibility", type=click.Choice(VISIBILITIES))
@click.option("--pin/--unpin", "pinned", default=None, help="A pinned record is injected at every session's start.")
@click.option("--global/--here", "everywhere", default=None, help="Apply it to every project, or to this one.")
@click.option("--project", metavar="NAME", help="Move it to that project.")
@click.option("--restore", is_flag=True, help="Make an archived or superseded record active again.")
@json_option
@click.pass_obj
def edit_command(
    shell: Shell, /, reference: str, everywhere: bool | None, restore: bool, as_json: bool, **given: Any
) -> None:
    """With no option, it opens the text in $EDITOR. `memdesk undo` takes the change back.

    Example: memdesk edit m3f9a --pin --tags deploy,ci
    """
    desk = shell.desk
    if everywhere is not None and given["project"] is not None:
        raise click.UsageError("Give --project, or one of --global and --here, not both.")
    require_reviewer(desk)
    before = find_record(shell, reference)
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    changes |= {name: comma_list(None, None, changes[name]) for name in ("tags", "files", "links") if name in changes}
    changes |= {name: storable(shell.text(changes[name])).strip() for name in ("title", "body") if name in changes}
    if "files" in changes:
        changes["files"] = from_root(desk, changes["files"])
    if everywhere is not None:
        changes["project"] = None if everywhere else desk.project.key
    if given["project"] is not None:
        with desk.queue.read() as db:
            changes["project"] = projects.named(db, given["project"]).key
    if restore:
        changes |= {"status": "active", "superseded_by": None}
    after = replace(before, **changes) if changes else _in_editor(shell, before)
    try:
        if after != before:
            records.edit(desk, before, after)
    except MemdeskError:
        if not changes:
            shell.warn(f"This was not saved:\n\n# {after.title}\n\n{after.body}\n")
        raise
    if as_json:
        shell.json(to_json(find_record(shell, before.id)))
    else:
        shell.say(f"Saved {before.id} and read it back." if after != before else "Nothing was changed.")


def _in_editor(shell: Shell, record: Record) -> Record:
    shell.need_terminal()
    if not shell.interactive and not {"EDITOR", "VISUAL"} & shell.caller.env.keys():
        raise MemdeskError("There is no terminal for an editor. Give the change as an option, such as --body.")
    text = storable(click.edit(f"# {record.title}\n\n{record.body}\n", extension=".md") or "").strip()
    if text.startswith("# "):
        title, _, body = text[2:].partition("\n")
        return replace(record, title=title.strip(), body=body.strip())
    return replace(record, body=text or record.body)
