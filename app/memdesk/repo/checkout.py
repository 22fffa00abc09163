"""What a folder's repository says about its identity."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.repo.git import git

PLACE = "place:"
"""Starts the alias for a checkout's path. A path can pass to another repository, so no record carries it."""

_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*://)?(?:[^/]*@)?(?P<host>[^/:@]{2,})(?::\d+(?=/))?[:/]+(?P<path>[^?#]*)", re.I)


@dataclass(frozen=True, slots=True, kw_only=True)
class Checkout:
    root: Path
    """The top of the working tree, or the folder itself outside git."""
    main: Path
    """The repository's first working tree, of which `root` may be a linked one."""
    is_git: bool = False
    head: str | None = None
    key: str | None = None
    """What any machine calls the repository: its remote or, without one, its root commit."""

    @property
    def place(self) -> str:
        return f"{PLACE}{self.main}"


_known: dict[Path, tuple[object, Checkout]] = {}


def checkout_of(caller: Caller, folder: Path) -> Checkout:
    """`folder` is resolved. Git is asked again only when the repository's configuration has changed."""
    root = next((place for place in (folder, *folder.parents) if (place / ".git").exists()), None)
    if root is None or (root != folder and root == caller.user_home.resolve()):  # A repository of dotfiles.
        return Checkout(root=folder, main=folder)
    stamp, checkout = _known.get(root, (None, None))
    if checkout is None or checkout.head is None or stamp != _stamp(checkout):
        checkout = _ask_git(caller, root, follow=True)
        if len(_known) > 500:
            _known.clear()
        _known[root] = _stamp(checkout), checkout
    return checkout


def in_main(caller: Caller, path: Path) -> Path:
    """A resolved path in a linked working tree, as the same path in the main one. Any other stays as it is."""
    for top in (path, *path.parents):
        if os.path.isfile(top / ".git") and (main := checkout_of(caller, top).main) != top:
            return main / path.relative_to(top)
        if top.parts[-3:-1] == (".claude", "worktrees"):  # Claude Code's own, which it may have removed by now.
            return top.parents[2] / path.relative_to(top)
    return path


def normalize_remote(url: str) -> str | None:
    """`host/owner/name`, the same for SSH and HTTPS and without credentials. None for a path on this machine."""
    found = _URL.match(url) if ":" in url.split("/")[0] and not url.startswith("file:") else None
    return found and f"{found['host']}/{found['path'].strip('/').removesuffix('.git')}".lower()


def _stamp(checkout: Checkout) -> object:
    marks = (checkout.main / ".git" / "config", checkout.main / "config", checkout.root / ".git")
    return [(found.st_ino, found.st_ctime_ns) for found in (mark.stat() for mark in marks if mark.is_file())]


def _ask_git(caller: Caller, root: Path, *, follow: bool) -> Checkout:
    common = git(caller, root, "rev-parse", "--git-common-dir")
    if common is None:
        return Checkout(root=root, main=root)
    shared = (root / common).resolve()
    main = shared.parent if shared.name == ".git" else root if not (shared / "worktrees").is_dir() else shared
    checkout = Checkout(root=root, main=main, is_git=True, head=git(caller, root, "rev-parse", "--verify", "HEAD"))
    lines = (git(caller, root, "config", "--local", "--get-regexp", r"^remote\..*\.url$") or "").splitlines()
    remotes = dict(line.partition(" ")[::2] for line in lines)
    url = remotes.get("remote.origin.url") or next(iter(remotes.values()), None)
    key = url and (normalize_remote(url) or _local_remote(caller, main / url.removeprefix("file://"), follow=follow))
    if not key and checkout.head:
        key = f"commit:{git(caller, root, 'rev-list', '--first-parent', '--max-parents=0', '-1', 'HEAD')}"
    return replace(checkout, key=key or None)


def _local_remote(caller: Caller, source: Path, *, follow: bool) -> str | None:
    """A clone of a checkout on this machine is that checkout's project. A bare repository is a remote of its own."""
    source = source.resolve()
    source = source.parent if source.name == ".git" else source
    if (source / ".git").exists():
        return _ask_git(caller, source, follow=False).key if follow else None
    return f"path:{source}"
