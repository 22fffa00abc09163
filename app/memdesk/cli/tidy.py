"""Listing what the store needs, and settling it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import click

from memdesk.api import requests, tidy
from memdesk.cli.invocation import Invocation, all_option, command, json_option
from memdesk.cli.records import by_author
from memdesk.cli.transfer import catch_up
from memdesk.model.tidy import Item, Remedy
from memdesk.text.strings import count, one_line, storable

_RECORDS = {"merge": (2,), "supersede": (2,), "archive": (1,), "keep": (1, 2)}
"""How many records each action takes."""


@command
@click.argument("action", type=click.Choice(get_args(Remedy)), required=False, metavar="[ACTION]")
@click.argument("references", metavar="[ID]...", nargs=-1)
@click.option("--text", help="With merge: the text for both, or `-` for standard input.")
@click.option(
    "--limit", type=click.IntRange(1, 1_000_000), default=1000, show_default=True, metavar="N", help="The most to list."
)
@all_option
@json_option
def tidy_command(
    cli: Invocation, /, action: Remedy | None, references: Sequence[str], text: str | None, limit: int, widen: bool
) -> None:
    """Without an action, it lists them, most harmful first, and changes nothing.
    `memdesk undo` takes an action back.

    \b
    merge A B      make one record, with the triggers, links and origins of both
    supersede A B  A takes the place of B
    archive A      stop recalling it
    keep A [B]     leave as it is, and stop listing it

    Example: memdesk tidy supersede m3f9a m81c2
    """
    if text is not None and action != "merge":
        raise click.UsageError("--text goes with merge.")
    if action:
        _settle(cli, action, references, None if text is None else storable(cli.read_text(text)).strip())
        return
    cli.workspace.require_recall()
    if cli.workspace.may_ask_model_for_recall:
        cli.run_locally()
    catch_up(cli)
    items = cli.call(tidy.ListItems(limit + 1, widen, wait=True))
    if len(items) > limit:
        cli.warn(f"Only the first {limit:,} are listed. --limit lists more.")
        items.pop()
    if cli.as_json:
        cli.json([item.to_json() for item in items])
        return
    for item in items:
        _print_item(cli, item)
    advice = "Settle one with `memdesk tidy merge|supersede|archive|keep ID...`, or with C on the console's Store."
    cli.say(f"{count(len(items), 'item')}. {advice}" if items else "Nothing needs tidying.")


def _settle(cli: Invocation, action: Remedy, references: Sequence[str], text: str | None) -> None:
    if len(references) not in _RECORDS[action]:
        raise click.UsageError(f"{action} takes {' or '.join(map(str, _RECORDS[action]))} of the records' ids.")
    if text == "":
        raise click.UsageError("The text is empty. Give one, or leave --text out.")
    if action == "archive":
        done = cli.call(requests.ArchiveRecords([cli.call(requests.GetRecord(references[0]))]))
    else:
        items = cli.call(tidy.FindItems(references))
        done = cli.call(tidy.SettleItems([replace(item, merged=text or item.merged) for item in items], action))
    proof = f": {done[0].verified}" if done[0].verified else ""
    said = f'"{one_line(done[0].title, 60)}" {done[0].outcome}{proof}. `memdesk undo` takes that back.'
    cli.output([one.to_json() for one in done], said)


def _print_item(cli: Invocation, item: Item) -> None:
    cli.say(f"{item.problem}: {one_line(item.reason, 200)}", bold=True)
    if item.instruction:
        cli.say(f"  + {one_line(item.file)}  {one_line(item.instruction, 600)}")
    for sign, record in zip("+-"[-len(item.records) :], item.records, strict=True):
        cli.say(f"  {sign} {one_line(record.id)}  {one_line(record.body, 600)}{by_author(record)}")
    if item.merged:
        cli.say(f"  merged, by a model: {one_line(item.merged, 4000)}")
    cli.say("")
