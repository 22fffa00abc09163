"""One connection to PostgreSQL, on which every wait has an end."""

import time
from collections.abc import Generator, Mapping
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import make_conninfo

T = TypeVar("T")

SILENCE = 15.0
"""Seconds without a byte from the server. A write's own timeouts are shorter, but a frozen server keeps none."""

_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "fallback_application_name": "memdesk",
}


class SilenceError(psycopg.OperationalError):
    pass


class Link(psycopg.Connection[Any]):
    def wait(self, gen: Generator[Any, Any, T], *args: Any, **kwargs: Any) -> T:
        try:
            return super().wait(_until_silent(gen), *args, **kwargs)
        except SilenceError:
            self.pgconn.finish()
            raise


def connect(options: Mapping[str, str]) -> Link:
    """Statements are not prepared, as a pooler may hand the next one to another session."""
    conninfo = make_conninfo("", **{**_DEFAULTS, **options, "client_encoding": "utf8"})
    return Link.connect(conninfo, autocommit=True, prepare_threshold=None)


def _until_silent(steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
    """psycopg resumes `steps` when the socket is ready, and several times a second with nothing."""
    heard = time.monotonic()
    try:
        wanted = next(steps)
        while True:
            if ready := (yield wanted):
                heard = time.monotonic()
            elif time.monotonic() - heard > SILENCE:
                raise SilenceError(f"no answer in {SILENCE:.0f} s")
            wanted = steps.send(ready)
    except StopIteration as end:
        result: T = end.value
        return result
