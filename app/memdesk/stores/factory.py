"""Opening the store that the `store` setting names."""

import re
from importlib.util import find_spec

from memdesk.config.caller import Caller
from memdesk.config.settings import Settings
from memdesk.model.errors import MemdeskError
from memdesk.stores.protocol import Store

_CONNECTION_VARIABLES = ("VECTROS_", "PG", "SSL_", "DBUS_", "PYTHON_KEYRING_", "HOME", "HTTP", "ALL_PROXY", "NO_PROXY")


def sharing_key(spec: str, caller: Caller, settings: Settings) -> object:
    """Callers with equal keys may share one open store."""
    if spec == "sqlite":
        # By inode, so that a file that was restored from a backup is opened afresh.
        path = caller.home / "store.db"
        return path.stat().st_ino if path.exists() else object()
    if spec.startswith("vault:"):
        return caller.path(spec.removeprefix("vault:"))
    variables = frozenset(item for item in caller.env.items() if item[0].upper().startswith(_CONNECTION_VARIABLES))
    return spec, settings.vectros_alias, variables, spec == "vectros" and caller.which("vectros")


def without_password(spec: str) -> str:
    """Return a PostgreSQL URL that is fit to be kept."""
    return re.sub(r"(?<=[?&])\w*password=[^&]*&?", "", re.sub(r"(://[^:/@]*):[^/]*@", r"\1@", spec)).rstrip("?&")


def open_store(spec: str, caller: Caller, settings: Settings, **vault_options: bool) -> Store:
    if spec == "sqlite":
        from memdesk.stores.sql.store import open_sqlite

        return open_sqlite(caller.home / "store.db")
    if spec == "vectros":
        from memdesk.stores.vectros import open_vectros

        return open_vectros(caller, settings)
    if spec.startswith("vault:"):
        from memdesk.stores.vault import open_vault

        return open_vault(caller.path(spec.removeprefix("vault:")), caller.home, caller, **vault_options)
    if not find_spec("psycopg"):
        raise MemdeskError(
            "The PostgreSQL store needs psycopg. Run `uv tool install '.[postgres]'` in memdesk's clone."
        )
    from memdesk.stores.sql.postgres import open_postgres

    return open_postgres(spec, caller)
