"""Which PostgreSQL server, database and role a caller means.

libpq would look in the environment of this process, which in the service is nobody's. So its sources are read here,
from the caller's, and handed to it in full.
"""

import configparser
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from psycopg import ProgrammingError, pq
from psycopg.conninfo import conninfo_to_dict

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError

_FILES = ("passfile", "sslcert", "sslkey", "sslrootcert", "sslcrl", "sslcrldir")
_ONE_AT_SIGN = re.compile(r"\w+://([^@/]*@)?[^@]*")
_MALFORMED = (
    "`store` is not a valid PostgreSQL URL. Write it as postgresql://ROLE@HOST:PORT/DATABASE, with any @, / or % "
    "in a name or password percent-encoded. `memdesk set-token --postgres` keeps the password out of it."
)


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


def address_of(url: str, caller: Caller) -> Address:
    """In libpq's order: the URL, then the service file, then the variables."""
    variables = {option.envvar.decode(): option for option in pq.Conninfo.get_defaults() if option.envvar}
    options = {option.keyword.decode(): caller.env[name] for name, option in variables.items() if caller.env.get(name)}
    written = _parsed(url)
    if service := (options | written).get("service"):
        options |= _service(service, caller)
    options |= written
    options.pop("service", None)
    if os.name != "nt":
        options.setdefault("passfile", str(caller.user_home / ".pgpass"))
    for key in _FILES:
        if options.get(key, "") not in ("", "system"):
            options[key] = str(caller.path(options[key]))
    # A variable that a repository's settings supplied is gone from the caller's, yet still in a hook's own process.
    for name in variables.keys() & os.environ.keys() - caller.env.keys():
        options.setdefault(variables[name].keyword.decode(), (variables[name].compiled or b"").decode())
    return Address(options)


def _parsed(url: str) -> dict[str, str]:
    """libpq's complaints quote the URL, and a stray @ or / would make part of a password the host or the port."""
    try:
        options = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (ProgrammingError, UnicodeError):
        raise MemdeskError(_MALFORMED) from None
    if not _ONE_AT_SIGN.fullmatch(url) or not re.fullmatch(r"[\d,]*", options.get("port", "")):
        raise MemdeskError(_MALFORMED)
    return options


def _service(name: str, caller: Caller) -> dict[str, str]:
    paths = [caller.path(caller.env.get("PGSERVICEFILE") or "~/.pg_service.conf")]
    if folder := caller.env.get("PGSYSCONFDIR"):
        paths.append(caller.path(folder) / "pg_service.conf")
    for path in paths:
        services = configparser.ConfigParser(delimiters="=", interpolation=None, strict=False)
        try:
            services.read(path, encoding="utf-8-sig")
        except (configparser.Error, UnicodeError):
            raise MemdeskError(f"{path} is not a UTF-8 file of [service] and key=value lines. Mend it.") from None
        if services.has_section(name):
            return dict(services[name])
    raise MemdeskError(f'There is no PostgreSQL service "{name}" in {paths[0]}. Add it there, or set PGSERVICEFILE.')
