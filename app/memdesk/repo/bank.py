"""The memory bank: four Markdown files that a repository keeps in `.claude/memory/`."""

import os
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.db.files import hold_lock, write_atomically
from memdesk.model.errors import MemdeskError
from memdesk.model.kinds import BANK_FOLDER
from memdesk.redact.redaction import excerpt, redact
from memdesk.repo.checkout import MAX_SIZE, is_in_tree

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

_MAX_CHARS = 24_000
"""Characters from a file's two ends together, which is more than a hook can inject."""
_NOT_UTF8 = "it is not UTF-8 text, and has to be saved as UTF-8"
_BOM = "\ufeff"


def why_unavailable(caller: Caller, root: Path) -> str:
    """Return why the checkout at `root` can have no bank, with the next step, or "" if it can."""
    if root == caller.user_home.resolve():
        return "The home folder gets no memory bank. Run this in a project's repository."
    if not (root / ".git").exists():
        return f"{root} is not in a git repository. Run this in one, or run `git init` first."
    folder = root / BANK_FOLDER
    if not is_in_tree(root, folder):
        return f"{folder} is a link out of the working tree, which memdesk does not follow. Make it a folder."
    if os.path.lexists(folder / ".disabled"):
        return f"The memory bank is turned off here. Remove {folder / '.disabled'} to turn it on."
    return ""


def create_bank(caller: Caller, root: Path) -> list[str]:
    """Add the files that are missing, and return their names."""
    if reason := why_unavailable(caller, root):
        raise MemdeskError(reason)
    folder = root / BANK_FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    made = []
    for name, (heading, hint) in FILES.items():
        with suppress(FileExistsError), (folder / name).open("x", encoding="utf-8") as file:
            file.write(f"# {heading}\n\n<!-- {hint} -->\n")
            made.append(name)
    return made


def read_bank(root: Path) -> dict[str, str]:
    """Return the redacted text of each file that exists. It is empty for a file that is still as it was created."""
    return {name: _read_file(root, name) for name in FILES if os.path.lexists(root / BANK_FOLDER / name)}


def write_file(caller: Caller, root: Path, name: str, content: str, *, append: bool) -> bool:
    """Replace or extend a file for an agent, whose own edits in `.claude/` ask the user each time.

    New lines are redacted, and the file keeps its line ends. Returns whether anything was redacted.
    """
    path = root / BANK_FOLDER / name
    if reason := why_unavailable(caller, root):
        raise MemdeskError(reason)
    if not path.parent.is_dir():
        raise MemdeskError("This repository has no memory bank. If the user wants one, `memdesk bank` creates it.")
    # A clone's link could lead to a file that the user has to approve, such as CLAUDE.md or an agent's definition.
    if path.is_symlink():
        raise MemdeskError(f"{path} is a link, which memdesk does not write through. Edit its target yourself.")
    with hold_lock(caller.home / "run" / "bank.lock", 10):
        old = _decode(path) if path.exists() else ""
        if old is None:
            raise MemdeskError(f"{path} was not changed: {_NOT_UTF8} first.")
        known, lines = old.removeprefix(_BOM).replace("\r\n", "\n"), content.replace("\r\n", "\n").split("\n")
        is_old = (set(known.split("\n")) - {""}).__contains__
        text = "\n".join("\n".join(run) if was else redact("\n".join(run)) for was, run in groupby(lines, is_old))
        whole = f"{known.rstrip()}\n\n{text}\n".lstrip("\n") if append else f"{text}\n"
        whole = whole.replace("\n", "\r\n") if "\r\n" in old else whole
        write_atomically(path, whole.encode("utf-8-sig" if old.startswith(_BOM) else "utf-8"), private=False)
    return text != "\n".join(lines)


def _decode(path: Path) -> str | None:
    """Return None unless the file is UTF-8. UTF-16 with no byte order mark may decode, but then it holds NULs."""
    try:
        text = path.read_bytes().decode()
    except UnicodeDecodeError:
        return None
    return None if "\0" in text else text


def _read_file(root: Path, name: str) -> str:
    path, (heading, hint) = root / BANK_FOLDER / name, FILES[name]
    # A link to `.env` would stay inside the repository, so the target has to be Markdown too.
    if not is_in_tree(root, path) or not path.is_file() or path.resolve().suffix.lower() != ".md":
        return "[Not read: it is not a Markdown file inside the repository.]"
    if path.stat().st_size > MAX_SIZE:
        return f"[Not read: it is over {MAX_SIZE // 1_000_000} MB.]"
    try:
        text = _decode(path)
    except OSError as error:
        return f"[Not read: {error.strerror}.]"
    if text is None:
        return f"[Not read: {_NOT_UTF8}. Tell the user.]"
    text = text.removeprefix(_BOM).replace("\r\n", "\n").replace("\r", "\n")
    text = redact(excerpt(text.replace(f"<!-- {hint} -->\n", ""), _MAX_CHARS)).strip()
    return "" if text in ("", f"# {heading}") else text
