"""What the user's folder rules allow in one place."""

import glob
import os
import re
import sys
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.config.settings import Folders, Settings

WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    off: bool
    local: bool
    """No model call and no remote search, and records stay in the embedded store."""
    capture: bool
    recall: bool

    def withholds_more(self, other: "Rule") -> bool:
        """Say whether text under this rule must stay out of what is kept and sent under the other."""
        return self.off > other.off or self.local > other.local or self.capture < other.capture


def rule_for(
    places: Collection[Path],
    settings: Settings,
    caller: Caller,
    *,
    admitted: bool = False,
    searched: Collection[Path] = (),
) -> Rule:
    """Return the strictest rule for any of `places`, such as a folder and the same folder in the main checkout.

    The paths must be resolved. `admitted` skips `allow_folders`, for a session that began in one and stepped outside.
    A `searched` folder was read with all that is below it, so the rules of its subfolders count too.
    """

    def within(folders: Folders) -> bool:
        return any(
            _covers(top, _parts(place), below=place in searched)
            for folder in folders
            for top in map(_parts, _with_links_followed(caller.path(folder)))
            for place in (*places, *searched)
        )

    allowed = admitted or not settings.allow_folders or within(settings.allow_folders)
    off = within(settings.off_folders) or not allowed
    return Rule(
        off=off,
        local=off or within(settings.local_folders),
        capture=settings.capture and not off and not within(settings.no_capture_folders),
        recall=settings.recall and not off and not within(settings.no_recall_folders),
    )


def names_a_folder(folder: Path) -> bool:
    """Say whether a rule's folder exists. For a pattern, the folder above its first wildcard is enough."""
    return folder.exists() or next(top for top in (folder, *folder.parents) if not WILDCARD.search(str(top))).exists()


def _with_links_followed(folder: Path) -> list[Path]:
    """Return a rule's folder or pattern, and the folders elsewhere that the pattern matches through a link."""
    top = Path(os.path.realpath(folder))
    matches = glob.glob(str(top), include_hidden=True) if WILDCARD.search(str(top)) else []
    return [top, *(Path(target) for match in matches if (target := os.path.realpath(match)) != match)]


def _covers(top: Sequence[str], place: Sequence[str], *, below: bool) -> bool:
    """Say whether a place is in a rule's folder or, with `below`, above it. `**` stands for any number of folders."""
    for depth, wanted in enumerate(top):
        if wanted == "**":
            return any(_covers(top[depth + 1 :], place[start:], below=below) for start in range(depth, len(place) + 1))
        if depth == len(place):
            return below
        if wanted != place[depth] and not fnmatch(place[depth], wanted):
            return False
    return True


def _parts(path: Path) -> tuple[str, ...]:
    """Normalize case and Unicode form on macOS, which ignores both in file names although `resolve` keeps them."""
    return (Path(unicodedata.normalize("NFC", str(path)).casefold()) if sys.platform == "darwin" else path).parts
