"""A caller's time zone. One service answers callers whose `TZ` differ, so it cannot use its own."""

import io
import os
import re
import struct
import time
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError

_SECONDS_IN = {"h": 3600, "d": 86_400, "w": 604_800}
"""There is no `m` for minutes: `forget --before 3m`, meant as months, would take nearly every record."""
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


def read_time(caller: Caller, text: str | None) -> float | None:
    """Parse an ISO 8601 date or time, in the caller's zone unless it names one, or an age such as 3d."""
    if text is None:
        return None
    if ago := re.fullmatch(r"([0-9]{1,6})([hdw])", text.strip()):
        return time.time() - int(ago[1]) * _SECONDS_IN[ago[2]]
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.replace(tzinfo=moment.tzinfo or zone_of(caller)).timestamp()
    except (ValueError, OverflowError):
        raise MemdeskError("Write a date such as 2027-01-31, or an age such as 12h, 3d or 2w.") from None


def local_day(caller: Caller, time: float) -> str:
    """Return the date that the caller's calendar shows at that time."""
    return datetime.fromtimestamp(time, zone_of(caller)).date().isoformat()
