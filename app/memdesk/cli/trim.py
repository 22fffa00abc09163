"""Taking stored lessons out of the instruction files that they were imported from."""

from collections.abc import Sequence

import click

from memdesk.cli.invocation import Invocation, command, json_option
from memdesk.state import candidates
from memdesk.text.strings import count, shorten
from memdesk.transfer.trimming import Trim, apply_trims, plan_trims


@command
@click.argument("paths", nargs=-1)
@click.option("--apply", is_flag=True, help="Change the files without asking.")
@json_option
def trim_command(cli: Invocation, paths: Sequence[str], apply: bool) -> None:
    """It shows the diff and the tokens saved, then asks. Without PATHS, it trims every file that lessons came from.

    Example: memdesk trim CLAUDE.md
    """
    workspace = cli.workspace
    workspace.require_on()
    trims = plan_trims(cli.client.runtime, workspace, [cli.caller.path(path) for path in paths])
    if not cli.as_json:
        cli.say("\n".join(map(_describe_trim, trims)) or "No instruction file holds a lesson that is stored.")
        if trims and not apply and cli.interactive:
            apply = click.confirm("Take them out?", err=True)
    if apply:
        apply_trims(workspace, trims)
    if cli.as_json:
        fields = ("lessons", "private", "tokens", "always_loaded", "diff")
        files = [{"path": str(trim.path)} | {name: getattr(trim, name) for name in fields} for trim in trims]
        cli.json({"applied": apply, "files": files})
    elif trims:
        cli.say(f"{count(len(trims), 'file')} changed." if apply else "Nothing was changed. --apply takes them out.")


def _describe_trim(trim: Trim) -> str:
    when = "in each session" if trim.always_loaded else "each time an agent loads it"
    text = f"{trim.name}: without {count(trim.lessons, 'stored lesson')}, it saves about {trim.tokens:,} tokens {when}."
    if trim.private:
        text += f" Others who use this file would lose the {trim.private:,} that you stored as private."
    return f"{trim.diff}\n{text}\n"


def offer_trim(cli: Invocation, since: float) -> None:
    """After a review that stored imported lessons, say what taking them out of their files would save."""
    runtime, workspace = cli.client.runtime, cli.workspace
    if cli.as_json or workspace.rule.off or not candidates.has_stored_import(runtime.queue, since):
        return
    if trims := plan_trims(runtime, workspace, []):
        names, tokens = shorten(", ".join(trim.name for trim in trims), 100), sum(trim.tokens for trim in trims)
        cli.say(f"`memdesk trim` shows the diff that takes the stored lessons out of {names}: about {tokens:,} tokens.")
