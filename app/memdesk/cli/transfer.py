"""Commands that handle all records at once: import, export and index."""

import click

from memdesk.api import requests
from memdesk.cli.history import catch_up_history
from memdesk.cli.invocation import Invocation, ShowProgress, all_option, command, json_option, progress_bar
from memdesk.curate.pairs import compare_new
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Scope
from memdesk.recall.staleness import check_symbols, locate_citations
from memdesk.search.documents import index_documents
from memdesk.text.strings import count
from memdesk.transfer.entries import Report
from memdesk.transfer.export import export_lines, save_lines
from memdesk.transfer.importer import import_source, index_imported
from memdesk.transfer.projects import Place
from memdesk.transfer.sources import open_path, open_stream
from memdesk.transfer.vectros.importer import import_node_package
from memdesk.transfer.vectros.node_files import is_node_folder

_MAX_INDEXED_IN_SERVICE = 50


@command
@click.argument("path")
@click.option(
    "--review/--no-review",
    default=None,
    help="Onto the queue, or straight into the store. By default, instruction files and a model's notes are queued.",
)
@click.option("--global", "everywhere", is_flag=True, help="Make the records apply in every project.")
@click.option("--here", is_flag=True, help="Put records of other projects in this one.")
@click.option("--dry-run", is_flag=True, help="Say what would happen, and change nothing.")
@json_option
def import_command(
    cli: Invocation, path: str, review: bool | None, everywhere: bool, here: bool, dry_run: bool
) -> None:
    """PATH is an instruction file such as CLAUDE.md or a folder of rules, JSON Lines (`-` for standard input), a
    Cortex or Basic Memory vault, a memory bank, Claude Code's auto-memory folder, claude-mem's database or export, or
    the folder of the Vectros Node package. It is safe to repeat.

    A line needs only a body: {"body": "Use pnpm, not npm.", "kind": "convention", "tags": ["js"]}

    Example: memdesk import ~/basic-memory --global
    """
    if everywhere and here:
        raise click.UsageError("Choose --global or --here, not both.")
    runtime, workspace, report = cli.client.runtime, cli.workspace, Report(dry_run=dry_run)
    place: Place = "everywhere" if everywhere else "here" if here else "as given"
    with progress_bar(cli, "Importing") as show:
        if path != "-" and is_node_folder(cli.caller.path(path)):
            if review is False or place != "as given":
                raise click.UsageError("That folder's candidates keep their standing and projects. Drop the option.")
            report = import_node_package(runtime, workspace, cli.caller.path(path), dry_run=dry_run)
        else:
            workspace.require_on()
            if path == "-":
                opened = open_stream(cli.caller.home, cli.stdin, report, show)
            else:
                opened = open_path(runtime, workspace, cli.caller.path(path), report, show)
            with opened as sources:
                for source in sources:
                    import_source(runtime, workspace, source, report, review=review, place=place, progress=show)
    with progress_bar(cli, "Indexing") as show:
        index_imported(runtime, workspace, report, show)
    cli.output(report.to_json(), "\n".join(report.lines()))


@command
@all_option
@click.option("--output", "-o", metavar="FILE", help="Write to a file that only you can read.")
@json_option
def export_command(cli: Invocation, widen: bool, output: str | None) -> None:
    """One record a line, with every field and its earlier versions, archived ones included. `import` reads it back.

    Example: memdesk export --all --output memory.jsonl
    """
    lines = export_lines(cli.client.runtime, cli.workspace, widen=widen)
    settings = cli.workspace.settings
    if widen and settings.store != "sqlite" and settings.local_folders and not cli.workspace.rule.local:
        cli.warn("`local` folders keep their records in the embedded store. Export again from one of them.")
    if output in (None, "-"):
        cli.out.writelines(lines)
        return
    path = cli.caller.path(str(output))
    with progress_bar(cli, "Exporting") as show:
        written = save_lines(path, lines, show)
    cli.output({"records": written, "path": str(path)}, f"{count(written, 'record')} written to {path}.")


@command
@click.option("--rebuild", is_flag=True, help="Throw the index away and make it again.")
@json_option
def index_command(cli: Invocation, rebuild: bool) -> None:
    """It fetches the embedding model if that is missing. Without the model, search uses keywords alone.

    Example: memdesk index --rebuild
    """
    runtime, workspace = cli.client.runtime, cli.workspace
    indexed = runtime.indexed(workspace)
    # The service, which has the model loaded, answers when there is little to do. Other stores are read afresh.
    wants_model = workspace.settings.embedding_model != "off"
    if rebuild or indexed.store.name != "sqlite" or (wants_model and not indexed.embedder()):
        cli.run_locally()

    catch_up_history(cli)
    fetch_model(cli)
    index = indexed.with_model()
    if rebuild:
        index.clear()
    catch_up(cli, documents=workspace.settings.recall_documents)
    locate_citations(runtime.queue, index, workspace, runtime.now())
    check_symbols(runtime.queue, workspace, runtime.now())
    records = index.count(Scope(owner=True))
    text = f"{count(records, 'record')} indexed, by keyword{' and meaning' if index.embedder else ' alone'}."
    cli.output({"records": records, "embeddings": index.embedder is not None}, text)


def catch_up(cli: Invocation, *, documents: bool = False) -> None:
    """Read, embed and compare what is new in the store. The service leaves much work to the caller's process."""

    def advance(show: ShowProgress, done: int, total: int | None = None) -> None:
        if (total or done) > _MAX_INDEXED_IN_SERVICE:
            cli.run_locally()
        show(done, total)

    runtime, workspace = cli.client.runtime, cli.workspace
    indexed = runtime.indexed(workspace)
    with progress_bar(cli, "Reading") as show:
        indexed.read_changes(lambda read: advance(show, read))
    if documents:
        index_documents(indexed.index, workspace)
    total = indexed.with_model().waiting()
    with progress_bar(cli, "Embedding") as show:
        indexed.embed_waiting(lambda left: advance(show, max(total - left, 0), total))
    with progress_bar(cli, "Comparing") as show:
        compare_new(runtime, workspace, lambda done: advance(show, done))


def fetch_model(cli: Invocation) -> None:
    """Download the embedding model if it is missing. A failure is only a warning, and is kept for `doctor`."""
    runtime = cli.client.runtime
    try:
        cli.call(requests.FetchModel())
    except MemdeskError as error:
        runtime.report("index", error, quiet=True)
        cli.warn(f"{error} Until then, recall uses keywords alone.")
    else:
        # Loading the model also compiles its libraries, which the first prompt would otherwise wait for.
        if runtime.embedder(cli.workspace.settings):
            runtime.clear_faults("index")
