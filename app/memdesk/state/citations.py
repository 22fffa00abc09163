"""Where the files and symbols that records cite were last seen."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, bindparam, select

from memdesk.state.database import reads, writes
from memdesk.state.tables import citations

_c = citations.c
_ALL = select(_c.name, _c.path, _c.at).where(_c.checkout == bindparam("checkout"))
_SOME = _ALL.where(_c.name.in_(bindparam("names", expanding=True)), _c.path != "")


@reads
def last_paths(db: Connection, checkout: str, names: Collection[str] | None = None) -> dict[str, str]:
    """Return the file in which each name was last seen. Without `names`, return all that were ever seen."""
    if names is None or len(names) > 500:
        rows = db.execute(_ALL, {"checkout": checkout})
    else:
        rows = db.execute(_SOME, {"checkout": checkout, "names": list(names)})
    return {row.name: row.path for row in rows if row.path}


@reads
def checked_names(db: Connection, checkout: str, since: float) -> set[str]:
    """Return the names that need no search: those that were found, and those searched for after `since`."""
    return {row.name for row in db.execute(_ALL, {"checkout": checkout}) if row.path or row.at >= since}


@writes
def put(db: Connection, checkout: str, found: Mapping[str, str], at: float) -> None:
    rows = [{"checkout": checkout, "name": name, "path": path, "at": at} for name, path in found.items()]
    db.execute(citations.insert().prefix_with("OR REPLACE"), rows)
