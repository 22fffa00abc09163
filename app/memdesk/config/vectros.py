"""Reading the switches and tunables of Vectros's Node package as memdesk's settings."""

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from memdesk.config.caller import Caller

_DAY_MS = 86_400_000

TUNABLES = {
    "CONTEXT_CAP": ("context_cap", 1),
    "RECALL_TOP_K": ("recall_limit", 1),
    "PINNED_LIMIT": ("pinned_limit", 1),
    "EVAL_DEBOUNCE_MS": ("second_pass_seconds", 1000),
    "DELTA_GATE_CHARS": ("capture_after_chars", 1),
    "CAPTURE_CLAUDE_TIMEOUT_MS": ("model_timeout_seconds", 1000),
    "STALE_SESSION_MS": ("sweep_after_seconds", 1000),
    "NUDGE_THRESHOLD": ("nudge_threshold", 1),
    "ORPHAN_CAP_DAYS": ("orphan_cap_days", 1),
    "REAP_STATE_AFTER_MS": ("activity_days", _DAY_MS),
}
"""For each tunable: memdesk's setting, and the divisor that converts the value to that setting's unit."""

_VARIABLES = {"VECTROS_CAPTURE_MODEL": "claude_model", "CLAUDE_CODE_BIN": "claude_command"}
SWITCHES = {
    "WORKERS_OFF": ("distiller", "rules"),
    "REAP_OFF": ("reap", False),
    "ORPHAN_CAP_OFF": ("orphan_cap", False),
}
TWINS_OFF = "VERDICT_MUTATIONS_OFF"
"""The switch that stops dispositions from being written to Vectros's `candidate` records."""


def runtime_folder(caller: Caller) -> Path:
    return caller.path(caller.env.get("VECTROS_MEMORY_HOME") or caller.claude_dir / "vectros-memory")


def translate(tunables: Mapping[str, object]) -> Iterator[tuple[str, object, str]]:
    """Yield the setting, its unchecked value and the tunable's name, for each tunable that is set."""
    for name, (key, units) in TUNABLES.items():
        if (value := tunables.get(name)) not in (None, ""):
            if units > 1:
                with suppress(ValueError, OverflowError):
                    converted = float(str(value)) / units
                    value = math.ceil(converted) if units == _DAY_MS else converted
            yield key, value, name


def overrides(caller: Caller) -> Iterator[tuple[str, object, str]]:
    """Yield each setting that the package's variables and files change, with its value and their name."""
    env = caller.env
    for key, value, name in translate({name: env.get(f"VECTROS_MEM_{name}") for name in TUNABLES}):
        yield key, value, f"VECTROS_MEM_{name}"
    for name, key in _VARIABLES.items():
        if env.get(name):
            yield key, env[name], name
    for name, (key, value) in SWITCHES.items():
        if source := switch(caller, name):
            yield key, value, source
    if env.get("VECTROS_MEMORY_OFF") == "1":
        yield "capture", False, "VECTROS_MEMORY_OFF"
        yield "recall", False, "VECTROS_MEMORY_OFF"


def switch(caller: Caller, name: str) -> str | None:
    """Return the variable or file that turns the switch on, if any does."""
    if caller.env.get(f"VECTROS_MEM_{name}") == "1":
        return f"VECTROS_MEM_{name}"
    paths = (os.path.join(folder, name) for folder in (caller.home, runtime_folder(caller)))
    return next(filter(os.path.exists, paths), None)
