"""The caller's environment and folder. One service has many callers, so only the front ends read the process's own."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

from memdesk_hooks import paths

AGENT_VARIABLES = (
    "CLAUDECODE",
    "CODEX_THREAD_ID",
    "CODEX_SESSION_ID",
    "GEMINI_CLI",
    "OPENCODE",
    "COPILOT_CLI",
    "COPILOT_AGENT_SESSION_ID",
    "CURSOR_AGENT",
    paths.HOST,
)
"""Coding agents set one of these for the commands that they run."""
_SESSION_IDS = {
    "CLAUDE_CODE_SESSION_ID": "claude",
    "CODEX_SESSION_ID": "codex",
    "CODEX_THREAD_ID": "codex",
    "OPENCODE_SESSION_ID": "opencode",
    "COPILOT_AGENT_SESSION_ID": "copilot",
}
"""The variables in which agents name their session. Gemini CLI tells only its hooks."""


@dataclass(frozen=True)
class Caller:
    env: Mapping[str, str] = field(repr=False)
    cwd: Path

    @classmethod
    def here(cls) -> Self:
        return cls(dict(os.environ), Path.cwd())

    @classmethod
    def agent(cls, env: Mapping[str, str], folder: Path) -> Self:
        """Return a caller that counts as an agent, whichever program it runs in."""
        return cls({**env, "CLAUDECODE": "1", "CLAUDE_PROJECT_DIR": str(folder)}, folder)

    @cached_property
    def home(self) -> Path:
        """memdesk's own folder."""
        return Path(paths.home(self.env, str(self.cwd)))

    @property
    def user_home(self) -> Path:
        return Path(paths.user_home(self.env))

    @property
    def claude_dir(self) -> Path:
        return Path(paths.claude_dir(self.env, str(self.cwd)))

    @property
    def is_agent(self) -> bool:
        """Whether a coding agent is calling, and not a person."""
        # AGENT is too common a name to count with any other value.
        return any(self.env.get(name) for name in AGENT_VARIABLES) or self.env.get("AGENT") == "1"

    @property
    def session(self) -> str | None:
        """The id of the agent's session that the caller runs in."""
        return next(filter(None, (self.env.get(name) for name in self._own_session_ids)), None)

    @property
    def host(self) -> str:
        """The name of the agent that the caller runs in. Where nothing tells, it is the default one."""
        named = (host for name, host in _SESSION_IDS.items() if self.env.get(name))
        return self.env.get(paths.HOST) or next(named, "gemini" if self.env.get("GEMINI_CLI") else paths.DEFAULT_HOST)

    def in_session(self, session: str) -> "Caller":
        return Caller({**self.env, self._own_session_ids[0]: session}, self.cwd)

    @property
    def _own_session_ids(self) -> list[str]:
        """An agent that another one started inherits that one's variables too."""
        return [name for name, host in _SESSION_IDS.items() if host == self.host] or ["MEMDESK_SESSION_ID"]

    def path(self, text: str | Path) -> Path:
        """Make a path absolute, as the caller's shell would."""
        return Path(paths.absolute(str(text), self.env, str(self.cwd)))

    def which(self, program: str) -> str | None:
        """Find a program on the PATH. Unlike `shutil.which` on Windows, never take one from the current folder."""
        bare = sys.platform == "win32" and not Path(program).suffix
        suffixes = self.env.get("PATHEXT", ".EXE").split(";") if bare else [""]
        folders = self.env.get("PATH", os.defpath).split(os.pathsep)
        # A relative path is skipped, because a repository could supply the program.
        found = filter(os.path.isabs, (os.path.join(one, program + suffix) for one in folders for suffix in suffixes))
        return next((path for path in found if os.path.isfile(path) and os.access(path, os.X_OK)), None)
