"""The `report` command, which uses the same queries as the console's dashboards."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict

import click

from memdesk.api import requests, worth
from memdesk.cli.invocation import Invocation, all_option, command, json_option
from memdesk.cli.settings import settings_in_force
from memdesk.cli.worth import print_worth
from memdesk.model.errors import MemdeskError
from memdesk.model.records import format_iso
from memdesk.model.session_ids import short_id
from memdesk.model.worth import Worth, worth_json
from memdesk.text.json_values import Json
from memdesk.text.strings import age, count

_MAX_ROWS = 50
_MAX_FIGURES = 3
_MAX_SESSIONS_IN_SERVICE = 100
_COUNTERS = ("prompts", "injections", "hits", "nudges")


@command
@click.option("--worth", "helps", is_flag=True, help="What past sessions show about whether memdesk helps.")
@click.option("--served", is_flag=True, help="How often each record was given to an agent.")
@click.option("--sessions", is_flag=True, help="Each session's activity.")
@click.option("--compare", is_flag=True, help="Where the queue and the store disagree.")
@all_option
@json_option
def report_command(cli: Invocation, helps: bool, served: bool, sessions: bool, compare: bool, widen: bool) -> None:
    """Spend and faults are those of all projects. A table shows its first 50 rows, and --json has them all.

    Example: memdesk report --served
    """
    cli.call(requests.DrainSpool())
    views: dict[str, tuple[bool, Callable[[Invocation, bool], object]]]
    views = {"served": (served, _served), "sessions": (sessions, _sessions), "compare": (compare, _compare)}
    views["worth"] = helps, _worth
    chosen = {name: view for name, (wanted, view) in views.items() if wanted} or {"overview": _overview}
    data = {name: view(cli, widen) for name, view in chosen.items()}
    if cli.as_json:
        cli.json(data if len(data) > 1 else next(iter(data.values())))


def _overview(cli: Invocation, widen: bool) -> Json:
    found, now, settings = cli.call(requests.ReportOverview(widen)), cli.now(), cli.workspace.settings
    observed = _observe(cli, widen)
    known, verdicts, pending = found.sessions, found.verdicts, found.pending
    today, all_time, faults = found.today, found.all_time, found.faults
    recall = {name: sum(getattr(one.session, name) for one in known) for name in ("prompts", "injections", "hits")}
    proposed = sum(sum(one.outcomes.values()) for one in known)
    undistilled = [one.undistilled for one in known if one.undistilled]
    in_force = settings_in_force(cli)
    if not cli.as_json:
        changed = [
            f"{key} = {json.dumps(one['value'], ensure_ascii=False)} ({one['source']})"
            for key, one in in_force.items()
            if one["source"] != "default"
        ]
        by_actor = [
            f"{actor}: {', '.join(f'{n:,} {what}' for what, n in counts.items())}" for actor, counts in verdicts.items()
        ]
        cap = f"after offers on {count(settings.orphan_cap_days, 'day')}" if settings.orphan_cap else "off"
        lines = {
            "Recall": [", ".join(count(number, name[:-1]) for name, number in recall.items())],
            "Capture": [f"{count(proposed, 'candidate')} from {count(len(known), 'session')}, {pending:,} pending"],
            "Undistilled": [
                f"{math.ceil(sum(undistilled) / 1000):,} KB of transcript in {count(len(undistilled), 'session')}"
            ],
            "Dispositions": by_actor or ["none yet"],
            "Orphan cap": [cap],
            "Spend": [
                f"${today['spend']:.2f} of ${settings.daily_budget:.2f} today",
                f"${all_time['spend']:.2f} in all, for {count(all_time['calls'], 'model call')}",
            ],
            "Faults": [f"{f.area}, {age(now - f.at)}: {f.message}" for f in faults] or ["none"],
            "Settings": changed or ["all at their defaults"],
        }
        for heading, rows in lines.items():
            cli.say("\n".join(f"{'' if place else heading:<14}{row}" for place, row in enumerate(rows)))
        print_worth(cli, observed, limit=_MAX_FIGURES)
        if observed.figures:
            cli.say("\n`memdesk report --worth` lists them all, with the sessions behind each.", dim=True)
    return {
        "recall": recall,
        "capture": {"sessions": len(known), "candidates": proposed, "pending": pending},
        "undistilled": {"bytes": sum(undistilled), "sessions": len(undistilled)},
        "dispositions": verdicts,
        "spend": {"today": today["spend"], "budget": settings.daily_budget, "total": all_time["spend"]},
        "today": today,
        "all_time": all_time,
        "faults": [
            asdict(fault) | {"at": format_iso(fault.at), "first_at": format_iso(fault.first_at)} for fault in faults
        ],
        "settings": in_force,
        "worth": worth_json(observed),
    }


def _worth(cli: Invocation, widen: bool) -> Json:
    found = _observe(cli, widen)
    if not cli.as_json:
        print_worth(cli, found, moments=True)
    return worth_json(found)


def _observe(cli: Invocation, widen: bool) -> Worth:
    """A store or a history that cannot be read must not keep the rest of the report from the user."""
    try:
        return cli.call(worth.ReportWorth(widen, cli.service_limit(_MAX_SESSIONS_IN_SERVICE)))
    except MemdeskError as error:
        return Worth(notes=[str(error)])


def _served(cli: Invocation, widen: bool) -> list[Json]:
    rows, now = cli.call(requests.ReportServed(widen)), cli.now()
    if not (rows or cli.as_json):
        cli.say("No record has been served yet.")
    elif not cli.as_json:
        cli.table(
            ("servings", "sessions", "tokens", "helpful", "noise", "last", "id", "title"),
            ((*row[2:7], age(now - row.last_at), row.record, row.title) for row in rows[:_MAX_ROWS]),
        )
    return [{"id": row.record, **row._asdict(), "last_at": format_iso(row.last_at)} for row in rows]


def _sessions(cli: Invocation, widen: bool) -> list[Json]:
    known, now = cli.call(requests.ReportSessions(widen, None if cli.as_json else _MAX_ROWS)), cli.now()
    rows: list[Json] = [
        {"session": one.session.id, "project": one.project_name}
        | {"agent": one.session.host if one.session.transcript else None}
        | {name: getattr(one.session, name) for name in (*_COUNTERS, "spend")}
        | {"candidates": one.outcomes, "undistilled": one.undistilled, "ended": one.session.ended_at is not None}
        | {"idle_seconds": round(now - one.session.seen_at)}
        for one in known
    ]
    if not (rows or cli.as_json):
        cli.say("There has been no session yet.")
    elif not cli.as_json:
        cli.table(
            ("session", "agent", "project", *_COUNTERS, "undistilled", "spend", "active", "candidates"),
            map(_cells, rows),
        )
    return rows


def _cells(session: Json) -> list[object]:
    counters = [session[name] for name in _COUNTERS]
    size, spend = f"{math.ceil(session['undistilled'] / 1000):,} KB", f"${session['spend']:.2f}"
    outcomes = ", ".join(f"{number} {status}" for status, number in session["candidates"].items())
    names = short_id(session["session"]), session["agent"] or "", session["project"]
    return [*names, *counters, size, spend, age(session["idle_seconds"]), outcomes]


def _compare(cli: Invocation, widen: bool) -> list[str]:
    lines = cli.call(requests.CompareQueue())
    if not cli.as_json:
        cli.say("\n".join(lines) or "The queue and the store agree.")
    return lines
