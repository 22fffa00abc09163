"""Options that several commands take."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from memdesk.config.zones import read_time
from memdesk.model.errors import MemdeskError
from memdesk.model.kinds import NOTE_TYPES
from memdesk.model.records import KINDS, Kind
from memdesk.text.lists import split_items
from memdesk.text.strings import storable

F = TypeVar("F", bound=Callable[..., Any])


def split_commas(context: object, option: object, text: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, split_items(storable(text or "")))))


def distinct_texts(context: object, option: object, texts: Sequence[str]) -> tuple[str, ...]:
    if not all(map(str.strip, texts)):
        raise click.BadParameter("give some text.")
    return tuple(dict.fromkeys(storable(text).strip() for text in texts))


tags_option = click.option("--tags", callback=split_commas, help="Separated by commas.")
files_option = click.option(
    "--files", callback=split_commas, help="Paths or globs from the repository's root, separated by commas."
)
title_option = click.option("--title", help="By default, its first sentence.")
global_option = click.option("--global", "everywhere", is_flag=True, help="It applies to every project.")


guard_option = click.option(
    "--guard", is_flag=True, help="Hold a matching command back once, and give this as the reason."
)


def trigger_options(function: F) -> F:
    """Add --cue, --command and --error."""
    for name, holder in (("error", "a failure's output"), ("command", "a shell command"), ("cue", "a request")):
        help = f"Recall it when {holder} holds this. Repeatable."
        function = click.option(f"--{name}", f"{name}s", multiple=True, callback=distinct_texts, help=help)(function)
    return function


def kind_option(**settings: Any) -> Callable[[F], F]:
    choice = click.Choice(KINDS, case_sensitive=False)
    return click.option("--kind", type=choice, metavar="KIND", help=f"One of: {', '.join(KINDS)}.", **settings)


def parse_kinds(context: click.Context, option: click.Parameter, text: str | None) -> frozenset[Kind]:
    word = (text or "").strip().lower()
    kinds = NOTE_TYPES.get(word) or frozenset(kind for kind in KINDS if word in (kind, f"{kind}s"))
    if word and not kinds:
        raise click.BadParameter(f"choose from {', '.join((*NOTE_TYPES, *KINDS))}.")
    return kinds


def parse_time(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    try:
        return read_time(context.obj.caller, text)
    except MemdeskError as error:
        raise click.BadParameter(str(error)) from None
