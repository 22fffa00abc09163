"""Listing projects, and linking two."""

import click

from memdesk.cli.shell import Shell, json_option
from memdesk.queue import identities, projects
from memdesk.review.dispose import require_reviewer


@click.command()
@click.option("--link", metavar="NAME", help="Make that project and this one share their memory from now on.")
@click.option("--unlink", metavar="KEY", help="Stop reading the records of one of this project's other keys.")
@json_option
@click.pass_obj
def projects_command(shell: Shell, link: str | None, unlink: str | None, as_json: bool) -> None:
    """Worktrees and clones are one project already. Link a fork to share its memory.

    Example: memdesk projects --link github.com/acme/shop
    """
    desk = shell.desk
    here = None if desk.rule.off and not (link or unlink) else desk.project.id
    if unlink:
        require_reviewer(desk)
        project = desk.project
        with desk.queue.write() as db:
            projects.unlink(db, project, desk.checkout, unlink)
            identities.save(db, desk.home)
    if link and here:
        require_reviewer(desk)
        with desk.queue.write() as db:
            if (other := projects.named(db, link).id) != here:
                projects.merge(db, other, here)
                identities.save(db, desk.home)
    with desk.queue.read() as db:
        known = projects.every(db)
    if as_json:
        shell.json(
            [{"name": p.name, "key": p.key, "keys": sorted(p.keys - {p.id}), "folder": str(p.main)} for p in known]
        )
    else:
        shell.table(
            ("", "name", "folder", "keys"),
            (("*" * (p.id == here), p.name, p.main, ", ".join(sorted(p.keys - {p.id}))) for p in known),
        )
