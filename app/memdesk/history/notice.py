"""Telling the user, once, that memdesk keeps what was said for longer than their agent does."""

from memdesk.config.settings import Settings
from memdesk.text.strings import count

TOLD = "told of history"
"""The key that is set in the queue once the user has seen the notice."""


def notice(settings: Settings) -> str:
    return (
        f"memdesk keeps a redacted copy of your sessions on this machine for {count(settings.history_days, 'day')}, "
        "even of deleted ones, for `memdesk history`. To change that: `memdesk config set history_days N`, or "
        "`history false`."
    )
