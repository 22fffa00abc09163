"""The steps by which `init` and `uninstall` change an agent's files, and by which `doctor` checks them."""

import hashlib
import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

import memdesk_hooks
from memdesk.config.caller import Caller
from memdesk.db.files import require_writable, write_atomically
from memdesk.model.errors import MemdeskError, explain
from memdesk_hooks.paths import PROBE

State = Literal["absent", "current", "outdated", "the user's"]

SHIPPED = Path(memdesk_hooks.__file__).parent
_CHECKSUM_LINE = re.compile(r"\n<!-- Installed by memdesk \((\w+)\)[^\n]*-->\s*\Z")
_WORDS = {"add": ("Added", "to"), "update": ("Updated", "in"), "remove": ("Removed", "from")}
_TIMEOUT = 4
USERS_SERVER = 'Left the MCP server "memdesk" in {} alone: it is your own.'
USERS_FILE = "Left {} alone: you wrote or edited it."


@dataclass(frozen=True, slots=True)
class SkillFile:
    """The skill or the agent definition. A checksum on its last line shows whether the user has edited it."""

    name: str
    source: Path
    path: Path

    @property
    def text(self) -> str:
        body = self.source.read_text("utf-8")
        return f"{body}\n<!-- Installed by memdesk ({_checksum(body)}). Once edited, this file is left alone. -->\n"

    @property
    def state(self) -> State:
        if not os.path.lexists(self.path):
            return "absent"
        found = self.path.read_text("utf-8-sig", "replace") if self.path.is_file() else ""
        stamp = _CHECKSUM_LINE.search(found)
        if not stamp or stamp[1] != _checksum(found[: stamp.start()]):
            return "the user's"
        return "current" if found == self.text else "outdated"


@dataclass(frozen=True, slots=True)
class Change:
    verb: str
    what: str
    path: Path
    apply: Callable[[], Path | None]
    """Returns the backup, if it made one."""

    def run(self, dry_run: bool) -> str:
        done, preposition = _WORDS[self.verb]
        where = f"the {self.what} {preposition} {self.path}."
        if dry_run:
            return f"Would {self.verb} {where}"
        backup = self.apply()
        return f"{done} {where} Its backup is {backup.name}." if backup else f"{done} {where}"


Step = Change | str
"""A change to make, or a line that says why there is nothing to do."""


def apply_steps(steps: Sequence[Step], *, dry_run: bool = False) -> list[str]:
    """Check that every change can be written before making any. Returns a line for the user about each step."""
    for path in (step.path for step in steps if isinstance(step, Change)):
        folder = next(parent for parent in path.resolve().parents if os.path.lexists(parent))
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise MemdeskError(f"{folder} is not a folder that you can write to. Fix that first; nothing was changed.")
        require_writable(path)
    return [step if isinstance(step, str) else step.run(dry_run) for step in steps]


def replace_file(path: Path, text: str) -> Path | None:
    """Write the text. Returns the backup, which is beside the file, unless there was no file."""
    backup = None
    if path.exists():
        stamp = time.strftime("%Y%m%d-%H%M%S")
        names = (path.with_name(f"{path.name}.memdesk-{stamp}{f'-{n}' if n else ''}.bak") for n in range(1000))
        write_atomically(backup := next(name for name in names if not os.path.lexists(name)), path.read_bytes())
    write_atomically(path, text.encode(errors="backslashreplace"))
    return backup


def faults_in(plans: Iterable[Callable[[], Step]]) -> list[str]:
    """Describe each step that `init` would have to take, or could not plan."""
    found = []
    for plan in plans:
        try:
            step = plan()
        except (MemdeskError, OSError) as error:
            found.append(explain(error))
            continue
        if isinstance(step, Change):
            fault = "is missing from" if step.verb == "add" else "is from another install of memdesk in"
            found.append(f"The {step.what} {fault} {step.path}. Run `memdesk init`.")
    return found


def add_guide(guide: SkillFile) -> Step:
    state = guide.state
    if state == "current":
        return f"The {guide.name} is already in {guide.path}."
    if state == "the user's":
        return f"{USERS_FILE.format(guide.path)} For memdesk's {guide.name}, remove it and run `memdesk init` again."
    apply = partial(write_atomically, guide.path, guide.text.encode())
    return Change("add" if state == "absent" else "update", guide.name, guide.path, apply)


def remove_guide(guide: SkillFile) -> Step:
    def remove() -> None:
        guide.path.unlink()
        if guide.path.parent.name == "memdesk":
            with suppress(OSError):  # The user keeps other files there.
                guide.path.parent.rmdir()

    if guide.state == "absent":
        return f"There is no {guide.name} in {guide.path}."
    if guide.state == "the user's":
        return USERS_FILE.format(guide.path)
    return Change("remove", guide.name, guide.path, remove)


def try_hooks(caller: Caller, hooks: Mapping[str, list[str]]) -> list[str]:
    """Run each event's hook, given as the arguments of its process. Returns the first failure, if there is one."""
    with ThreadPoolExecutor(2) as pool:  # More at once could time each other out, where each starts a Python.
        failures = list(islice(filter(None, pool.map(partial(_try_hook, caller), hooks, hooks.values())), 1))
        pool.shutdown(cancel_futures=True)
    return failures


def _try_hook(caller: Caller, event: str, arguments: list[str]) -> str | None:
    env = {**caller.env, PROBE: "working", "CLAUDE_PROJECT_DIR": str(caller.cwd)}
    payload = json.dumps({"session_id": "doctor", "hook_event_name": event}).encode()
    try:
        done = subprocess.run(arguments, input=payload, env=env, capture_output=True, timeout=_TIMEOUT, check=False)
    except subprocess.TimeoutExpired:
        return f"The {event} hook took over {_TIMEOUT} s. Run `memdesk service stop`, then try again."
    except OSError as error:
        return f"The {event} hook does not run: {error.strerror}. Run `memdesk init` to repair it."
    if done.stdout == b"working":
        return None
    if cause := done.stderr.decode(errors="replace").strip():
        return f"The {event} hook does not run: {cause.splitlines()[-1]}. Run `memdesk init` to repair it."
    return f"The {event} hook fails. The other findings say why."


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
