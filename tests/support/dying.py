"""Runs a command in a process of its own, which is killed at a chosen step of writing a disposition."""

import io
import itertools
import multiprocessing
import os
import signal

from memdesk.cli.invocation import Invocation
from memdesk.cli.main import run
from memdesk.config.caller import Caller
from memdesk.review import effects, journal
from memdesk.runtime.runtime import Runtime
from memdesk.search.sync import IndexedStore
from memdesk.state import dispositions
from tests.support.user import HeldJobs

STEPS = {
    "claimed": (effects, ("apply", "revert"), 1, "before"),
    "first record written": (IndexedStore, ("written",), 1, "before"),
    "second record written": (IndexedStore, ("written",), 2, "before"),
    "document written": (effects, ("apply", "revert"), 1, "after"),
    "read back": (journal, ("_settle",), 1, "before"),
    "settling": (dispositions, ("settle",), 1, "after"),
}
"""Each is before or after the nth call of one of a module's functions."""

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        "pytest",
        __name__,
        "memdesk.cli.review",
        "memdesk.api.handlers",
        *(f"memdesk.stores.{name}" for name in ("sql.postgres", "vault", "vectros")),
    ]
)


def kill_at(step, user, *words):
    process = _PROCESSES.Process(target=_run_until, args=(step, user.env, user.repo, words))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL, f"the command never came to the step: {step}"


def _run_until(step, env, cwd, words):
    module, names, nth, when = STEPS[step]
    calls = itertools.count(1)

    def fatal(real):
        def call(*arguments, **keywords):
            if next(calls) != nth:
                return real(*arguments, **keywords)
            if when == "after":
                real(*arguments, **keywords)
            return os.kill(os.getpid(), signal.SIGKILL)

        return call

    for name in names:
        setattr(module, name, fatal(getattr(module, name)))
    caller = Caller(env, cwd)
    with open(2, "w", closefd=False) as err:
        run(
            Invocation(caller, io.StringIO(), err, io.BytesIO(), runtime=Runtime(caller.home, HeldJobs())),
            list(words),
        )
