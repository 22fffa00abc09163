"""The demo's throwaway home: setting it up, playing sample sessions in it, and deleting it."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path

from memdesk.api.client import Client
from memdesk.api.requests import Distill, WarmUp
from memdesk.config.caller import AGENT_VARIABLES, Caller
from memdesk.config.loading import save_settings
from memdesk.config.settings import Settings
from memdesk.demo.history import make_history, samples
from memdesk.demo.replay import ReplayedSession
from memdesk.hosts.claude_code import settings as claude_settings
from memdesk.model.errors import MemdeskError
from memdesk.repo.checkout import git
from memdesk.runtime.processes import stop_service
from memdesk.search.embeddings import fetch_model, model_folder
from memdesk.threads import in_thread

_DROPPED_PREFIXES = (
    "MEMDESK_", "CLAUDE", "CODEX_", "COPILOT_", "ANTHROPIC_", "OPENAI_", "VECTROS_", "CORTEX_", "XDG_", "GIT_", "AGENT",
    "GEMINI_", "CURSOR_",
)  # fmt: skip
"""The user's variables that must not reach the demo."""
_PAUSE_SECONDS = 5


@contextmanager
def demo_home(user: Caller, say: Callable[[str], object], *, keep: bool = False) -> Iterator[Caller]:
    """Set the demo up and yield a caller in its first project. Then stop its service and, unless `keep`, delete it."""
    root = Path(tempfile.mkdtemp(prefix="memdesk-demo-")).resolve()
    env = {
        name: value for name, value in user.env.items() if not name.startswith((*_DROPPED_PREFIXES, *AGENT_VARIABLES))
    }
    env |= dict.fromkeys(("HOME", "USERPROFILE"), str(root))
    env |= {"CLAUDE_CONFIG_DIR": str(root / ".claude"), "MEMDESK_HOME": str(root / "memdesk")}
    caller, kept = Caller(env, root / next(iter(samples()["projects"]))), False
    try:
        for name, files in samples()["projects"].items():
            _make_project(_in_project(caller, name), files)
        model = _find_model(user, caller, say)
        # Every other folder is off, so none of the user's sessions is read, however the demo is opened.
        limits = {"distiller": "rules", "allow_folders": (str(root),), "idle_exit_seconds": 300}
        save_settings(caller, limits | {"embedding_model": model})
        (caller.home / "tour.txt").write_text(samples()["tour"], "utf-8")
        claude_settings.write_settings(claude_settings.settings_path(caller), claude_settings.with_hooks({}))
        say("Replaying sample conversations through the hooks…")
        starting = in_thread(partial(Client(caller).call, WarmUp()))  # The service loads while the history is made.
        make_history(caller)
        starting.result()
        for conversation in samples()["conversations"]:
            session = ReplayedSession(_in_project(caller, conversation["project"]))
            for turn in conversation["turns"]:
                session.play(turn)
            session.end()
            Client(caller).call(Distill(session.id))  # Waits for the capture that the hook started.
        yield caller
        kept = keep
    finally:
        _stop_service(caller)
        if not kept:
            shutil.rmtree(root, ignore_errors=True)


@contextmanager
def background_traffic(caller: Caller) -> Iterator[None]:
    """Play a sample turn every few seconds, so that the console has something to show."""

    def play() -> None:
        for conversation in cycle(samples()["traffic"]):
            session = ReplayedSession(_in_project(caller, conversation["project"]))
            for turn in conversation["turns"]:
                if stopping.wait(_PAUSE_SECONDS):
                    return
                session.play(turn)
            session.end()

    stopping, thread = threading.Event(), threading.Thread(target=play, name="traffic")
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


def _stop_service(caller: Caller) -> None:
    """Wait until the process is gone, since one of its jobs could create the deleted home again."""
    pid, deadline = stop_service(caller.home), time.monotonic() + 3
    with suppress(ProcessLookupError):
        while pid and time.monotonic() < deadline:
            os.kill(pid, 0)
            time.sleep(0.02)


def _in_project(caller: Caller, project: str) -> Caller:
    return replace(caller, cwd=caller.cwd.with_name(project))


def _make_project(caller: Caller, files: dict[str, str]) -> None:
    for name, text in files.items():
        (caller.cwd / name).parent.mkdir(parents=True, exist_ok=True)
        (caller.cwd / name).write_text(text, "utf-8")
    identity = ("-c", "user.name=demo", "-c", "user.email=demo@example.com")
    remote = ("remote", "add", "origin", f"https://example.com/acme/{caller.cwd.name}.git")
    for arguments in (("init",), remote, ("add", "."), (*identity, "commit", "-m", "Start")):
        git(caller, caller.cwd, *arguments)


def _find_model(user: Caller, caller: Caller, say: Callable[[str], object]) -> str:
    """Return the `embedding_model` setting: the user's own copy, which is only read, or else a new download."""
    name = user.env.get("MEMDESK_EMBEDDING_MODEL") or Settings().embedding_model
    if name == "off":
        return name
    if folder := model_folder(name, user.home / "models"):
        return str(folder.resolve())
    say("Getting the embedding model…")
    try:
        fetch_model(name, caller.home / "models", user.env)
    except MemdeskError as error:
        say(f"The demo recalls by keywords alone. {error}")
        return "off"
    return name
