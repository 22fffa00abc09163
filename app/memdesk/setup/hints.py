"""What `init` has found on this machine that the user may want to bring over."""

import shlex

from memdesk.config.caller import Caller
from memdesk.config.settings import Settings
from memdesk.credentials.vectros import find_key
from memdesk.model.errors import MemdeskError
from memdesk.setup.vectros import NodePackage, what_is_sent
from memdesk.transfer.cortex import find_vault


def hints(caller: Caller, settings: Settings, node: NodePackage | None, *, replaced: bool) -> list[str]:
    """Contacts nobody."""
    lines = []
    if node and not replaced:
        lines.append(
            f"Vectros's Node package still has {node.parts}. To take its place: `memdesk init --replace-node`."
        )
    if node and node.folder.is_dir():
        lines.append(f"To bring the Node package's queue over: `memdesk import {shlex.quote(str(node.folder))}`.")
    return [*lines, *_vectros(caller, settings), *_vault(caller)] if settings.store == "sqlite" else lines


def _vectros(caller: Caller, settings: Settings) -> list[str]:
    try:
        source = find_key(caller, settings, 3).source
        return [f"There is a Vectros key in {source}. To use it: `memdesk init --store vectros`.", what_is_sent(caller)]
    except MemdeskError:
        return []


def _vault(caller: Caller) -> list[str]:
    if not (vault := find_vault(caller)):
        return []
    use, read = shlex.quote(f"vault:{vault}"), shlex.quote(str(vault))
    return [
        f"There is a Markdown vault in {vault}. To keep records there: `memdesk init --store {use}`. "
        f"To copy its notes: `memdesk import {read}`."
    ]
