"""Where a caller's data and service are."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

DEFAULT_HOST = "claude"
"""The agent that a hook belongs to when its command names none."""

HOST = "MEMDESK_HOST"
"""Names the agent in the hooks and the MCP server of every agent but the default one."""

NESTED = "MEMDESK_NESTED"
"""Set for memdesk's own model calls, inside which hooks do nothing."""

PROBE = "MEMDESK_PROBE"
"""Set by `doctor`. The hook then opens all that it needs, changes nothing, and prints this variable's value."""

SESSION_VARIABLES = (
    "MEMDESK_CAPTURE", "MEMDESK_DISTILLER", "MEMDESK_CLAUDE_MODEL", "MEMDESK_CLAUDE_ACCOUNT", "MEMDESK_DAILY_BUDGET",
    "MEMDESK_OFF_FOLDERS", "MEMDESK_LOCAL_FOLDERS", "MEMDESK_NO_CAPTURE_FOLDERS", "MEMDESK_AUTO_NOTES",
    "MEMDESK_VISIBILITY",
)  # fmt: skip
"""The variables that decide a session's capture even when another session sweeps it. None holds a secret."""

_MAX_SOCKET_PATH = 100
"""macOS allows 103 bytes, and Linux 107."""


def user_home(env: "Mapping[str, str]") -> str:
    """Return the user's home as Claude Code finds it. On Windows, Git Bash may set HOME to another folder."""
    return env.get("USERPROFILE" if sys.platform == "win32" else "HOME") or os.path.expanduser("~")


def absolute(path: str, env: "Mapping[str, str]", cwd: str) -> str:
    if path == "~" or path.startswith(("~/", "~" + os.sep)):
        path = user_home(env) + path[1:]
    return os.path.normpath(os.path.join(cwd, path))


def claude_dir(env: "Mapping[str, str]", cwd: str) -> str:
    return absolute(env.get("CLAUDE_CONFIG_DIR") or "~/.claude", env, cwd)


def home(env: "Mapping[str, str]", cwd: str) -> str:
    return absolute(env.get("MEMDESK_HOME") or os.path.join(claude_dir(env, cwd), "memdesk"), env, cwd)


def make_folder(home: str, *names: str) -> str:
    """Create a folder in the home, and the home itself, all private to the user."""
    path = home
    for name in ("", *names):
        path = os.path.join(path, name)
        os.makedirs(path, 0o700, exist_ok=True)
    return path


def namespace() -> str:
    """Return a name that processes share only if a path and a process id mean the same to them.

    Containers can share a home, so each has its own service and workers, in `run_folder`.
    """
    seen = ("/", "/proc/self/ns/mnt", "/proc/self/ns/pid") if sys.platform == "linux" else ()
    numbers = tuple((found.st_dev, found.st_ino) for found in map(os.stat, filter(os.path.exists, seen)))
    return f"ns-{hash(numbers) & 0xFFFFFFFF:08x}"  # Unlike that of text, the hash of numbers is the same in every run.


def run_folder(home: str) -> str:
    return os.path.join(home, "run", namespace())


def socket_path(home: str) -> str:
    """Return a path in the home or, if that is too long for a socket, outside it."""
    path = os.path.join(run_folder(os.path.realpath(home)), "socket")
    if len(os.fsencode(path)) <= _MAX_SOCKET_PATH:
        return path
    return outside_home(path)


def outside_home(path: str, *, create: bool = True) -> str:
    """Return a short stand-in for a path, in a private folder under /tmp. Raises `OSError` if there is none.

    TMPDIR would not do: it differs between callers, and on macOS is long itself.
    """
    import hashlib

    if sys.platform == "win32":
        raise FileNotFoundError("/tmp")
    user = os.getuid()
    folder = f"/tmp/memdesk-{user}"
    if create:
        os.makedirs(folder, 0o700, exist_ok=True)
    found = os.lstat(folder)
    if found.st_uid != user or found.st_mode & 0o077:
        raise PermissionError(f"{folder} belongs to another user or is open to others")
    return os.path.join(folder, hashlib.sha256(os.fsencode(path)).hexdigest()[:24])
