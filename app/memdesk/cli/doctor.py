"""The health check."""

from dataclasses import asdict

import click

from memdesk.cli.shell import Shell, json_option
from memdesk.setup.checks import examine

_COLOURS = {"ok": None, "warning": "yellow", "broken": "red"}


@click.command()
@json_option
@click.pass_obj
def doctor_command(shell: Shell, as_json: bool) -> None:
    """It runs each hook as it is wired, and exits 1 when something is broken.

    Example: memdesk doctor
    """
    findings = []
    for finding in examine(shell.caller):
        findings.append(finding)
        if not as_json:
            shell.say(f"{finding.state:<8} {finding.check:<10} {finding.detail}", fg=_COLOURS[finding.state])
    broken = any(finding.state == "broken" for finding in findings)
    if as_json:
        shell.json({"ok": not broken, "checks": [asdict(finding) for finding in findings]})
    if broken:
        raise click.exceptions.Exit(1)
