"""Who is asking. One service serves many callers, so nothing below the front ends reads the process's own."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from memdesk_hooks import places


@dataclass(frozen=True)
class Caller:
    env: Mapping[str, str] = field(repr=False)
    cwd: Path

    @classmethod
    def here(cls) -> Self:
        return cls(dict(os.environ), Path.cwd())

    @cached_property
    def home(self) -> Path:
        """memdesk's own folder."""
        return Path(places.home(self.env, str(self.cwd)))

    @property
    def user_home(self) -> Path:
        return Path(places.user_home(self.env))

    @property
    def claude_dir(self) -> Path:
        return Path(places.claude_dir(self.env, str(self.cwd)))

    @property
    def is_agent(self) -> bool:
        return bool(self.env.get("CLAUDECODE"))

    @property
    def session(self) -> str | None:
        """The Claude Code session that the caller runs in."""
        return self.env.get("CLAUDE_CODE_SESSION_ID") or None

    def path(self, text: str | Path) -> Path:
        """A path as the caller typed it, made absolute."""
        return Path(places.absolute(str(text), self.env, str(self.cwd)))

    def which(self, program: str) -> str | None:
        """Looks in absolute PATH entries only, so that a repository cannot supply the program."""
        folders = [entry for entry in self.env.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(entry)]
        return shutil.which(program, path=os.pathsep.join(folders))
