"""Opening the console, on the user's own home or on the demo's."""

import os
import shlex
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import click

from memdesk.cli.invocation import Invocation, command
from memdesk.config.loading import load_settings
from memdesk.model.errors import MemdeskError
from memdesk.state.first_page import read_first_page


@command
def console_command(cli: Invocation) -> None:
    """Review candidates, watch recall and search the store. `?` lists the keys.

    Example: memdesk
    """
    _require_terminal(cli, "`memdesk pending` lists the candidates, and `memdesk --help` the other commands")
    theme = load_settings(cli.caller).theme
    os.environ.setdefault("TEXTUAL_FPS", "240")  # Textual waits one frame before it paints a change.
    with ThreadPoolExecutor(1) as pool:
        first_page = pool.submit(read_first_page, cli.caller)  # Git and SQLite work while Textual is imported.
        from memdesk.api.client import Client
        from memdesk.console.app import Console
        from memdesk.console.workers import Backend

    console = Console(Backend(Client(cli.caller)), first_page.result(), theme)
    started = time.time()
    console.run()
    if console.return_code:
        raise click.exceptions.Exit(console.return_code)
    from memdesk.cli.trim import offer_trim

    offer_trim(cli, started)


@command
@click.option("--no-console", is_flag=True, help="Leave the home in place, and say how to open it.")
def demo_command(cli: Invocation, no_console: bool) -> None:
    """The conversations go through the real hooks. No model is called, and none of your settings is read or changed.

    Example: memdesk demo
    """
    from memdesk.console.workers import MEMDESK
    from memdesk.demo.demo_home import background_traffic, demo_home

    if not no_console:
        _require_terminal(cli, "`memdesk demo --no-console` sets the demo up for the other commands")
        for name in {"SIGHUP", "SIGTERM"} & set(dir(signal)):  # Clean up when the terminal is closed, too.
            signal.signal(getattr(signal, name), _exit_on_signal)
    with demo_home(cli.caller, cli.warn, keep=no_console) as caller:
        if not no_console:
            # In a process of its own, so that none of its threads outlives the home.
            with background_traffic(caller):
                raise click.exceptions.Exit(subprocess.call(MEMDESK, env=caller.env, cwd=caller.cwd))
    # An empty variable counts as unset, except to git.
    own = {name: "" for name in cli.caller.env if name not in caller.env and not name.startswith("GIT_")}
    own |= {name: caller.env[name] for name in ("HOME", "CLAUDE_CONFIG_DIR", "MEMDESK_HOME")}
    variables = " ".join(f"{name}={shlex.quote(value)}" for name, value in own.items())
    cli.say(f"The demo is in {caller.user_home}. Delete that folder when you are done. To open it:\n")
    cli.say(f"cd {shlex.quote(str(caller.cwd))} && {variables} memdesk")


def _exit_on_signal(number: int, _: object) -> None:
    signal.signal(number, signal.SIG_IGN)  # A second signal must not interrupt the clean-up.
    sys.exit(128 + number)


def _require_terminal(cli: Invocation, instead: str) -> None:
    if not cli.interactive:
        raise MemdeskError(f"The console needs a terminal. Without one, {instead}.")
