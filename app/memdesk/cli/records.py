"""Searching and looking at records."""

import click

from memdesk.cli.shell import Shell, all_option, json_option
from memdesk.model.codec import to_json
from memdesk.recall.search import search


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 10_000), default=10)
@all_option
@json_option
@click.pass_obj
def search_command(shell: Shell, query: tuple[str, ...], limit: int, widen: bool, as_json: bool) -> None:
    hits = search(shell.desk, " ".join(query), shell.desk.scope(widen=widen), limit)
    shell.json([to_json(hit.record) | {"score": round(hit.score, 4)} for hit in hits])
