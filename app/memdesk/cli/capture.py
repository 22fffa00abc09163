"""Capturing by hand: known sessions, and past transcripts."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import click

from memdesk.api import requests
from memdesk.capture import backfill
from memdesk.capture.background import list_uncaptured
from memdesk.cli.invocation import Invocation, all_option, command, json_option, progress_bar
from memdesk.cli.options import parse_time
from memdesk.model.activity import Capture
from memdesk.model.errors import MemdeskError
from memdesk.text.strings import count


@command
@click.argument("session", required=False)
@all_option
@json_option
def distill_command(cli: Invocation, session: str | None, widen: bool) -> None:
    """SESSION may be the start of an id; without one, all of this project's. It returns when done, and retries what
    failed before.

    Example: memdesk distill 7172bd20
    """
    workspace = cli.workspace
    cli.call(requests.DrainSpool())
    if session is None:
        chosen = list_uncaptured(cli.client.runtime, workspace, project=None if widen else workspace.project.id)[::-1]
    else:
        chosen = [session]
    with progress_bar(cli, "Distilling") as show:

        def distill_one(id: str, number: int) -> list[Capture]:
            show(number, len(chosen))
            return cli.call(requests.Distill(id))

        done = backfill.distill_each(cli.client.runtime, chosen, distill_one, cli.warn)
    if not workspace.rule.capture:
        cli.warn("Capture is off or paused here. `memdesk resume` ends a pause.")
    _print_totals(cli, done)


@command
@click.option("--project", metavar="NAME", help="Another project than this one.")
@all_option
@click.option(
    "--since", callback=parse_time, metavar="WHEN", help="Sessions begun from then: a date, or an age such as 2w."
)
@click.option("--until", callback=parse_time, metavar="WHEN", help="Sessions begun before then.")
@click.option("--dry-run", is_flag=True, help="Only estimate.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@json_option
def backfill_command(
    cli: Invocation, /, project: str | None, widen: bool, dry_run: bool, yes: bool, **period: Any
) -> None:
    """The cost is estimated first. If you stop it, the next run goes on from there. The daily budget applies.

    Example: memdesk backfill --since 4w --dry-run
    """
    workspace = cli.workspace
    if project is not None and widen:
        raise click.UsageError("Give --project or --all, not both.")
    if project is not None:
        project = cli.call(requests.FindProject(project)).id
    elif not widen:
        project = workspace.project.id
    found = backfill.past_sessions(cli.client.runtime, workspace, project, period["since"], period["until"])
    estimates = []
    with progress_bar(cli, "Estimating") as show:
        for past in found:
            estimates.append(backfill.estimate(past))
            show(len(estimates), len(found))
    calls, cost = sum(one.calls for one in estimates), sum(one.cost for one in estimates)
    total = sum(max(past.size - past.offset, 0) for past in found)
    plan = {"sessions": len(found), "bytes": total, "calls": calls, "estimated_cost": round(cost, 4)}
    dollars = f"and ${cost:.2f}" if cost else "at an unknown price"
    price = f"about {count(calls, 'model call')} {dollars}" if calls else "no model call and no cost"
    if not cli.as_json:
        cli.say(f"{count(len(found), 'session')} to distil, {total / 1e6:.1f} MB: {price}.")
        if cost > (budget := workspace.settings.daily_budget):
            cli.say(f"It stops at the daily budget of ${budget:g}. Run it again on later days.")
    if dry_run or not found:
        if cli.as_json:
            cli.json(plan)
        return
    if not yes and cli.interactive:
        click.confirm("Go on?", default=not calls, abort=True, err=True)
    elif not yes and calls:
        raise MemdeskError(f"This would take {price}. Add --yes to go on.")
    _print_totals(cli, _backfill(cli, found, total), plan)


def _backfill(cli: Invocation, found: Sequence[backfill.PastTranscript], total: int) -> list[Capture]:
    before = list(accumulate((past.size - past.offset for past in found), initial=0))
    with progress_bar(cli, "Distilling, kB") as show:

        def distill_one(past: backfill.PastTranscript, number: int) -> list[Capture]:
            start = before[number] - past.offset
            return backfill.distill_past(cli.client.runtime, past, lambda at: show((start + at) // 1000, total // 1000))

        return backfill.distill_each(cli.client.runtime, found, distill_one, cli.warn)


def _print_totals(cli: Invocation, done: Sequence[Capture], plan: dict[str, float] | None = None) -> None:
    totals = {name: sum(getattr(one, name) for one in done) for name in ("characters", "proposed", "folded", "dropped")}
    text = (
        f"{count(totals['proposed'], 'candidate')} proposed, {totals['folded']:,} folded into earlier ones, "
        f"{totals['dropped']:,} dropped."
    )
    if totals["proposed"]:
        text += " Review them with `memdesk`."
    cli.output((plan or {}) | totals, text if done else "Nothing new to distil.")
