"""`python -m memdesk.history`: catches up at a low priority, apart from the service and its prompts."""

import os
import sys
from contextlib import closing

from memdesk.config.caller import Caller
from memdesk.history.following import catch_up
from memdesk.runtime.processes import ProcessRunner
from memdesk.runtime.runtime import Runtime

if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(10)
    caller = Caller.here()
    with closing(Runtime(caller.home, ProcessRunner(caller.home))) as runtime:
        catch_up(runtime, runtime.for_folder(caller, hook=True))
