"""Searching, listing and looking at records."""

from collections import Counter
from collections.abc import Sequence

import click

from memdesk.agents.access import require_recall
from memdesk.cli.commands import LONGEST_SERVED_LIST
from memdesk.cli.options import comma_list, kinds_of_type
from memdesk.cli.shell import Shell, all_option, json_option
from memdesk.model.codec import iso, to_json
from memdesk.model.records import Kind, Record
from memdesk.model.text import count, one_line, storable
from memdesk.queue import candidates, projects
from memdesk.recall.browsing import facets
from memdesk.recall.search import counted, fetch, listed, search
from memdesk.recall.staleness import gone_from

tags_filter = click.option("--tags", callback=comma_list, help="Only records with all of these, separated by commas.")


@click.command()
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 10_000), default=10, show_default=True, metavar="N")
@click.option(
    "--type", "--kind", "kinds", callback=kinds_of_type, help="A kind, or knowledge, projects, sessions or fixes."
)
@tags_filter
@all_option
@json_option
@click.pass_obj
def search_command(
    shell: Shell,
    query: Sequence[str],
    limit: int,
    kinds: frozenset[Kind],
    tags: Sequence[str],
    widen: bool,
    as_json: bool,
) -> None:
    """By keyword and by meaning. Unlike recall, it shows the best that it has, however weak.

    Example: memdesk search "webhook retries" --limit 5
    """
    require_recall(shell.desk)
    scope = shell.desk.scope(widen=widen, kinds=kinds, tags=frozenset(tags))
    hits = search(shell.desk, storable(shell.text(" ".join(query))), scope, limit)
    if as_json:
        shell.json([to_json(hit.record) | {"score": round(float(hit.score), 4)} for hit in hits])
        return
    for hit in hits:
        shell.entry(f"{hit.score:.2f}  {one_line(hit.record.id)}  {hit.record.kind:<10}", hit.record)
    if not hits:
        shell.say("Nothing was found." + ("" if widen else " --all searches every project."))


@click.command()
@click.argument("kinds", metavar="[TYPE]", required=False, callback=kinds_of_type)
@click.option("--recent", type=click.IntRange(1), metavar="N", help="Only the newest N.")
@tags_filter
@click.option("--archived", is_flag=True, help="Archived and superseded records instead.")
@all_option
@json_option
@click.pass_obj
def list_command(
    shell: Shell,
    kinds: frozenset[Kind],
    recent: int | None,
    tags: Sequence[str],
    archived: bool,
    widen: bool,
    as_json: bool,
) -> None:
    """TYPE is a kind, or one of knowledge, projects, sessions and fixes.

    Example: memdesk list fixes --recent 5
    """
    require_recall(shell.desk)
    statuses = frozenset({"archived", "superseded"} if archived else {"active"})
    scope = shell.desk.scope(widen=widen, kinds=kinds, tags=frozenset(tags), statuses=statuses)
    if (recent or counted(shell.desk, scope)) > LONGEST_SERVED_LIST:
        shell.need_terminal()
    found = listed(shell.desk, scope, recent)
    if as_json:
        shell.json([to_json(record) for record in found])
    elif found:
        shell.table(
            ("id", "kind", "created", "title"), ((r.id, r.kind, iso(r.created_at)[:10], r.title) for r in found)
        )
    else:
        shell.say("There are no such records. `memdesk remember TEXT` stores one.")


@click.command()
@click.argument("reference", metavar="ID")
@json_option
@click.pass_obj
def show_command(shell: Shell, reference: str, as_json: bool) -> None:
    """ID may be the start of an id, or a title.

    Example: memdesk show m3f9a
    """
    desk = shell.desk
    record = find_record(shell, reference)
    history = desk.store.history(record.id)
    gone = [] if desk.rule.off else gone_from(desk, [record]).get(record.id, [])
    if as_json:
        shell.json(to_json(record) | {"history": [to_json(old) for old in history], "gone": gone})
        return
    facts = to_json(record) | {
        "project": _project_names(shell).get(record.project or "", record.project or "every project")
    }
    shell.say(one_line(record.title), bold=True)
    shell.say(f"\n{record.body}\n")
    for name, value in (facts | {"gone from the repository": gone}).items():
        if value and name not in ("title", "body"):
            shell.say(
                f"{name}: {one_line(', '.join(value) if isinstance(value, tuple | list) else str(value))}", dim=True
            )
    for old in history:
        shell.say(f"version {old.version}, {iso(old.updated_at)[:10]}: {one_line(old.body, 100)}", dim=True)
    if "history" not in desk.store.abilities:
        shell.say(f"The {desk.store.name} store keeps no earlier versions.", dim=True)


@click.command()
@all_option
@json_option
@click.pass_obj
def stats_command(shell: Shell, widen: bool, as_json: bool) -> None:
    """Example: memdesk stats --all"""
    desk = shell.desk
    names = _project_names(shell)
    kinds, tags, keys = facets(desk, desk.scope(widen=widen))
    homes = Counter[str]()
    for key, number in keys.items():
        homes[names.get(key or "", key or "every project")] += number
    project = None if widen else desk.project.id
    with desk.queue.read() as db:
        pending = candidates.count_pending(db, project=project)
    groups = {"kinds": kinds.most_common(), "projects": homes.most_common(), "tags": tags.most_common(20)}
    if as_json:
        totals = {"store": desk.store.name, "records": kinds.total(), "pending": pending}
        shell.json(totals | {name: dict(group) for name, group in groups.items()})
        return
    shell.say(f"{count(kinds.total(), 'record')} in {desk.store.name}, {pending:,} pending")
    for name, group in groups.items():
        if group:
            shell.say(f"{name:<9} {', '.join(f'{one_line(key)} {number:,}' for key, number in group)}")


def find_record(shell: Shell, reference: str) -> Record:
    """A person may name any project's record. An agent stays within its own."""
    require_recall(desk := shell.desk)
    return fetch(desk, reference, desk.scope(widen=desk.actor == "person", statuses=frozenset()))


def _project_names(shell: Shell) -> dict[str, str]:
    with shell.desk.queue.read() as db:
        return projects.names(db)
