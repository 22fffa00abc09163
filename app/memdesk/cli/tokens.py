"""Saving and removing secrets."""

import re

import click

from memdesk.claude.project_env import without_project_env
from memdesk.cli.shell import Shell
from memdesk.credentials.keychain import remove_secret, save_secret, saving_command
from memdesk.model.errors import MemdeskError

_NAMES = {
    "claude": "Claude token",
    "vectros": "Vectros key",
    "openai": "key of the `openai` distiller",
    "postgres": "PostgreSQL password",
}
_VECTROS_KEY = re.compile(r"(?:s?sk|st)_(?:live|test)_", re.I)
_CLAUDE_TOKEN = re.compile(r"sk-ant-[\w-]+(?:[ \t]*\n[ \t]*[\w-]+(?=[ \t]*$))*", re.A | re.M)
"""`claude setup-token` prints it among other text, and wraps it at the terminal's width."""


@click.command(context_settings={"allow_extra_args": True})
@click.option("--vectros", is_flag=True, help="A Vectros key. It is never written to a file.")
@click.option("--openai", is_flag=True, help="The key of the `openai` distiller's endpoint.")
@click.option("--postgres", is_flag=True, help="The PostgreSQL store's password. It is never written to a file.")
@click.option("--remove", is_flag=True, help="Delete the saved secret instead.")
@click.pass_obj
def set_token_command(shell: Shell, /, remove: bool, **flags: bool) -> None:
    """With no option, it is the token of the `claude` distiller. Where there is no keychain, a distiller's secret goes
    to a file that only you can read, which is weaker.

    Example: claude setup-token | memdesk set-token
    """
    name, *others = [name for name, chosen in flags.items() if chosen] or ["claude"]
    if others:
        raise click.UsageError("Choose one of --vectros, --openai and --postgres.")
    if click.get_current_context().args:
        raise MemdeskError("A secret given as an argument shows in the process list and your history. Pipe it in.")
    caller, what = without_project_env(shell.caller), _NAMES[name]
    if remove:
        place = remove_secret(caller, name)
        shell.say(f"Removed the {what} from {place}." if place else f"No {what} is saved.")
        return
    given = click.prompt(f"Paste the {what}", hide_input=True, err=True) if shell.stdin.isatty() else shell.text("-")
    shell.say(f"Saved the {what} in {save_secret(caller, name, _secret(name, given))}.")


def _secret(name: str, given: str) -> str:
    secret = given.strip("\r\n") if name == "postgres" else click.unstyle(given).strip()
    if name == "claude" and (tokens := _CLAUDE_TOKEN.findall(secret)):
        secret = "".join(tokens[-1].split())
    if not secret.strip():
        raise MemdeskError(f"Standard input is empty. Pipe the {_NAMES[name]} to `{saving_command(name)}`.")
    if not re.fullmatch(r"[^\x00\r\n]{1,8192}" if name == "postgres" else r"[!-~]{1,8192}", secret):
        raise MemdeskError(f"Standard input holds more than a {_NAMES[name]}. Pipe in the secret alone.")
    if name in ("claude", "openai") and _VECTROS_KEY.match(secret):
        raise MemdeskError(f"That is a Vectros key. Pipe it to `{saving_command('vectros')}`.")
    if name == "claude" and secret.startswith("sk-ant-api"):
        raise MemdeskError("That is an API key. Set ANTHROPIC_API_KEY to it, or pipe in `claude setup-token`.")
    return secret
