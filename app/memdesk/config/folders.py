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
    """Return the strictest rule for any of `places`, such as a folder and the same folder in the main checkout.

    The paths must be resolved. `admitted` skips `allow_folders`, for a session that began in one and stepped outside.
    """

    def within(folders: Folders) -> bool:
        tops = (_comparable(caller.path(folder).resolve()) for folder in folders)
        return any(_comparable(place).is_relative_to(top) for top in tops for place in places)

    allowed = admitted or not settings.allow_folders or within(settings.allow_folders)
    off = within(settings.off_folders) or not allowed
    return Rule(
        off=off,
        local=off or within(settings.local_folders),
        capture=settings.capture and not off and not within(settings.no_capture_folders),
        recall=settings.recall and not off and not within(settings.no_recall_folders),
    )


def _comparable(path: Path) -> Path:
    """Normalize case and Unicode form on macOS, which ignores both in file names although `resolve` keeps them."""
    return Path(unicodedata.normalize("NFC", str(path)).casefold()) if sys.platform == "darwin" else path
