"""Wiring memdesk into Claude Code, and taking it out."""

import click

from memdesk.cli.indexing import fetch_model
from memdesk.cli.shell import Shell
from memdesk.config.loading import load_settings, parse
from memdesk.config.saving import save_settings
from memdesk.service import client
from memdesk.setup.installing import install, uninstall


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@click.option("--store", metavar="STORE", help="sqlite, vectros, vault:FOLDER or postgresql://…")
@click.pass_obj
def init_command(shell: Shell, dry_run: bool, store: str | None) -> None:
    """Safe to repeat. It backs settings.json up, and leaves everything in it that is not memdesk's as it was.

    Example: memdesk init --dry-run
    """
    load_settings(shell.caller)
    if store and not dry_run:
        save_settings(shell.caller, {"store": parse("store", store, "--store")})
    for line in install(shell.caller, dry_run=dry_run):
        shell.say(line)
    if not dry_run:
        fetch_model(shell)
        shell.say("Start a new Claude Code session, then run `memdesk` to review what it proposes.")


@click.command()
@click.pass_obj
def uninstall_command(shell: Shell) -> None:
    """Example: memdesk uninstall"""
    for line in uninstall(shell.caller):
        shell.say(line)
    client.stop(shell.caller)
    shell.say(f"Your records and candidates are still in {shell.caller.home}.")
