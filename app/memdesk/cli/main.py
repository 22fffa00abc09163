"""Finding a command, running it, and the command line's one error handler."""

import importlib
import inspect
import io
import os
import re
import shutil
import sys
from functools import cache

import click

from memdesk import __version__
from memdesk.cli.commands import SECTIONS
from memdesk.cli.invocation import Invocation
from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError, explain
from memdesk.text.strings import storable

_COMMANDS = {name: entry for section in SECTIONS.values() for name, entry in section.items()}


class _LazyGroup(click.Group):
    """Imports a command's module when it is called. The function for `orphan-cap` is `orphan_cap_command`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _COMMANDS:
            return _load(cmd_name)
        if ctx.resilient_parsing:
            return None
        from difflib import get_close_matches

        close = get_close_matches(cmd_name, _COMMANDS, 1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise click.UsageError(f"No such command {cmd_name!r}.{hint}", ctx)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[click.shell_completion.CompletionItem]":
        from click.shell_completion import CompletionItem

        names = (name for name in _COMMANDS if name.startswith(incomplete))
        return [CompletionItem(name, help=_COMMANDS[name][1]) for name in names]

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(10), summary) for name, (_, summary) in section.items()])


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, message="memdesk %(version)s")
def memdesk() -> None:
    """Cross-session memory for coding agents, under your review.

    Start with `memdesk init`, or look around with `memdesk demo`. `memdesk` alone opens the console.
    """


def run(cli: Invocation, words: list[str]) -> int:
    """Run a command line and return its exit status."""
    try:
        with memdesk.make_context("memdesk", list(map(_escape_dash, words)) or ["console"], obj=cli) as context:
            memdesk.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show(cli.err)
        if hint := _quoting_hint(error):
            cli.warn(hint)
        return error.exit_code
    except click.Abort:
        return 130
    except BrokenPipeError:
        raise
    except (MemdeskError, OSError) as error:
        cli.warn(f"memdesk: {explain(error)}")
        return 1
    return 0


def run_here(words: list[str], stdin: bytes | None) -> int:
    if "_MEMDESK_COMPLETE" in os.environ:
        memdesk.main(prog_name="memdesk")
    try:
        caller = Caller.here()
    except FileNotFoundError:
        sys.stderr.write("memdesk: The current folder no longer exists. Change to another.\n")
        return 1
    cli = Invocation(
        caller,
        out=sys.stdout,
        err=sys.stderr,
        stdin=sys.stdin.buffer if stdin is None else io.BytesIO(stdin),
        columns=shutil.get_terminal_size().columns if sys.stdout.isatty() else 0,
        interactive=sys.stdin.isatty() and sys.stdout.isatty(),
    )
    return run(cli, words)


def _quoting_hint(error: click.ClickException) -> str:
    """Return a hint for a text argument that was left unquoted or taken for an option."""
    parameters = error.ctx.command.params if isinstance(error, click.UsageError) and error.ctx else []
    if not any(isinstance(one, click.Argument) and one.type is click.STRING for one in parameters):
        return ""
    if isinstance(error, click.NoSuchOption) and not error.possibilities:
        return "If that was meant as text, put -- before it."
    return "Put text of several words in quotes." if error.message.startswith("Got unexpected extra") else ""


def _escape_dash(word: str) -> str:
    """Put a space before text such as `- use pnpm`, so that click sees no option. It is stripped later."""
    return f" {storable(word)}" if re.match(r"-[^=\s]*\s", word) else storable(word)


@cache
def _load(name: str) -> click.Command:
    module, summary = _COMMANDS[name]
    function = f"{name.replace('-', '_')}_command"
    command: click.Command = getattr(importlib.import_module(f"memdesk.cli.{module}"), function)
    command.name = name
    command.help = f"{summary}\n\n{inspect.cleandoc(command.help or '')}"
    return command
