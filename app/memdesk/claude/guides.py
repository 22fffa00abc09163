"""The skill and the memory-keeper agent, as files in Claude Code's folder.

Each ends in a checksum of the rest, which tells an untouched copy of any version from one that the user has edited.
"""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import memdesk_hooks
from memdesk.config.caller import Caller

State = Literal["absent", "current", "outdated", "the user's"]

SHIPPED = Path(memdesk_hooks.__file__).parent

_SEAL = re.compile(r"\n<!-- Installed by memdesk \((\w+)\)[^\n]*-->\s*\Z")


@dataclass(frozen=True, slots=True)
class Guide:
    name: str
    source: Path
    path: Path

    @property
    def text(self) -> str:
        body = self.source.read_text("utf-8")
        return f"{body}\n<!-- Installed by memdesk ({_checksum(body)}). Once edited, this file is left alone. -->\n"

    @property
    def state(self) -> State:
        if not os.path.lexists(self.path):
            return "absent"
        found = self.path.read_text("utf-8-sig", "replace") if self.path.is_file() else ""
        seal = _SEAL.search(found)
        if not seal or seal[1] != _checksum(found[: seal.start()]):
            return "the user's"
        return "current" if found == self.text else "outdated"


def guides(caller: Caller) -> list[Guide]:
    return [
        Guide("skill", SHIPPED / "SKILL.md", caller.claude_dir / "skills" / "memdesk" / "SKILL.md"),
        Guide("memory-keeper agent", SHIPPED / "memory-keeper.md", caller.claude_dir / "agents" / "memory-keeper.md"),
    ]


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
