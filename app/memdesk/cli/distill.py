"""Capturing by hand."""

import click

from memdesk.capture.pipeline import capture
from memdesk.cli.shell import Shell, all_option, json_option
from memdesk.model.text import count
from memdesk.queue import sessions


@click.command()
@click.argument("session", required=False)
@all_option
@json_option
@click.pass_obj
def distill_command(shell: Shell, session: str | None, widen: bool, as_json: bool) -> None:
    """Example: memdesk distill 7172bd20"""
    desk = shell.desk
    project = None if widen or session else desk.project.id
    with desk.queue.read() as db:
        chosen = [sessions.resolve(db, session)] if session else sessions.listed(db, project)
    proposed = sum(done.proposed for one in chosen for done in capture(desk, one.id))
    if as_json:
        shell.json({"proposed": proposed})
    else:
        shell.say(f"{count(proposed, 'candidate')} proposed.")
