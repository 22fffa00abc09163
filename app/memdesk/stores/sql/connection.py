"""Resolving a PostgreSQL address, and connecting so that every wait has a timeout."""

import configparser
import os
import re
import time
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import psycopg
from psycopg import ProgrammingError, pq
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError

_PATH_OPTIONS = ("passfile", "sslcert", "sslkey", "sslrootcert", "sslcrl", "sslcrldir")
_ONE_AT_SIGN = re.compile(r"\w+://([^@/]*@)?[^@]*")
_MALFORMED = (
    "`store` is not a valid PostgreSQL URL. Write it as postgresql://ROLE@HOST:PORT/DATABASE, with any @, / or % "
    "in a name or password percent-encoded. `memdesk set-token --postgres` keeps the password out of it."
)

T = TypeVar("T")
SILENCE = 15.0
"""Seconds to wait for a byte from the server. Its own timeouts are shorter, but a frozen server enforces none."""

_DEFAULTS = {
    "connect_timeout": "5",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "fallback_application_name": "memdesk",
}


@dataclass(frozen=True)
class Address:
    options: Mapping[str, str] = field(repr=False)
    """libpq's connection parameters, which may include a password."""

    def __str__(self) -> str:
        user, host, hostaddr, port, dbname = map(self.options.get, ("user", "host", "hostaddr", "port", "dbname"))
        schema = re.search(r"search_path=(\S+)", self.options.get("options", ""))
        return (
            f"postgresql://{f'{user}@' if user else ''}{host or hostaddr or ''}:{port or 5432}/{dbname or user or ''}"
            f"{f'?{schema[0]}' if schema else ''}"
        )


class SilenceError(psycopg.OperationalError):
    """The server sent nothing for `SILENCE` seconds."""


class TimedConnection(psycopg.Connection[Any]):
    def wait(self, gen: Generator[Any, Any, T], *args: Any, **kwargs: Any) -> T:
        try:
            return super().wait(_fail_on_silence(gen), *args, **kwargs)
        except SilenceError:
            self.pgconn.finish()
            raise


def resolve_address(url: str, caller: Caller) -> Address:
    """Collect the connection options in libpq's order: the URL, then the service file, then the variables."""
    variables = {option.envvar.decode(): option for option in pq.Conninfo.get_defaults() if option.envvar}
    options = {option.keyword.decode(): caller.env[name] for name, option in variables.items() if caller.env.get(name)}
    from_url = _parse_url(url)
    if service := (options | from_url).get("service"):
        options |= _read_service(service, caller)
    options |= from_url
    options.pop("service", None)
    if os.name != "nt":
        options.setdefault("passfile", str(caller.user_home / ".pgpass"))
    for key in _PATH_OPTIONS:
        if options.get(key, "") not in ("", "system"):
            options[key] = str(caller.path(options[key]))
    # Variables set by a repository are removed from `caller.env`, but libpq would still find them in `os.environ`.
    for name in variables.keys() & os.environ.keys() - caller.env.keys():
        options.setdefault(variables[name].keyword.decode(), (variables[name].compiled or b"").decode())
    return Address(options)


def connect(options: Mapping[str, str]) -> TimedConnection:
    """Statements are not prepared, as a pooler may hand the next one to another session."""
    conninfo = make_conninfo("", **{**_DEFAULTS, **options, "client_encoding": "utf8"})
    return TimedConnection.connect(conninfo, autocommit=True, prepare_threshold=None)


def _parse_url(url: str) -> dict[str, str]:
    """Never quote the URL in an error, as libpq does. A stray @ or / could turn a password into a host or port."""
    try:
        options = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (ProgrammingError, UnicodeError):
        raise MemdeskError(_MALFORMED) from None
    if not _ONE_AT_SIGN.fullmatch(url) or not re.fullmatch(r"[\d,]*", options.get("port", "")):
        raise MemdeskError(_MALFORMED)
    return options


def _read_service(name: str, caller: Caller) -> dict[str, str]:
    paths = [caller.path(caller.env.get("PGSERVICEFILE") or "~/.pg_service.conf")]
    if folder := caller.env.get("PGSYSCONFDIR"):
        paths.append(caller.path(folder) / "pg_service.conf")
    for path in paths:
        services = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False)
        try:
            services.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            raise MemdeskError(f"{path} is not a UTF-8 file of [service] and key=value lines. Correct it.") from None
        if services.has_section(name):
            return dict(services[name])
    raise MemdeskError(f'There is no PostgreSQL service "{name}" in {paths[0]}. Add it there, or set PGSERVICEFILE.')


def _fail_on_silence(steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
    """Time out `steps`, which psycopg resumes when the socket is ready, and several times a second when it is not."""
    last_activity = time.monotonic()
    try:
        wanted = next(steps)
        while True:
            if ready := (yield wanted):
                last_activity = time.monotonic()
            elif time.monotonic() - last_activity > SILENCE:
                raise SilenceError(f"no answer in {SILENCE:.0f} s")
            wanted = steps.send(ready)
    except StopIteration as end:
        return cast(T, end.value)
