"""Pausing and resuming capture and recall."""

from pathlib import Path

import click

from memdesk.cli.settings import change
from memdesk.cli.shell import Shell
from memdesk.config.folders import rule_for
from memdesk.config.loading import load_settings, saved_settings
from memdesk.repo.checkout import checkout_of

part_argument = click.argument("part", type=click.Choice(["capture", "recall"]), required=False)
here_option = click.option("--here", is_flag=True, help="In this project only.")


@click.command()
@part_argument
@here_option
@click.pass_obj
def pause_command(shell: Shell, part: str | None, here: bool) -> None:
    """Both, unless one is named. What is said while capture is paused is never captured.

    Example: memdesk pause capture --here
    """
    _switch(shell, part, here, on=False)


@click.command()
@part_argument
@here_option
@click.pass_obj
def resume_command(shell: Shell, part: str | None, here: bool) -> None:
    """Example: memdesk resume capture --here"""
    _switch(shell, part, here, on=True)


def _switch(shell: Shell, part: str | None, here: bool, *, on: bool) -> None:
    caller = shell.caller
    main = checkout_of(caller, caller.cwd.resolve()).main
    for name in [part] if part else ["capture", "recall"]:
        if here:
            key = f"no_{name}_folders"
            others = [one for one in saved_settings(caller).get(key, ()) if caller.path(one).resolve() != main]
            change(shell, key, others or None if on else [*others, str(main)], harmless=not on)
        else:
            change(shell, name, None if on else False, harmless=not on)
        shell.say(f"{name.capitalize()} is {_state(shell, name, main, here, on)}")


def _state(shell: Shell, name: str, main: Path, here: bool, wanted: bool) -> str:
    """As it stands, since a variable or another rule may outweigh what was saved."""
    settings = load_settings(shell.caller)
    if getattr(rule_for([shell.caller.cwd.resolve(), main], settings, shell.caller), name):
        return "on." if wanted else "still on."
    if not wanted:
        return f"paused {'everywhere' if not getattr(settings, name) else f'in {main}'}."
    if not getattr(settings, name):
        return "still paused everywhere." + f" `memdesk resume {name}` ends that." * here
    return "still off here: try --here, or see the folders in `memdesk config`."
