"""A hook without the service: `python -m memdesk.hooks EVENT DEADLINE`. On failure it prints the cause and exits 1."""

import gc
import os
import sys
from pathlib import Path


def main() -> None:
    gc.disable()  # The imports make no garbage, and the process lives for one hook.
    from memdesk.config.caller import Caller
    from memdesk.desk import Desk, Resources
    from memdesk.desk.workers import Workers
    from memdesk.hooks.dispatch import handle
    from memdesk.model.errors import explain
    from memdesk.privacy.redaction import redact

    caller = Caller(dict(os.environ), Path(os.path.abspath(os.environ.get("CLAUDE_PROJECT_DIR") or ".")))
    resources = Resources(caller.home, Workers(caller.home))
    try:
        desk = Desk.open(caller, resources, for_hook=True)
        text, status = handle(desk, sys.argv[1], sys.stdin.buffer.read(), float(sys.argv[2])), 0
    except Exception as error:
        text, status = redact(explain(error)), 1
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.buffer.flush()
    resources.writer.shutdown()
    os._exit(status)  # Unloading the libraries takes longer than the hook did.


if __name__ == "__main__":
    main()
