"""The store for teams. sharing.sql holds the rules that the server enforces."""

import re
from collections.abc import Sequence
from importlib.util import find_spec

from sqlalchemy import Boolean, Connection, literal_column, text
from sqlalchemy.dialects.postgresql import insert

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError
from memdesk.model.records import Record
from memdesk.stores.sql.store import Backend, Reach, SqlStore
from memdesk.stores.sql.tables import records

_REACH = Reach(
    readable=literal_column("(visibility = 'team' OR owner = session_user)", Boolean),
    owned=literal_column("(owner = session_user)", Boolean),
    past=literal_column(
        "EXISTS (SELECT FROM memdesk_records r WHERE r.id = memdesk_versions.id"
        " AND (r.owner = session_user OR r.visibility = 'team' AND record ->> 'visibility' = 'team'))",
        Boolean,
    ),
)
"""The policies over again, so that a role which bypasses them is still not served other members' private records."""

_STANDING = text("""
    SELECT session_user AS role,
        (SELECT rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = current_user) AS bypasses,
        bool_and(relrowsecurity AND relforcerowsecurity) AS guarded,
        bool_or(has_table_privilege(oid, 'TRIGGER, TRUNCATE') AND NOT pg_has_role(relowner, 'USAGE')) AS overreaches
    FROM pg_class WHERE oid IN ('memdesk_records'::regclass, 'memdesk_versions'::regclass, 'memdesk_feed'::regclass)
""")


class PostgresStore(SqlStore):
    name = "postgresql"
    poll_seconds = 2.0

    def __init__(self, backend: Backend, identity: str, role: str) -> None:
        super().__init__(backend, insert(records).on_conflict_do_nothing(), _REACH)
        self.identity, self._role = identity, role

    def _log(self, db: Connection, ids: Sequence[str], replaced: Sequence[Record] = ()) -> None:
        """The server's triggers do it, as members cannot be trusted with the feed or with each other's history."""

    def check(self) -> list[str]:
        problems = super().check()
        with self.backend.read() as db:
            standing = db.execute(_STANDING).one()
        # Some poolers take ROLE.TENANT or ROLE@TENANT for a name.
        if self._role and standing.role not in (self._role, *re.split("[.@]", self._role)):
            problems.append(
                f"You connect as {self._role}, but the server sees {standing.role}, so everyone who arrives that way "
                "shares their private records. Have the pooler pass each member's own role on."
            )
        if standing.bypasses:
            problems.append(
                f"The role {standing.role} bypasses row-level security, so whoever has its password can read every "
                "member's private records. Connect as an ordinary role."
            )
        if not standing.guarded:
            problems.append(
                "Row-level security has been lifted, so private records can be read with plain SQL. Have the tables' "
                "owner ENABLE and FORCE it on memdesk_records, memdesk_versions and memdesk_feed."
            )
        if standing.overreaches:
            problems.append(
                f"The role {standing.role} holds TRIGGER or TRUNCATE on memdesk's tables, which row-level security "
                "does not restrain. Have the tables' owner REVOKE both from all members."
            )
        return problems


def open_postgres(spec: str, caller: Caller) -> PostgresStore:
    if not find_spec("psycopg"):
        raise MemdeskError(
            "The PostgreSQL store needs psycopg. In memdesk's clone, run `uv tool install '.[postgres]'`."
        )
    from memdesk.stores.sql.address import address_of
    from memdesk.stores.sql.server import Server

    address = address_of(spec, caller)
    return PostgresStore(Server(address, caller), str(address), address.options.get("user", ""))
