"""The coding agents that memdesk works with, each behind the `Host` protocol."""

from functools import cache
from pathlib import Path
from pkgutil import resolve_name

from memdesk.hosts.protocol import Host
from memdesk.model.errors import MemdeskError
from memdesk_hooks.paths import DEFAULT_HOST

_ADAPTERS = {
    "claude": "claude_code.adapter:ClaudeCode",
    "codex": "codex:Codex",
    "gemini": "gemini:Gemini",
    "opencode": "opencode:OpenCode",
    "copilot": "copilot:Copilot",
    "cursor": "claude_code.cursor:Cursor",
}
HOST_NAMES = tuple(name for name in _ADAPTERS if name != "cursor")
"""Cursor has no hooks of its own: it runs Claude Code's."""


def all_hosts() -> list[Host]:
    return [get_host(name) for name in HOST_NAMES]


@cache
def get_host(name: str = DEFAULT_HOST) -> Host:
    """Return the adapter with that name, importing it on first use."""
    if name not in _ADAPTERS:
        raise MemdeskError(
            f"A hook names the agent {name[:40]!r}, which memdesk does not know. Run `memdesk init` again."
        )
    host: Host = resolve_name(f"{__name__}.{_ADAPTERS[name]}")()
    return host


def transcript_size(host: str, transcript: str) -> int:
    return get_host(host).size(Path(transcript)) if transcript else 0
