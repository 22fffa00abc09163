"""Shell completion."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from memdesk.cli.shell import Shell

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("name", metavar="{bash|zsh|fish}", type=click.Choice(list(_SHELLS)))
@click.pass_context
def completion_command(context: click.Context, name: str) -> None:
    """Save it where your shell reads completions, or source it from the shell's start-up file.

    Example: memdesk completion fish > ~/.config/fish/completions/memdesk.fish
    """
    shell: Shell = context.obj
    shell.say(_SHELLS[name](context.find_root().command, {}, "memdesk", "_MEMDESK_COMPLETE").source())
