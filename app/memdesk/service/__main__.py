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

    from memdesk.service.server import serve

    serve(home, listener)
