"""What `doctor` looks at. A check returns what it found, or raises with what is broken and how to mend it."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from memdesk.claude import wiring
from memdesk.claude.events import MATCHERS
from memdesk.config.caller import Caller
from memdesk.config.loading import FIELDS, config_path
from memdesk.credentials.vectros import find_key
from memdesk.desk import Desk
from memdesk.hooks.dispatch import PROBE
from memdesk.hooks.spool import drain_spool
from memdesk.model.errors import DamagedError, MemdeskError, explain
from memdesk.model.records import Scope
from memdesk.model.text import age, count
from memdesk.queue import candidates, faults
from memdesk.recall.engine.embeddings import Embedder
from memdesk.recall.engine.models import model_folder
from memdesk.recall.library import current_index
from memdesk.service import client
from memdesk.setup import installing

State = Literal["ok", "warning", "broken"]
Found = Iterator[tuple[State, str]]

_SECONDS = 4


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    state: State
    detail: str


def examine(caller: Caller) -> Iterator[Finding]:
    """Faults come last, so that they include what the checks themselves ran into."""
    try:
        desk = client.open_desk(caller)
    except MemdeskError as error:
        yield Finding("settings", "broken", str(error))
        return
    checks: dict[str, Callable[[Desk], Found]] = {
        "settings": _settings, "home": _home, "queue": _queue, "store": _store, "model": _model, "index": _index,
        "hooks": _hooks, "agents": _agents, "service": _service, "distiller": _distiller, "faults": _faults,
    }  # fmt: skip
    for name, check in checks.items():
        try:
            yield from (Finding(name, state, detail) for state, detail in check(desk))
        except Exception as error:
            yield Finding(name, "broken", explain(error))


def _settings(desk: Desk) -> Found:
    path, rule = config_path(desk.caller), desk.rule
    yield "ok", str(path) if path.exists() else "There is no config.toml, so the defaults apply."
    named = (folder for key in FIELDS if key.endswith("_folders") for folder in getattr(desk.settings, key))
    if absent := [folder for folder in named if not desk.caller.path(folder).exists()]:
        yield "warning", f"A folder rule names {absent[0]}, which does not exist. Check its spelling."
    if not desk.checkout.is_git and (desk.checkout.root / ".git").exists():
        cause = (
            "does not trust or cannot read it (see `git status`)" if desk.caller.which("git") else "is not on the PATH"
        )
        yield "warning", f"{desk.checkout.root} is known by its path alone, and not by its remote: git {cause}."
    if rule.off:
        yield "warning", "memdesk is off in this folder, by `off_folders` or `allow_folders`."
    elif paused := [name for name, on in (("capture", rule.capture), ("recall", rule.recall)) if not on]:
        yield "warning", f"Paused here: {' and '.join(paused)}. `memdesk resume` ends that, with --here for a project."


def _home(desk: Desk) -> Found:
    desk.queue.data_version()
    try:
        with tempfile.TemporaryFile(dir=desk.home, buffering=0) as file:
            file.write(bytes(65536))
    except OSError as error:
        raise MemdeskError(f"Cannot write in {desk.home}: {error.strerror}. Check its disk and its owner.") from None
    yield "ok", f"{desk.home} is writable."
    if sys.platform != "win32" and any(path.stat().st_mode & 0o077 for path in desk.home.glob("*.db")):
        yield "broken", f"Others can read its data. Run: chmod -R go= '{desk.home}'"


def _queue(desk: Desk) -> Found:
    desk.resources.check_queue()
    with desk.resources.queue.read() as db:
        yield "ok", f"{count(candidates.count_pending(db), 'candidate')} pending."


def _store(desk: Desk) -> Found:
    try:
        problems = desk.store.check()
    except DamagedError as error:
        remedy = "Stop the service, then restore a backup of it, or move it away and `memdesk import` an export."
        raise MemdeskError(str(error).replace("Run `memdesk doctor`.", remedy)) from error
    lacks = {"history": "keeps no earlier versions", "purge": "cannot erase", "privacy": "does not enforce privacy"}
    missing = [words for ability, words in lacks.items() if ability not in desk.store.abilities]
    yield "ok", f"{desk.store.name} answers." + (f" It {' and '.join(missing)}." if missing else "")
    if desk.store.name == "vectros":
        yield "ok", f"Its key comes from {find_key(desk.caller, desk.settings).source}."
    yield from (("warning", problem) for problem in problems)


def _model(desk: Desk) -> Found:
    name = desk.settings.embedding_model
    if name == "off":
        yield "ok", "`embedding_model` is off, so recall uses keywords alone."
    elif folder := model_folder(name, desk.home / "models"):
        Embedder(folder)
        yield "ok", name
    else:
        with desk.resources.queue.read() as db:
            why = next((fault.message for fault in faults.uncleared(db) if fault.area == "index"), None)
        yield (
            "warning",
            f"{name} is not here, so recall uses keywords alone. {why or 'Run `memdesk index` to fetch it.'}",
        )


def _index(desk: Desk) -> Found:
    index = current_index(desk, model=False)
    yield "ok", f"{count(index.count(Scope(owner=True)), 'record')} in all projects."


def _hooks(desk: Desk) -> Found:
    path = wiring.settings_path(desk.caller)
    settings = wiring.read_settings(path)
    commands = wiring.wired(settings)
    if not commands:
        raise MemdeskError(f"They are not in {path}. Run `memdesk init`.")
    layers = {path: settings}
    for name in ("settings.json", "settings.local.json"):
        local = desk.checkout.root / ".claude" / name
        with suppress(MemdeskError):
            layers[local] = wiring.read_settings(local)
    problems = [
        f"{file} sets disableAllHooks. Remove that." for file, one in layers.items() if one.get("disableAllHooks")
    ]
    if not isinstance(settings.get("env", {}), dict):
        problems.append(f'"env" in {path} is not an object, so Claude Code passes over that file. Mend it.')
    for event in MATCHERS:
        found = set(commands.get(event, ()))  # Only the user's own are run: a clone may ship anything.
        doubling = [file for file, one in layers.items() if set(wiring.wired(one).get(event, ())) - found]
        if len(found) != 1:
            problems.append(f"{event} is wired {count(len(found), 'time')}. Run `memdesk init`.")
        elif doubling:
            problems.append(f"{doubling[0]} wires {event} a second time. Remove it there.")
    if not problems:
        with ThreadPoolExecutor(2) as pool:  # More at once could time each other out, where each starts a Python.
            failures = pool.map(lambda event: _try_hook(desk, event, commands[event][0]), MATCHERS)
            problems += islice(filter(None, failures), 1)
            pool.shutdown(cancel_futures=True)
    yield from (("broken", problem) for problem in problems)
    if not problems:
        yield "ok", f"All {len(MATCHERS)} run as they are wired in {path}."
        if commands["Stop"] != [wiring.hook_command("Stop")]:
            yield "warning", "They belong to another install of memdesk. `memdesk init` points them at this one."


def _try_hook(desk: Desk, event: str, command: str) -> str | None:
    env = {**desk.caller.env, PROBE: "working", "CLAUDE_PROJECT_DIR": str(desk.folder)}
    payload = json.dumps({"session_id": "doctor", "hook_event_name": event}).encode()
    try:
        done = subprocess.run(
            wiring.invocation(command), input=payload, env=env, capture_output=True, timeout=_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        return f"The {event} hook took over {_SECONDS} s. Run `memdesk service stop`, then try again."
    except OSError as error:
        return f"The {event} hook does not run: {error.strerror}. Run `memdesk init` to repair it."
    if done.stdout == b"working":
        return None
    if cause := done.stderr.decode(errors="replace").strip():
        return f"The {event} hook does not run: {cause.splitlines()[-1]}. Run `memdesk init` to repair it."
    return f"The {event} hook fails. The other findings say why."


def _agents(desk: Desk) -> Found:
    if installing.is_installed(desk.caller):
        problems = installing.problems(desk.caller)
        yield from (("warning", problem) for problem in problems)
        if not problems:
            yield "ok", "The skill, the agent and the MCP server are installed."


def _service(desk: Desk) -> Found:
    if sys.platform == "win32":
        yield "ok", "There is none on Windows, so each hook starts a Python of its own."
    elif desk.settings.service == "off":
        yield "ok", "It is turned off, so each hook starts a Python of its own."
    else:
        pid = client.running_pid(desk.caller)
        yield "ok", f"Running, as process {pid}." if pid else "Not running. It starts when it is needed."


def _distiller(desk: Desk) -> Found:
    from memdesk.capture.account import describe_distiller

    yield "ok", describe_distiller(desk)


def _faults(desk: Desk) -> Found:
    """A hook's or a job's fault is past, and the checks above say whether it still fails. Capture's is a state."""
    desk = client.open_desk(desk.caller)
    drain_spool(desk)
    with desk.queue.read() as db:
        failing = faults.uncleared(db)
    for fault in failing:
        state: State = "broken" if fault.area == "capture" and not fault.quiet else "warning"
        yield state, f"{fault.area}, {count(fault.count, 'time')}, last {age(desk.now() - fault.at)}: {fault.message}"
    if not failing:
        yield "ok", "None."
