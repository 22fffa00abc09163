"""Which agent is calling, and what it prefers."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError

Reach = Literal["private", "team", "global"]
"""What the tools call a scope: one agent's own records, the project's, or those that apply to every project."""

DEFAULT_AGENT = "claude-code"
MOST_HITS = 50
LONGEST_NAME = 200


@dataclass(frozen=True, slots=True, kw_only=True)
class Agent:
    """The model cannot change `id`. The rest are defaults for the arguments that it leaves out."""

    id: str
    workflow_id: str | None = None
    scope: Reach | None = None
    top_k: int = 5
    rerank: bool | None = None
    min_score: float = 0.0

    def __post_init__(self) -> None:
        checks = {
            f"The agent id must be a line of 1 to {LONGEST_NAME} characters": _is_name(self.id),
            f"The workflow id must be a line of 1 to {LONGEST_NAME} characters": self.workflow_id is None
            or _is_name(self.workflow_id),
            "scope must be private, team or global": self.scope in (None, *get_args(Reach)),
            f"top_k must be a whole number from 1 to {MOST_HITS}": self.top_k in range(1, MOST_HITS + 1),
            "min_score must be from 0 to 1": 0 <= self.min_score <= 1,
        }
        for rule, holds in checks.items():
            if not holds:
                raise MemdeskError(f"{rule}.")


def agent_caller(env: Mapping[str, str], folder: Path) -> Caller:
    """An agent, whichever program it runs in."""
    return Caller({**env, "CLAUDECODE": "1", "CLAUDE_PROJECT_DIR": str(folder)}, folder)


def _is_name(text: object) -> bool:
    return isinstance(text, str) and 0 < len(text.strip()) <= LONGEST_NAME and text.isprintable()
