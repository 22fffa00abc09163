"""Showing and changing settings."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

import click

from memdesk.cli.shell import Shell, json_option
from memdesk.config.loading import config_path, field_of, load_settings, sources
from memdesk.model.errors import MemdeskError

_PASSWORD = re.compile(r"(://[^:/@]*:).*(@)|([?&](?:ssl)?(?:password|key|token|api_key)=)[^&]*()", re.I)


@click.command()
@click.argument("words", metavar="[KEY | set KEY VALUE... | unset KEY]", nargs=-1)
@json_option
@click.pass_obj
def config_command(shell: Shell, words: Sequence[str], as_json: bool) -> None:
    """Alone, it lists the settings in force and where each comes from. A list takes several values, which
    replace those that it had.

    Example: memdesk config set local_folders ~/clients ~/hr
    """
    match words:
        case ("set", key, *values) if values and (len(values) == 1 or _is_list(key)):
            _set(shell, key, values)
        case ("unset", key):
            change(shell, key, None)
        case (key,) | ("get", key) if key not in ("set", "unset"):
            field_of(key)
        case ():
            key = ""
        case _:
            raise click.UsageError("Write `config KEY`, `config set KEY VALUE` or `config unset KEY`.")
    changed = bool(words) and words[0] in ("set", "unset")
    try:
        found = {name: one for name, one in settings_in_force(shell).items() if key in ("", name)}
    except MemdeskError as error:
        if not changed:
            raise
        shell.warn(f"Saved. There is more to mend: {error}")
        return
    if changed and key == "store":
        from memdesk.setup.switching import leave_store

        leave_store(shell.desk)
    if as_json:
        shell.json(found)
    elif found:
        rows = ((name, one["source"], json.dumps(one["value"], ensure_ascii=False)) for name, one in found.items())
        shell.table(("setting", "from", "value"), rows)
    else:
        shell.say(f"Removed {key}.")
    if not (words or as_json):
        shell.say(f"\nThe file is {config_path(shell.caller)}. MEMDESK_<SETTING> overrides it.", dim=True)


@click.command()
@click.argument("action", type=click.Choice(["on", "off", "status"]), default="status")
@json_option
@click.pass_obj
def auto_command(shell: Shell, action: str, as_json: bool) -> None:
    """Each long enough session then gets a summary note, which goes to the queue for review.

    Example: memdesk auto on
    """
    if action != "status":
        change(shell, "auto_notes", action, harmless=True)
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


def change(shell: Shell, key: str, value: object, *, harmless: bool = False) -> None:
    """None takes the setting out of the file. An agent may make only a `harmless` change."""
    from memdesk.config.saving import save_settings

    if shell.caller.is_agent and not harmless:
        raise MemdeskError("Settings are the user's to change. Ask them to run this in a terminal.")
    save_settings(shell.caller, {key: value})
    with suppress(MemdeskError):  # Another setting is wrong, and whoever reads them next says so.
        if (source := sources(shell.caller).get(key, "default")) not in ("default", "config.toml"):
            shell.warn(f"Saved, but {source} overrides it for now.")


def _set(shell: Shell, key: str, values: Sequence[str]) -> None:
    if not _is_list(key) or values[0].startswith("["):
        change(shell, key, values[0])
    elif key.endswith("_folders"):
        folders = [shell.caller.path(value) for value in values if value]
        change(shell, key, list(map(str, folders)))
        for folder in folders:
            if not folder.exists():
                shell.warn(f"{folder} does not exist. Check its spelling; several folders are separated by spaces.")
    else:
        change(shell, key, [value for value in values if value])


def _is_list(key: str) -> bool:
    return isinstance(field_of(key).default, tuple)
