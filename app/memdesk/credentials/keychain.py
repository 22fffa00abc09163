"""Secrets saved by `memdesk set-token`: "claude", "openai", "postgres" and "vectros".

A note in the home names each keychain entry, so the keychain is never woken for a secret that nobody saved.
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

_WITHOUT_KEYCHAIN = {
    "vectros": "Set VECTROS_API_KEY, or sign in with the Vectros CLI.",
    "postgres": "Put the password in ~/.pgpass, or set PGPASSWORD.",
}
"""Secrets that are never written to a file, and what to do instead."""

_READ_SECONDS = 10
_WRITE_SECONDS = 60


_FOUND_SECONDS = 300
_FAILED_SECONDS = 45
_SESSION_VARIABLES = ("HOME", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "PYTHON_KEYRING_BACKEND")


def load_secret(caller: Caller, name: str, wait: float = 3.0) -> str | None:
    """None when none was saved. Raises `UnavailableError` when one was, and the keychain does not give it in `wait`."""
    try:
        account, saved_at = _note(caller, name).read_text("utf-8"), _note(caller, name).stat().st_mtime_ns
    except (FileNotFoundError, NotADirectoryError):
        return _file(caller, name).read_text("utf-8-sig").strip() if _file(caller, name).is_file() else None
    trouble = (
        f"The OS keychain did not give the saved {name} secret: it is locked, out of reach or has lost the entry. "
        f"Unlock it, or run `{saving_command(name)}` again."
    )

    def fetch() -> str:
        if not (secret := _ask(caller, "get", account, _READ_SECONDS)):
            raise UnavailableError(trouble)
        return secret

    return look_up(caller, (account, saved_at), fetch, wait, trouble)


def save_secret(caller: Caller, name: str, value: str) -> str:
    """Returns where it went, in words for the user."""
    account = f"{name} for {caller.home}"
    if _ask(caller, "set", account, _WRITE_SECONDS, value) == value:
        write_atomically(_note(caller, name), account.encode())
        _file(caller, name).unlink(missing_ok=True)
        return KEYCHAIN
    if instead := _WITHOUT_KEYCHAIN.get(name):
        raise MemdeskError(f"No unlocked OS keychain would take this secret, and it is never kept in a file. {instead}")
    write_atomically(_file(caller, name), value.encode())
    _note(caller, name).unlink(missing_ok=True)
    return _weaker(caller, name)


def remove_secret(caller: Caller, name: str) -> str | None:
    """Returns where it was. An entry in a keychain that cannot be reached stays there, no longer used."""
    place = secret_place(caller, name)
    if place == KEYCHAIN:
        account = _note(caller, name).read_text("utf-8")
        _note(caller, name).unlink()
        if _ask(caller, "delete", account, _WRITE_SECONDS) is None:
            raise MemdeskError(
                f"memdesk no longer uses the {name} secret, but the OS keychain is locked or out of reach. "
                "Delete the `memdesk` entry there yourself."
            )
    _file(caller, name).unlink(missing_ok=True)
    return place


def secret_place(caller: Caller, name: str) -> str | None:
    """Where the secret is saved, if it is. Does not touch the keychain."""
    if _note(caller, name).is_file():
        return KEYCHAIN
    return _weaker(caller, name) if _file(caller, name).is_file() else None


def saving_command(name: str) -> str:
    return "memdesk set-token" if name == "claude" else f"memdesk set-token --{name}"


def _note(caller: Caller, name: str) -> Path:
    return caller.home / "credentials" / f"{name}.keychain"


def _file(caller: Caller, name: str) -> Path:
    return caller.home / "credentials" / f"{name}.secret"


def _weaker(caller: Caller, name: str) -> str:
    return f"{_file(caller, name)}, a plain file that only you can read (weaker than an OS keychain)"


def _ask(caller: Caller, action: str, account: str, seconds: float, secret: str = "") -> str | None:
    """The entry's secret, empty when there is no entry, or None when there is no usable keychain."""
    done = subprocess.run(
        [sys.executable, "-E", "-P", str(Path(__file__).with_name("keychain_child.py"))],
        input=json.dumps([action, account, secret, seconds]).encode(),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=caller.env,
        check=False,
    )
    return None if done.returncode else str(json.loads(done.stdout))


@dataclass(frozen=True)
class _Lookup:
    answer: Future[str]
    started: float

    def is_stale(self) -> bool:
        if not self.answer.done():
            return False
        found = not self.answer.exception() and self.answer.result()
        return time.monotonic() - self.started > (_FOUND_SECONDS if found else _FAILED_SECONDS)


_lock = threading.Lock()
_lookups: dict[Hashable, _Lookup] = {}


def look_up(caller: Caller, what: Hashable, fetch: Callable[[], str], wait: float, too_slow: str) -> str:
    """`wait` counts from the start of the look-up, so one that hangs holds up only its first caller."""
    key = (what, *map(caller.env.get, _SESSION_VARIABLES))
    with _lock:
        for stale in [name for name, lookup in _lookups.items() if lookup.is_stale()]:
            del _lookups[stale]
        if (lookup := _lookups.get(key)) is None:
            lookup = _lookups[key] = _Lookup(in_thread(fetch), time.monotonic())
    try:
        return lookup.answer.result(max(0, lookup.started + wait - time.monotonic()))
    except TimeoutError:
        raise UnavailableError(too_slow) from None
