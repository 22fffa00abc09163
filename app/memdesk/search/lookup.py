"""Finding stored records for a person or an agent who asks. The index is brought up to date first."""

import itertools
import re

from memdesk.model.errors import MemdeskError
from memdesk.model.records import Hit, Record, Scope
from memdesk.search import ranking
from memdesk.search.index import STORE
from memdesk.search.query import Query
from memdesk.search.sync import IndexedStore
from memdesk.text.strings import one_line

_PAGE = 2000


def search(
    indexed: IndexedStore, query: str, scope: Scope, limit: int, *, prefix: bool = False, remote: bool = True
) -> list[Hit]:
    """Return the best records first, however weak. With `prefix`, the query's last word may be unfinished."""
    index = indexed.current(model=True)
    extra = indexed.remote_hits(query, scope, 5.0) if remote else []
    return ranking.rank(index, Query(query), scope, limit, extra=extra, sources=[STORE], prefix=prefix)


def nearest(indexed: IndexedStore, record: Record, scope: Scope, limit: int) -> list[Hit]:
    """Return the stored records that are most like this one. Nothing leaves the machine."""
    return ranking.nearest(indexed.current(model=True), record_text(record), scope, limit)


def record_text(record: Record) -> str:
    return record.body if record.body.startswith(record.title.removesuffix("…")) else f"{record.title}\n{record.body}"


def fetch(indexed: IndexedStore, reference: str, scope: Scope) -> Record:
    """Read a record from the store itself, by its id, the start of its id, or its title."""
    record = indexed.store.get(reference)
    if record is None:
        found = indexed.current().find(reference, scope)
        found = [one for one in found if one.status == "active"] or found
        if len(found) > 1:
            ids = ", ".join(one.id for one in found[:5])
            raise MemdeskError(f'"{one_line(reference, 60)}" fits several records: {ids}. Give a whole id.')
        record = indexed.store.get(found[0].id) if found else None
    if record is None or not scope.admits(record):
        raise MemdeskError(f'There is no record "{one_line(reference, 60)}" here. `memdesk search` finds their ids.')
    return record


def find_mentions(indexed: IndexedStore, scope: Scope, entity: str, limit: int) -> list[Record]:
    """Return the newest records that have `entity` as their author or agent, or in their text, tags, files or links."""
    index = indexed.current()
    if not entity.strip():
        return index.records(scope, limit=limit)
    name = re.compile(rf"(?<![a-z0-9]){re.escape(entity.strip())}(?![a-z0-9])", re.I)
    # SQL skips the records that lack the name's longest run of letters, so most are never decoded.
    letters = max(re.findall("[A-Za-z0-9]*", entity[:200]), key=len)
    found: list[Record] = []
    for offset in itertools.count(0, _PAGE):
        page = index.containing(letters, scope, _PAGE, offset)
        for one in page:
            texts = (one.author or "", one.agent or "", one.title, *one.tags, *one.files, *one.links, one.body)
            if any(map(name.search, texts)):
                found.append(one)
        if len(page) < _PAGE or len(found) >= limit:
            break
    return found[:limit]


def warm_up(indexed: IndexedStore) -> None:
    """Load the model and the vectors by searching once, so that the first prompt does not wait for them."""
    indexed.sync_briefly()
    index = indexed.with_model()
    indexed.embed_briefly()
    ranking.rank(index, Query("ready for the first prompt"), Scope(), 1)
