"""Showing and changing settings."""

import json
import re
from collections.abc import Sequence
from dataclasses import asdict

import click

from memdesk.cli.shell import Shell, json_option
from memdesk.config.caller import Caller
from memdesk.config.folders import rule_for
from memdesk.config.loading import FIELDS, config_path, load_settings, parse, sources
from memdesk.config.saving import save_settings
from memdesk.model.errors import MemdeskError
from memdesk.repo.checkout import checkout_of

_PASSWORD = re.compile(r"(://[^:/@]*:).*(@)|([?&](?:ssl)?(?:password|key|token|api_key)=)[^&]*()", re.I)

part_argument = click.argument("part", type=click.Choice(["capture", "recall"]), required=False)
here_option = click.option("--here", is_flag=True, help="In this project only.")


@click.command()
@click.argument("words", metavar="[KEY | set KEY VALUE... | unset KEY]", nargs=-1)
@json_option
@click.pass_obj
def config_command(shell: Shell, words: Sequence[str], as_json: bool) -> None:
    """Alone, it lists the settings in force and where each comes from. A list takes several values.

    Example: memdesk config set local_folders ~/clients ~/hr
    """
    match words:
        case ("set", key, *values) if values and (len(values) == 1 or isinstance(_default(key), tuple)):
            listed = isinstance(_default(key), tuple) and not values[0].startswith("[")
            given = [str(shell.caller.path(value)) if key.endswith("_folders") else value for value in values if value]
            _change(shell, key, given if listed else values[0])
            keys = [key]
        case ("unset", key):
            _change(shell, key, None)
            keys = [key] * (key in FIELDS)
        case (key,) | ("get", key) if key not in ("set", "unset"):
            _default(key)
            keys = [key]
        case ():
            keys = list(FIELDS)
        case _:
            raise click.UsageError("Write `config KEY`, `config set KEY VALUE` or `config unset KEY`.")
    found = settings_in_force(shell)
    if as_json:
        shell.json({key: found[key] for key in keys})
        return
    shell.table(
        ("setting", "from", "value"), ((key, found[key]["source"], json.dumps(found[key]["value"])) for key in keys)
    )
    if not words:
        shell.say(f"\nThe file is {config_path(shell.caller)}. MEMDESK_<SETTING> overrides it.", dim=True)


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


@click.command()
@click.argument("action", type=click.Choice(["on", "off", "status"]), default="status")
@json_option
@click.pass_obj
def auto_command(shell: Shell, action: str, as_json: bool) -> None:
    """Each long enough session then gets a summary note, which goes to the queue for review.

    Example: memdesk auto on
    """
    if action != "status":
        _change(shell, "auto_notes", action, harmless=True)
    settings = load_settings(shell.caller)
    if as_json:
        shell.json({key: value for key, value in asdict(settings).items() if key.startswith("auto_note")})
    elif settings.auto_notes:
        shell.say(
            f"Automatic session notes are on: for sessions of {settings.auto_note_minutes:g} minutes or more, "
            f"at least {settings.auto_note_gap_minutes:g} minutes apart."
        )
    else:
        shell.say("Automatic session notes are off.")


def settings_in_force(shell: Shell) -> dict[str, dict[str, object]]:
    """Each one's value, without any password, and its source."""
    origins = sources(shell.caller)
    return {
        key: {"value": _PASSWORD.sub(r"\1\3***\2", value) if isinstance(value, str) else value, "source": origins[key]}
        for key, value in asdict(load_settings(shell.caller)).items()
    }


def _default(key: str) -> object:
    if key not in FIELDS:
        parse(key, None, "config")
    return FIELDS[key].default


def _change(shell: Shell, key: str, value: object, *, harmless: bool = False) -> None:
    if shell.caller.is_agent and not harmless:
        raise MemdeskError("Settings are the user's to change. Ask them to run this in a terminal.")
    save_settings(shell.caller, {key: value})
    if (source := sources(shell.caller).get(key, "default")) not in ("default", "config.toml"):
        shell.warn(f"Saved, but {source} overrides it for now.")


def _switch(shell: Shell, part: str | None, here: bool, *, on: bool) -> None:
    caller = shell.caller
    main = checkout_of(caller, caller.cwd.resolve()).main
    for name in [part] if part else ["capture", "recall"]:
        if here:
            key = f"no_{name}_folders"
            saved = load_settings(Caller({"MEMDESK_HOME": str(caller.home)}, caller.cwd))
            others = [folder for folder in getattr(saved, key) if caller.path(folder).resolve() != main]
            _change(shell, key, others or None if on else [*others, str(main)], harmless=not on)
        else:
            _change(shell, name, None if on else False, harmless=not on)
        settings = load_settings(caller)
        if not on:
            shell.say(f"{name.capitalize()} is paused {f'in {main}' if here else 'everywhere'}.")
        elif not getattr(settings, name):
            shell.say(f"{name.capitalize()} is still paused everywhere. `memdesk resume {name}` ends that.")
        elif not getattr(rule_for([caller.cwd.resolve(), main], settings, caller), name):
            shell.say(f"{name.capitalize()} is still off here: try --here, or see the folders in `memdesk config`.")
        else:
            shell.say(f"{name.capitalize()} is on.")
