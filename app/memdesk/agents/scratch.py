"""An agent's working values. They expire, and nothing but that agent's `scratch_get` reads them."""

from typing import Any

from sqlalchemy import func, select

from memdesk.agents.identity import Agent
from memdesk.desk import Desk
from memdesk.model.codec import digest, iso
from memdesk.model.errors import MemdeskError
from memdesk.model.text import storable
from memdesk.privacy.redaction import redact
from memdesk.queue import marks, tables

MOST_KEYS = 500


def scratch_set(desk: Desk, agent: Agent, key: str, value: str, ttl_seconds: float) -> dict[str, Any]:
    pad, now, c = _pad(desk, agent), desk.now(), tables.marks.c
    name, clean = _name(pad, key), _redacted(key, storable(value))
    on_pad = c.key.between(pad, f"{pad}~")
    with desk.queue.write() as db:
        db.execute(tables.marks.delete().where(c.key == name))
        if not value:
            return {"status": "removed"}
        full = (db.scalar(select(func.count()).where(on_pad)) or 0) >= MOST_KEYS
        if full and not db.execute(tables.marks.delete().where(on_pad, c.expires_at <= now)).rowcount:
            raise MemdeskError(f"The scratch pad holds its limit of {MOST_KEYS} keys. Remove one with an empty value.")
        marks.put(db, name, clean, now + ttl_seconds)
    return {"status": "kept", "expires_at": iso(now + ttl_seconds), "redacted": clean != storable(value)}


def scratch_get(desk: Desk, agent: Agent, key: str) -> dict[str, Any]:
    name = _name(_pad(desk, agent), key)
    with desk.queue.read() as db:
        value = marks.get(db, name, desk.now())
    return {"found": value is not None, "value": value}


def _redacted(key: str, value: str) -> str:
    """A key such as `db_password` can be all that marks its value as a secret."""
    label = f"{key}: "
    together = redact(label + value)
    return redact(together.removeprefix(label) if together.startswith(label) else value)


def _pad(desk: Desk, agent: Agent) -> str:
    return f"scratch {digest((desk.project.id, agent.id), 32)} "


def _name(pad: str, key: str) -> str:
    """No name can reach into another's pad, and no key is written down."""
    return pad + digest(key, 32)
