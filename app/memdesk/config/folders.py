"""What the user's folder rules allow in one place."""

import sys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.config.settings import Folders, Settings


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    off: bool
    local: bool
    """No model call and no remote search, and records stay in the embedded store."""
    capture: bool
    recall: bool


def rule_for(places: Sequence[Path], settings: Settings, caller: Caller, *, admitted: bool = False) -> Rule:
    """`places` are one folder's resolved paths: its own, and the same folder in the repository's main checkout.

    With `admitted`, the allow-list is not asked: a session that it let in may step outside.
    """

    def within(folders: Folders) -> bool:
        return any(
            _plain(place).is_relative_to(_plain(caller.path(folder).resolve()))
            for folder in folders
            for place in places
        )

    off = within(settings.off_folders) or (
        bool(settings.allow_folders) and not admitted and not within(settings.allow_folders)
    )
    return Rule(
        off=off,
        local=off or within(settings.local_folders),
        capture=settings.capture and not off and not within(settings.no_capture_folders),
        recall=settings.recall and not off and not within(settings.no_recall_folders),
    )


def _plain(path: Path) -> Path:
    """macOS takes a name in any case and any Unicode form, and `resolve` keeps the one that it was given."""
    return Path(unicodedata.normalize("NFC", str(path)).casefold()) if sys.platform == "darwin" else path
