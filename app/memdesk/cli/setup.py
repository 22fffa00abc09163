"""Commands that wire memdesk into coding agents, take it out, and check on it."""

from dataclasses import asdict, replace
from typing import Any

import click

from memdesk.cli.invocation import Invocation, command, json_option, progress_bar
from memdesk.cli.transfer import fetch_model
from memdesk.config.loading import load_settings, save_settings, sources
from memdesk.config.settings import Settings
from memdesk.credentials.vectros import find_key
from memdesk.history.notice import TOLD, notice
from memdesk.hosts import HOST_NAMES, get_host
from memdesk.hosts.project_env import without_project_env
from memdesk.llm.backends import check_distiller, describe_distiller
from memdesk.model.errors import MemdeskError
from memdesk.runtime.processes import stop_service
from memdesk.setup import agents, stores
from memdesk.setup.doctor import run_checks
from memdesk.setup.stores import store_name
from memdesk.setup.team import describe_team, share, team_settings, unshared
from memdesk.state import key_values
from memdesk.text.strings import count
from memdesk.transfer.vectros import setup
from memdesk.transfer.vectros.setup import CarriedSettings, carried_exclusions, carried_settings

_COLOURS = {"ok": None, "warning": "yellow", "broken": "red"}


@command
@click.option(
    "--agent",
    "names",
    multiple=True,
    type=click.Choice(HOST_NAMES),
    help="Connect this agent, and no other. Repeat it for several.",
)
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@click.option("--store", metavar="STORE", help="sqlite, vectros, vault:FOLDER or postgresql://…")
@click.option(
    "--team", metavar="STORE", help="Add a store for `team` records: vault:FOLDER, postgresql://… or vectros."
)
@click.option(
    "--copy/--no-copy",
    default=None,
    help="With --store: copy the records of the present store over. With --team: move the `team` records there.",
)
@click.option("--copy-from", metavar="STORE", help="Copy the records of another store over.")
@click.option("--pin", metavar="ALIAS", help="Use this identity of the Vectros CLI from now on, or the `active` one.")
@click.option(
    "--replace-node/--keep-node",
    default=None,
    help="Remove the hooks and MEMORY.md block of Vectros's Node package, and carry its settings over.",
)
def init_command(
    cli: Invocation,
    names: tuple[str, ...],
    dry_run: bool,
    store: str | None,
    team: str | None,
    copy: bool | None,
    copy_from: str | None,
    pin: str | None,
    replace_node: bool | None,
) -> None:
    """Safe to repeat. It finds the coding agents on this machine and offers to connect each. It backs their files up,
    and leaves everything in them that is not memdesk's as it was.
    In a terminal it asks what no option has answered, and before it copies private records to where others can
    read them.

    Example: memdesk init --store vectros --copy --dry-run
    """
    if copy and not (store or team):
        raise click.UsageError(
            "--copy goes with --store or --team. To copy into the present store, use --copy-from STORE."
        )
    caller = cli.caller = without_project_env(cli.caller)
    cli.interactive &= not dry_run
    if caller.is_agent and not dry_run and (store or team or copy_from or pin):
        raise MemdeskError("Where records go is the user's to choose. Ask them to run this in a terminal.")
    before = load_settings(caller)
    ask = (lambda host: _confirm(cli, f"Wire memdesk into {host.title}?", default=True)) if cli.interactive else None
    hosts = [get_host(name) for name in dict.fromkeys(names)] or agents.choose(caller, ask)
    planned = agents.install(caller, hosts, dry_run=True)
    node = setup.find_node_package(caller)
    if node and replace_node is None:
        replace_node = _confirm(cli, f"Vectros's Node package is installed. Replace {node.parts}?")
    carried = (
        (carried_settings if replace_node else carried_exclusions)(caller, node.folder) if node else CarriedSettings()
    )
    changes: dict[str, Any] = carried.changes | setup.new_pin(caller, before, node, pin)
    if store:
        changes["store"] = stores.parse_store(caller, store, "--store")
    if team:
        changes |= team_settings(caller, replace(before, **changes), team)
    after = replace(before, **changes)
    source = copy_from and stores.parse_store(caller, copy_from, "--copy-from")
    if (store or pin) and (after.store == "vectros" or (store and not dry_run)):
        _try_store(cli, after)
    if team and not dry_run:
        _try_store(cli, replace(after, store=team), searched=False)

    reminders, asked = [], False
    if not source and after.store != before.store and stores.may_hold_records(caller, before, may_open=not dry_run):
        old = store_name(before.store)
        if copy is None and cli.interactive:
            _warn_of_private_records(cli, before.store, after.store)
            copy = asked = _confirm(cli, f"Copy the records from {old} to {store_name(after.store)}?")
        if copy:
            source = before.store
        else:
            reminders.append(f"Your records stay in {old}. To copy them over: `memdesk init --copy-from {old}`.")
    if source and source != after.store:
        # A dry run contacts no store and creates no file.
        may_count = not dry_run or (source == "sqlite" and (caller.home / "store.db").exists())
        warned = may_count and not asked and _warn_of_private_records(cli, source, after.store)
        if warned and not (cli.interactive or dry_run) and stores.is_in_git(caller, after.store):
            raise MemdeskError(
                "That vault is in git, so nothing was changed. To share only `team` records, give --team in place "
                "of --store. If nobody else reads the repository, run this in a terminal, and confirm."
            )
        if warned and cli.interactive and not _confirm(cli, "Copy them?"):
            raise MemdeskError("Nothing was changed. To change the store without copying, give --no-copy.")
        _copy(cli, source, after, dry_run)
    _save(cli, changes, before, dry_run)
    if (after.store, after.team_store) != (before.store, before.team_store) and not dry_run:
        stores.clear_store_faults(cli.client.runtime)
    if team and not dry_run:
        reminders += [describe_team(caller, after, team), *_share_team_records(cli, copy)]
    lines = planned if dry_run else agents.install(caller, hosts)
    if not names and not cli.interactive:
        reminders += agents.offers(caller, hosts)
    if node and replace_node:
        lines += setup.remove_node_package(caller, node, dry_run=dry_run) + carried.notices
    cli.say("\n".join([*lines, *reminders, *stores.migration_hints(caller, after, node, replaced=bool(replace_node))]))
    if after.history:
        cli.say(notice(after))
    if not dry_run:
        if after.history and not caller.is_agent:
            key_values.put(cli.client.runtime.queue, TOLD, True)
        fetch_model(cli)
        try:
            check_distiller(cli.workspace)
            cli.say(f"Lessons are found by {describe_distiller(cli.workspace)}")
        except MemdeskError as error:
            cli.warn(str(error))
        session = f"{hosts[0].title} session" if len(hosts) == 1 else "session in any of these agents"
        cli.say(f"\nmemdesk is at work from your next {session}.")
        cli.say("Now run `memdesk`, to find lessons in your past sessions (B in the console).")


@command
def uninstall_command(cli: Invocation) -> None:
    """Example: memdesk uninstall"""
    for line in agents.uninstall(cli.caller):
        cli.say(line)
    stop_service(cli.caller.home)
    cli.say(f"Your records and candidates are still in {cli.caller.home}.")


@command
@json_option
def doctor_command(cli: Invocation) -> None:
    """It runs each hook as the agent would, and exits 1 when something is broken.

    Example: memdesk doctor
    """
    findings = []
    for finding in run_checks(cli.client.runtime, cli.caller):
        findings.append(finding)
        if not cli.as_json:
            cli.say(f"{finding.state:<8} {finding.check:<10} {finding.detail}", fg=_COLOURS[finding.state])
    broken = any(finding.state == "broken" for finding in findings)
    if cli.as_json:
        cli.json({"ok": not broken, "checks": [asdict(finding) for finding in findings]})
    if broken:
        raise click.exceptions.Exit(1)


def _confirm(cli: Invocation, question: str, *, default: bool = False) -> bool:
    if not cli.interactive:
        return False
    cli.out.write(f"{question} [{'Y/n' if default else 'y/N'}] ")
    cli.out.flush()
    answer = cli.stdin.readline().strip().lower()
    return answer in (b"y", b"yes") if answer else default


def _warn_of_private_records(cli: Invocation, source: str, target: str) -> bool:
    """Return whether there were any to warn of."""
    if not stores.shows_private_records(target):
        return False
    if warning := stores.private_records_warning(cli.client.runtime, cli.client.workspace(), source, target):
        cli.say(warning)
    return bool(warning)


def _share_team_records(cli: Invocation, copy: bool | None) -> list[str]:
    runtime, workspace = cli.client.runtime, cli.client.workspace()
    if not (found := unshared(runtime, workspace)):
        return []
    what = count(len(found), "`team` record")
    if copy or (copy is None and _confirm(cli, f"Move your {what} to the team store?")):
        share(runtime, workspace, found)
        return [f"Moved {what} to the team store."]
    return [f"Your own store keeps {what} from before. To move them, run this again with --copy."]


def _try_store(cli: Invocation, settings: Settings, *, searched: bool = True) -> None:
    for problem in stores.try_store(cli.caller, settings):
        cli.warn(problem)
    if settings.store == "vectros":
        cli.say(f"Vectros accepts the key from {find_key(cli.caller, settings).source}.")
        cli.say(setup.what_is_sent(cli.caller) if searched else "Only `team` records are sent there, and no prompt.")


def _copy(cli: Invocation, source: str, after: Settings, dry_run: bool) -> None:
    if dry_run:
        cli.say(f"Would copy the records from {store_name(source)} to {store_name(after.store)}.")
        return
    with progress_bar(cli, "Copying") as show:
        report = stores.copy_records(cli.client.runtime, cli.client.workspace(), source, after, lambda n: show(n, None))
    cli.say("\n".join(report.lines()))


def _save(cli: Invocation, changes: dict[str, Any], before: Settings, dry_run: bool) -> None:
    if changes and not dry_run:
        save_settings(cli.caller, changes)
    for key, value in changes.items():
        shown = store_name(value) if key.endswith("store") else ", ".join(value) if isinstance(value, tuple) else value
        cli.say(f"{'Would set' if dry_run else 'Set'} {key} to {shown}.")
        if (source := sources(cli.caller)[key]) not in ("default", "config.toml") and value != getattr(before, key):
            cli.warn(f"{source} overrides that. Unset it.")
