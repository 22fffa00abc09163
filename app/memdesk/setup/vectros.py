"""What `init` does about Vectros: the pin, and the Node package's place in Claude Code."""

import re
import time
from dataclasses import dataclass
from pathlib import Path

from memdesk.claude import wiring
from memdesk.config.caller import Caller
from memdesk.config.settings import Settings
from memdesk.config.vectros import runtime_folder
from memdesk.config.vectros_files import node_pin
from memdesk.credentials.vectros import active_alias, base_url, is_alias, key_of_cli
from memdesk.db.files import write_atomically
from memdesk.model.errors import MemdeskError

_HOOK = re.compile(r"""node(?:\.exe)?["']? +["']?(.+)[/\\](?:orient|recall|evaluate|stop|capture)\.mjs["']? *$""")
_BEGIN, _END = b"<!-- VECTROS-PINNED:BEGIN", b"<!-- VECTROS-PINNED:END -->"


def new_pin(caller: Caller, settings: Settings, node: "NodePackage | None", wanted: str | None) -> dict[str, str]:
    """The setting to change, if any. `wanted` is an alias of the Vectros CLI, or `active`.

    The Node package's pin comes before the active identity, which `vectros bootstrap` may have moved since.
    """
    if wanted:
        return {"vectros_alias": _known_alias(caller, wanted)}
    if settings.vectros_alias:
        return {}
    alias = node_pin(caller, node.folder if node else runtime_folder(caller)) or active_alias(caller)
    return {"vectros_alias": alias} if alias else {}


def _known_alias(caller: Caller, wanted: str) -> str:
    alias = active_alias(caller) if wanted == "active" else wanted
    if not is_alias(alias) or not key_of_cli(caller, alias):
        raise MemdeskError(
            "The Vectros CLI is not on the PATH, or has no such identity. `vectros keyring list` names them. "
            "Nothing was changed."
        )
    return alias


def what_is_sent(caller: Caller) -> str:
    return (
        f"The records that you store, and each prompt less its secrets, go to {base_url(caller)}. "
        "Candidates and transcripts stay here, and so does everything from `local_folders`."
    )


@dataclass(frozen=True, slots=True)
class NodePackage:
    """What it has put into Claude Code."""

    folder: Path
    is_wired: bool
    blocks: tuple[Path, ...]
    """The MEMORY.md files that hold its block of pinned records."""

    @property
    def parts(self) -> str:
        return " and ".join(["its hooks"] * self.is_wired + ["its block in MEMORY.md"] * bool(self.blocks))


def find_node_package(caller: Caller) -> NodePackage | None:
    settings = wiring.read_settings(wiring.settings_path(caller))
    commands = (command for found in wiring.wired(settings, bool).values() for command in found)
    folder = next(filter(None, (_folder_of(caller, command) for command in commands)), None)
    files = sorted(caller.claude_dir.glob("projects/*/memory/MEMORY.md"))
    blocks = tuple(path for path in files if path.is_file() and _without_block(data := path.read_bytes()) != data)
    return NodePackage(folder or runtime_folder(caller), bool(folder), blocks) if folder or blocks else None


def remove_node_package(caller: Caller, package: NodePackage, *, dry_run: bool) -> list[str]:
    """Its runtime folder stays, and each file that is changed has a backup beside it."""
    verb, lines = "Would remove" if dry_run else "Removed", []
    if package.is_wired:
        path = wiring.settings_path(caller)
        rest = wiring.without_hooks(wiring.read_settings(path), lambda command: bool(_folder_of(caller, command)))
        if not dry_run:
            wiring.write_settings(path, rest)
        lines.append(f"{verb} the Node package's hooks from {path}.")
    for path in package.blocks:
        if not dry_run:
            old = path.read_bytes()
            write_atomically(path.with_name(f"{path.name}.memdesk-{time.strftime('%Y%m%d-%H%M%S')}.bak"), old)
            write_atomically(path, _without_block(old))
        lines.append(f"{verb} the Node package's block from {path}.")
    return lines


def _folder_of(caller: Caller, command: str) -> Path | None:
    """Where the command's script lies, if it is the Node package's. Other tools have a `stop.mjs` too."""
    if not (found := _HOOK.search(command)):
        return None
    folder = caller.path(found[1])
    theirs = folder.name == "vectros-memory" or folder == runtime_folder(caller) or (folder / "dispose.mjs").exists()
    return folder if theirs else None


def _without_block(data: bytes) -> bytes:
    """A block with no end is left, since there is no telling where the user's own text begins."""
    before, end, after = data.partition(_END)
    if not end or _BEGIN not in before:
        return data
    return before.rpartition(_BEGIN)[0] + _without_block(after.removeprefix(b"\r").removeprefix(b"\n"))
