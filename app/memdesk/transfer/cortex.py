"""Finding the vault of Cortex or Basic Memory."""

import json
from pathlib import Path

from memdesk.config.caller import Caller


def find_vault(caller: Caller) -> Path | None:
    """The folder that Cortex would use, if it holds a note. Basic Memory has the same default."""
    named = caller.env.get("CORTEX_MEMORY_VAULT") or _configured(caller)
    folder = caller.path(named) if named else caller.user_home / "basic-memory"
    return folder if folder.is_dir() and any(folder.rglob("*.md")) else None


def _configured(caller: Caller) -> str | None:
    """A file that Cortex itself could not read names no vault."""
    try:
        settings = json.loads((caller.user_home / ".claude" / "memory-config.json").read_text("utf-8-sig"))
    except (OSError, ValueError):
        return None
    named = settings.get("vault_path") if isinstance(settings, dict) else None
    return named if isinstance(named, str) else None
