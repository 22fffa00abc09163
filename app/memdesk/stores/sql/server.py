"""A PostgreSQL database, reached and migrated on first use."""

import json
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial

import psycopg
from sqlalchemy import Connection, Engine, create_engine, exc

from memdesk.config.caller import Caller
from memdesk.credentials.keychain import load_secret, saving_command
from memdesk.db.migrations import migrate
from memdesk.model.errors import ConflictError, MemdeskError, UnavailableError
from memdesk.model.text import one_line
from memdesk.stores.sql.address import Address
from memdesk.stores.sql.link import Link, connect
from memdesk.stores.sql.tables import SCHEMA

_MIGRATION_LOCK = int.from_bytes(b"memdesk")
_BEGIN = """
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = '8s';
    SET LOCAL statement_timeout = '12s';
    SET LOCAL idle_in_transaction_session_timeout = '30s'
"""
"""Nothing is set on the session, which a pooler lends to other clients between transactions."""
_OUTAGES = ("08", "25P03", "53", "55P03", "57", "58")
"""SQLSTATE prefixes: the connection, an idle transaction, resources, a lock, a timeout or shutdown, the disk."""
# A failed login reaches the client as text alone.
_LOGIN = re.compile(r"password|authentication", re.IGNORECASE)
_SETUP = re.compile(
    r"pg_hba|does not exist|permission denied|not permitted|certificate|support SSL|invalid|bad value"
    r"|no such (database|user)|unsupported startup"  # PgBouncer's.
)


class Server:
    """Library errors come out as `MemdeskError`, and as `UnavailableError` for an outage."""

    def __init__(self, address: Address, caller: Caller) -> None:
        self._address, self._caller = address, caller
        self._migrated = False
        # One connection stays open, so that a team of fifty fits a server's default hundred.
        self._engine = create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            isolation_level="AUTOCOMMIT",
            pool_size=1,
            max_overflow=7,
            pool_pre_ping=True,
            use_native_hstore=False,
            hide_parameters=True,
            json_serializer=partial(json.dumps, ensure_ascii=False),
        )

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Each statement sees the latest commit."""
        with self._in_use(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, beside those of other writers."""
        with self._in_use(), _transaction(self._engine) as connection:
            yield connection

    def erase(self) -> None:
        """The server passes over this unless the role owns the tables, and rather than make the team queue for them."""
        with self.read() as connection:
            connection.exec_driver_sql("VACUUM (FULL, SKIP_LOCKED) memdesk_records, memdesk_versions")

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> Link:
        options = self._address.options
        return connect({**options, "password": options.get("password") or load_secret(self._caller, "postgres") or ""})

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        try:
            if not self._migrated:
                migrate(_Migrating(self._engine), SCHEMA)
                self._migrated = True
            yield
        except exc.TimeoutError:
            raise self._outage("all of this process's connections are busy") from None
        except (exc.DBAPIError, psycopg.Error) as error:
            cause = error.orig if isinstance(error, exc.DBAPIError) else error
            assert isinstance(cause, psycopg.Error)
            self._migrated = False  # The server may come back with another database.
            raise self._translate(cause) from None

    def _translate(self, error: psycopg.Error) -> MemdeskError:
        """Uses the first line alone: the details quote rows."""
        state = error.sqlstate or ""
        said = error.diag.message_primary or str(error).partition("\n")[0].rpartition("failed: ")[2]
        said = one_line(said, 400).removeprefix("FATAL: ")
        refused = f"{self._address} refused: {said}."
        if state == "MD001":
            return MemdeskError(said)
        if state.startswith("40"):
            return ConflictError("Another member was writing the same records, so this write was not made. Try again.")
        if state in ("42501", "3F000"):
            return MemdeskError(
                f"{refused} Have the database's owner run `memdesk doctor` on it, and grant your role SELECT, INSERT, "
                "UPDATE and DELETE on memdesk's tables."
            )
        if state == "25006":
            return MemdeskError(f"{refused} Point `store` at the primary server.")
        if state.startswith(("22", "54")) or isinstance(error, psycopg.DataError):
            return MemdeskError(f"{refused} Change that text, and check that the database's encoding is UTF8.")
        if not state and _LOGIN.search(said):
            return MemdeskError(
                f"{refused} Check the role, and give its password by `{saving_command('postgres')}`, "
                "in ~/.pgpass or in PGPASSWORD."
            )
        if not state and _SETUP.search(said):
            return MemdeskError(f"{refused} Check `store`, and that the server lets this role into that database.")
        if not state or state.startswith(_OUTAGES):
            return self._outage(said)
        return MemdeskError(f"{refused} Run `memdesk doctor`, and see the server's log.")

    def _outage(self, cause: str) -> UnavailableError:
        return UnavailableError(
            f"{self._address} is not available: {cause}. Check the server and your network, then try again."
        )


@dataclass(frozen=True)
class _Migrating:
    engine: Engine

    def read(self) -> AbstractContextManager[Connection]:
        return self.engine.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with _transaction(self.engine) as connection:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            yield connection


@contextmanager
def _transaction(engine: Engine) -> Iterator[Connection]:
    with engine.connect() as connection:
        connection.exec_driver_sql(_BEGIN)
        yield connection
        connection.commit()
