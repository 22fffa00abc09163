"""The store for teams. sharing.sql holds the rules that the server enforces."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import psycopg
from sqlalchemy import Boolean, Connection, Engine, create_engine, exc, literal_column, text
from sqlalchemy.dialects.postgresql import insert

from memdesk.config.caller import Caller
from memdesk.credentials.keychain import load_secret, saving_command
from memdesk.db.migrations import read_version, upgrade
from memdesk.model.errors import ConflictError, MemdeskError, UnavailableError
from memdesk.model.records import Record
from memdesk.stores.sql.connection import Address, TimedConnection, connect, resolve_address
from memdesk.stores.sql.store import SCHEMA, Backend, SqlStore, records
from memdesk.text.strings import one_line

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
# A failed login has no SQLSTATE, only a message.
_LOGIN_ERROR = re.compile(r"password|authentication", re.IGNORECASE)
_SETUP_ERROR = re.compile(
    r"pg_hba|does not exist|permission denied|not permitted|certificate|support SSL|invalid|bad value"
    r"|no such (database|user)|unsupported startup"  # PgBouncer's.
)

_OTHER_OWNER = text("""
    SELECT pg_get_userbyid(relowner) FROM pg_class
    WHERE oid = 'memdesk_records'::regclass AND NOT pg_has_role(relowner, 'USAGE')
""")
_SECURITY_CHECK = text("""
    SELECT session_user AS role,
        (SELECT rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = current_user) AS bypasses,
        bool_and(relrowsecurity AND relforcerowsecurity) AS enforced,
        bool_or(has_table_privilege(oid, 'TRIGGER, TRUNCATE') AND NOT pg_has_role(relowner, 'USAGE')) AS overprivileged
    FROM pg_class WHERE oid IN ('memdesk_records'::regclass, 'memdesk_versions'::regclass, 'memdesk_feed'::regclass)
""")


class Server:
    """Connections to the server. Library errors are raised as `MemdeskError`, or `UnavailableError` for an outage."""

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
        with self._prepare(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction. Other writers may run at the same time."""
        with self._prepare(), _transaction(self._engine) as connection:
            yield connection

    def erase(self) -> None:
        """Wipe deleted rows. The server skips a table that the role does not own, or that someone else is using."""
        with self.read() as connection:
            connection.exec_driver_sql("VACUUM (FULL, SKIP_LOCKED) memdesk_records, memdesk_versions")

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> TimedConnection:
        options = self._address.options
        return connect({**options, "password": options.get("password") or load_secret(self._caller, "postgres") or ""})

    @contextmanager
    def _prepare(self) -> Iterator[None]:
        """Migrate on first use, and translate errors."""
        try:
            if not self._migrated:
                self._migrate()
                self._migrated = True
            yield
        except exc.TimeoutError:
            raise self._outage("all of this process's connections are busy") from None
        except (exc.DBAPIError, psycopg.Error) as error:
            cause = error.orig if isinstance(error, exc.DBAPIError) else error
            assert isinstance(cause, psycopg.Error)
            self._migrated = False  # The server may come back with another database.
            raise self._translate(cause) from None

    def _migrate(self) -> None:
        with self._engine.connect() as connection:
            if (found := read_version(connection, SCHEMA)) == SCHEMA.version:
                return
            if found and (owner := connection.scalar(_OTHER_OWNER)):
                raise MemdeskError(
                    f"{self._address} has the tables of an earlier memdesk, which only their owner can upgrade. "
                    f"Nothing was changed. Have {owner} connect once with this release: `MEMDESK_STORE=URL memdesk "
                    f"list`, with {owner} as the URL's role."
                )
        with _transaction(self._engine) as connection:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
            upgrade(connection, SCHEMA)

    def _translate(self, error: psycopg.Error) -> MemdeskError:
        """Use only the error's first line, because its details may quote records."""
        state = error.sqlstate or ""
        message = error.diag.message_primary or str(error).partition("\n")[0].rpartition("failed: ")[2]
        message = one_line(message, 400).removeprefix("FATAL: ")
        refused = f"{self._address} refused: {message}."
        if state == "MD001":
            return MemdeskError(message)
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
        if not state and _LOGIN_ERROR.search(message):
            return MemdeskError(
                f"{refused} Check the role, and give its password by `{saving_command('postgres')}`, "
                "in ~/.pgpass or in PGPASSWORD."
            )
        if not state and _SETUP_ERROR.search(message):
            return MemdeskError(f"{refused} Check `store`, and that the server lets this role into that database.")
        if not state or state.startswith(_OUTAGES):
            return self._outage(message)
        return MemdeskError(f"{refused} Run `memdesk doctor`, and see the server's log.")

    def _outage(self, cause: str) -> UnavailableError:
        return UnavailableError(
            f"{self._address} is not available: {cause}. Check the server and your network, then try again."
        )


class PostgresStore(SqlStore):
    name = "postgresql"
    poll_seconds = 2.0
    _insert_new = insert(records).on_conflict_do_nothing().returning(records.c.id)
    # These repeat the server's policies, so a role that bypasses them still gets no other member's private records.
    _readable = literal_column("(visibility = 'team' OR owner = session_user)", Boolean)
    _owned = literal_column("(owner = session_user)", Boolean)
    _readable_versions = literal_column(
        "EXISTS (SELECT FROM memdesk_records r WHERE r.id = memdesk_versions.id"
        " AND (r.owner = session_user OR r.visibility = 'team' AND record ->> 'visibility' = 'team'))",
        Boolean,
    )

    def __init__(self, backend: Backend, identity: str, role: str) -> None:
        super().__init__(backend)
        self.identity, self._role = identity, role

    def writers(self, record: Record) -> list[str]:
        """The server notes who wrote the title and the body, but not who changed another field since."""
        wording_kept = any((old.title, old.body) == (record.title, record.body) for old in self.history(record.id)[-1:])
        return [record.author] if record.author and not wording_kept else []

    def check(self) -> list[str]:
        problems = super().check()
        with self.backend.read() as db:
            security = db.execute(_SECURITY_CHECK).one()
        # Some poolers take ROLE.TENANT or ROLE@TENANT for a name.
        if self._role and security.role not in (self._role, *re.split("[.@]", self._role)):
            problems.append(
                f"You connect as {self._role}, but the server sees {security.role}, so everyone who arrives that way "
                "shares their private records. Have the pooler pass each member's own role on."
            )
        if security.bypasses:
            problems.append(
                f"The role {security.role} bypasses row-level security, so whoever has its password can read every "
                "member's private records. Connect as an ordinary role."
            )
        if not security.enforced:
            problems.append(
                "Row-level security has been lifted, so private records can be read with plain SQL. Have the tables' "
                "owner ENABLE and FORCE it on memdesk_records, memdesk_versions and memdesk_feed."
            )
        if security.overprivileged:
            problems.append(
                f"The role {security.role} holds TRIGGER or TRUNCATE on memdesk's tables, which row-level security "
                "does not restrain. Have the tables' owner REVOKE both from all members."
            )
        return problems


def open_postgres(spec: str, caller: Caller) -> PostgresStore:
    address = resolve_address(spec, caller)
    return PostgresStore(Server(address, caller), str(address), address.options.get("user", ""))


@contextmanager
def _transaction(engine: Engine) -> Iterator[Connection]:
    with engine.connect() as connection:
        connection.exec_driver_sql(_BEGIN)
        yield connection
        connection.commit()
