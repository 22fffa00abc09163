"""Records in and out."""

from contextlib import AbstractContextManager

import click

from memdesk.agents.access import require_recall
from memdesk.cli.progress import progress_bar
from memdesk.cli.shell import Shell, all_option, json_option
from memdesk.model.text import count
from memdesk.transfer import vectros
from memdesk.transfer.entries import Progress, Source
from memdesk.transfer.exporting import export_lines, save_lines
from memdesk.transfer.importing import index_imported, take_in
from memdesk.transfer.placing import Place, kept_local
from memdesk.transfer.receipt import Receipt
from memdesk.transfer.sources import open_path, open_stream


@click.command()
@click.argument("path")
@click.option(
    "--review/--no-review",
    default=None,
    help="Onto the queue, or straight into the store. By default, only what a model wrote is queued.",
)
@click.option("--global", "everywhere", is_flag=True, help="Make the records apply in every project.")
@click.option("--here", is_flag=True, help="Put records of other projects in this one.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@json_option
@click.pass_obj
def import_command(
    shell: Shell, path: str, review: bool | None, everywhere: bool, here: bool, dry_run: bool, as_json: bool
) -> None:
    """PATH is JSON Lines (`-` for standard input), a Cortex or Basic Memory vault, a memory bank, Claude Code's
    auto-memory folder, claude-mem's database, or the folder of the Vectros Node package. It is safe to repeat.

    A line needs only a body: {"body": "Use pnpm, not npm.", "kind": "convention", "tags": ["js"]}

    Example: memdesk import ~/basic-memory --global
    """
    if everywhere and here:
        raise click.UsageError("Choose --global or --here, not both.")
    desk, receipt = shell.desk, Receipt(dry_run=dry_run)
    place: Place = "everywhere" if everywhere else "here" if here else "as given"
    with progress_bar(shell, "Importing") as show:
        if path != "-" and vectros.recognises(shell.caller.path(path)):
            if review is False or place != "as given":
                raise click.UsageError("That folder's candidates keep their standing and projects. Drop the option.")
            receipt = vectros.import_runtime(desk, shell.caller.path(path), dry_run=dry_run)
        else:
            with _open(shell, path, receipt, show) as source:
                take_in(desk, source, receipt, review=review, place=place, progress=show)
    with progress_bar(shell, "Indexing") as show:
        index_imported(desk, receipt, show)
    if as_json:
        shell.json(receipt.to_json())
    else:
        shell.say("\n".join(receipt.lines()))


def _open(shell: Shell, path: str, receipt: Receipt, show: Progress) -> AbstractContextManager[Source]:
    shell.desk.require_on()
    if path == "-":
        return open_stream(shell.desk, shell.stdin, receipt, show)
    return open_path(shell.desk, shell.caller.path(path), receipt, show)


@click.command()
@all_option
@click.option("--output", "-o", metavar="FILE", help="Write to a file that only you can read.")
@json_option
@click.pass_obj
def export_command(shell: Shell, widen: bool, output: str | None, as_json: bool) -> None:
    """One record a line, with every field and its earlier versions, archived ones included. `import` reads it back.

    Example: memdesk export --all --output memory.jsonl
    """
    require_recall(shell.desk)
    lines = export_lines(shell.desk, widen=widen)
    if widen and not shell.desk.rule.local and kept_local(shell.desk):
        shell.warn(
            "Projects in `local` folders keep their records in the embedded store. Export again from one of them."
        )
    if output in (None, "-"):
        shell.out.writelines(lines)
        return
    path = shell.caller.path(str(output))
    with progress_bar(shell, "Exporting") as show:
        written = save_lines(path, lines, show)
    if as_json:
        shell.json({"records": written, "path": str(path)})
    else:
        shell.say(f"{count(written, 'record')} written to {path}.")
