"""`python -m memdesk.service HOME LOCK SOCKET`, run by `memdesk_hooks.start_service`. The last two are descriptors."""

import gc
import os
import signal
import sys

assert sys.platform != "win32"

if __name__ == "__main__":
    home, lock, listener = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    if sys.argv[4:] != ["detached"]:
        # Detach into a second process, so that the service outlives a killed hook and nobody has to wait for it.
        # A plain fork will not do: after one, macOS's own libraries crash, as when httpx asks for the proxy settings.
        os.environ["MALLOC_ARENA_MAX"] = "1"  # Or glibc gives each thread its own heap, and they fragment.
        child = os.posix_spawn(sys.executable, [sys.executable, *sys.orig_argv[1:], "detached"], os.environ)
        try:
            os.write(lock, str(child).encode())
        except OSError:  # The disk is full, and nobody could stop a service whose id is not on it.
            os.kill(child, signal.SIGKILL)
            raise
        os._exit(0)
    os.set_inheritable(lock, False)
    os.set_inheritable(listener, False)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

    try:
        gc.disable()  # Imports make little garbage, and the first prompt is waiting.
        from memdesk.service.server import serve

        gc.freeze()
        gc.enable()
        serve(home, listener)
    except Exception as error:
        from pathlib import Path

        from memdesk.runtime.log import explain_and_log
        from memdesk_hooks.fallback import spool_failure

        if os.path.isdir(home):
            cause = explain_and_log(Path(home), "service", error)
            spool_failure("service", b"", f"The service failed. {cause}", {"MEMDESK_HOME": home}, home)
    finally:
        os._exit(0)  # Jobs may still run. The next sweep finishes their work.
