"""Finding records, for every interface."""

from typing import cast

from memdesk.desk import Desk
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Hit, Record, Scope
from memdesk.model.text import one_line
from memdesk.recall.engine import ranking
from memdesk.recall.engine.index import STORE
from memdesk.recall.library import current_index, index_of
from memdesk.stores.protocol import Searchable

_REMOTE_HITS = 20


def search(desk: Desk, query: str, scope: Scope, limit: int, *, prefix: bool = False, remote: bool = True) -> list[Hit]:
    """Best first and ungated. With `prefix`, the last word may be unfinished."""
    index = current_index(desk)
    extra = remote_hits(desk, query, scope, 5.0) if remote else []
    return ranking.rank(index, ranking.Query(query), scope, limit, extra=extra, sources=[STORE], prefix=prefix)


def nearest(desk: Desk, record: Record, scope: Scope, limit: int) -> list[Hit]:
    """The stored records most like this one, by `similarity`. Nothing leaves the machine."""
    return ranking.nearest(current_index(desk), text_of(record), scope, limit)


def text_of(record: Record) -> str:
    return record.body if record.body.startswith(record.title.removesuffix("…")) else f"{record.title}\n{record.body}"


def has_own_search(desk: Desk) -> bool:
    return hasattr(desk.store, "search") and not desk.rule.local


def remote_hits(desk: Desk, query: str, scope: Scope, seconds: float) -> list[Record]:
    """What the store's own search finds. When it has no answer in time, the local copy answers alone."""
    if not has_own_search(desk):
        return []
    try:
        found = cast(Searchable, desk.store).search(
            query, scope, _REMOTE_HITS, seconds, index_of(desk, model=False).get
        )
    except MemdeskError as error:
        desk.report("search", f"The local copy answers alone. {error}", quiet=True)
        return []
    desk.all_clear("search")
    return [record for record in found if scope.admits(record)]


def listed(desk: Desk, scope: Scope, limit: int | None = None, offset: int = 0) -> list[Record]:
    """Newest first."""
    return current_index(desk, model=False).records(scope, limit=limit, offset=offset)


def counted(desk: Desk, scope: Scope) -> int:
    return current_index(desk, model=False).count(scope)


def fetch(desk: Desk, reference: str, scope: Scope) -> Record:
    """From the store itself, by id, the start of an id, or title."""
    record = desk.store.get(reference)
    if record is None:
        found = current_index(desk, model=False).find(reference, scope)
        found = [one for one in found if one.status == "active"] or found
        if len(found) > 1:
            ids = ", ".join(one.id for one in found[:5])
            raise MemdeskError(f'"{one_line(reference, 60)}" fits several records: {ids}. Give a whole id.')
        record = desk.store.get(found[0].id) if found else None
    if record is None or not scope.admits(record):
        raise MemdeskError(f'There is no record "{one_line(reference, 60)}" here. `memdesk search` finds their ids.')
    return record
