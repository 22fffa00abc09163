"""Finds out which agent has run a hook of Claude Code's, since others read its settings too."""

from memdesk.config.caller import Caller
from memdesk.hosts import get_host
from memdesk.hosts.protocol import Host
from memdesk.text.json_values import decode


def sender(host: Host, payload: bytes, caller: Caller) -> Host | None:
    """Return the host that the event comes from, or None if memdesk is to ignore it.

    The payload decides, because a Claude Code that runs inside another agent inherits that agent's variables.
    """
    if host.name != "claude" or not any(key in payload for key in (b'"conversation_id"', b'"timestamp"')):
        return host
    fields = decode(payload)
    if "conversation_id" in fields:
        return get_host("cursor")
    if "timestamp" in fields and caller.env.get("COPILOT_CLI"):
        return None  # It runs a project's `.claude/settings.json`, beside any hooks of its own.
    return host
