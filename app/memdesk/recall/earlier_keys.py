"""Telling a store's other users which keys a project had before it gained or changed its remote.

Its records keep the key that they were stored under, since a teammate may still have the old remote. So an archived
record, which is never recalled, names the earlier key under the present one, and each home that reads it adopts that.
"""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import select

from memdesk.desk import Desk
from memdesk.model.records import Record, Scope, Visibility, new_id
from memdesk.queue import identities, marks, projects
from memdesk.queue.tables import aliases, former_keys
from memdesk.queue.tables import projects as table
from memdesk.recall.library import index_of, written

_NOTICE = Record(
    title="An earlier key of this project",
    body="This repository has gained or changed its remote. With this record, memdesk on other machines also finds "
    "the records from before, whose key is in `links`.",
    kind="project",
    tags=("memdesk-earlier-key",),
    status="archived",
)


def present_keys(desk: Desk) -> dict[str, str]:
    """For each key that a project has given up: no other machine could connect the two."""
    given_up = former_keys.c.key.not_in(select(aliases.c.alias))
    query = select(former_keys.c.key, table.c.key).where(former_keys.c.project == table.c.id, given_up)
    with desk.queue.read() as db:
        return {row[0]: row[1] for row in db.execute(query)}


def share_keys(desk: Desk) -> None:
    """Call with the index level with the store."""
    if desk.store.name == "sqlite":
        return
    index, project = index_of(desk, model=False), desk.project
    here = Scope(projects=frozenset({project.key}), everywhere=False, owner=True)
    notices = index.records(replace(here, statuses=frozenset({"archived"}), tags=frozenset(_NOTICE.tags)))
    _adopt(desk, notices)
    told = {(key, notice.visibility) for notice in notices for key in notice.links}
    for key in present_keys(desk).keys() & project.keys:
        under = replace(here, projects=frozenset({key}))
        visibility: Visibility = "team" if index.count(replace(under, visibilities=frozenset({"team"}))) else "private"
        if told.isdisjoint({(key, "team"), (key, visibility)}) and index.count(under):
            notice = replace(_NOTICE, id=new_id(), links=(key,), project=project.key, visibility=visibility)
            written(desk, [desk.store.create(notice)])


def _adopt(desk: Desk, notices: Sequence[Record]) -> None:
    """Each key once, so that `projects --unlink` stands, and never the key of another project on this machine."""
    project = desk.project
    named = {key: f"earlier key {key} of {project.id}" for notice in notices for key in notice.links}
    with desk.queue.read() as db:
        new = [key for key, mark in named.items() if not marks.get(db, mark, desk.now())]
    if new:
        with desk.queue.write() as db:
            for key in new:
                marks.put(db, named[key], True)
                if projects.get(db, key) is None:
                    db.execute(former_keys.insert(), {"project": project.id, "key": key})
            identities.save(db, desk.home)
