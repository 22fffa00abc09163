"""Starting CodeGraph's index of a repository, once."""

import os
import subprocess
import threading

from memdesk.desk import Desk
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
    process = subprocess.Popen(
        [program, "init", "-i"],
        cwd=desk.checkout.root,
        env=desk.caller.env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    reaper = threading.Thread(target=process.wait, daemon=True)
    reaper.start()
    reaper.join(_WATCH_SECONDS)
    if process.returncode:
        raise MemdeskError(f"`codegraph init -i` failed in {desk.checkout.root}. Run it there to see why.")


def _mark(desk: Desk) -> str:
    return f"codegraph {desk.project.id}"
