"""Bringing the index up to date, with a progress bar."""

import click

from memdesk.cli.progress import Show, progress_bar
from memdesk.cli.shell import Shell, json_option
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Scope
from memdesk.model.text import count
from memdesk.recall.documents import read_documents
from memdesk.recall.library import embed_waiting, embedder_of, get_model, index_of, read_changes
from memdesk.recall.staleness import locate_citations

_MOST_IN_THE_SERVICE = 50


@click.command()
@click.option("--rebuild", is_flag=True, help="Throw the index away and make it again.")
@json_option
@click.pass_obj
def index_command(shell: Shell, rebuild: bool, as_json: bool) -> None:
    """It fetches the embedding model if that is missing. Without the model, search uses keywords alone.

    Example: memdesk index --rebuild
    """
    desk = shell.desk
    # The service, which has the model loaded, answers when there is little to do. Other stores are read afresh.
    if rebuild or desk.store.name != "sqlite" or (desk.settings.embedding_model != "off" and not embedder_of(desk)):
        shell.need_terminal()

    def advance(show: Show, done: int, total: int | None = None) -> None:
        if (total or done) > _MOST_IN_THE_SERVICE:
            shell.need_terminal()
        show(done, total)

    fetch_model(shell)
    index = index_of(desk)
    if rebuild:
        index.clear()
    with progress_bar(shell, "Reading") as show:
        read_changes(desk, lambda read: advance(show, read))
    if desk.settings.recall_documents:
        read_documents(desk)
    total = index.waiting()
    with progress_bar(shell, "Embedding") as show:
        embed_waiting(desk, lambda left: advance(show, max(total - left, 0), total))
    locate_citations(desk)
    records = index.count(Scope(owner=True))
    if as_json:
        shell.json({"records": records, "embeddings": index.embedder is not None})
    else:
        shell.say(f"{count(records, 'record')} indexed, by keyword{' and meaning' if index.embedder else ' alone'}.")


def fetch_model(shell: Shell) -> None:
    """A failure is no reason to stop. It is kept for `doctor`."""
    try:
        get_model(shell.desk)
    except MemdeskError as error:
        shell.desk.report("index", error, quiet=True)
        shell.warn(f"{error} Until then, recall uses keywords alone.")
    else:
        if embedder_of(shell.desk):  # Loading also compiles its libraries, which the first prompt would wait for.
            shell.desk.all_clear("index")
