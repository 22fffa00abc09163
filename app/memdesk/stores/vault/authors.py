"""Whose notes are whose. A vault has no accounts, so a person is their git `user.email`."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.db.files import hold_lock, write_atomically
from memdesk.model.records import Record, digest
from memdesk.repo.checkout import git
from memdesk.stores.vault.files import read_stamp
from memdesk.text.strings import storable

_ADDRESS = re.compile(r"[^\s<>]{1,200}@[^\s<>]+")
_WRITTEN_UNDER = "authors"
"""The home's file of the addresses under which it has written, one a line."""


def may_read(record: Record, addresses: Collection[str]) -> bool:
    """Whether a record is shared or the reader's own. An author that is no address, such as a book's, is nobody."""
    if record.visibility == "team" or not (author := _ADDRESS.search(record.author or "")):
        return True
    return author[0].lower() in addresses


def own_addresses(caller: Caller, folder: Path) -> frozenset[str]:
    """Return the caller's addresses for a folder of notes that is not their store."""
    return _with_earlier(caller.home, _ask_git(caller, folder))


def written_under(home: Path) -> frozenset[str]:
    """Return the addresses under which this home has written notes."""
    try:
        return frozenset((home / _WRITTEN_UNDER).read_text("utf-8").split())
    except FileNotFoundError:
        return frozenset()


class Reader:
    """The person who uses a vault from this home."""

    def __init__(self, root: Path, state: Path, caller: Caller | None) -> None:
        self._root, self._home, self._caller = root, state.parents[1], caller
        self._saved = state / "address.json"
        self._configs = [folder / ".git" / "config" for folder in (root, *root.parents)]
        if caller:
            xdg = caller.path(caller.env.get("XDG_CONFIG_HOME") or "~/.config")
            self._configs += [(caller.user_home / ".gitconfig").resolve(), (xdg / "git" / "config").resolve()]

    def addresses(self) -> frozenset[str]:
        """Return their address and their earlier ones. A prompt may be waiting, so git's last answer is reused."""
        with suppress(FileNotFoundError, ValueError):
            stamp, address = json.loads(self._saved.read_bytes())
            if stamp == self._stamp():
                return _with_earlier(self._home, address)
        return _with_earlier(self._home, self._ask())

    def author(self) -> str | None:
        """Return the address to write under. What is written under it stays this home's own."""
        address = self._ask()
        if address and address not in written_under(self._home):
            with hold_lock(self._home / "run" / "authors.lock", 20):
                lines = "\n".join(sorted(_with_earlier(self._home, address)))
                write_atomically(self._home / _WRITTEN_UNDER, f"{lines}\n".encode())
        return address or None

    def committers(self, path: str) -> list[str]:
        """Return the authors of a note's commits, or nothing while it has changes that are not committed.

        The reader's own earlier commits are left out. The last one always counts, since anyone can use their address.
        """
        note = ("--", f":(literal){path}")
        if not self._caller or git(self._caller, self._root, "status", "--porcelain", *note) != "":
            return []
        found = (git(self._caller, self._root, "log", "--no-show-signature", "--format=%ae", *note) or "").splitlines()
        return found[:1] + [address for address in found[1:] if address.lower() not in self.addresses()]

    def _stamp(self) -> str:
        return digest([read_stamp(path) for path in self._configs], 16)

    def _ask(self) -> str:
        stamp = self._stamp()
        address = _ask_git(self._caller, self._root) if self._caller else ""
        data = json.dumps([stamp, address]).encode()
        with suppress(OSError):  # A full disk must not stop recall.
            if not self._saved.exists() or self._saved.read_bytes() != data:
                write_atomically(self._saved, data)
        return address


def _ask_git(caller: Caller, folder: Path) -> str:
    """Return the address that git has in the folder, else in the caller's own, else nothing."""
    for place in (folder if folder.is_dir() else caller.user_home, caller.cwd):
        if found := _ADDRESS.search(git(caller, place, "config", "user.email") or ""):
            return storable(found[0].lower())
    return ""


def _with_earlier(home: Path, address: str) -> frozenset[str]:
    return written_under(home).union(address.split())
