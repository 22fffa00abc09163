"""Commands that change how memdesk behaves: settings, pauses and saved secrets."""

import json
import re
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from memdesk.cli.invocation import Invocation, command, json_option
from memdesk.config.folders import names_a_folder, rule_for
from memdesk.config.loading import config_path, field_of, load_settings, save_settings, saved_settings, sources
from memdesk.credentials.keychain import remove_secret, save_secret, saving_command
from memdesk.hosts.project_env import without_project_env
from memdesk.model.errors import MemdeskError
from memdesk.repo.checkout import checkout_of

_PASSWORD = re.compile(r"(://[^:/@]*:).*(@)|([?&](?:ssl)?(?:password|key|token|api_key)=)[^&]*()", re.I)

part_argument = click.argument("part", type=click.Choice(["capture", "recall"]), required=False)
here_option = click.option("--here", is_flag=True, help="In this project only.")

_SECRET_NAMES = {
    "claude": "Claude token",
    "vectros": "Vectros key",
    "openai": "key of the `openai` distiller",
    "postgres": "PostgreSQL password",
}
_VECTROS_KEY = re.compile(r"(?:s?sk|st)_(?:live|test)_", re.I)
_CLAUDE_TOKEN = re.compile(r"sk-ant-[\w-]+(?:[ \t]*\n[ \t]*[\w-]+(?=[ \t]*$))*", re.A | re.M)
"""`claude setup-token` prints it among other text, and wraps it at the terminal's width."""


@command
@click.argument("words", metavar="[KEY | set KEY VALUE... | unset KEY]", nargs=-1)
@json_option
def config_command(cli: Invocation, words: Sequence[str]) -> None:
    """Alone, it lists the settings in force and where each comes from. A list takes several values, which
    replace those that it had.

    Example: memdesk config set local_folders ~/clients ~/hr
    """
    match words:
        case ("set", key, *values) if values and (len(values) == 1 or _is_list(key)):
            _set(cli, key, values)
        case ("unset", key):
            _save(cli, key, None)
        case (key,) | ("get", key) if key not in ("set", "unset"):
            field_of(key)
        case ():
            key = ""
        case _:
            raise click.UsageError("Write `config KEY`, `config set KEY VALUE` or `config unset KEY`.")
    changed = bool(words) and words[0] in ("set", "unset")
    try:
        found = {name: one for name, one in settings_in_force(cli).items() if key in ("", name)}
    except MemdeskError as error:
        if not changed:
            raise
        cli.warn(f"Saved. There is more to fix: {error}")
        return
    if changed and key in ("store", "team_store", "team_folders"):
        from memdesk.setup.stores import clear_store_faults

        clear_store_faults(cli.client.runtime)
    if cli.as_json:
        cli.json(found)
    elif found:
        rows = ((name, one["source"], json.dumps(one["value"], ensure_ascii=False)) for name, one in found.items())
        cli.table(("setting", "from", "value"), rows)
    else:
        cli.say(f"Removed {key}.")
    if not (words or cli.as_json):
        cli.say(f"\nThe file is {config_path(cli.caller)}. MEMDESK_<SETTING> overrides it.", dim=True)


@command
@click.argument("action", type=click.Choice(["on", "off", "status"]), default="status")
@json_option
def auto_command(cli: Invocation, action: str) -> None:
    """Each long enough session then gets a summary note, which goes to the queue for review.

    Example: memdesk auto on
    """
    if action != "status":
        _save(cli, "auto_notes", action, agent_may=True)
    settings = load_settings(cli.caller)
    text = "Automatic session notes are off."
    if settings.auto_notes:
        text = (
            f"Automatic session notes are on: for sessions of {settings.auto_note_minutes:g} minutes or more, "
            f"at least {settings.auto_note_gap_minutes:g} minutes apart."
        )
    cli.output({key: value for key, value in asdict(settings).items() if key.startswith("auto_note")}, text)


@command
@part_argument
@here_option
def pause_command(cli: Invocation, part: str | None, here: bool) -> None:
    """Both, unless one is named. What is said while capture is paused is never captured.

    Example: memdesk pause capture --here
    """
    _pause_or_resume(cli, part, here, on=False)


@command
@part_argument
@here_option
def resume_command(cli: Invocation, part: str | None, here: bool) -> None:
    """Example: memdesk resume capture --here"""
    _pause_or_resume(cli, part, here, on=True)


@partial(command, extra_args=True)  # To refuse them itself, since click's error would print the secret.
@click.option("--vectros", is_flag=True, help="A Vectros key. It is never written to a file.")
@click.option("--openai", is_flag=True, help="The key of the `openai` distiller's endpoint.")
@click.option("--postgres", is_flag=True, help="The PostgreSQL store's password. It is never written to a file.")
@click.option("--remove", is_flag=True, help="Delete the saved secret instead.")
def set_token_command(cli: Invocation, /, remove: bool, **flags: bool) -> None:
    """With no option, it is the token or the API key of the `claude` distiller. Where there is no keychain, a
    distiller's secret goes to a file that only you can read, which is weaker.

    Example: claude setup-token | memdesk set-token
    """
    name, *others = [name for name, chosen in flags.items() if chosen] or ["claude"]
    if others:
        raise click.UsageError("Choose one of --vectros, --openai and --postgres.")
    if click.get_current_context().args:
        raise MemdeskError("A secret given as an argument shows in the process list and your history. Pipe it in.")
    caller, what = without_project_env(cli.caller), _SECRET_NAMES[name]
    if remove:
        place = remove_secret(caller, name)
        cli.say(f"Removed the {what} from {place}." if place else f"No {what} is saved.")
        return
    given = click.prompt(f"Paste the {what}", hide_input=True, err=True) if cli.stdin.isatty() else cli.read_text("-")
    secret = _parse_secret(name, given)
    if name == "claude" and secret.startswith("sk-ant-api"):
        what = "API key, which pays for distilling unless `claude_account` is `subscription`,"
    cli.say(f"Saved the {what} in {save_secret(caller, name, secret)}.")


def settings_in_force(cli: Invocation) -> dict[str, dict[str, object]]:
    """Return each setting's value, with any password masked, and its source."""
    origins = sources(cli.caller)
    return {
        key: {"value": _PASSWORD.sub(r"\1\3***\2", value) if isinstance(value, str) else value, "source": origins[key]}
        for key, value in asdict(load_settings(cli.caller)).items()
    }


def _save(cli: Invocation, key: str, value: object, *, agent_may: bool = False) -> None:
    """Save a setting, or remove it from the file if `value` is None."""
    if cli.caller.is_agent and not agent_may:
        raise MemdeskError("Settings are the user's to change. Ask them to run this in a terminal.")
    save_settings(cli.caller, {key: value})
    with suppress(MemdeskError):  # Another setting is invalid. The next read of the settings reports it.
        if (source := sources(cli.caller).get(key, "default")) not in ("default", "config.toml"):
            cli.warn(f"Saved, but {source} overrides it for now.")


def _set(cli: Invocation, key: str, values: Sequence[str]) -> None:
    if not _is_list(key) or values[0].startswith("["):
        _save(cli, key, values[0])
    elif key.endswith("_folders"):
        folders = [cli.caller.path(value) for value in values if value]
        _save(cli, key, list(map(str, folders)))
        for folder in folders:
            if not names_a_folder(folder):
                cli.warn(f"{folder} does not exist. Check its spelling; several folders are separated by spaces.")
    else:
        _save(cli, key, [value for value in values if value])


def _is_list(key: str) -> bool:
    return isinstance(field_of(key).default, tuple)


def _pause_or_resume(cli: Invocation, part: str | None, here: bool, *, on: bool) -> None:
    from memdesk.capture.pauses import switching  # Slow to import.

    caller = cli.caller
    main = checkout_of(caller, caller.cwd.resolve()).main
    for name in [part] if part else ["capture", "recall"]:
        noting = switching(cli.client.runtime, cli.client.workspace(), main if here else None, on=on)
        with noting if name == "capture" else nullcontext():
            if here:
                key = f"no_{name}_folders"
                others = [one for one in saved_settings(caller).get(key, ()) if caller.path(one).resolve() != main]
                folders = others if on else [*others, str(main)]
                _save(cli, key, folders or None, agent_may=not on)
            else:
                _save(cli, name, None if on else False, agent_may=not on)
        cli.say(f"{name.capitalize()} is {_describe_pause(cli, name, main, here, on)}")


def _describe_pause(cli: Invocation, name: str, main: Path, here: bool, wanted: bool) -> str:
    """Describe the state in force, since a variable or another rule may override what was saved."""
    settings = load_settings(cli.caller)
    if getattr(rule_for([cli.caller.cwd.resolve(), main], settings, cli.caller), name):
        return "on." if wanted else "still on."
    if not wanted:
        return f"paused {'everywhere' if not getattr(settings, name) else f'in {main}'}."
    if not getattr(settings, name):
        return f"still paused everywhere. `memdesk resume {name}` ends that." if here else "still paused everywhere."
    return "still off here: try --here, or see the folders in `memdesk config`."


def _parse_secret(name: str, given: str) -> str:
    secret = given.strip("\r\n") if name == "postgres" else click.unstyle(given).strip()
    if name == "claude" and (tokens := _CLAUDE_TOKEN.findall(secret)):
        secret = "".join(tokens[-1].split())
    if not secret.strip():
        raise MemdeskError(f"Standard input is empty. Pipe the {_SECRET_NAMES[name]} to `{saving_command(name)}`.")
    if not re.fullmatch(r"[^\x00\r\n]{1,8192}" if name == "postgres" else r"[!-~]{1,8192}", secret):
        raise MemdeskError(f"Standard input holds more than a {_SECRET_NAMES[name]}. Pipe in the secret alone.")
    if name in ("claude", "openai") and _VECTROS_KEY.match(secret):
        raise MemdeskError(f"That is a Vectros key. Pipe it to `{saving_command('vectros')}`.")
    return secret
