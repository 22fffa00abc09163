"""A caller's time zone. One service answers callers whose `TZ` differ, so it cannot use its own."""

import io
import os
import struct
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from memdesk.config.caller import Caller

_NO_TRANSITIONS = struct.pack(">5s15x6llBB4s", b"TZif2", 0, 0, 0, 0, 1, 4, 0, 0, 0, b"UTC") * 2
"""A zone file up to its last line, which is a POSIX rule. `zoneinfo` reads such a rule nowhere else."""


def zone_of(caller: Caller) -> tzinfo | None:
    """Read `TZ` as the C library does: a name, a file or a rule such as `JST-9`. None stands for the process's zone."""
    if caller.env.get("TZ") == os.environ.get("TZ"):
        return None
    name = caller.env.get("TZ", "/etc/localtime").removeprefix(":")
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name)
    with suppress(ValueError, OSError):
        data = Path(name).read_bytes() if os.path.isabs(name) else _NO_TRANSITIONS + f"\n{name}\n".encode()
        return ZoneInfo.from_file(io.BytesIO(data))
    return UTC


def local_day(caller: Caller, time: float) -> str:
    """Return the date that the caller's calendar shows at that time."""
    return datetime.fromtimestamp(time, zone_of(caller)).date().isoformat()
