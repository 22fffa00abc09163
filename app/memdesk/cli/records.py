"""Commands that search, list, show, change and forget records."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import click
from msgspec import to_builtins

from memdesk.api import requests, worth
from memdesk.api.results import Decision
from memdesk.cli.commands import MAX_SERVICE_RESULTS
from memdesk.cli.invocation import Invocation, all_option, command, json_option
from memdesk.cli.masking import decide_to_keep, keep_option
from memdesk.cli.notes import say_similar
from memdesk.cli.options import distinct_texts, kind_option, parse_kinds, parse_time, split_commas, trigger_options
from memdesk.config.zones import local_day
from memdesk.model.errors import MemdeskError
from memdesk.model.records import TRIGGERS, VISIBILITIES, LaterTriggers, Record, to_json
from memdesk.model.tidy import similar_json
from memdesk.model.worth import worth_json
from memdesk.redact.redaction import redact_record
from memdesk.text.strings import count, one_line, storable

tags_filter = click.option("--tags", callback=split_commas, help="Only records with all of these, separated by commas.")

_MAX_FORGOTTEN_IN_SERVICE = 1000


def by_author(record: Record) -> str:
    return f"  (by {one_line(record.team_author, 60)})" if record.team_author else ""


@command
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 10_000), default=10, show_default=True, metavar="N")
@click.option(
    "--type", "--kind", "kinds", callback=parse_kinds, help="A kind, or knowledge, projects, sessions or fixes."
)
@tags_filter
@all_option
@json_option
def search_command(cli: Invocation, /, query: Sequence[str], tags: Sequence[str], widen: bool, **filters: Any) -> None:
    """By keyword and by meaning. Unlike recall, it also shows weak matches.

    Example: memdesk search "webhook retries" --limit 5
    """
    words = storable(cli.read_text(" ".join(query)))
    hits = cli.call(requests.SearchRecords(words, tags=frozenset(tags), widen=widen, **filters))
    if cli.as_json:
        cli.json([to_json(hit.record) | {"score": round(float(hit.score), 4)} for hit in hits])
        return
    for hit in hits:
        cli.list_item(
            f"{hit.score:.2f}  {one_line(hit.record.id)}  {hit.record.kind:<10}", hit.record, by_author(hit.record)
        )
    if not hits:
        cli.say("Nothing was found." + ("" if widen else " --all searches every project."))


@command
@click.argument("kinds", metavar="[TYPE]", required=False, callback=parse_kinds)
@click.option("--recent", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@tags_filter
@click.option("--archived", is_flag=True, help="Archived and superseded records instead.")
@all_option
@json_option
def list_command(cli: Invocation, /, recent: int | None, tags: Sequence[str], **filters: Any) -> None:
    """TYPE is a kind, or one of knowledge, projects, sessions and fixes.

    Example: memdesk list fixes --recent 5
    """
    max_results = cli.service_limit(MAX_SERVICE_RESULTS)
    found = cli.call(requests.ListRecords(recent, tags=frozenset(tags), max_results=max_results, **filters))
    if cli.as_json:
        cli.json([to_json(record) for record in found])
    elif found:
        cli.table(
            ("id", "kind", "created", "title"),
            ((r.id, r.kind, local_day(cli.caller, r.created_at), r.title + by_author(r)) for r in found),
        )
    else:
        cli.say("There are no such records. `memdesk remember TEXT` stores one.")


@command
@click.argument("reference", metavar="ID")
@json_option
def show_command(cli: Invocation, reference: str) -> None:
    """ID may be the start of an id, or a title.

    Example: memdesk show m3f9a
    """
    found = cli.call(requests.ShowRecord(reference))
    record, history, gone = found.record, found.history, list(found.gone)
    later = cli.call(requests.GetLaterTriggers(record.id))
    observed = cli.call(worth.RecordWorth(record.id))
    if cli.as_json:
        more = {"history": [to_json(old) for old in history], "gone": gone, "later_triggers": to_builtins(later)}
        cli.json(to_json(record) | more | {"worth": worth_json(observed)})
        return
    facts = to_json(record) | {"project": found.project_name}
    cli.say(one_line(record.title), bold=True)
    cli.say(f"\n{record.body}\n")
    for name, value in (facts | {"gone from the repository": gone}).items():
        if value and name not in ("title", "body", *TRIGGERS):
            text = ", ".join(value) if isinstance(value, tuple | list) else str(value)
            cli.say(f"{name}: {one_line(text)}", dim=True)
    _list_triggers(cli, record, later)
    for line in (*(f"{one.topic}: {one.summary}" for one in observed.figures), *observed.notes):
        cli.say(line, dim=True)
    for old in history:
        version = f"version {old.version}" + (f" of {one_line(old.id)}" if old.id != record.id else "")
        cli.say(f"{version}, {local_day(cli.caller, old.updated_at)}: {one_line(old.body, 100)}", dim=True)
    if "history" not in found.abilities:
        cli.say(f"The {found.store} store keeps no earlier versions.", dim=True)


@command
@all_option
@json_option
def stats_command(cli: Invocation, widen: bool) -> None:
    """Example: memdesk stats --all"""
    found = cli.call(requests.CountFacets(widen))
    by_name = Counter[str]()
    for key, number in found.projects:
        by_name[found.project_names.get(key or "", key or "every project")] += number
    groups = {"kinds": found.kinds, "projects": by_name.most_common(), "tags": found.tags[:20]}
    if cli.as_json:
        totals = {"store": found.store, "records": by_name.total(), "pending": found.pending}
        cli.json(totals | {name: dict(group) for name, group in groups.items()})
        return
    cli.say(f"{count(by_name.total(), 'record')} in {found.store}, {found.pending:,} pending")
    for name, group in groups.items():
        if group:
            cli.say(f"{name:<9} {', '.join(f'{one_line(key)} {number:,}' for key, number in group)}")


@command
@click.argument("reference", metavar="ID")
@click.option("--title")
@click.option("--body", help="The new text, or `-` for standard input.")
@kind_option()
@click.option("--tags", help="All its tags, separated by commas.")
@click.option("--files", help="All its files, separated by commas.")
@click.option("--links", help="Ids or titles of related records, separated by commas.")
@click.option("--visibility", type=click.Choice(VISIBILITIES))
@click.option("--pin/--unpin", "pinned", default=None, help="A pinned record is injected at every session's start.")
@trigger_options
@click.option(
    "--drop", multiple=True, callback=distinct_texts, help="Remove this cue, file, command or error. Repeatable."
)
@click.option(
    "--clear-triggers", is_flag=True, help="Remove all its cues, files, commands and errors, before adding any."
)
@click.option("--guard/--no-guard", default=None, help="A guard holds a matching command back once.")
@click.option("--global/--here", "everywhere", default=None, help="Apply it to every project, or to this one.")
@click.option("--project", metavar="NAME", help="Move it to that project.")
@click.option("--restore", is_flag=True, help="Make an archived or superseded record active again.")
@keep_option
@json_option
def edit_command(
    cli: Invocation, /, reference: str, everywhere: bool | None, restore: bool, keep: bool, **given: Any
) -> None:
    """With no option, it opens the text in $EDITOR. `memdesk undo` takes the change back.

    Example: memdesk edit m3f9a --pin --tags deploy,ci
    """
    if everywhere is not None and given["project"] is not None:
        raise click.UsageError("Give --project, or one of --global and --here, not both.")
    added = {name: given.pop(name) for name in ("cues", "commands", "errors")}
    dropped, clear = given.pop("drop"), given.pop("clear_triggers")
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    changes |= {name: split_commas(None, None, changes[name]) for name in ("tags", "files", "links") if name in changes}
    changes |= {name: storable(cli.read_text(changes[name])).strip() for name in ("title", "body") if name in changes}
    if any(added.values()) or dropped or clear:
        changes = _edited_triggers(cli, reference, added, dropped, clear=clear) | changes
    if changes or restore or everywhere is not None:
        cli.workspace.require_reviewer()
        keep = decide_to_keep(cli, keep, changes, cli.call(requests.GetRecord(reference)))
        request = requests.ChangeRecord(reference, everywhere=everywhere, restore=restore, keep=keep, **changes)
        record, changed = cli.call(request)
    else:
        record, changed = _edit_in_editor(cli, reference, keep)
    similar = changed[0].similar if changed else []
    said = f"Saved {record.id} and read it back." if changed else "Nothing was changed."
    cli.output(to_json(record) | similar_json(similar), said)
    say_similar(cli, similar)
    team = cli.client.runtime.team(cli.workspace) if changed and record.visibility == "team" else None
    if team and team.repository == cli.workspace.main != cli.workspace.root:
        cli.warn(f"Its note is in the main checkout, under {team.folder}. Commit it there.")
    if not cli.as_json and not changes.keys().isdisjoint((*TRIGGERS, "guard")):
        _list_triggers(cli, record)


@command
@click.argument("references", metavar="[ID]...", nargs=-1)
@click.option("--project", metavar="NAME", help="Every record of that project; `.` is this one.")
@click.option("--before", callback=parse_time, metavar="DATE", help="Records created before then.")
@click.option("--since", callback=parse_time, metavar="DATE", help="Records created then or later.")
@click.option("--purge", is_flag=True, help="Erase them, with their versions, evidence and backups. There is no undo.")
@click.option("--yes", is_flag=True, help="Do not ask before a purge.")
@click.option("--dry-run", is_flag=True, help="List them, and change nothing.")
@all_option
@json_option
def forget_command(cli: Invocation, /, purge: bool, yes: bool, dry_run: bool, **selection: Any) -> None:
    """Without --purge they are archived, and `memdesk undo` brings them back.
    --before and --since choose among this project's records.

    Example: memdesk forget --before 2026-01-01 --dry-run
    """
    request = requests.PlanForget(purge=purge, max_results=cli.service_limit(_MAX_FORGOTTEN_IN_SERVICE), **selection)
    if bool(request.references) == bool(request.project or request.before is not None or request.since is not None):
        raise click.UsageError("Name records by id, or choose them with --project, --before or --since.")
    if purge:
        cli.run_locally()
    plan = cli.call(request)
    what = count(len(plan.records), "record")
    if plan.candidates:
        what += f", {count(plan.candidates, 'candidate')}"
    what = ", ".join([what, *plan.backups])
    if (plan.records or plan.candidates) and not dry_run:
        if purge and not yes and cli.interactive:
            click.confirm(f"Erase {what} for good?", abort=True)
        elif purge and not yes and not request.references:
            raise MemdeskError(f"That would erase {what} for good. Add --yes to go ahead, or --dry-run to list them.")
        cli.call(requests.Forget(plan, purge))
    if cli.as_json:
        facts = {"records": [record.id for record in plan.records], "purged": purge, "dry_run": dry_run}
        cli.json(facts | {"candidates": plan.candidates, "backups": plan.backups} if purge else facts)
    elif dry_run:
        if plan.records:
            cli.table(("id", "title"), ((record.id, record.title) for record in plan.records))
        cli.say(f"Would {'erase' if purge else 'archive'} {what}.")
    elif purge:
        cli.say(f"Erased {what}. Your agents' own transcripts, your exports and your documents were not touched.")
    else:
        cli.say(f"Archived {what}. `memdesk undo` takes that back." if plan.records else f"Archived {what}.")


def _list_triggers(cli: Invocation, record: Record, later: LaterTriggers | None = None) -> None:
    """Print a line for each trigger, since one may hold a comma."""
    for name in TRIGGERS:
        note = " (from a model)" if later else " (held back once)" if name == "commands" and record.guard else ""
        for text in getattr(later or record, name):
            cli.say(f"{name.removesuffix('s')}{note}: {one_line(text, 300)}", dim=True)
    if later and later.suggests_pin and not record.pinned:
        cli.say(f"A model suggests a pin. The user can set it: memdesk edit {one_line(record.id)} --pin", dim=True)
    if later and later.suggests_guard and later.commands:
        cli.say(f"A model suggests a guard. The user can set it: memdesk edit {one_line(record.id)} --guard", dim=True)


def _edited_triggers(
    cli: Invocation, reference: str, added: Mapping[str, Sequence[str]], dropped: Sequence[str], *, clear: bool
) -> dict[str, Any]:
    """Return the record's triggers, or else a model's, with these added and dropped. Case does not matter."""
    record = cli.call(requests.GetRecord(reference))
    present = cli.call(requests.GetLaterTriggers(record.id)) or record
    known = {text.lower() for name in TRIGGERS for text in getattr(present, name)}
    if unknown := [text for text in dropped if text.lower() not in known]:
        raise MemdeskError(f'It has no trigger "{one_line(unknown[0], 60)}". `memdesk show {record.id}` lists them.')
    removed = known if clear else {text.lower() for text in dropped}
    edited = {}
    for name in TRIGGERS:
        kept = [text for text in getattr(present, name) if text.lower() not in removed]
        edited[name] = (*kept, *(text for text in added.get(name, ()) if text.lower() not in map(str.lower, kept)))
    return edited


def _edit_in_editor(cli: Invocation, reference: str, keep: bool) -> tuple[Record, list[Decision]]:
    cli.workspace.require_reviewer()
    before = cli.call(requests.GetRecord(reference))
    cli.run_locally()
    if not cli.interactive and not {"EDITOR", "VISUAL"} & cli.caller.env.keys():
        raise MemdeskError("There is no terminal for an editor. Give the change as an option, such as --body.")
    text = storable(click.edit(f"# {before.title}\n\n{before.body}\n", extension=".md") or "").strip()
    if text.startswith("# "):
        title, _, body = text[2:].partition("\n")
        after = replace(before, title=title.strip(), body=body.strip())
    else:
        after = replace(before, body=text or before.body)
    if after == before:
        return before, []
    try:
        keep = decide_to_keep(cli, keep, {"title": after.title, "body": after.body}, before)
        done = cli.call(requests.EditRecords([(before, after)], keep))
    except (MemdeskError, click.Abort):
        shown = after if cli.interactive else redact_record(after)  # Standard error may go to a log.
        cli.warn(f"This was not saved:\n\n# {shown.title}\n\n{shown.body}\n")
        raise
    return cli.call(requests.GetRecord(before.id)), done
