"""Started by `memdesk_hooks.starting`: `python -m memdesk.service HOME LOCK SOCKET`, the last two being descriptors."""

import os
import sys

if __name__ == "__main__":
    home, lock, listener = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    # A second fork, so that the service outlives a hook that is killed, and is nobody's child to wait for.
    if child := os.fork():
        os.pwrite(lock, str(child).encode(), 0)
        os._exit(0)
    os.set_inheritable(lock, False)
    os.set_inheritable(listener, False)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

    try:
        from memdesk.service.server import serve

        serve(home, listener)
    except Exception as error:
        from memdesk.model.errors import explain
        from memdesk_hooks.fallback import give_up

        if os.path.isdir(home):
            give_up("service", b"", f"The service failed. {explain(error)}", {"MEMDESK_HOME": home}, home)
    finally:
        os._exit(0)  # Jobs may still run. The service holds no state that matters, and the sweep finishes them.
