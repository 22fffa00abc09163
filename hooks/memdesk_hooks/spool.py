"""Notes of failed hooks, which wait on disk until memdesk works again. They hold none of a session's text.

A note is a JSON file. A full disk still takes empty files, so there it is spelt out in their names instead. Where even
that fails, as on a read-only disk, it goes outside the home.
"""

import base64
import contextlib
import json
import os
import zlib
from collections.abc import Mapping

from memdesk_hooks import paths

_NAME_CHARS = 200


def write(home: str, entry: Mapping[str, str]) -> None:
    """Leave a note, if that is possible at all. Equal notes have equal names, so a hundred failures leave one."""
    with contextlib.suppress(OSError):
        _write_file(paths.make_folder(home, "spool"), entry)
        return
    with contextlib.suppress(OSError):
        _write_names(paths.make_folder(home, "spool"), entry)
        return
    with contextlib.suppress(OSError):
        _write_file(paths.make_folder(paths.outside_home(os.path.realpath(home))), entry)


def list_notes(home: str) -> list[list[str]]:
    """Return the files of each note."""
    folders = [os.path.join(home, "spool")]
    with contextlib.suppress(OSError):
        folders.append(paths.outside_home(os.path.realpath(home), create=False))
    notes: dict[tuple[str, str], list[str]] = {}
    for folder in filter(os.path.isdir, folders):
        for name in sorted(os.listdir(folder)):
            if name.endswith((".json", ".part")):
                notes.setdefault((folder, name.partition(".")[0]), []).append(os.path.join(folder, name))
    return list(notes.values())


def read(files: list[str]) -> dict[str, str]:
    """Return a note's fields. One that is damaged or not yet whole has none."""
    try:
        if files[0].endswith(".json"):
            with open(files[0], "rb") as file:
                data = file.read()
        else:
            data = zlib.decompress(base64.urlsafe_b64decode("".join(name.split(".")[-2] for name in files)))
        return {key: str(value) for key, value in json.loads(data).items()}
    except (ValueError, AttributeError, IndexError, zlib.error):
        return {}


def _write_file(folder: str, entry: Mapping[str, str]) -> None:
    data = json.dumps(entry).encode()
    draft = os.path.join(folder, f"{os.urandom(8).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            file.write(data)
        os.replace(draft, os.path.join(folder, f"{zlib.crc32(data):08x}.json"))
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)


def _write_names(folder: str, entry: Mapping[str, str]) -> None:
    """Room for names is short too, so what differs between a session's hooks is left out."""
    data = json.dumps({key: value for key, value in entry.items() if key not in ("event", "cause")}).encode()
    text = base64.urlsafe_b64encode(zlib.compress(data)).decode()
    for start in range(0, len(text), _NAME_CHARS):
        name = f"{zlib.crc32(data):08x}.{start:06}.{text[start : start + _NAME_CHARS]}.part"
        os.close(os.open(os.path.join(folder, name), os.O_WRONLY | os.O_CREAT, 0o600))
