"""Telling a store's other users which keys a project had before it gained or changed its remote.

Its records keep the key that they were stored under, since a teammate may still have the old remote. So an archived
record, which is never recalled, is stored under the current key and names the earlier one. Other machines adopt it.
"""

from dataclasses import replace

from memdesk.model.records import Record, Scope, Visibility, new_id
from memdesk.search.sync import IndexedStore
from memdesk.state import key_values, projects
from memdesk.state.database import Queue
from memdesk.workspace import Workspace

_NOTICE = Record(
    title="An earlier key of this project",
    body="This repository has gained or changed its remote. With this record, memdesk on other machines also finds "
    "the records from before, whose key is in `links`.",
    kind="project",
    tags=("memdesk-earlier-key",),
    status="archived",
)


def share_keys(queue: Queue, indexed: IndexedStore, workspace: Workspace) -> None:
    """Adopt the earlier keys that others have announced, and announce our own. The index must be up to date."""
    if indexed.store.identity == "sqlite":
        return
    index, project = indexed.index, workspace.project
    here = Scope(projects=frozenset({project.key}), everywhere=False, owner=True)
    notices = index.records(replace(here, statuses=frozenset({"archived"}), tags=frozenset(_NOTICE.tags)))
    # Adopt each key only once, so that `projects --unlink` is not undone.
    marks = {key: f"earlier key {key} of {project.id}" for notice in notices for key in notice.links}
    if new := [key for key, mark in marks.items() if not key_values.get(queue, mark, 0)]:
        projects.add_former_keys(queue, project.id, new)
        for key in new:
            key_values.put(queue, marks[key], True)

    announced = {(key, notice.visibility) for notice in notices for key in notice.links}
    for key in projects.current_keys(queue).keys() & project.keys:
        old = replace(here, projects=frozenset({key}))
        visibility: Visibility = "team" if index.count(replace(old, visibilities=frozenset({"team"}))) else "private"
        if announced.isdisjoint({(key, "team"), (key, visibility)}) and index.count(old):
            notice = replace(_NOTICE, id=new_id(), links=(key,), project=project.key, visibility=visibility)
            indexed.written([indexed.store.create(notice)])
