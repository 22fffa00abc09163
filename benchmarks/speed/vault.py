"""A vault of `size` notes: its first use, a look at it when nothing has changed, and one edited note."""

import itertools
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.quality.rig import Rig
from benchmarks.speed.corpus import records
from benchmarks.speed.harness import MEMDESK, Row, medians
from memdesk.stores.protocol import Store
from memdesk.stores.sql.sqlite import open_sqlite
from memdesk.stores.vault import open_vault

SMALL = 100
PROMPT_PAGE = 40


def write_notes(folder: Path, size: int) -> None:
    for number, record in enumerate(records(size)):
        path = folder / f"topic-{number % 20}" / f"note-{number}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"---\ntitle: {record['title']}\ntags: {record['tags']}\n---\n\n{record['body']}\n", "utf-8")


def follower(store: Store) -> Callable[[], int]:
    """Reads the store to its end. Each call then does what a prompt does, and gives the number of changed records."""
    page = store.changes("", 1000)
    while page.more:
        page = store.changes(page.cursor, 1000)

    def look() -> int:
        nonlocal page
        page = store.changes(page.cursor, PROMPT_PAGE)
        return len(page.records)

    return look


def editor(folder: Path, look: Callable[[], int]) -> Callable[[], None]:
    edits = itertools.count()

    def edit() -> None:
        (folder / "topic-0" / "note-0.md").write_text(f"Edit {next(edits)}.", "utf-8")
        while not look():
            pass

    return edit


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure(size: int) -> list[Row]:
    if size < SMALL:
        return []
    with Rig(MEMDESK, store="vault:~/notes", embedding_model="off") as rig, ExitStack() as stack:
        large, small = rig.root / "notes", rig.root / "small"
        write_notes(large, size)
        write_notes(small, SMALL)
        first = seconds(lambda: rig.json("search", "invoice webhook")[0])
        rig.run("service", "stop")
        stores = (open_vault(large, rig.home), open_vault(small, rig.home), open_sqlite(rig.root / "store.db"))
        looks = [follower(stack.enter_context(closing(store))) for store in stores]
        idle, idle_sqlite = medians(looks[0], looks[2], runs=201)
        edit, edit_small = medians(editor(large, looks[0]), editor(small, looks[1]))
        with closing(open_vault(large, rig.home)) as again:
            start = seconds(lambda: again.changes("", PROMPT_PAGE)) * 1000
    return [
        Row("vault: first search, cold", first, unit="s", goal=max(size, 10_000) / 1000),
        Row("vault: scan at start-up", start),
        Row("vault: nothing changed", idle, floor=idle_sqlite, floor_name="SQLite store"),
        Row("vault: one edited note", edit, floor=edit_small, floor_name=f"{SMALL} notes", goal=1.5),
    ]
