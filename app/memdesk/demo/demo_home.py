"""The demo's throwaway home: setting it up, keeping a little traffic going, and clearing it away."""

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
from memdesk.demo.replay import Actor
from memdesk.hosts.claude_code import settings as claude_settings
from memdesk.model.errors import MemdeskError
from memdesk.repo.checkout import git
from memdesk.runtime.processes import stop
from memdesk.search.embeddings import fetch_model, model_folder
from memdesk.threads import in_thread

_FOREIGN = (
    "MEMDESK_",
    "CLAUDE",
    "ANTHROPIC_",
    "OPENAI_",
    "VECTROS_",
    "CORTEX_",
    "XDG_",
    "GIT_",
    "AGENT",
    *AGENT_VARIABLES,
)
_PAUSE_SECONDS = 5


@contextmanager
def staged(user: Caller, say: Callable[[str], object], *, keep: bool = False) -> Iterator[Caller]:
    """Gives a caller in the first sample project. No process is left afterwards and, unless it is kept, no folder."""
    root = Path(tempfile.mkdtemp(prefix="memdesk-demo-")).resolve()
    env = {name: value for name, value in user.env.items() if not name.startswith(_FOREIGN)}
    env |= dict.fromkeys(("HOME", "USERPROFILE"), str(root))
    env |= {"CLAUDE_CONFIG_DIR": str(root / ".claude"), "MEMDESK_HOME": str(root / "memdesk")}
    caller, kept = Caller(env, root / next(iter(samples()["projects"]))), False
    try:
        for name, files in samples()["projects"].items():
            _make_project(_at(caller, name), files)
        model = _model(user, caller, say)
        save_settings(caller, {"distiller": "rules", "embedding_model": model, "idle_exit_seconds": 300})
        claude_settings.write_settings(claude_settings.settings_path(caller), claude_settings.with_hooks({}))
        say("Replaying sample conversations through the hooks…")
        starting = in_thread(partial(Client(caller).call, WarmUp()))  # The service loads while the history is made.
        make_history(caller)
        starting.result()
        for conversation in samples()["conversations"]:
            actor = Actor(_at(caller, conversation["project"]))
            for turn in conversation["turns"]:
                actor.play(turn)
            actor.end()
            Client(caller).call(Distill(actor.id))  # Waits for what the hook began.
        yield caller
        kept = keep
    finally:
        _stop_service(caller)
        if not kept:
            shutil.rmtree(root, ignore_errors=True)


@contextmanager
def traffic(caller: Caller) -> Iterator[None]:
    """A turn every few seconds."""

    def talk() -> None:
        for conversation in cycle(samples()["traffic"]):
            actor = Actor(_at(caller, conversation["project"]))
            for turn in conversation["turns"]:
                if stopping.wait(_PAUSE_SECONDS):
                    return
                actor.play(turn)
            actor.end()

    stopping, talker = threading.Event(), threading.Thread(target=talk, name="traffic")
    talker.start()
    try:
        yield
    finally:
        stopping.set()
        talker.join()


def _stop_service(caller: Caller) -> None:
    """Until its process is gone, a last job of the service's could create the home again."""
    pid, deadline = stop(caller.home), time.monotonic() + 3
    with suppress(ProcessLookupError):
        while pid and time.monotonic() < deadline:
            os.kill(pid, 0)
            time.sleep(0.02)


def _at(caller: Caller, project: str) -> Caller:
    return replace(caller, cwd=caller.cwd.with_name(project))


def _make_project(caller: Caller, files: dict[str, str]) -> None:
    for name, text in files.items():
        (caller.cwd / name).parent.mkdir(parents=True, exist_ok=True)
        (caller.cwd / name).write_text(text, "utf-8")
    identity = ("-c", "user.name=demo", "-c", "user.email=demo@example.com")
    remote = ("remote", "add", "origin", f"https://example.com/acme/{caller.cwd.name}.git")
    for arguments in (("init",), remote, ("add", "."), (*identity, "commit", "-m", "Start")):
        git(caller, caller.cwd, *arguments)


def _model(user: Caller, caller: Caller, say: Callable[[str], object]) -> str:
    """The `embedding_model` setting: the user's own copy where there is one, which is only read."""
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
