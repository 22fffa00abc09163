"""Where the files and symbols that records cite were last seen."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection, bindparam, select

from memdesk.queue.tables import citations

_c = citations.c
_ALL = select(_c.name, _c.path, _c.at).where(_c.checkout == bindparam("checkout"))
_SOME = _ALL.where(_c.name.in_(bindparam("names", expanding=True)), _c.path != "")


def homes(db: Connection, checkout: str, names: Collection[str]) -> dict[str, str]:
    """Only those that were seen."""
    rows = db.execute(_ALL if len(names) > 500 else _SOME, {"checkout": checkout, "names": list(names)[:500]})
    return {row.name: row.path for row in rows if row.path}


def settled(db: Connection, checkout: str, since: float) -> set[str]:
    """Those that were seen, or were looked for in vain since then."""
    return {row.name for row in db.execute(_ALL, {"checkout": checkout}) if row.path or row.at >= since}


def put(db: Connection, checkout: str, found: Mapping[str, str], at: float) -> None:
    rows = [{"checkout": checkout, "name": name, "path": path, "at": at} for name, path in found.items()]
    db.execute(citations.insert().prefix_with("OR REPLACE"), rows)
