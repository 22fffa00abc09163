"""Secrets saved by `memdesk set-token`: "claude", "openai", "postgres" and "vectros".

A marker file in memdesk's home names each keychain entry, so the keychain is only asked for secrets that were saved.
"""

import json
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.db.files import write_atomically
from memdesk.model.errors import MemdeskError, UnavailableError
from memdesk.threads import in_thread

KEYCHAIN = "the OS keychain"

_PLAIN_FILE = "a plain file that only you can read (weaker than an OS keychain)"
_WITHOUT_KEYCHAIN = {
    "vectros": "Set VECTROS_API_KEY, or sign in with the Vectros CLI.",
    "postgres": "Put the password in ~/.pgpass, or set PGPASSWORD.",
}
"""Secrets that are never written to a file, and what to do instead."""

_READ_SECONDS = 10
_WRITE_SECONDS = 60
_CACHE_FOUND_SECONDS = 300
_CACHE_FAILED_SECONDS = 45
_SESSION_VARIABLES = ("HOME", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "PYTHON_KEYRING_BACKEND")


@dataclass(frozen=True)
class _Lookup:
    answer: Future[str]
    started: float

    def is_stale(self) -> bool:
        if not self.answer.done():
            return False
        found = not self.answer.exception() and self.answer.result()
        return time.monotonic() - self.started > (_CACHE_FOUND_SECONDS if found else _CACHE_FAILED_SECONDS)


_lock = threading.Lock()
_lookups: dict[Hashable, _Lookup] = {}


def load_secret(caller: Caller, name: str, wait: float = 3.0) -> str | None:
    """Return the saved secret, or None. Raises `UnavailableError` if the keychain does not give it within `wait`."""
    marker, file = _paths(caller, name)
    try:
        account, saved_at = marker.read_text("utf-8"), marker.stat().st_mtime_ns
    except (FileNotFoundError, NotADirectoryError):
        return file.read_text("utf-8-sig").strip() if file.is_file() else None
    failure = (
        f"The OS keychain did not give the saved {name} secret: it is locked, out of reach or has lost the entry. "
        f"Unlock it, or run `{saving_command(name)}` again."
    )

    def fetch() -> str:
        if not (secret := _run_keychain(caller, "get", account, _READ_SECONDS)):
            raise UnavailableError(failure)
        return secret

    return fetch_cached(caller, (account, saved_at), fetch, wait, failure)


def save_secret(caller: Caller, name: str, value: str) -> str:
    """Save a secret in the keychain or, failing that, in a file. Returns where, in words for the user."""
    marker, file = _paths(caller, name)
    account = f"{name} for {caller.home}"
    if _run_keychain(caller, "set", account, _WRITE_SECONDS, value) == value:
        write_atomically(marker, account.encode())
        file.unlink(missing_ok=True)
        return KEYCHAIN
    if instead := _WITHOUT_KEYCHAIN.get(name):
        raise MemdeskError(f"No unlocked OS keychain would take this secret, and it is never kept in a file. {instead}")
    write_atomically(file, value.encode())
    marker.unlink(missing_ok=True)
    return f"{file}, {_PLAIN_FILE}"


def remove_secret(caller: Caller, name: str) -> str | None:
    """Delete a secret and return where it was. If the keychain is unreachable, its entry stays but is not used."""
    marker, file = _paths(caller, name)
    place = secret_place(caller, name)
    if place == KEYCHAIN:
        account = marker.read_text("utf-8")
        marker.unlink()
        if _run_keychain(caller, "delete", account, _WRITE_SECONDS) is None:
            raise MemdeskError(
                f"memdesk no longer uses the {name} secret, but the OS keychain is locked or out of reach. "
                "Delete the `memdesk` entry there yourself."
            )
    file.unlink(missing_ok=True)
    return place


def secret_place(caller: Caller, name: str) -> str | None:
    """Say where a secret is saved, or None, without touching the keychain."""
    marker, file = _paths(caller, name)
    if marker.is_file():
        return KEYCHAIN
    return f"{file}, {_PLAIN_FILE}" if file.is_file() else None


def saving_command(name: str) -> str:
    return "memdesk set-token" if name == "claude" else f"memdesk set-token --{name}"


def fetch_cached(caller: Caller, name: Hashable, fetch: Callable[[], str], wait: float, timeout_message: str) -> str:
    """Run `fetch` in a thread and cache it. `wait` counts from its start, so a hang delays only the first caller."""
    key = (name, *map(caller.env.get, _SESSION_VARIABLES))
    with _lock:
        for stale in [old for old, lookup in _lookups.items() if lookup.is_stale()]:
            del _lookups[stale]
        if (lookup := _lookups.get(key)) is None:
            lookup = _lookups[key] = _Lookup(in_thread(fetch), time.monotonic())
    try:
        return lookup.answer.result(max(0, lookup.started + wait - time.monotonic()))
    except TimeoutError:
        raise UnavailableError(timeout_message) from None


def _paths(caller: Caller, name: str) -> tuple[Path, Path]:
    """Return the marker file that names the keychain entry, and the file that holds the secret if there is none."""
    return caller.home / "credentials" / f"{name}.keychain", caller.home / "credentials" / f"{name}.secret"


def _run_keychain(caller: Caller, action: str, account: str, seconds: float, secret: str = "") -> str | None:
    """Run one keychain action. Returns the secret, "" if there is no entry, or None if there is no usable keychain."""
    done = subprocess.run(
        [sys.executable, "-E", "-P", str(Path(__file__).with_name("keychain_child.py"))],
        input=json.dumps([action, account, secret, seconds]).encode(),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=caller.env,
        check=False,
    )
    return None if done.returncode else str(json.loads(done.stdout))
