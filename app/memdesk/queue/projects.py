"""Projects and the aliases by which they are known."""

import hashlib
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Row, bindparam, or_, select
from sqlalchemy.dialects.sqlite import insert

from memdesk.model.activity import Project
from memdesk.model.errors import MemdeskError
from memdesk.queue.tables import aliases, candidates, projects, sessions
from memdesk.repo.checkout import Checkout

_PLACE = "place:"
"""Starts the alias for a checkout's path. A path can pass to another repository, so no record carries it."""

_OWNER = select(projects).join(aliases, aliases.c.project == projects.c.id).where(aliases.c.alias == bindparam("alias"))
_ALIASES = select(aliases.c.alias).where(aliases.c.project == bindparam("project"))


def find(db: Connection, checkout: Checkout) -> Project | None:
    """The checkout's project, unless there is something about it for `register` to write down."""
    row = _owner(db, checkout.key or _place(checkout))
    if row is None or (checkout.head is None) != (row.head is None):
        return None
    project, known = _project(db, row)
    return project if _place(checkout) in known and project.main.exists() else None


def register(db: Connection, checkout: Checkout, has_commit: Callable[[str], bool]) -> Project:
    """Give the checkout a project: the one with its key, else the one that was at its path, else a new one."""
    keyed = _owner(db, checkout.key) if checkout.key else None
    placed = _owner(db, _place(checkout))
    if placed and placed.head and not has_commit(placed.head) and not _was_rewritten(placed, checkout):
        placed = None
    if keyed and placed and keyed.id != placed.id and placed.key.startswith("local:"):
        merge(db, placed.id, keyed.id)
    row = keyed or placed
    id = row.id if row else checkout.key or _local_key(db, checkout)
    main = row.main if row and Path(row.main).exists() else str(checkout.main)
    key = checkout.key or (row.key if row else id)
    name = Path(main).name or main if key.startswith(("local:", "commit:", "path:")) else key.rpartition("/")[2]
    fields = {"name": name, "key": key, "main": main, "head": checkout.head}
    db.execute(insert(projects).values(id=id, **fields).on_conflict_do_update(set_=fields))
    for alias in {id, key, _place(checkout)}:
        db.execute(insert(aliases).values(alias=alias, project=id).on_conflict_do_update(set_={"project": id}))
    return _project(db, _owner(db, id))[0]


def get(db: Connection, key: str) -> Project | None:
    """By its id, or by any key that its records carry."""
    row = _owner(db, key)
    return row and _project(db, row)[0]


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


def every(db: Connection) -> list[Project]:
    return [_project(db, row)[0] for row in db.execute(select(projects).order_by(projects.c.name)).all()]


def names(db: Connection) -> dict[str, str]:
    """The name for each project id and key."""
    query = select(aliases.c.alias, projects.c.name).join(projects, aliases.c.project == projects.c.id)
    return {row.alias: row.name for row in db.execute(query)}


def merge(db: Connection, source: str, target: str) -> None:
    """Make two projects one."""
    for table in (aliases, sessions, candidates):
        db.execute(table.update().where(table.c.project == source).values(project=target))
    db.execute(projects.delete().where(projects.c.id == source))


def _was_rewritten(placed: Row[Any], checkout: Checkout) -> bool:
    """Git could not say what this is, so the folder keeps the project that it had."""
    return not checkout.is_git and (checkout.root / ".git").exists() and placed.main == str(checkout.main)


def _place(checkout: Checkout) -> str:
    return f"{_PLACE}{checkout.main}"


def _local_key(db: Connection, checkout: Checkout) -> str:
    """Derived from the path where that is free, so that a new queue finds the same records."""
    key = f"local:{checkout.main.name}-{hashlib.sha256(bytes(checkout.main)).hexdigest()[:8]}"
    return f"{key}-{secrets.token_hex(2)}" if _owner(db, key) else key


def _owner(db: Connection, alias: str) -> Any:
    return db.execute(_OWNER, {"alias": alias}).first()


def _project(db: Connection, row: Row[Any]) -> tuple[Project, set[str]]:
    known = set(db.scalars(_ALIASES, {"project": row.id}))
    keys = frozenset(alias for alias in known if not alias.startswith(_PLACE))
    return Project(id=row.id, name=row.name, key=row.key, keys=keys, main=Path(row.main)), known
