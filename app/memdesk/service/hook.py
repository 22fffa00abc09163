"""`python -m memdesk.service.hook HOST EVENT DEADLINE`: one hook without the service.

On a failure it prints the cause and exits with status 1.
"""

import gc
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    gc.disable()  # The imports make no garbage, and the process lives for one hook.
    from memdesk.config.caller import Caller
    from memdesk.events.dispatch import handle
    from memdesk.hosts import get_host
    from memdesk.redact.redaction import redact
    from memdesk.runtime.log import explain_and_log
    from memdesk.runtime.processes import ProcessRunner
    from memdesk.runtime.runtime import Runtime

    host, event, deadline = sys.argv[1:]
    caller = Caller(dict(os.environ), Path(os.path.abspath(os.environ.get("CLAUDE_PROJECT_DIR") or ".")))
    runtime = Runtime(caller.home, ProcessRunner(caller.home))
    try:
        workspace = runtime.for_folder(caller, hook=True)
        text, status = handle(runtime, workspace, get_host(host), event, sys.stdin.buffer.read(), float(deadline)), 0
    except Exception as error:
        text, status = redact(explain_and_log(caller.home, "hook", error)), 1
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.buffer.flush()
    runtime.flush()
    os._exit(status)  # Unloading the libraries takes longer than the hook did.
