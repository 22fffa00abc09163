"""Noticing that a file or symbol that a record cites has gone from the repository.

Only what the repository once had can go: a library's function or a path on a server is never called stale. Searching
the repository is left to the background, so a hook only looks in the one file where a name was last seen.
"""

import os
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache

from memdesk.desk import Desk
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Hit, Record, Scope
from memdesk.queue import citations
from memdesk.recall.library import index_of
from memdesk.repo.git import git

_WORD = re.compile(r"(?<![\w/.~-])\.?\w[\w./-]{3,200}")
_PATH = re.compile(r"[\w./-]*\w\.[a-z]\w{0,5}")
_SYMBOL = re.compile(r"(?=.*(?:[^\W_]_[^\W_]|[a-z][A-Z]))[A-Za-z_]\w{4,}")
_MOST_AT_ONCE = 200
_RETRY_SECONDS = 7 * 86_400


def gone_from(desk: Desk, records: Sequence[Record]) -> dict[str, list[str]]:
    """What each of this project's records cites in vain, by id."""
    cited = {record.id: _cited(record) for record in records if record.project in desk.project.keys}
    if not (names := {name for names in cited.values() for name in names}):
        return {}
    root = str(desk.checkout.root)
    with desk.queue.read() as db:
        homes = citations.homes(db, root, names)
    missing = {name for name in names & homes.keys() if not _is_in(root, homes[name], name)}
    symbols = [name for name in missing if not _is_path(name)]
    try:
        moved = _search(desk, symbols, seconds=0.3)
    except MemdeskError:  # Too large a repository to search while a prompt waits. They may only have moved.
        missing, moved = missing.difference(symbols), {}
    if moved:
        desk.note(lambda db: citations.put(db, root, moved, desk.now()))
    gone = missing - moved.keys()
    return {id: lost for id, names in cited.items() if (lost := [name for name in names if name in gone])}


def is_at_hand(desk: Desk, section: Hit) -> bool:
    """A project's documents are read from the checkout that was last in use, which may be another worktree."""
    return (desk.checkout.root / re.sub(r"#[\w-]*$", "", section.record.origin or "")).is_file()


def locate_citations(desk: Desk, newest: int = 2000) -> None:
    """The background job that looks up what the project's newest records cite."""
    if desk.rule.off:
        return
    root = str(desk.checkout.root)
    records = index_of(desk, model=False).records(Scope(projects=desk.project.keys, everywhere=False), limit=newest)
    with desk.queue.read() as db:
        settled = citations.settled(db, root, desk.now() - _RETRY_SECONDS)
    wanted = list(dict.fromkeys(name for record in records for name in _cited(record) if name not in settled))
    if not (wanted := wanted[:_MOST_AT_ONCE]):
        return
    found = {name: name for name in wanted if _is_path(name) and _is_in(root, name, name)}
    with suppress(MemdeskError):  # In a repository too large to search, the names count as never seen.
        found |= _search(desk, [name for name in wanted if not _is_path(name)], seconds=30)
        found |= _in_history(desk, [name for name in wanted if name not in found])
    with desk.queue.write() as db:
        citations.put(db, root, dict.fromkeys(wanted, "") | found, desk.now())


def _cited(record: Record) -> tuple[str, ...]:
    own = (name for name in record.files if _PATH.fullmatch(name) and not os.path.isabs(name) and ".." not in name)
    return tuple(dict.fromkeys((*own, *_named_in(f"{record.title}\n{record.body[:4000]}"))))[:20]


@lru_cache(maxsize=512)
def _named_in(text: str) -> tuple[str, ...]:
    names = []
    for word in (word.rstrip("./-") for word in _WORD.findall(text) if ".." not in word):
        if _PATH.fullmatch(word):
            names.append(word)
        elif _SYMBOL.fullmatch(last := word.rpartition(".")[2]):
            names.append(last)
    return tuple(names)


def _is_path(name: str) -> bool:
    return "." in name


def _is_in(root: str, path: str, name: str) -> bool:
    path = os.path.join(root, path)
    if _is_path(name):
        return os.path.lexists(path)
    with suppress(OSError), open(path, "rb") as file:
        word = re.escape(name.encode())  # It leads the pattern, so that the search can skip ahead to it.
        return re.search(rb"%s(?<!\w%s)(?!\w)" % (word, word), file.read(20_000_000)) is not None
    return False


def _search(desk: Desk, symbols: Collection[str], seconds: float) -> dict[str, str]:
    """A file of code that holds each symbol."""
    if not symbols or not desk.checkout.is_git:
        return {}
    patterns = [part for symbol in symbols for part in ("-e", symbol)]
    found = git(
        desk.caller, desk.checkout.root, "grep", "--untracked", "-IowFz", *patterns, "--", ":!*.md", seconds=seconds
    )
    return {name: path for path, _, name in (line.partition("\0") for line in (found or "").split("\n")) if name}


def _in_history(desk: Desk, names: Collection[str]) -> dict[str, str]:
    """Those that one of the latest commits deleted."""
    if not names or not desk.checkout.head:
        return {}
    log = (
        "-c",
        "core.quotePath=off",
        "log",
        "--format=",
        "--no-renames",
        "--no-ext-diff",
        "--no-textconv",
        "--no-color",
    )
    deleted = set(
        (git(desk.caller, desk.checkout.root, *log, "-1000", "--diff-filter=D", "--name-only") or "").split("\n")
    )
    found = {name: name for name in names if name in deleted}
    if symbols := [name for name in names if not _is_path(name)]:
        changes = git(desk.caller, desk.checkout.root, *log, "-U0", "--no-prefix", "-50", "--", ":!*.md") or ""
        path, wanted = "", set(symbols)
        for line in changes.split("\n"):
            if line.startswith("--- "):
                path = line[4:].rstrip("\t")
            elif line.startswith("-"):
                found |= dict.fromkeys(wanted.intersection(re.findall(r"\w{5,}", line)), path)
    return found
