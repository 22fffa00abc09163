"""Noticing that a file or symbol that a record cites has gone from the repository.

Only names that the repository once had count: a library's function or a path on a server is never stale. A missing
symbol may only have moved, and finding that out takes `git grep`. So a job does it and stores the answer for the hooks.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record, Scope
from memdesk.repo.checkout import git
from memdesk.repo.folders import is_mounted
from memdesk.runtime.runtime import Runtime
from memdesk.search.index import Index
from memdesk.state import citations, key_values
from memdesk.state.database import Queue
from memdesk.workspace import Workspace

_WORD = re.compile(r"(?<![\w/.~-])\.?\w[\w./-]{3,200}")
_PATH = re.compile(r"[\w./-]*\w\.[a-z]\w{0,5}")
_SYMBOL = re.compile(r"(?=.*(?:[^\W_]_[^\W_]|[a-z][A-Z]))[A-Za-z_]\w{4,}")
_MAX_NAMES_PER_RUN = 200
_RETRY_SECONDS = 7 * 86_400
_PLAIN_LOG = ("--format=", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")


def locate_citations(queue: Queue, index: Index, workspace: Workspace, now: float, newest: int = 2000) -> None:
    """Find and store where the files and symbols are that the project's newest records cite. It runs as a job."""
    if workspace.rule.off:
        return
    root = str(workspace.root)
    records = index.records(Scope(projects=workspace.project.keys, everywhere=False), limit=newest)
    settled = citations.checked_names(queue, _checkout_key(workspace), now - _RETRY_SECONDS)
    wanted = list(dict.fromkeys(name for record in records for name in _cited_names(record) if name not in settled))
    if not (wanted := wanted[:_MAX_NAMES_PER_RUN]):
        return
    found = {name: name for name in wanted if "." in name and _is_present(root, name, name)}
    deleted: dict[str, str] = {}
    with suppress(MemdeskError):  # In a repository too large to search, the names count as never seen.
        found |= _grep_symbols(workspace, _symbols(wanted), seconds=30)
        deleted = _find_deleted(workspace, set(wanted) - found.keys())
    citations.put(queue, _checkout_key(workspace), dict.fromkeys(wanted, "") | found | deleted, now)
    if _symbols(deleted):
        check_symbols(queue, workspace, now)


def known_stale(runtime: Runtime, workspace: Workspace, records: Sequence[Record]) -> dict[str, list[str]]:
    """Return the missing files and symbols that each record cites, by its id. This starts no git process."""
    cited, missing = _find_missing(runtime.queue, workspace, records)
    if symbols := _symbols(missing):
        unchecked = symbols.difference(key_values.get(runtime.queue, _gone_key(workspace), 0) or ())
        if unchecked:
            runtime.enqueue(workspace, "staleness")
        missing -= unchecked
    return _group_by_record(cited, missing)


def find_stale(queue: Queue, workspace: Workspace, records: Sequence[Record]) -> dict[str, list[str]]:
    """As `known_stale`, but ask git now whether a missing symbol has only moved. It is for commands and the console."""
    cited, missing = _find_missing(queue, workspace, records)
    symbols = _symbols(missing)
    try:
        moved = set(_grep_symbols(workspace, symbols, seconds=0.3))
    except MemdeskError:  # The repository is too large to search while someone waits.
        moved = symbols.difference(key_values.get(queue, _gone_key(workspace), 0) or ())
    return _group_by_record(cited, missing - moved)


def find_stale_anywhere(runtime: Runtime, workspace: Workspace, listed: Sequence[Record]) -> dict[str, list[str]]:
    """Check the citations of records of any project that has a checkout on this machine."""
    by_project = defaultdict(list)
    for record in listed:
        if record.project and record.status == "active":
            by_project[record.project].append(record)
    stale: dict[str, list[str]] = {}
    for project, own in by_project.items():
        there = runtime.for_project(workspace, project)
        if not there.rule.off and there.root.is_dir():
            stale |= find_stale(runtime.queue, there, own)
    return stale


def check_symbols(queue: Queue, workspace: Workspace, now: float) -> None:
    """Follow the cited symbols that have moved to another file, and store which are gone. It runs as a job."""
    root = str(workspace.root)
    homes = citations.last_paths(queue, _checkout_key(workspace))
    missing = {name for name in _symbols(homes) if not _is_present(root, homes[name], name)}
    with suppress(MemdeskError):  # The repository is too large to search.
        moved = _grep_symbols(workspace, missing, seconds=30)
        gone = sorted(missing - moved.keys())
        if moved:
            citations.put(queue, _checkout_key(workspace), moved, now)
        if gone != (key_values.get(queue, _gone_key(workspace), 0) or []):
            key_values.put(queue, _gone_key(workspace), gone)


def _find_missing(
    queue: Queue, workspace: Workspace, records: Sequence[Record]
) -> tuple[dict[str, tuple[str, ...]], set[str]]:
    """Return what each of this project's records cites, and the names that are no longer where they were last seen."""
    cited = {record.id: _cited_names(record) for record in records if record.project in workspace.project.keys}
    if not (names := {name for names in cited.values() for name in names}):
        return {}, set()
    root = str(workspace.root)
    homes = citations.last_paths(queue, _checkout_key(workspace), names)
    return cited, {name for name in names & homes.keys() if not _is_present(root, homes[name], name)}


def _group_by_record(cited: Mapping[str, Sequence[str]], gone: set[str]) -> dict[str, list[str]]:
    return {id: lost for id, names in cited.items() if (lost := [name for name in names if name in gone])}


def _gone_key(workspace: Workspace) -> str:
    return f"gone symbols {_checkout_key(workspace)}"


def _checkout_key(workspace: Workspace) -> str:
    """Containers can mount different repositories at one path."""
    return f"{workspace.root} {workspace.project.id}" if is_mounted(workspace.root) else str(workspace.root)


def _cited_names(record: Record) -> tuple[str, ...]:
    own = (name for name in record.files if _PATH.fullmatch(name) and not os.path.isabs(name) and ".." not in name)
    return tuple(dict.fromkeys((*own, *_names_in(f"{record.title}\n{record.body[:4000]}"))))[:20]


@lru_cache(maxsize=512)
def _names_in(text: str) -> tuple[str, ...]:
    names = []
    for word in (word.rstrip("./-") for word in _WORD.findall(text) if ".." not in word):
        if _PATH.fullmatch(word):
            names.append(word)
        elif _SYMBOL.fullmatch(last := word.rpartition(".")[2]):
            names.append(last)
    return tuple(names)


def _symbols(names: Iterable[str]) -> set[str]:
    """Leave out the paths. A cited name is a path if it has a dot."""
    return {name for name in names if "." not in name}


def _is_present(root: str, path: str, name: str) -> bool:
    """Whether the file at `path` exists and, if `name` is a symbol, holds it."""
    path = os.path.join(root, path)
    if "." in name:
        return os.path.lexists(path)
    with suppress(OSError), open(path, "rb") as file:
        word = re.escape(name.encode())  # It leads the pattern, so that the search can skip ahead to it.
        return re.search(rb"%s(?<!\w%s)(?!\w)" % (word, word), file.read(20_000_000)) is not None
    return False


def _grep_symbols(workspace: Workspace, symbols: Collection[str], seconds: float) -> dict[str, str]:
    """Return a source file that holds each symbol, for those that are found."""
    if not symbols or not workspace.checkout.is_git:
        return {}
    grep = ["grep", "--untracked", "-IowFz", *(f"-e{symbol}" for symbol in symbols), "--", ":!*.md"]
    found = git(workspace.caller, workspace.root, *grep, seconds=seconds)
    return {name: path for path, _, name in (line.partition("\0") for line in (found or "").split("\n")) if name}


def _find_deleted(workspace: Workspace, names: Collection[str]) -> dict[str, str]:
    """Return the names that a recent commit deleted, each with the file that it was in."""
    if not names or not workspace.checkout.head:
        return {}

    def log(*arguments: str) -> list[str]:
        output = git(workspace.caller, workspace.root, "-c", "core.quotePath=off", "log", *_PLAIN_LOG, *arguments)
        return (output or "").split("\n")

    found = {name: name for name in log("-1000", "--diff-filter=D", "--name-only") if name in names}
    if symbols := _symbols(names):
        path = ""
        for line in log("-U0", "--no-prefix", "-50", "--", ":!*.md"):
            if line.startswith("--- "):
                path = line[4:].rstrip("\t")
            elif line.startswith("-"):
                found |= dict.fromkeys(symbols.intersection(re.findall(r"\w{5,}", line)), path)
    return found
