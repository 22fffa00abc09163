"""Projects and the aliases by which they are known.

An alias maps a checkout to one project: it is a remote, a root commit, a path, one folder at a path, or the project's
id. A former key is not an alias, since another repository may have it by now, but the records stored under it still
belong to the project.
"""

import hashlib
import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, bindparam, or_, select
from sqlalchemy.dialects.sqlite import insert

from memdesk.model.activity import Project
from memdesk.model.errors import MemdeskError
from memdesk.repo.checkout import PATH_PREFIX, Checkout, exact_place
from memdesk.repo.folders import is_mounted
from memdesk.state.database import Queue, back_up_projects, reads
from memdesk.state.tables import aliases, candidates, former_keys, projects, sessions

_BY_ALIAS = (
    select(projects).join(aliases, aliases.c.project == projects.c.id).where(aliases.c.alias == bindparam("alias"))
)
_ALIASES_AND_KEYS = (
    select(aliases.c.alias)
    .where(aliases.c.project == bindparam("project"))
    .union_all(select(former_keys.c.key).where(former_keys.c.project == bindparam("project")))
)


@reads
def find(db: Connection, checkout: Checkout) -> Project | None:
    """Return the checkout's project, or None if the checkout is new or has changed and needs `register`."""
    place = exact_place(checkout.main)
    row = _by_alias(db, checkout.key or place)
    if row is None or (checkout.head is None) != (row.head is None):
        return None
    project, known = _project(db, row)
    return replace(project, key=checkout.key or row.key) if place in known and project.main.exists() else None


def register(queue: Queue, checkout: Checkout, has_commit: Callable[[str], bool]) -> Project:
    """Give the checkout a project: the one with its key, else the one that was at its path, else a new one."""
    with _write_and_back_up(queue) as db:
        return _register(db, checkout, has_commit)


@reads
def get(db: Connection, key: str) -> Project | None:
    """Find a project by its id or by any of its keys, current or former."""
    row = _by_alias(db, key) or _by_alias(
        db, db.scalar(select(former_keys.c.project).where(former_keys.c.key == key)) or ""
    )
    return _project(db, row)[0] if row else None


@reads
def find_by_path(db: Connection, place: str) -> Project | None:
    """Return the project that was last registered at a checkout's path. This needs no git process."""
    row = _by_alias(db, place)
    return _project(db, row)[0] if row else None


@reads
def find_by_name(db: Connection, name: str, besides: str | None = None) -> Project:
    """Find a project by its name or key. The one with the id `besides` counts only if no other fits."""
    rows = db.execute(select(projects).where(or_(projects.c.name == name, projects.c.key == name))).all()
    rows = [row for row in rows if row.id != besides] or rows
    if not rows:
        raise MemdeskError(f"No project is called {name}. `memdesk projects` lists them.")
    if len(rows) > 1:
        keys = ", ".join(row.key for row in rows)
        raise MemdeskError(f"Several projects are called {name}. Give one of their keys: {keys}.")
    return _project(db, rows[0])[0]


@reads
def list_all(db: Connection) -> list[Project]:
    return [_project(db, row)[0] for row in db.execute(select(projects).order_by(projects.c.name)).all()]


@reads
def names(db: Connection) -> dict[str, str]:
    """Map each project id and key to the project's name."""
    return {
        key: name
        for column in (former_keys.c.key, aliases.c.alias)
        for key, name in db.execute(select(column, projects.c.name).where(column.table.c.project == projects.c.id))
    }


def link(queue: Queue, name: str, target: str) -> None:
    """Merge the project called `name` into the project with the id `target`."""
    with _write_and_back_up(queue) as db:
        if (source := find_by_name(db, name, besides=target).id) != target:  # A fork has its origin's name.
            _merge(db, source, target)


def unlink(queue: Queue, project: Project, checkout: Checkout, key: str) -> None:
    """Stop reading the records of one key. The project's other checkouts are registered again when next used."""
    if key not in project.keys - {project.key, project.id}:
        raise MemdeskError(f"This project has no other key {key}. `memdesk projects` lists its keys.")
    own = (checkout.place, exact_place(checkout.main))
    others = aliases.c.alias.startswith(PATH_PREFIX) & aliases.c.alias.not_in(own)
    with _write_and_back_up(queue) as db:
        db.execute(aliases.delete().where(aliases.c.project == project.id, others | (aliases.c.alias == key)))
        db.execute(former_keys.delete().where(former_keys.c.project == project.id, former_keys.c.key == key))
        db.execute(projects.update().filter_by(id=project.id).values(key=project.key, main=str(checkout.main)))


def add_former_keys(queue: Queue, project: str, keys: Collection[str]) -> None:
    """Read the records of these keys too. A key that another project on this machine has is skipped."""
    with _write_and_back_up(queue) as db:
        _insert_former_keys(db, project, [key for key in keys if get(db, key) is None])


@reads
def current_keys(db: Connection) -> dict[str, str]:
    """Map each key that a project has given up to the key that the project has now."""
    is_former = former_keys.c.key.not_in(select(aliases.c.alias))
    query = select(former_keys.c.key, projects.c.key).where(former_keys.c.project == projects.c.id, is_former)
    return {row[0]: row[1] for row in db.execute(query)}


def _register(db: Connection, checkout: Checkout, has_commit: Callable[[str], bool]) -> Project:
    """When a checkout's remote changes, its records follow it, unless another checkout still has the old remote."""
    by_key = _by_alias(db, checkout.key) if checkout.key else None
    by_path = _earlier_project(db, checkout, has_commit)
    inherited: set[str] = set()
    if by_path and checkout.key and (by_key is None or by_key.id != by_path.id):
        if _leave_to_other_checkout(db, by_path, checkout):
            inherited = {key for key in _project(db, by_path)[0].keys if key.startswith(("local:", "commit:"))}
            by_path = None
        else:
            db.execute(aliases.delete().where(aliases.c.alias == by_path.key))
            inherited = {by_path.key}
            if by_key:
                _merge(db, by_path.id, by_key.id)
    row = by_key or by_path
    key = checkout.key or (row.key if row else _make_unique(db, f"local:{checkout.main.name}-{_digest(checkout.main)}"))
    id = row.id if row else _make_unique(db, f"project:{_digest(key)}")
    main = (
        row.main
        if row and _by_alias(db, PATH_PREFIX + row.main) == row and Path(row.main).exists()
        else str(checkout.main)
    )
    name = Path(main).name or main if key.startswith(("local:", "commit:", "path:")) else key.rpartition("/")[2]
    fields = {"name": name, "key": key, "main": main, "head": checkout.head}
    db.execute(insert(projects).values(id=id, **fields).on_conflict_do_update(set_=fields))
    for alias in {id, key, checkout.place, exact_place(checkout.main)}:
        db.execute(insert(aliases).values(alias=alias, project=id).on_conflict_do_update(set_={"project": id}))
    _insert_former_keys(db, id, inherited)
    return _project(db, _by_alias(db, id))[0]


def _earlier_project(db: Connection, checkout: Checkout, has_commit: Callable[[str], bool]) -> Any:
    """Return the project that was at the checkout's path, unless something unrelated is there now."""
    same_folder = _by_alias(db, exact_place(checkout.main))
    row = same_folder or _by_alias(db, checkout.place)
    if row is None:
        return None
    replaced = not same_folder and any(alias.startswith(f"{checkout.place}#") for alias in _project(db, row)[1])
    if replaced and is_mounted(checkout.main):
        return None  # Another container has that project at this path.
    if row.key.startswith("local:"):
        # A plain folder may have been restored from a backup. A repository must have been made in the folder itself.
        return None if checkout.key and (replaced or checkout.is_clone) else row
    if replaced and checkout.key not in (None, row.key) and not row.key.startswith("commit:"):
        return None  # A clone of another remote, which may share commits with the earlier one.
    git_failed = not checkout.is_git and (checkout.root / ".git").exists()
    return row if git_failed or not row.head or has_commit(row.head) else None


def _merge(db: Connection, source: str, target: str) -> None:
    db.execute(aliases.delete().where(aliases.c.alias == source))
    for table in (aliases, former_keys, sessions, candidates):
        db.execute(table.update().prefix_with("OR REPLACE").where(table.c.project == source).values(project=target))
    db.execute(projects.delete().where(projects.c.id == source))


@contextmanager
def _write_and_back_up(queue: Queue) -> Iterator[Connection]:
    with queue.write() as db:
        yield db
        back_up_projects(db, queue.path.parent)


def _leave_to_other_checkout(db: Connection, row: Row[Any], checkout: Checkout) -> bool:
    """Return whether the project has another checkout. If this was the main checkout, that one becomes it."""
    places = (alias.removeprefix(PATH_PREFIX) for alias in _project(db, row)[1] if alias.startswith(PATH_PREFIX))
    others = sorted(place for place in places if place != str(checkout.main) and Path(place).exists())
    if others and row.main == str(checkout.main):
        db.execute(projects.update().where(projects.c.id == row.id).values(main=others[0]))
    return bool(others)


def _insert_former_keys(db: Connection, project: str, keys: Collection[str]) -> None:
    for key in keys:
        db.execute(former_keys.insert().prefix_with("OR IGNORE"), {"project": project, "key": key})


def _digest(value: object) -> str:
    return hashlib.sha256(str(value).encode()).hexdigest()[:10]


def _make_unique(db: Connection, key: str) -> str:
    """Add a random suffix only if the key is taken. Predictable keys let a new queue find the same records."""
    return f"{key}-{secrets.token_hex(2)}" if get(db, key) else key


def _by_alias(db: Connection, alias: str) -> Any:
    return db.execute(_BY_ALIAS, {"alias": alias}).first()


def _project(db: Connection, row: Row[Any]) -> tuple[Project, set[str]]:
    """Return the project, and all its aliases and former keys, including its checkouts' paths."""
    known = set(db.scalars(_ALIASES_AND_KEYS, {"project": row.id}))
    keys = frozenset(alias for alias in known if not alias.startswith(PATH_PREFIX))
    return Project(id=row.id, name=row.name, key=row.key, keys=keys, main=Path(row.main)), known
