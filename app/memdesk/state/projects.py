"""Projects and the aliases by which they are known.

An alias leads a checkout to one project: it is a remote, a root commit, a path or the project's id. A former key leads
nowhere, since another repository may have it by now, but the records that carry it are still the project's.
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
from memdesk.repo.checkout import PLACE, Checkout
from memdesk.state import project_backup
from memdesk.state.database import Queue, reads
from memdesk.state.tables import aliases, candidates, former_keys, projects, sessions

_OWNER = select(projects).join(aliases, aliases.c.project == projects.c.id).where(aliases.c.alias == bindparam("alias"))
_KNOWN = (
    select(aliases.c.alias)
    .where(aliases.c.project == bindparam("project"))
    .union_all(select(former_keys.c.key).where(former_keys.c.project == bindparam("project")))
)


@reads
def find(db: Connection, checkout: Checkout) -> Project | None:
    """The checkout's project, unless there is something about it for `register` to write down."""
    row = _owner(db, checkout.key or checkout.place)
    if row is None or (checkout.head is None) != (row.head is None):
        return None
    project, known = _project(db, row)
    return replace(project, key=checkout.key or row.key) if checkout.place in known and project.main.exists() else None


def _register(db: Connection, checkout: Checkout, has_commit: Callable[[str], bool]) -> Project:
    """When a checkout's remote changes, its memory goes with it, unless another checkout still has the old remote."""
    keyed = _owner(db, checkout.key) if checkout.key else None
    placed = _owner(db, checkout.place)
    if placed and placed.head and not has_commit(placed.head) and not _git_was_silent(checkout):
        placed = None
    inherited: set[str] = set()
    if placed and checkout.key and (keyed is None or keyed.id != placed.id):
        if _lives_elsewhere(db, placed, checkout):
            inherited = {key for key in _project(db, placed)[0].keys if key.startswith(("local:", "commit:"))}
            placed = None
        else:
            db.execute(aliases.delete().where(aliases.c.alias == placed.key))
            inherited = {placed.key}
            if keyed:
                _merge(db, placed.id, keyed.id)
    row = keyed or placed
    key = checkout.key or (row.key if row else _unused(db, f"local:{checkout.main.name}-{_digest(checkout.main)}"))
    id = row.id if row else _unused(db, f"project:{_digest(key)}")
    main = row.main if row and _owner(db, PLACE + row.main) == row and Path(row.main).exists() else str(checkout.main)
    name = Path(main).name or main if key.startswith(("local:", "commit:", "path:")) else key.rpartition("/")[2]
    fields = {"name": name, "key": key, "main": main, "head": checkout.head}
    db.execute(insert(projects).values(id=id, **fields).on_conflict_do_update(set_=fields))
    for alias in {id, key, checkout.place}:
        db.execute(insert(aliases).values(alias=alias, project=id).on_conflict_do_update(set_={"project": id}))
    _add_former(db, id, inherited)
    return _project(db, _owner(db, id))[0]


@reads
def get(db: Connection, key: str) -> Project | None:
    """By its id, or by any key that its records carry."""
    row = _owner(db, key) or _owner(db, db.scalar(select(former_keys.c.project).where(former_keys.c.key == key)) or "")
    return _project(db, row)[0] if row else None


@reads
def named(db: Connection, name: str) -> Project:
    rows = db.execute(select(projects).where(or_(projects.c.name == name, projects.c.key == name))).all()
    if len(rows) != 1:
        choice = ", ".join(row.key for row in rows)
        raise MemdeskError(
            f"Several projects are called {name}. Give one of their keys: {choice}."
            if rows
            else f"No project is called {name}. `memdesk projects` lists them."
        )
    return _project(db, rows[0])[0]


@reads
def every(db: Connection) -> list[Project]:
    return [_project(db, row)[0] for row in db.execute(select(projects).order_by(projects.c.name)).all()]


@reads
def names(db: Connection) -> dict[str, str]:
    """The name for each project id and key."""
    return {
        key: name
        for column in (former_keys.c.key, aliases.c.alias)
        for key, name in db.execute(select(column, projects.c.name).where(column.table.c.project == projects.c.id))
    }


def _merge(db: Connection, source: str, target: str) -> None:
    """Make two projects one."""
    db.execute(aliases.delete().where(aliases.c.alias == source))
    for table in (aliases, former_keys, sessions, candidates):
        db.execute(table.update().prefix_with("OR REPLACE").where(table.c.project == source).values(project=target))
    db.execute(projects.delete().where(projects.c.id == source))


def unlink(queue: Queue, project: Project, checkout: Checkout, key: str) -> None:
    """Stop reading the records of one key. The project's other checkouts are registered again when next used."""
    if key not in project.keys - {project.key, project.id}:
        raise MemdeskError(f"This project has no other key {key}. `memdesk projects` lists its keys.")
    others = aliases.c.alias.startswith(PLACE) & (aliases.c.alias != checkout.place)
    with _changing(queue) as db:
        db.execute(aliases.delete().where(aliases.c.project == project.id, others | (aliases.c.alias == key)))
        db.execute(former_keys.delete().where(former_keys.c.project == project.id, former_keys.c.key == key))
        db.execute(
            projects.update().where(projects.c.id == project.id).values(key=project.key, main=str(checkout.main))
        )


def add_former_keys(queue: Queue, project: str, keys: Collection[str]) -> None:
    """Read the records of these keys too. A key that another project on this machine has is skipped."""
    with _changing(queue) as db:
        _add_former(db, project, [key for key in keys if get(db, key) is None])


@reads
def current_keys(db: Connection) -> dict[str, str]:
    """Map each key that a project has given up to the key that the project has now."""
    given_up = former_keys.c.key.not_in(select(aliases.c.alias))
    query = select(former_keys.c.key, projects.c.key).where(former_keys.c.project == projects.c.id, given_up)
    return {row[0]: row[1] for row in db.execute(query)}


@contextmanager
def _changing(queue: Queue) -> Iterator[Connection]:
    with queue.write() as db:
        yield db
        project_backup.save(db, queue.path.parent)


def _git_was_silent(checkout: Checkout) -> bool:
    """Git could not say what this repository is, so the folder keeps the project that it had."""
    return not checkout.is_git and (checkout.root / ".git").exists()


def _lives_elsewhere(db: Connection, row: Row[Any], checkout: Checkout) -> bool:
    """If so, and this was its main checkout, another takes that part."""
    places = (alias.removeprefix(PLACE) for alias in _project(db, row)[1] if alias.startswith(PLACE))
    others = sorted(place for place in places if place != str(checkout.main) and Path(place).exists())
    if others and row.main == str(checkout.main):
        db.execute(projects.update().where(projects.c.id == row.id).values(main=others[0]))
    return bool(others)


def _add_former(db: Connection, project: str, keys: Collection[str]) -> None:
    for key in keys:
        db.execute(former_keys.insert().prefix_with("OR IGNORE"), {"project": project, "key": key})


def _digest(value: object) -> str:
    return hashlib.sha256(str(value).encode()).hexdigest()[:10]


def _unused(db: Connection, key: str) -> str:
    """Keys are derived where they can be, so that a new queue finds the same records."""
    return f"{key}-{secrets.token_hex(2)}" if get(db, key) else key


def _owner(db: Connection, alias: str) -> Any:
    return db.execute(_OWNER, {"alias": alias}).first()


def _project(db: Connection, row: Row[Any]) -> tuple[Project, set[str]]:
    known = set(db.scalars(_KNOWN, {"project": row.id}))
    keys = frozenset(alias for alias in known if not alias.startswith(PLACE))
    return Project(id=row.id, name=row.name, key=row.key, keys=keys, main=Path(row.main)), known


@reads
def at_place(db: Connection, place: str) -> Project | None:
    """Return the project that was last registered at a checkout's path. This needs no git process."""
    row = _owner(db, place)
    return _project(db, row)[0] if row else None


def register(queue: Queue, checkout: Checkout, has_commit: Callable[[str], bool]) -> Project:
    """Give the checkout a project: the one with its key, else the one that was at its path, else a new one."""
    with _changing(queue) as db:
        return _register(db, checkout, has_commit)


def link(queue: Queue, name: str, target: str) -> None:
    """Merge the project called `name` into the project with the id `target`."""
    with _changing(queue) as db:
        if (source := named(db, name).id) != target:
            _merge(db, source, target)
