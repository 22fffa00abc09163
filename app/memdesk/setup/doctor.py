"""The checks of `memdesk doctor`. Each yields its results, or raises with what is broken and how to fix it."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from memdesk.config.caller import Caller
from memdesk.config.folders import names_a_folder
from memdesk.config.loading import FIELDS, config_path
from memdesk.credentials.vectros import find_key
from memdesk.events.maintenance import drain_spool
from memdesk.model.errors import DamagedError, MemdeskError, UnavailableError, explain
from memdesk.model.records import Scope
from memdesk.runtime.log import explain_and_log
from memdesk.runtime.processes import running_pid
from memdesk.runtime.runtime import Runtime
from memdesk.search.embeddings import Embedder, has_runtime, model_folder
from memdesk.setup import agents
from memdesk.state import candidates, faults
from memdesk.text.strings import age, count
from memdesk.workspace import Workspace

State = Literal["ok", "warning", "broken"]
Results = Iterator[tuple[State, str]]


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    state: State
    detail: str


def run_checks(runtime: Runtime, caller: Caller) -> Iterator[Finding]:
    """Run every check. Faults come last, so that they include what the checks themselves ran into."""
    try:
        workspace = runtime.for_folder(caller)
    except MemdeskError as error:
        yield Finding("settings", "broken", str(error))
        return
    checks: dict[str, Callable[[Runtime, Workspace], Results]] = {
        "settings": _settings, "home": _home, "queue": _queue, "store": _store, "model": _model, "index": _index,
        "hooks": _hooks, "agents": _agents, "service": _service, "distiller": _distiller, "faults": _faults,
    }  # fmt: skip
    for name, check in checks.items():
        try:
            yield from (Finding(name, state, detail) for state, detail in check(runtime, workspace))
        except Exception as error:
            yield Finding(name, "broken", explain_and_log(runtime.home, "doctor", error))


def _settings(runtime: Runtime, workspace: Workspace) -> Results:
    path, rule = config_path(workspace.caller), workspace.rule
    yield "ok", str(path) if path.exists() else "There is no config.toml, so the defaults apply."
    named = (folder for key in FIELDS if key.endswith("_folders") for folder in getattr(workspace.settings, key))
    if absent := [folder for folder in named if not names_a_folder(workspace.caller.path(folder))]:
        yield "warning", f"A folder rule names {absent[0]}, which does not exist. Check its spelling."
    if not workspace.checkout.is_git and (workspace.root / ".git").exists():
        has_git = workspace.caller.which("git")
        cause = "does not trust or cannot read it (see `git status`)" if has_git else "is not on the PATH"
        yield "warning", f"{workspace.root} is known by its path alone, and not by its remote: git {cause}."
    if rule.off:
        yield "warning", "memdesk is off in this folder, by `off_folders` or `allow_folders`."
    elif paused := [name for name, on in (("capture", rule.capture), ("recall", rule.recall)) if not on]:
        yield "warning", f"Paused here: {' and '.join(paused)}. `memdesk resume` ends that, with --here for a project."


def _home(runtime: Runtime, workspace: Workspace) -> Results:
    runtime.queue.data_version()
    try:
        with tempfile.TemporaryFile(dir=runtime.home, buffering=0) as file:
            file.write(bytes(65536))
    except OSError as error:
        raise MemdeskError(f"Cannot write in {runtime.home}: {error.strerror}. Check its disk and its owner.") from None
    yield "ok", f"{runtime.home} is writable."
    if sys.platform != "win32" and any(path.stat().st_mode & 0o077 for path in runtime.home.glob("*.db")):
        yield "broken", f"Others can read its data. Run: chmod -R go= '{runtime.home}'"


def _queue(runtime: Runtime, workspace: Workspace) -> Results:
    runtime.check_queue()
    yield "ok", f"{count(candidates.count_pending(runtime.queue), 'candidate')} pending."


def _store(runtime: Runtime, workspace: Workspace) -> Results:
    try:
        store = runtime.store(workspace)
        problems = store.check()
    except DamagedError as error:
        remedy = "Stop the service, then restore a backup of it, or move it away and `memdesk import` an export."
        raise MemdeskError(str(error).replace("Run `memdesk doctor`.", remedy)) from error
    lacks = {"history": "keeps no earlier versions", "purge": "cannot erase", "privacy": "does not enforce privacy"}
    missing = [words for ability, words in lacks.items() if ability not in store.abilities]
    yield "ok", f"{store.name} answers." + (f" It {' and '.join(missing)}." if missing else "")
    if store.name == "vectros":
        yield "ok", f"Its key comes from {find_key(workspace.caller, workspace.settings).source}."
    yield from (("warning", problem) for problem in problems)


def _model(runtime: Runtime, workspace: Workspace) -> Results:
    name = workspace.settings.embedding_model
    if name == "off":
        yield "ok", "`embedding_model` is off, so recall uses keywords alone."
    elif not has_runtime():
        yield (
            "warning",
            (
                "onnxruntime is not installed, so recall uses keywords alone. "
                "On macOS 13 or an Intel Mac, install memdesk with `--python 3.13` to get it."
            ),
        )
    elif folder := model_folder(name, runtime.home / "models"):
        try:
            Embedder(folder)
        except UnavailableError as error:
            yield "warning", str(error)
        else:
            yield "ok", name
    else:
        why = next((fault.message for fault in faults.uncleared(runtime.queue) if fault.area == "index"), None)
        remedy = why or "Run `memdesk index` to fetch it."
        yield "warning", f"{name} is not here, so recall uses keywords alone. {remedy}"


def _index(runtime: Runtime, workspace: Workspace) -> Results:
    index = runtime.indexed(workspace).current()
    yield "ok", f"{count(index.count(Scope(owner=True)), 'record')} in all projects."


def _hooks(runtime: Runtime, workspace: Workspace) -> Results:
    if not (hosts := agents.wired(workspace.caller)):
        raise MemdeskError("They are not in any agent's settings. Run `memdesk init`.")
    for host in hosts:
        try:
            for state, text in host.check_hooks(workspace.caller, workspace.root):
                yield state, f"{host.title}: {text}"
        except (MemdeskError, OSError) as error:
            yield "broken", f"{host.title}: {explain(error)}"


def _agents(runtime: Runtime, workspace: Workspace) -> Results:
    hosts = agents.wired(workspace.caller)
    for host in hosts:
        problems = host.problems(workspace.caller)
        yield from (("warning", f"{host.title}: {problem}") for problem in problems)
        if not problems:
            yield "ok", f"{host.title}: The skill and the MCP server are installed."
    yield from (("ok", offer) for offer in agents.offers(workspace.caller, hosts))


def _service(runtime: Runtime, workspace: Workspace) -> Results:
    if sys.platform == "win32":
        yield "ok", "There is none on Windows, so each hook starts a Python of its own."
    elif workspace.settings.service == "off":
        yield "ok", "It is turned off, so each hook starts a Python of its own."
    else:
        pid = running_pid(runtime.home)
        yield "ok", f"Running, as process {pid}." if pid else "Not running. It starts when it is needed."


def _distiller(runtime: Runtime, workspace: Workspace) -> Results:
    from memdesk.llm.backends import check_distiller, describe_distiller

    check_distiller(workspace)
    yield "ok", describe_distiller(workspace)


def _faults(runtime: Runtime, workspace: Workspace) -> Results:
    """Only a capture fault counts as broken: it lasts until capture works. Other checks retest the rest."""
    drain_spool(runtime, workspace.caller)
    failing = faults.uncleared(runtime.queue)
    for fault in failing:
        state: State = "broken" if fault.area == "capture" and not fault.quiet else "warning"
        when = age(runtime.now() - fault.at)
        yield state, f"{fault.area}, {count(fault.count, 'time')}, last {when}: {fault.message}"
    if not failing:
        yield "ok", "None."
