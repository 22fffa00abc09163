"""A vault of `size` notes: its first use, a look at it when nothing has changed, and one edited or new note."""

import itertools
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.quality.rig import Rig
from benchmarks.speed.corpus import records
from benchmarks.speed.harness import MEMDESK, Row, medians
from memdesk.model.records import Record
from memdesk.stores.protocol import Store
from memdesk.stores.sql.store import open_sqlite
from memdesk.stores.vault import open_vault

SMALL = 100
PROMPT_PAGE = 40
READ_ALL = """
import pathlib, sys, yaml
for path in pathlib.Path(sys.argv[1]).rglob("*.md"):
    yaml.load(path.read_text("utf-8").split("---\\n")[1], yaml.CSafeLoader)
"""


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
        if not any(look() for _ in range(1000)):
            raise SystemExit("The vault missed an edit.")

    return edit


def each_file(folder: Path, action: Callable[[str], object]) -> None:
    for place, _, names in os.walk(folder):
        for name in names:
            action(os.path.join(place, name))


def synced_write(path: Path) -> None:
    with path.open("wb", buffering=0) as file:
        file.write(b"A note.")
        os.fsync(file.fileno())


def measure(size: int) -> list[Row]:
    with Rig(MEMDESK, store="vault:~/notes", embedding_model="off") as rig, ExitStack() as stack:
        large, small = rig.root / "notes", rig.root / "small"
        write_notes(large, size)
        write_notes(small, SMALL)
        first, reading = medians(
            lambda: rig.json("search", "invoice webhook")[0],
            lambda: subprocess.run([sys.executable, "-c", READ_ALL, large], check=True),
            runs=1,
        )
        rig.run("service", "stop")

        def start() -> None:
            with closing(open_vault(large, rig.home)) as again:
                again.changes("", PROMPT_PAGE)

        scan, stat = medians(start, lambda: each_file(large, os.lstat), runs=3)
        stores = (open_vault(large, rig.home), open_vault(small, rig.home), open_sqlite(rig.root / "store.db"))
        looks = [follower(stack.enter_context(closing(store))) for store in stores]
        idle, idle_sqlite = medians(looks[0], looks[2], runs=201)
        edit, edit_small = medians(editor(large, looks[0]), editor(small, looks[1]))
        create, write = medians(
            lambda: stores[0].create(Record(title="New", body="A note.")), lambda: synced_write(rig.root / "bare.md")
        )
    return [
        Row("vault: first search, cold", first / 1000, unit="s", goal=max(size, 10_000) / 1000),
        Row("vault: the same", first, floor=reading, floor_name="Python parsing each note"),
        Row("vault: a new process, nothing changed", scan, floor=stat, floor_name="stat of each note"),
        Row("vault: nothing changed, warm", idle, floor=idle_sqlite, floor_name="SQLite store"),
        Row("vault: one edited note", edit, floor=edit_small, floor_name=f"{SMALL} notes", goal=1.5),
        Row("vault: storing one record", create, floor=write, floor_name="synced write"),
    ]
