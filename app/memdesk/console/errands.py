"""The frame's reads and writes, and handing the terminal to another program. Each imports what it needs."""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

from textual.app import App, SuspendNotSupported

from memdesk.console.link import Link
from memdesk.model.candidates import Disposition
from memdesk.model.errors import MemdeskError, explain

MEMDESK = [sys.executable, "-P", "-c", "from memdesk.cli.entry import main; main()"]


def undo(link: Link, disposition: int | None = None) -> list[Disposition]:
    from memdesk.review import dispose

    return link.call(dispose.undo, disposition)


def count_records(link: Link) -> tuple[str, int]:
    from memdesk.recall.browsing import census

    return link.call(census)


def wire(link: Link) -> list[str]:
    from memdesk.setup.installing import install

    return install(link.caller)


def fetch_model(link: Link) -> None:
    from memdesk.recall.library import get_model

    get_model(link.desk())


def save_theme(link: Link, theme: str) -> None:
    from memdesk.config.saving import save_settings

    save_settings(link.caller, {"theme": theme})


def run_command(app: App[object], link: Link, command: str) -> None:
    try:
        if hand_over(app, link, [*MEMDESK, command], pause=command != "demo"):
            raise MemdeskError(f"`memdesk {command}` failed. Run it in a terminal to see why.")
    except MemdeskError as error:
        link.say(str(error), "failed")


def hand_over(app: App[object], link: Link, command: Sequence[str], *, pause: bool = False) -> int:
    """Returns the program's exit status. With `pause`, its output stays in view until the user has read it."""
    status, cause = 130, ""
    try:
        # An exception that left this block would leave the console suspended.
        with app.suspend(), suppress(KeyboardInterrupt, EOFError):
            try:
                status = subprocess.call(command, env=link.caller.env, cwd=link.caller.cwd)
            except OSError as error:
                cause = explain(error)
            if pause:
                input("\nPress Enter to go back to the console. ")
    except SuspendNotSupported:
        cause = "This terminal cannot be handed to another program."
    if cause:
        raise MemdeskError(cause)
    return status
