"""The store protocol on Vectros's records. A record's id is its `externalId` or, where it has none, Vectros's own."""

import re
import time
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from memdesk.config.caller import Caller
from memdesk.config.settings import Settings
from memdesk.credentials.vectros import chosen_alias, key_in_environment
from memdesk.model.errors import ConflictError, MemdeskError
from memdesk.model.records import Changes, Record, Scope, digest
from memdesk.stores.protocol import Ability, LocalLookup, Store, conflict_error
from memdesk.stores.vectros.api import BOOTSTRAP, Api, ForbiddenError, NoSchemaError, record_path
from memdesk.stores.vectros.feed import Feed, utc_day
from memdesk.stores.vectros.mapping import FIELDS, from_row, id_of, to_patch, to_payload
from memdesk.stores.vectros.search import Search
from memdesk.text.json_values import Json, as_object
from memdesk.text.strings import one_line, storable

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
_MAX_ID = 256
_MAX_REMEMBERED = 10_000
_UPDATE_ATTEMPTS = 3
_READERS = 4
_MAX_POLL_SECONDS = 900.0


def open_vectros(caller: Caller, settings: Settings) -> "VectrosStore":
    api = Api(caller, settings)
    # Identify the store by the key's source, so that the local copy is found even while the keychain is locked.
    given = key_in_environment(caller)
    identity = f"{api.base} as {f'key {digest(given, 12)}' if given else chosen_alias(caller, settings) or 'default'}"
    return VectrosStore(api, identity, caller.home / "run" / f"vectros-{digest(identity, 12)}.pause")


class VectrosStore(Store):
    name = "vectros"
    abilities: frozenset[Ability] = frozenset()
    poll_seconds = 45.0

    def __init__(self, api: Api, identity: str, pause_file: Path) -> None:
        self.api, self.identity = api, identity
        self._feed, self._search = Feed(api), Search(api, pause_file)
        self._uuids: dict[str, str] = {}
        self._active_at = time.monotonic()
        """When this process last searched, wrote or found a change."""

    def next_poll(self) -> float:
        """Wait for as long as nothing has happened, which doubles the pause each time. Vectros bills for reads."""
        return min(max(time.monotonic() - self._active_at, self.poll_seconds), _MAX_POLL_SECONDS)

    def create(self, record: Record) -> Record:
        return from_row((_UUID.fullmatch(record.id) and self.row(record.id)) or self._post(record))

    def get(self, record_id: str) -> Record | None:
        row = self.row(record_id)
        return from_row(row) if row else None

    def get_all(self, record_ids: Collection[str]) -> dict[str, Record]:
        with ThreadPoolExecutor(_READERS) as pool:
            found = zip(record_ids, pool.map(self.get, record_ids), strict=True)
            return {id: record for id, record in found if record}

    def row(self, record_id: str) -> Json | None:
        """Fetch a memory's raw row by its `externalId` or by Vectros's own id."""
        if not record_id.strip() or len(record_id) > _MAX_ID:
            return None
        row = self.api.record(uuid) if (uuid := self._uuids.get(record_id)) else None
        row = row or next(self.api.walk({"type": "memory", "field": "externalId", "value": storable(record_id)}), None)
        if row is None and _UUID.fullmatch(record_id):
            row = self.api.record(record_id)
        return self._remember(row) if row and row.get("typeName", "memory") == "memory" else None

    def update(self, record: Record) -> Record:
        row = self.row(record.id)
        status = "ARCHIVED" if record.status == "archived" else "ACTIVE"
        for _ in range(_UPDATE_ATTEMPTS):
            if row is None or from_row(row).version != record.version:
                break
            patch = to_patch(row, record) | {"updatedOn": utc_day(time.time())}
            if record.superseded_by != from_row(row).superseded_by:
                patch["supersededBy"] = self._reference(record.superseded_by)
            body = {"payload": patch, "status": status, "expectedVersion": record.version}
            self._search.forget(row["id"])
            with suppress(ConflictError):
                return from_row(self._remember_write(self.api.call("PATCH", record_path(row["id"]), body=body)))
            # A retry can conflict with its own first attempt, and two simultaneous writes can both be refused.
            row = self.row(record.id)
            if row and (now := from_row(row)).version == record.version + 1 and now.content == record.content:
                return from_row(self._remember_write(row))
        raise conflict_error(record)

    def update_all(self, records: Sequence[Record]) -> list[Record]:
        return list(map(self.update, records))

    def load(self, histories: Sequence[Sequence[Record]]) -> int:
        """Check which ids exist first, because only writes count towards the rate limit."""
        latest: dict[str, Record] = {}
        for history in histories:
            latest.setdefault(history[-1].id, history[-1])
        present = self.get_all(latest)
        new = [record for id, record in latest.items() if id not in present]
        for record in sorted(new, key=lambda record: record.superseded_by is not None):
            self._post(record)
        self._feed.end_pause()
        return len(new)

    def purge(self, record_ids: Sequence[str], *, thorough: bool = False) -> None:
        raise MemdeskError("memdesk cannot erase records in Vectros. Archive them, or use Vectros's own tools.")

    def changes(self, cursor: str, limit: int) -> Changes:
        page = self._feed.changes(cursor, limit)
        if page.records:
            self._active_at = time.monotonic()
        return page

    def search(
        self, query: str, scope: Scope, limit: int, seconds: float, known: LocalLookup = lambda _: None
    ) -> list[Record]:
        self._active_at = time.monotonic()
        return self._search.run(query, scope, limit, seconds, known)

    def check(self) -> list[str]:
        self.api.call("GET", "/v1/ping")
        try:
            schemas = self.api.call("GET", "/v1/schemas", {"recordType": "memory"}).get("data")
        except ForbiddenError:  # Reading schemas is the one scope that memdesk can do without.
            self.api.page({"type": "memory"})
            return []
        if not schemas:
            raise NoSchemaError(f"This Vectros tenant has no `memory` schema. {BOOTSTRAP}")
        declared = {as_object(field).get("fieldId") for field in as_object(schemas[0]).get("fields") or ()}
        missing = ", ".join(field for field in FIELDS if field not in declared)
        return [f"The tenant's `memory` schema lacks {missing}. {BOOTSTRAP}"] if declared and missing else []

    def close(self) -> None:
        self.api.close()

    def _post(self, record: Record) -> Json:
        if len(record.id) > _MAX_ID:
            raise MemdeskError(f"The id {one_line(record.id, 40)} is over Vectros's {_MAX_ID} characters. Shorten it.")
        fields = to_payload(record, dated=True)
        fields |= {"updatedOn": utc_day(time.time()), "supersededBy": self._reference(record.superseded_by)}
        payload = {name: value for name, value in fields.items() if value is not None}
        body = {"typeName": "memory", "externalId": record.id, "payload": payload}
        if record.status == "archived":
            body["status"] = "ARCHIVED"
        return self._remember_write(self.api.call("POST", "/v1/records", body=body))

    def _reference(self, record_id: str | None) -> str | None:
        """Vectros refuses a reference to anything but the `externalId` of a record that exists."""
        return record_id if record_id and (self.row(record_id) or {}).get("externalId") == record_id else None

    def _remember_write(self, row: Json) -> Json:
        self._active_at = time.monotonic()
        self._feed.remember_write(self._remember(row))
        return row

    def _remember(self, row: Json) -> Json:
        if not row.get("id"):
            raise MemdeskError("What Vectros sent back is not a record. Run `memdesk doctor`.")
        if len(self._uuids) >= _MAX_REMEMBERED:
            self._uuids.clear()
        self._uuids[id_of(row)] = row["id"]
        return row
