"""How a session is named to people."""

import re

SHORT = 8
_BEGINS_WITH_TIME = re.compile(r"ses_\w{20}|[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-")


def short_id(session: str) -> str:
    """Return the start of the id. Codex CLI's and OpenCode's begin with the time, so theirs is the end."""
    return session[-SHORT:] if _BEGINS_WITH_TIME.match(session) else session[:SHORT]


def is_named(session: str, given: str) -> bool:
    """Whether `given` is the start of the id, or the id as it is shown."""
    return session.startswith(given) or short_id(session) == given
