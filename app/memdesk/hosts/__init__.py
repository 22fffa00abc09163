"""The coding agents that memdesk works with, each behind the `Host` protocol."""

from functools import cache

from memdesk.hosts.protocol import Host
from memdesk.model.errors import MemdeskError
from memdesk_hooks.paths import DEFAULT_HOST

HOST_NAMES = ("claude",)


def all_hosts() -> list[Host]:
    return [get_host(name) for name in HOST_NAMES]


@cache
def get_host(name: str = DEFAULT_HOST) -> Host:
    """Return the adapter with that name, importing it on first use."""
    if name == "claude":
        from memdesk.hosts.claude_code.adapter import ClaudeCode

        return ClaudeCode()
    raise MemdeskError(f"A hook names the agent {name[:40]!r}, which memdesk does not know. Run `memdesk init` again.")
