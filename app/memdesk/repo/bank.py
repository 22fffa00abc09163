"""The memory bank: four Markdown files that a repository keeps in `.claude/memory/`."""

import os
from contextlib import suppress
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError
from memdesk.model.kinds import BANK_FOLDER
from memdesk.redact.redaction import excerpt, redact

FILES = {
    "activeContext.md": (
        "Active context",
        "What is being worked on now, and the next step. Rewrite it as that changes.",
    ),
    "progress.md": ("Progress", "What works, what is left, and what is known to be broken."),
    "decisions.md": ("Decisions", "One item for each: what was chosen, over what, and why."),
    "architecture.md": ("Architecture", "The parts, how they talk to each other, and what must stay true."),
}
"""Each file's heading and hint, the most urgent first."""

_LARGEST_FILE = 2_000_000
_MOST_READ = 24_000
"""Characters from a file's two ends together, which is more than a hook can inject."""


def obstacle(caller: Caller, root: Path) -> str:
    """Why the checkout at `root` can have no bank, with the next step. Empty when it can."""
    if root == caller.user_home.resolve():
        return "The home folder gets no memory bank. Run this in a project's repository."
    if not (root / ".git").exists():
        return f"{root} is not in a git repository. Run this in one, or run `git init` first."
    if not _is_inside(root, root / BANK_FOLDER):
        return (
            f"{root / BANK_FOLDER} is a link out of the working tree, which memdesk does not follow. Make it a folder."
        )
    if os.path.lexists(root / BANK_FOLDER / ".disabled"):
        return f"The memory bank is turned off here. Remove {root / BANK_FOLDER / '.disabled'} to turn it on."
    return ""


def create_bank(caller: Caller, root: Path) -> list[str]:
    """Add the files that are missing, and return their names."""
    if reason := obstacle(caller, root):
        raise MemdeskError(reason)
    folder = root / BANK_FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    made = []
    for name, (heading, hint) in FILES.items():
        with suppress(FileExistsError), (folder / name).open("x", encoding="utf-8") as file:
            file.write(f"# {heading}\n\n{_comment(hint)}\n")
            made.append(name)
    return made


def read_bank(root: Path) -> dict[str, str]:
    """Each file that is there, without secrets. One that holds only its skeleton is empty."""
    paths = {name: root / BANK_FOLDER / name for name in FILES if os.path.lexists(root / BANK_FOLDER / name)}
    return {name: _read(root, path, FILES[name][1]) for name, path in paths.items()}


def _read(root: Path, path: Path, hint: str) -> str:
    # A link to `.env` would stay inside the repository, so the target has to be Markdown too.
    if not _is_inside(root, path) or not path.is_file() or path.resolve().suffix.lower() != ".md":
        return "[Not read: it is not a Markdown file inside the repository.]"
    if path.stat().st_size > _LARGEST_FILE:
        return f"[Not read: it is over {_LARGEST_FILE // 1_000_000} MB.]"
    try:
        text = path.read_text("utf-8-sig", "replace")
    except OSError as error:
        return f"[Not read: {error.strerror}.]"
    text = redact(excerpt(text.replace(f"{_comment(hint)}\n", ""), _MOST_READ)).strip()
    return "" if text in ("", f"# {FILES[path.name][0]}") else text


def _is_inside(root: Path, path: Path) -> bool:
    target = Path(os.path.realpath(path))
    return target.is_relative_to(root) and ".git" not in (part.lower() for part in target.relative_to(root).parts)


def _comment(hint: str) -> str:
    return f"<!-- {hint} -->"
