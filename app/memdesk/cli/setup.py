"""Wiring memdesk into Claude Code, and taking it out."""

from dataclasses import replace
from typing import Any

import click

from memdesk.claude.project_env import without_project_env
from memdesk.cli.indexing import fetch_model
from memdesk.cli.progress import progress_bar
from memdesk.cli.shell import Shell
from memdesk.config.loading import load_settings, sources
from memdesk.config.saving import save_settings
from memdesk.config.settings import Settings
from memdesk.config.vectros_files import Carried, carried_exclusions, carried_settings
from memdesk.credentials.vectros import find_key
from memdesk.model.errors import MemdeskError
from memdesk.service import client
from memdesk.setup import vectros
from memdesk.setup.hints import hints
from memdesk.setup.installing import install, uninstall
from memdesk.setup.switching import copy_records, leave_store, may_hold_records, store_name, store_spec, try_store


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@click.option("--store", metavar="STORE", help="sqlite, vectros, vault:FOLDER or postgresql://…")
@click.option("--copy/--no-copy", default=None, help="With --store: copy the records of the present store over.")
@click.option("--copy-from", metavar="STORE", help="Copy the records of another store over.")
@click.option("--pin", metavar="ALIAS", help="Use this identity of the Vectros CLI from now on, or the `active` one.")
@click.option(
    "--replace-node/--keep-node",
    default=None,
    help="Remove the hooks and MEMORY.md block of Vectros's Node package, and carry its settings over.",
)
@click.pass_obj
def init_command(
    shell: Shell,
    dry_run: bool,
    store: str | None,
    copy: bool | None,
    copy_from: str | None,
    pin: str | None,
    replace_node: bool | None,
) -> None:
    """Safe to repeat. It backs settings.json up, and leaves everything in it that is not memdesk's as it was.
    It asks only on a terminal, and only what no option has answered.

    Example: memdesk init --store vectros --copy --dry-run
    """
    if copy and not store:
        raise click.UsageError("--copy goes with --store. To copy into the present store, use --copy-from STORE.")
    caller = shell.caller = without_project_env(shell.caller)
    shell.interactive &= not dry_run
    if caller.is_agent and not dry_run and (store or copy_from or pin):
        raise MemdeskError("Where records go is the user's to choose. Ask them to run this in a terminal.")
    before = load_settings(caller)
    planned = install(caller, dry_run=True)
    node = vectros.find_node_package(caller)
    if node and replace_node is None:
        replace_node = _agrees(shell, f"Vectros's Node package is installed. Replace {node.parts}?")
    carried = (carried_settings if replace_node else carried_exclusions)(caller, node.folder) if node else Carried()
    changes: dict[str, Any] = carried.changes | vectros.new_pin(caller, before, node, pin)
    if store:
        changes["store"] = store_spec(caller, store, "--store")
    after = replace(before, **changes)
    source = copy_from and store_spec(caller, copy_from, "--copy-from")
    if (store or pin) and (after.store == "vectros" or (store and not dry_run)):
        _try_store(shell, after)

    later = []
    if not source and after.store != before.store and may_hold_records(caller, before, look=not dry_run):
        old = store_name(before.store)
        if _agrees(shell, f"Copy the records from {old} to {store_name(after.store)}?") if copy is None else copy:
            source = before.store
        else:
            later.append(f"Your records stay in {old}. To copy them over: `memdesk init --copy-from {old}`.")
    if source and source != after.store:
        _copy(shell, source, after, dry_run)
    _save(shell, changes, before, dry_run)
    if after.store != before.store and not dry_run:
        leave_store(client.open_desk(caller, shell.resources))
    lines = planned if dry_run else install(caller)
    if node and replace_node:
        lines += vectros.remove_node_package(caller, node, dry_run=dry_run) + carried.notices
    shell.say("\n".join([*lines, *later, *hints(caller, after, node, replaced=bool(replace_node))]))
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


def _agrees(shell: Shell, question: str) -> bool:
    if not shell.interactive:
        return False
    shell.out.write(f"{question} [y/N] ")
    shell.out.flush()
    return shell.stdin.readline().strip().lower() in (b"y", b"yes")


def _try_store(shell: Shell, settings: Settings) -> None:
    for problem in try_store(shell.caller, settings):
        shell.warn(problem)
    if settings.store == "vectros":
        shell.say(f"Vectros accepts the key from {find_key(shell.caller, settings).source}.")
        shell.say(vectros.what_is_sent(shell.caller))


def _copy(shell: Shell, source: str, after: Settings, dry_run: bool) -> None:
    if dry_run:
        shell.say(f"Would copy the records from {store_name(source)} to {store_name(after.store)}.")
        return
    with progress_bar(shell, "Copying") as show:
        receipt = copy_records(client.open_desk(shell.caller, shell.resources), source, after, lambda n: show(n, None))
    shell.say("\n".join(receipt.lines()))


def _save(shell: Shell, changes: dict[str, Any], before: Settings, dry_run: bool) -> None:
    if changes and not dry_run:
        save_settings(shell.caller, changes)
    for key, value in changes.items():
        shown = store_name(value) if key == "store" else ", ".join(value) if isinstance(value, tuple) else value
        shell.say(f"{'Would set' if dry_run else 'Set'} {key} to {shown}.")
        if (source := sources(shell.caller)[key]) not in ("default", "config.toml") and value != getattr(before, key):
            shell.warn(f"{source} overrides that. Unset it.")
