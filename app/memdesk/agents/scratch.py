"""An agent's working values. They expire, and nothing but that agent's `scratch_get` reads them."""

import hashlib
from typing import Any

from sqlalchemy import func, select

from memdesk.agents.identity import Agent
from memdesk.desk import Desk
from memdesk.model.codec import iso
from memdesk.model.errors import MemdeskError
from memdesk.model.text import storable
from memdesk.privacy.redaction import redact
from memdesk.queue import marks, tables

MOST_KEYS = 500


def scratch_set(desk: Desk, agent: Agent, key: str, value: str, ttl_seconds: float) -> dict[str, Any]:
    pad, now, c = _pad(desk, agent), desk.now(), tables.marks.c
    name, clean = pad + _digest(key), _redacted(key, storable(value))
    on_pad = c.key.between(pad, f"{pad}~")
    with desk.queue.write() as db:
        db.execute(tables.marks.delete().where(on_pad, (c.expires_at <= now) | (c.key == name)))
        if not value:
            return {"status": "removed"}
        if (db.scalar(select(func.count()).where(on_pad)) or 0) >= MOST_KEYS:
            raise MemdeskError(f"The scratch pad holds its limit of {MOST_KEYS} keys. Remove one with an empty value.")
        marks.put(db, name, clean, now + ttl_seconds)
    return {"status": "kept", "expires_at": iso(now + ttl_seconds), "redacted": clean != storable(value)}


def scratch_get(desk: Desk, agent: Agent, key: str) -> dict[str, Any]:
    name = _pad(desk, agent) + _digest(key)
    with desk.queue.read() as db:
        value = marks.get(db, name, desk.now())
    return {"found": value is not None, "value": value}


def _redacted(key: str, value: str) -> str:
    """A key such as `db_password` can be all that marks its value as a secret."""
    label = f"{key}: "
    together = redact(label + value)
    return redact(together.removeprefix(label) if together.startswith(label) else value)


def _pad(desk: Desk, agent: Agent) -> str:
    return f"scratch {_digest(desk.project.id, agent.id)} "


def _digest(*parts: str) -> str:
    """No name can reach into another's pad, and no key is written down."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
