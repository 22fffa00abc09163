"""Controlling the background service."""

import sys

import click

from memdesk.cli.shell import Shell, json_option
from memdesk.model.errors import MemdeskError
from memdesk.service import client


@click.command()
@click.argument("action", type=click.Choice(["start", "stop", "status"]), default="status")
@json_option
@click.pass_obj
def service_command(shell: Shell, action: str, as_json: bool) -> None:
    """Hooks and commands start it when they need it, and it ends by itself when idle. Stopping it loses nothing.

    Example: memdesk service status
    """
    if action == "start":
        from memdesk.recall.warming import warm

        if sys.platform == "win32":
            raise MemdeskError("There is no service on Windows. Hooks and commands work without it.")
        if shell.desk.settings.service == "off":
            raise MemdeskError("The service is turned off. Run `memdesk config set service on` first.")
        client.call(shell.caller, warm)
    elif action == "stop":
        client.stop(shell.caller)
    pid = client.running_pid(shell.caller)
    if action == "start" and pid is None:
        raise MemdeskError(f"The service could not be started in {shell.caller.home}. Run `memdesk doctor`.")
    if as_json:
        shell.json({"running": pid is not None, "pid": pid})
    else:
        shell.say(f"The service is running, as process {pid}." if pid else "The service is not running.")
