"""Commands for seeing what recall would give, and for writing missing triggers."""

from collections.abc import Sequence

import click
from msgspec import to_builtins

from memdesk.api import requests, worth
from memdesk.cli.invocation import Invocation, command, json_option
from memdesk.cli.worth import print_worth
from memdesk.model.worth import worth_json
from memdesk.text.strings import count, one_line, storable


@command
@click.argument("prompt", nargs=-1)
@click.option("--file", "files", multiple=True, metavar="F", help="A file that the agent then reads. Repeatable.")
@click.option("--command", "shell", default="", metavar="C", help="A shell command that it then runs.")
@click.option("--session", metavar="ID", help="Replay this past session: what would be given today, and when.")
@click.option("--last", type=click.IntRange(1, 1000), metavar="N", help="Replay the project's last N sessions.")
@json_option
def try_command(
    cli: Invocation, prompt: Sequence[str], files: Sequence[str], shell: str, session: str | None, last: int | None
) -> None:
    """Near misses are listed too. Nothing is recorded, and no model or remote store is asked.

    Example: memdesk try "commit this" --command "git status"
    """
    if [bool(prompt or files or shell), session is not None, last is not None].count(True) != 1:
        raise click.UsageError("Give a prompt, --file or --command. Or replay, with either --session or --last.")
    if not (prompt or files or shell):
        cli.run_locally()
        found = cli.call(worth.Replay(session and storable(session), last or 1))
        if cli.as_json:
            cli.json(worth_json(found))
        else:
            print_worth(cli, found, moments=len(found.figures) == 1)
        return
    tried = cli.call(requests.TryRecall(storable(cli.read_text(" ".join(prompt))), tuple(files), shell))
    if not cli.workspace.rule.recall:
        cli.warn("Recall is paused or off here, so agents are given nothing. `memdesk resume` ends a pause.")
    if cli.as_json:
        cli.json(to_builtins(tried))
        return
    for one in tried:
        cli.say(f"{'given ' if one.given else 'missed'}  {one_line(one.id)}  {one_line(one.title)}", dim=not one.given)
        cli.say(f"        {one_line(one.reason)}", dim=True)
    if not any(one.given for one in tried):
        cli.say("Nothing would be given. `memdesk edit ID --cue TEXT` teaches a record when it applies.")


@command
@json_option
def triggers_command(cli: Invocation) -> None:
    """A model writes them, within `daily_budget`. They are kept beside the records, which do not change.

    Example: memdesk triggers
    """
    written = cli.call(requests.WriteTriggers())
    if written is None:
        text = "No model may be called here, so triggers are read from the paths and commands in each record's text."
    else:
        text = f"Wrote triggers for {count(written, 'record')}." if written else "Every record has its triggers."
    cli.output({"written": written or 0, "by": "rules" if written is None else "model"}, text)
