"""Noticing that a file or symbol that a record cites has gone from the repository.

Only what the repository once had can go: a library's function or a path on a server is never called stale. A missing
symbol may only have moved, and finding that out takes `git grep`. So a job does it and stores the answer for the hooks.
"""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record, Scope
from memdesk.repo.checkout import git
from memdesk.runtime.runtime import Runtime
from memdesk.search.index import Index
from memdesk.state import citations, key_values
from memdesk.state.database import Queue
from memdesk.workspace import Workspace

_WORD = re.compile(r"(?<![\w/.~-])\.?\w[\w./-]{3,200}")
_PATH = re.compile(r"[\w./-]*\w\.[a-z]\w{0,5}")
_SYMBOL = re.compile(r"(?=.*(?:[^\W_]_[^\W_]|[a-z][A-Z]))[A-Za-z_]\w{4,}")
_MOST_AT_ONCE = 200
_RETRY_SECONDS = 7 * 86_400


def locate_citations(queue: Queue, index: Index, workspace: Workspace, now: float, newest: int = 2000) -> None:
    """For the job: find where in the repository the names are that the project's newest records cite."""
    if workspace.rule.off:
        return
    root = str(workspace.root)
    records = index.records(Scope(projects=workspace.project.keys, everywhere=False), limit=newest)
    settled = citations.settled(queue, root, now - _RETRY_SECONDS)
    wanted = list(dict.fromkeys(name for record in records for name in _cited(record) if name not in settled))
    if not (wanted := wanted[:_MOST_AT_ONCE]):
        return
    found = {name: name for name in wanted if _is_path(name) and _is_in(root, name, name)}
    deleted: dict[str, str] = {}
    with suppress(MemdeskError):  # In a repository too large to search, the names count as never seen.
        found |= _search(workspace, [name for name in wanted if not _is_path(name)], seconds=30)
        deleted = _in_history(workspace, [name for name in wanted if name not in found])
    citations.put(queue, root, dict.fromkeys(wanted, "") | found | deleted, now)
    if any(not _is_path(name) for name in deleted):
        check_symbols(queue, workspace, now)


def _missing(
    queue: Queue, workspace: Workspace, records: Sequence[Record]
) -> tuple[dict[str, tuple[str, ...]], set[str]]:
    """Return what each of this project's records cites, and the names that are no longer where they were last seen."""
    cited = {record.id: _cited(record) for record in records if record.project in workspace.project.keys}
    if not (names := {name for names in cited.values() for name in names}):
        return {}, set()
    root = str(workspace.root)
    homes = citations.homes(queue, root, names)
    return cited, {name for name in names & homes.keys() if not _is_in(root, homes[name], name)}


def _by_record(cited: Mapping[str, Sequence[str]], gone: set[str]) -> dict[str, list[str]]:
    return {id: lost for id, names in cited.items() if (lost := [name for name in names if name in gone])}


def _gone_key(workspace: Workspace) -> str:
    return f"gone symbols {workspace.root}"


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


def _search(workspace: Workspace, symbols: Collection[str], seconds: float) -> dict[str, str]:
    """A file of code that holds each symbol."""
    if not symbols or not workspace.checkout.is_git:
        return {}
    patterns = [part for symbol in symbols for part in ("-e", symbol)]
    found = git(
        workspace.caller, workspace.root, "grep", "--untracked", "-IowFz", *patterns, "--", ":!*.md", seconds=seconds
    )
    return {name: path for path, _, name in (line.partition("\0") for line in (found or "").split("\n")) if name}


def _in_history(workspace: Workspace, names: Collection[str]) -> dict[str, str]:
    """Those that one of the latest commits deleted."""
    if not names or not workspace.checkout.head:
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
        (git(workspace.caller, workspace.root, *log, "-1000", "--diff-filter=D", "--name-only") or "").split("\n")
    )
    found = {name: name for name in names if name in deleted}
    if symbols := [name for name in names if not _is_path(name)]:
        changes = git(workspace.caller, workspace.root, *log, "-U0", "--no-prefix", "-50", "--", ":!*.md") or ""
        path, wanted = "", set(symbols)
        for line in changes.split("\n"):
            if line.startswith("--- "):
                path = line[4:].rstrip("\t")
            elif line.startswith("-"):
                found |= dict.fromkeys(wanted.intersection(re.findall(r"\w{5,}", line)), path)
    return found


def known_stale(runtime: Runtime, workspace: Workspace, records: Sequence[Record]) -> dict[str, list[str]]:
    """Return the missing files and symbols that each record cites, by its id. This starts no git process."""
    cited, missing = _missing(runtime.queue, workspace, records)
    if symbols := {name for name in missing if not _is_path(name)}:
        unchecked = symbols.difference(key_values.get(runtime.queue, _gone_key(workspace), 0) or ())
        if unchecked:
            runtime.enqueue(workspace, "staleness")
        missing -= unchecked
    return _by_record(cited, missing)


def find_stale(queue: Queue, workspace: Workspace, records: Sequence[Record]) -> dict[str, list[str]]:
    """As `known_stale`, but ask git now whether a missing symbol has only moved. It is for commands and the console."""
    cited, missing = _missing(queue, workspace, records)
    symbols = [name for name in missing if not _is_path(name)]
    try:
        moved = set(_search(workspace, symbols, seconds=0.3))
    except MemdeskError:  # The repository is too large to search while someone waits.
        moved = set(symbols).difference(key_values.get(queue, _gone_key(workspace), 0) or ())
    return _by_record(cited, missing - moved)


def check_symbols(queue: Queue, workspace: Workspace, now: float) -> None:
    """For the job: follow the cited symbols that have moved to another file, and store which ones are gone."""
    root = str(workspace.root)
    homes = citations.homes(queue, root)
    missing = [name for name, path in homes.items() if not _is_path(name) and not _is_in(root, path, name)]
    with suppress(MemdeskError):  # The repository is too large to search.
        moved = _search(workspace, missing, seconds=30)
        gone = sorted(set(missing) - moved.keys())
        if moved:
            citations.put(queue, root, moved, now)
        if gone != (key_values.get(queue, _gone_key(workspace), 0) or []):
            key_values.put(queue, _gone_key(workspace), gone)
