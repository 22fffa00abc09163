"""A folder's git repository: its working trees, its identity and its Markdown files."""

import os
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError
from memdesk.repo.folders import folder_id

PATH_PREFIX = "place:"
"""The prefix of a project's alias for a checkout's path. Paths get reused, so no record carries this alias."""

_URL = re.compile(r"(?:[a-z][a-z0-9+.-]*://)?(?:[^/]*@)?(?P<host>[^/:@]{2,})(?::\d+(?=/))?[:/]+(?P<path>[^?#]*)", re.I)

SUFFIXES = (".md", ".markdown", ".mdx")
_MAX_FILES = 2000
MAX_SIZE = 2_000_000
_VENDORED_FOLDERS = {"node_modules", "vendor", "third_party", ".venv", "site-packages"}


def git(caller: Caller, folder: Path, *arguments: str, seconds: float = 30) -> str | None:
    """Run git and return its output, or None if it fails or is not installed."""
    program = caller.which("git")
    if program is None:
        return None
    # GIT_DIR and the like could point at another repository. fsmonitor would run a command that the repository names.
    env = {name: value for name, value in caller.env.items() if not name.startswith("GIT_")}
    command = [program, "-C", str(folder), "-c", "core.fsmonitor=false", "--no-optional-locks", *arguments]
    try:
        done = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=seconds, check=False
        )
    except subprocess.TimeoutExpired:
        raise MemdeskError(f"`git {arguments[0]}` hangs in {folder}. Check that repository.") from None
    return None if done.returncode else os.fsdecode(done.stdout).rstrip("\n")


@dataclass(frozen=True, slots=True, kw_only=True)
class Checkout:
    root: Path
    """The top of the working tree, or the folder itself outside git."""
    main: Path
    """The repository's first working tree, of which `root` may be a linked one."""
    is_git: bool = False
    head: str | None = None
    key: str | None = None
    """The name of the repository on every machine: its remote or, without one, its root commit."""

    @property
    def place(self) -> str:
        return f"{PATH_PREFIX}{self.main}"

    @property
    def is_clone(self) -> bool:
        """Whether `git clone` made the repository, as far as its log still says."""
        with suppress(OSError):
            return "\tclone: from " in _first_line(self.main / ".git" / "logs" / "HEAD")
        return False


def exact_place(main: Path) -> str:
    """Return a project's alias for the very folder that is at a checkout's path now."""
    id = folder_id(main)
    return f"{PATH_PREFIX}{main}#{id}" if id else f"{PATH_PREFIX}{main}"


_known: dict[Path, tuple[object, Checkout]] = {}
"""Git's last answer for each working tree, with its `_change_stamp`."""


def checkout_of(caller: Caller, folder: Path) -> Checkout:
    """Identify a resolved folder's repository. Git is asked again only when the answer may have changed."""
    root, main = locate(caller, folder)
    if not is_working_tree(root):
        return Checkout(root=root, main=main)
    stamp, checkout = _known.get(root, (None, None))
    if checkout is None or not checkout.is_git or stamp != _change_stamp(checkout):
        checkout = _ask_git(caller, root, follow=True)
        if len(_known) > 500:
            _known.clear()
        _known[root] = _change_stamp(checkout), checkout
    return checkout


def in_main_checkout(path: Path) -> Path:
    """Translate a resolved path in a linked working tree to the main one. Any other path stays as it is."""
    for top in (path, *path.parents):
        if os.path.isfile(top / ".git") and (main := _find_main(top)) != top:
            return main / path.relative_to(top)
        if top.parts[-3:-1] == (".claude", "worktrees"):  # Claude Code's own, which it may have removed by now.
            return top.parents[2] / path.relative_to(top)
    return path


def normalize_remote(url: str) -> str | None:
    """Return `host/owner/name`, the same for SSH and HTTPS and without credentials. None for a local path."""
    found = _URL.match(url) if ":" in url.split("/")[0] and not url.startswith("file:") else None
    return found and f"{found['host']}/{found['path'].strip('/').removesuffix('.git')}".lower()


def locate(caller: Caller, folder: Path) -> tuple[Path, Path]:
    """Return the root of a resolved folder's working tree, and of the repository's main one. It only reads files."""
    root = next(filter(is_working_tree, (folder, *folder.parents)), None)
    home = caller.user_home.resolve()
    if root is None or (home in folder.parents and home.is_relative_to(root)):  # A repository of dotfiles.
        return folder, folder
    return root, _find_main(root)


def is_working_tree(folder: Path) -> bool:
    """Whether the folder is the top of one. As for git, an empty `.git` folder does not count."""
    return os.path.isfile(folder / ".git") or os.path.lexists(folder / ".git" / "HEAD")


def markdown_files(caller: Caller, checkout: Checkout) -> list[str]:
    """List the Markdown files that git does not ignore, shallowest first. Outside git, only the top and docs/."""
    root = checkout.root
    if checkout.is_git:
        patterns = [f"*{suffix}" for suffix in SUFFIXES]
        listed = git(caller, root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *patterns)
        names = set(filter(None, (listed or "").split("\0")))
    else:
        names = {path.relative_to(root).as_posix() for glob in ("*.md", "docs/*.md") for path in root.glob(glob)}
    own = [name for name in names if _VENDORED_FOLDERS.isdisjoint(name.split("/"))]
    own.sort(key=lambda name: (name.count("/"), name))
    inside = (root / name for name in own[:_MAX_FILES] if is_in_tree(root, root / name))
    return [path.relative_to(root).as_posix() for path in inside if path.is_file() and path.stat().st_size <= MAX_SIZE]


def is_in_tree(root: Path, path: Path) -> bool:
    """Whether the path, with links followed, is inside the working tree and outside `.git`."""
    target = Path(os.path.realpath(path))
    return target.is_relative_to(root) and ".git" not in (part.lower() for part in target.relative_to(root).parts)


def _find_main(root: Path) -> Path:
    """Follow a working tree's `.git` to the folder that all of the repository's working trees share."""
    shared = root / ".git"
    with suppress(OSError, ValueError):
        if shared.is_file():
            shared = root / _first_line(shared).removeprefix("gitdir: ")
        if linked := (shared / "commondir").is_file():
            shared /= _first_line(shared / "commondir")
        shared = shared.resolve(strict=True)
        if shared.name == ".git":
            return shared.parent
        if (shared / "worktrees").is_dir():
            config = os.fsdecode((shared / "config").read_bytes())
            if found := re.search(r'^\s*worktree = "?(.*?)"?\s*$', config, re.MULTILINE):  # A submodule.
                return (shared / found[1]).resolve()
            if linked or re.search(r"^\s*bare = true", config, re.MULTILINE):
                return shared
    return root


def _first_line(path: Path) -> str:
    with path.open("rb") as file:
        return os.fsdecode(file.readline(4096)).rstrip("\r\n")


def _change_stamp(checkout: Checkout) -> object:
    """Return a value that changes with the repository's remotes, and with its first commit."""
    folders = (checkout.main / ".git", checkout.main)
    watched = [path for path in (checkout.root / ".git", *(one / "config" for one in folders)) if path.is_file()]
    if checkout.head is None:
        watched += [path for one in folders for path in (one / "refs" / "heads", one / "reftable") if path.is_dir()]
    return [(found.st_ino, found.st_ctime_ns) for found in map(os.stat, watched)]


def _ask_git(caller: Caller, root: Path, *, follow: bool) -> Checkout:
    main = _find_main(root)
    if git(caller, root, "rev-parse", "--git-dir") is None:
        return Checkout(root=root, main=main)
    checkout = Checkout(root=root, main=main, is_git=True, head=git(caller, root, "rev-parse", "--verify", "HEAD"))
    lines = (git(caller, root, "config", "--local", "--get-regexp", r"^remote\..*\.url$") or "").splitlines()
    remotes = dict(line.partition(" ")[::2] for line in lines)
    url = remotes.get("remote.origin.url") or next(iter(remotes.values()), None)
    key = url and (normalize_remote(url) or _local_key(caller, main / url.removeprefix("file://"), follow=follow))
    if not key and checkout.head:
        key = f"commit:{git(caller, root, 'rev-list', '--first-parent', '--max-parents=0', '-1', 'HEAD')}"
    return replace(checkout, key=key or None)


def _local_key(caller: Caller, source: Path, *, follow: bool) -> str | None:
    """Return the key for a local remote. A clone of a checkout shares its key, and a bare repository has its own."""
    source = source.resolve()
    source = source.parent if source.name == ".git" else source
    if (source / ".git").exists():
        return _ask_git(caller, source, follow=False).key if follow else None
    return f"path:{source}"
