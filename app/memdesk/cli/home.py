"""Small commands about the home: its service, its projects, and shell completion."""

import sys

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from memdesk.cli.invocation import Invocation, command, json_option
from memdesk.model.errors import MemdeskError
from memdesk.runtime.processes import running_pid, stop_service

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@command
@click.argument("action", type=click.Choice(["start", "stop", "status"]), default="status")
@json_option
def service_command(cli: Invocation, action: str) -> None:
    """Hooks and commands start it when they need it, and it ends by itself when idle. Stopping it loses nothing.

    Example: memdesk service status
    """
    if action == "start":
        if sys.platform == "win32":
            raise MemdeskError("There is no service on Windows. Hooks and commands work without it.")
        if cli.workspace.settings.service == "off":
            raise MemdeskError("The service is turned off. Run `memdesk config set service on` first.")
        from memdesk.api.requests import WarmUp  # Not at the top: it would slow `status` and completion by half.

        cli.client.call(WarmUp())
    elif action == "stop":
        stop_service(cli.caller.home)
    pid = running_pid(cli.caller.home)
    if action == "start" and pid is None:
        raise MemdeskError(f"The service could not be started in {cli.caller.home}. Run `memdesk doctor`.")
    text = f"The service is running, as process {pid}." if pid else "The service is not running."
    cli.output({"running": pid is not None, "pid": pid}, text)


@command
@click.option("--link", metavar="NAME", help="Make that project and this one share their memory from now on.")
@click.option("--unlink", metavar="KEY", help="Stop reading the records of one of this project's other keys.")
@json_option
def projects_command(cli: Invocation, link: str | None, unlink: str | None) -> None:
    """Worktrees and clones are one project already. Link a fork to share its memory.

    Example: memdesk projects --link github.com/acme/shop
    """
    from memdesk.api.requests import ListProjects

    known, here = cli.call(ListProjects(link, unlink))
    keys = {one.id: sorted(one.keys - {one.id}) for one in known}
    if cli.as_json:
        cli.json([{"name": one.name, "key": one.key, "keys": keys[one.id], "folder": str(one.main)} for one in known])
    else:
        rows = (("*" if one.id == here else "", one.name, one.main, ", ".join(keys[one.id])) for one in known)
        cli.table(("", "name", "folder", "keys"), rows)


@click.command()
@click.argument("name", metavar="{bash|zsh|fish}", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion_command(context: click.Context, name: str) -> None:
    """Save it where your shell reads completions, or source it from the shell's start-up file.

    Example: memdesk completion fish > ~/.config/fish/completions/memdesk.fish
    """
    cli: Invocation = context.obj
    cli.say(_SHELLS[name](context.find_root().command, {}, "memdesk", "_MEMDESK_COMPLETE").source())
