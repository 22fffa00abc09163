"""Commands that Claude Code itself runs or reads from: the MCP server, the status line and the bank."""

import json
from contextlib import suppress

import click

from memdesk.agents.identity import DEFAULT_AGENT, Agent, agent_caller
from memdesk.cli.shell import Shell, json_option


@click.command()
@click.option("--agent", default=DEFAULT_AGENT, show_default=True, metavar="ID", help="Whose private records it sees.")
@click.option("--workflow", metavar="ID", help="Put on what it writes, and narrows its searches.")
@click.pass_obj
def mcp_command(shell: Shell, agent: str, workflow: str | None) -> None:
    """`memdesk init` registers it with Claude Code. The project is CLAUDE_PROJECT_DIR, or else the current folder.

    Example: memdesk mcp --agent reviewer
    """
    identity = Agent(id=agent, workflow_id=workflow)
    from memdesk.agents.server import serve_stdio

    serve_stdio(
        agent_caller(shell.caller.env, shell.caller.path(shell.caller.env.get("CLAUDE_PROJECT_DIR", "."))), identity
    )


@click.command()
@json_option
@click.pass_obj
def statusline_command(shell: Shell, as_json: bool) -> None:
    """It reads Claude Code's status JSON on standard input, and prints how many records are in the session's context
    and how many of the project's candidates are pending. Where memdesk is off or failing, it prints nothing.

    Example: memdesk statusline
    """
    with suppress(Exception):  # The hooks meet the same fault, and report it.
        recalled, pending = _counts(shell)
        if as_json:
            shell.json({"recalled": recalled, "pending": pending})
        else:
            shell.say(f"recalled {recalled} · {pending} pending")


@click.command()
@json_option
@click.pass_obj
def bank_command(shell: Shell, as_json: bool) -> None:
    """It adds the missing files of .claude/memory/, which are injected whenever a session starts or is compacted.
    A file named .disabled in that folder turns the bank off.

    Example: memdesk bank
    """
    from memdesk.claude.bank import FOLDER, create_bank

    desk = shell.desk
    desk.require_on()
    made, folder = create_bank(desk.caller, desk.checkout.root), desk.checkout.root / FOLDER
    if as_json:
        shell.json({"folder": str(folder), "created": made})
    else:
        shell.say(f"Created {', '.join(made)} in {folder}." if made else f"The bank is already in {folder}.")


def _counts(shell: Shell) -> tuple[int, int]:
    from memdesk.queue import candidates, servings, sessions

    folder, id = None, shell.caller.session
    with suppress(ValueError, AttributeError):  # Without a status, the current folder's count is still of use.
        status = json.loads(b"" if shell.interactive else shell.stdin.read())
        id = str(status.get("session_id"))
        folder = status.get("workspace", {}).get("project_dir") or status.get("cwd")
    desk = shell.desk.at(shell.caller.path(folder or "."))
    project = desk.project.id
    with desk.queue.read() as db:
        session = sessions.get(db, id or "")
        recalled = servings.served_to(db, session.id, str(session.epoch)) if session else ()
        return len(recalled), candidates.count_pending(db, project=project)
