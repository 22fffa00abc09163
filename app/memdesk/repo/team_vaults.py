"""Noticing a team vault that a repository brings. It is only ever offered: the user alone chooses it."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.model.kinds import NOTE_TYPES
from memdesk.repo.checkout import git, is_working_tree
from memdesk.text.strings import one_line

_NOTE = re.compile(rb"\A(?:\xef\xbb\xbf)?---\r?\n(?:(?!---).*\n)*?memdesk_id:")
_MAX_READ = 20


def is_note(content: bytes) -> bool:
    """Whether a Markdown file is a record that memdesk wrote."""
    return bool(_NOTE.match(content[:20_000]))


def vault_offer(caller: Caller, root: Path) -> str:
    """Return a line that offers the repository's team vault, or nothing if it has none. It starts git."""
    if not is_working_tree(root) or not (folder := next(_vaults(caller, root), None)):
        return ""
    command = f"memdesk init --team {shlex.quote(f'vault:{root / folder}')}"
    return one_line(f"This repository has a team vault. To review and use its records: `{command}`.", 1000)


def _vaults(caller: Caller, root: Path) -> Iterator[str]:
    patterns = (f"*/{folder}/*-{'[0-9a-f]' * 6}.md" for folder in NOTE_TYPES)
    names = (git(caller, root, "ls-files", "-z", "--", *patterns, seconds=1) or "").split("\0")
    for name in filter(None, names[:_MAX_READ]):
        if (path := root / name).resolve() == path:
            with suppress(OSError), path.open("rb") as file:
                if is_note(start := file.read(20_000)) and b"\nvisibility: team" in start:
                    yield name.rsplit("/", 2)[0]
