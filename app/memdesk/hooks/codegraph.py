"""Starting CodeGraph's index of a repository, once."""

import os
import threading

from memdesk.desk import Desk
from memdesk.desk.detaching import start_detached
from memdesk.model.errors import MemdeskError
from memdesk.queue import marks

_WATCH_SECONDS = 3
"""Long enough to see it refuse to start. Indexing may take far longer, and holds up no other job."""


def is_due(desk: Desk) -> bool:
    if os.path.lexists(desk.checkout.root / ".codegraph") or not desk.caller.which("codegraph"):
        return False
    with desk.queue.read() as db:
        return marks.get(db, _mark(desk), desk.now()) is None


def start_index(desk: Desk) -> None:
    """The background job."""
    program, mark = desk.caller.which("codegraph"), _mark(desk)
    with desk.queue.write() as db:
        if not program or marks.get(db, mark, desk.now()):
            return
        marks.put(db, mark, desk.now())
    process = start_detached([program, "init", "-i"], desk.caller.env, desk.checkout.root)
    reaper = threading.Thread(target=process.wait, daemon=True)
    reaper.start()
    reaper.join(_WATCH_SECONDS)
    if process.returncode:
        raise MemdeskError(f"`codegraph init -i` failed in {desk.checkout.root}. Run it there to see why.")


def _mark(desk: Desk) -> str:
    return f"codegraph {desk.project.id}"
