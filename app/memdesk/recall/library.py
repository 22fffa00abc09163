"""A desk's index, and keeping it level with the store."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path

from memdesk.credentials.lookups import in_background
from memdesk.db.locks import BusyError, hold
from memdesk.desk import Desk
from memdesk.model.codec import digest
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.model.records import Changes, Record, new_id
from memdesk.recall.engine.embeddings import Embedder
from memdesk.recall.engine.index import STORE, Index
from memdesk.recall.engine.models import fetch_model, model_folder

Progress = Callable[[int], object]

_PAGE = 1000
_SMALL_PAGE = 40
_EMBED_BATCH = 32
_REMOTE_PATIENCE = 1.5
_OWN_WRITES = "own writes"
"""A source without records. Its cursor changes at each of our writes to a remote store, in any process."""


def embedder_of(desk: Desk) -> Embedder | None:
    """None while the model is not on this machine, or is damaged: keywords then work alone."""
    name = desk.settings.embedding_model
    folder = None if name == "off" else model_folder(name, desk.home / "models")
    if folder is None:
        return None

    def load() -> Embedder | None:
        try:
            return Embedder(folder)
        except MemdeskError as error:
            desk.report("index", error)
            return None

    return desk.resources.shared(("embedder", folder, folder.stat().st_mtime_ns), load)


def get_model(desk: Desk) -> None:
    """Fetch the embedding model unless it is here."""
    if desk.settings.embedding_model != "off":
        fetch_model(desk.settings.embedding_model, desk.home / "models", desk.caller.env)


def index_of(desk: Desk, *, model: bool = True) -> Index:
    """As it stands. Without `model`, for look-ups that need no vectors, it does not wait for the model to load."""
    path = _path(desk)
    index = desk.resources.shared(path, lambda: Index(path, None))
    if model:
        index.embedder = embedder_of(desk)
    if seconds := desk.store.poll_seconds:
        desk.resources.jobs.repeat(path, seconds, lambda: desk.later(catch_up))
    return index


def quick_index(desk: Desk, *, model: bool = True) -> Index:
    """For hooks: level with a local store when little has changed, with the rest left to the background."""
    index = index_of(desk, model=model)
    if not desk.store.poll_seconds:
        try:
            if _read_page(desk, index, _SMALL_PAGE, hurried=True).more:
                desk.later(catch_up)
                return index
        except BusyError:
            return index
        except MemdeskError as error:
            desk.report("store", error)
    if model:
        _embed_a_few(desk, index, 4)
    return index


def current_index(desk: Desk, *, model: bool = True) -> Index:
    """For commands: holds every change to a local store. A remote one that has not been read lately gets a moment."""
    index = index_of(desk, model=model)
    if not desk.store.poll_seconds or not index.cursor(STORE):
        read_changes(desk)
    elif time.monotonic() - _last_tried(desk)[0] > 2 * desk.store.poll_seconds:
        wait([in_background(lambda: _read_or_report(desk))], _REMOTE_PATIENCE)
    if model:
        _embed_a_few(desk, index, _EMBED_BATCH * 2)
    return index


def catch_up(desk: Desk) -> None:
    """The background job."""
    _read_or_report(desk)
    embed_waiting(desk)
    if embedder_of(desk) or desk.settings.embedding_model == "off":
        desk.all_clear("index")


def read_changes(desk: Desk, progress: Progress = bool) -> None:
    """`progress` is told how many records have been read."""
    index = index_of(desk, model=False)
    _last_tried(desk)[0] = time.monotonic()
    more, read = True, 0
    while more:
        page = _read_page(desk, index, _PAGE, hurried=False)
        progress(read := read + len(page.records))
        more = page.more
    desk.all_clear("store")
    desk.all_clear("search")


def embed_waiting(desk: Desk, progress: Progress = bool) -> None:
    """`progress` is told how many passages still wait. Where another process is embedding, they take turns."""
    index = index_of(desk)
    while index.embedder and (left := index.waiting()):
        progress(left)
        with suppress(BusyError), hold(_path(desk).with_suffix(".embedding"), 0.5):
            index.embed_pending(_EMBED_BATCH)


def written(desk: Desk, records: Sequence[Record] = (), removed: Sequence[str] = ()) -> None:
    """Show our own write in the very next search, without waiting for a remote store's feed."""
    if desk.store.poll_seconds:
        index = index_of(desk, model=False)
        with hold(_path(desk).with_suffix(".feeding"), 60):
            index.apply(STORE, Changes(records=tuple(records), removed=tuple(removed), cursor=index.cursor(STORE)))
            index.apply(_OWN_WRITES, Changes(cursor=new_id()))


def _read_or_report(desk: Desk) -> None:
    """A store that is away is one quiet state. Any other failure is told."""
    try:
        read_changes(desk)
    except MemdeskError as error:
        desk.report("store", error, quiet=isinstance(error, UnavailableError))


def _read_page(desk: Desk, index: Index, limit: int, *, hurried: bool) -> Changes:
    """The store is read outside the lock, so a slow one holds nobody up. A page that was overtaken is dropped."""

    def position() -> tuple[str, str]:
        return index.cursor(STORE), index.cursor(_OWN_WRITES) if desk.store.poll_seconds else ""

    cursor, _ = before = position()
    page = desk.store.changes(cursor, limit)
    if page.cursor != cursor or page.records or page.removed:
        # A hook waits a moment for a few changes, and not at all behind an import.
        with hold(_path(desk).with_suffix(".feeding"), (0 if page.more else 0.05) if hurried else 60):
            if position() != before:
                return Changes(more=True)
            index.apply(STORE, page)
        if page.problems is not None:
            desk.all_clear("notes")
        if page.problems:
            others = len(page.problems) - 1
            desk.report("notes", page.problems[0] + f" `memdesk doctor` names {others:,} more." * bool(others))
    return page


def _embed_a_few(desk: Desk, index: Index, most: int) -> None:
    if index.embedder and (waiting := index.waiting()):
        if waiting > most:
            desk.later(catch_up)
        else:
            index.embed_pending(most)


def _last_tried(desk: Desk) -> list[float]:
    """When this process last asked for the store's changes."""
    return desk.resources.shared(("last tried", _path(desk)), lambda: [-math.inf])


def _path(desk: Desk) -> Path:
    name = digest((desk.store.identity, desk.settings.embedding_model), 10)
    return desk.home / "index" / f"{desk.store.name}-{name}.db"
