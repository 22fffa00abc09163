"""A strict stand-in for Vectros's API 0.48.0 on loopback, with the schemas of its `agentic-sdlc` blueprint.

Where the real service would pass over a mistake, such as an unknown key, this one refuses it.

    with VectrosServer() as server:
        user.env |= server.env
"""

import copy
import json
import re
import threading
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.vectros_schemas import FILTERABLE, LOOKUPS, RANGES, SCHEMAS, fault_in

KEY = "ssk_test_invalid_loopback"
_PAGING = {"limit", "startFrom", "includePayload"}
FIREWALL = re.compile(
    r"<\w|\.\./|localhost|\b(?:127|10|192\.168)(?:\.\d+){2,3}|\bselect\b.*\bfrom\b|union select|drop table"
    r"|insert into|delete from|\bupdate \w+ set\b",
    re.I,
)
_HYDRATED_PER_PAGE = 3


@dataclass
class Request:
    method: str
    path: str
    query: dict
    body: object
    port: int
    """The client's, which tells its connections apart."""


@dataclass
class Mishap:
    """What befalls the next `times` requests that start with `on`, such as "POST /v1/records"."""

    on: str = ""
    times: float = 1
    status: int = 0
    body: object = None
    headers: dict | None = None
    applied: bool = False
    """The request takes effect first."""
    stall: float = 0
    """Seconds before the reply. With no `status`, the connection is then closed without one."""


class Refusal(Exception):
    def __init__(self, status, message, code=None, headers=None):
        self.status, self.headers = status, headers or {}
        self.body = {"message": message, "requestId": str(uuid.uuid4())} | ({"errorCode": code} if code else {})


class VectrosServer:
    def __init__(self, *, rate=100_000, latency=0.0, lag=0.0, page=100):
        self.rate, self.latency, self.lag, self.page = rate, latency, lag, page
        self.key, self.schemas = KEY, set(SCHEMAS)
        self.records, self.documents, self.requests, self.mishaps = {}, {}, [], []
        self._external, self._written, self._cursors = {}, {}, {}
        self._frozen = None
        self._window, self._spent = time.monotonic(), 0
        self._lock, self._closed = threading.RLock(), threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.vectros, self._http.handle_error = self, lambda *_: None
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        self.env = {"VECTROS_API_BASE_URL": self.url, "VECTROS_API_KEY": KEY}
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()

    def add(self, type_name="memory", external_id=None, **payload):
        """A record as another tool would write it."""
        with self._lock:
            body = {"typeName": type_name, "payload": payload} | ({"externalId": external_id} if external_id else {})
            record = self.records[self._create(body)[1]["id"]]
            if self._frozen is not None:
                self._frozen[record["id"]] = record
            return record

    def change(self, record, **payload):
        with self._lock:
            self._patch(record["id"], {"payload": payload})

    def freeze_listings(self):
        """Lists and lookups lag behind writes. From here on they show only what is there now, and what `add` adds."""
        self._frozen = copy.deepcopy(self.records)

    def add_document(self, title, text):
        self.documents[id := str(uuid.uuid4())] = (title, text)
        return id

    def fail(self, on="", **how):
        self.mishaps.append(Mishap(on, **how))

    def stored(self, type_name="memory"):
        return [record for record in self.records.values() if record["typeName"] == type_name]

    def seen(self, on=""):
        return [request for request in self.requests if f"{request.method} {request.path}".startswith(on)]

    def answer(self, request, headers, size):
        """The status, body and headers, or None to hang up."""
        with self._lock:
            self.requests.append(request)
            line = f"{request.method} {request.path}"
            if mishap := next((one for one in self.mishaps if one.times > 0 and line.startswith(one.on)), None):
                mishap.times -= 1
            if mishap is None or mishap.applied:
                try:
                    self._admit(request, headers)
                    reply = (*copy.deepcopy(self._route(request, size)), {})
                except Refusal as refusal:
                    reply = refusal.status, refusal.body, refusal.headers
        if self._closed.wait(self.latency + (mishap.stall if mishap else 0)):
            return None
        if mishap:
            return (mishap.status, mishap.body or {}, mishap.headers or {}) if mishap.status else None
        return reply

    def _admit(self, request, headers):
        if "Authorization" not in headers:
            raise Refusal(401, "Unauthorized", "UNAUTHORIZED")
        if headers["Authorization"] != f"Bearer {self.key}":
            raise Refusal(403, "Invalid API key", "INVALID_KEY")
        if headers.get("Vectros-Version", "2026-08-01") != "2026-08-01":
            raise Refusal(400, "Unknown version", "UNSUPPORTED_WIRE_VERSION")
        if request.method != "GET":
            _require(headers.get("Content-Type") == "application/json" or request.body is None, "Not JSON")
            if time.monotonic() - self._window >= 60:
                self._window, self._spent = time.monotonic(), 0
            self._spent += 1
            if self._spent > self.rate:
                wait = str(int(self._window + 61 - time.monotonic()))
                limits = {"Retry-After": wait, "X-RateLimit-Limit": str(self.rate), "X-RateLimit-Remaining": "0"}
                raise Refusal(429, "Rate limit exceeded", "RATE_LIMITED", limits)

    def _route(self, request, size):
        query, body = request.query, request.body
        match request.method, request.path.split("/")[1:]:
            case "GET", ["v1", "ping"]:
                who = {"tenantId": "tenant-1", "principalType": "scoped_key", "principalKeyId": "key-1"}
                return 200, {"status": "ok", "environment": "production"} | who
            case "GET", ["v1", "schemas"]:
                _only(query, {"recordType"})
                names = self.schemas & {query["recordType"]}
                return 200, {"data": [_schema(name) for name in names], "nextCursor": None}
            case "GET", ["v1", "records"]:
                _only(query, {"type"} | _PAGING)
                return 200, self._paged(self._listed(self._type(query.get("type"))), query)
            case "GET", ["v1", "records", "lookup"]:
                _only(query, {"type", "field", "value", "from", "to"} | _PAGING)
                return 200, self._paged(self._lookup(query), query)
            case "GET", ["v1", "records", id]:
                return 200, self._record(id)
            case "POST", ["v1", "records"]:
                _only(query, set())
                return self._create(body)
            case "PATCH", ["v1", "records", id]:
                return 200, self._patch(id, body)
            case "DELETE", ["v1", "records", _]:
                raise Refusal(403, "Missing scope records:d")
            case "POST", ["v1", "search"]:
                if size > 8192:
                    raise Refusal(413, "Request too large")
                return (403, "<html>Request blocked</html>") if FIREWALL.search(body["query"]) else self._search(body)
        raise Refusal(404, "No such path")

    def _type(self, name):
        _require(name in self.schemas, f"No schema found for type '{name}'")
        return name

    def _record(self, id):
        if id not in self.records:
            raise Refusal(404, "Record not found")
        return self.records[id]

    def _validate(self, type_name, payload):
        fault = fault_in(type_name, payload, lambda target: (type_name, target) in self._external)
        _require(not fault, fault)

    def _create(self, body):
        _only(body, {"typeName", "payload", "externalId", "status"})
        type_name, external = self._type(body.get("typeName")), body.get("externalId")
        _require(external is None or 0 < len(external) <= 256, "Bad externalId")
        if (type_name, external) in self._external:
            return 200, self._external[type_name, external] | {"created": False}
        self._validate(type_name, body["payload"])
        record = {"id": str(uuid.uuid4()), "typeName": type_name, "externalId": external, "version": 0}
        self.records[record["id"]] = record
        if external:
            self._external[type_name, external] = record
        self._write(record, body["payload"], body.get("status", "ACTIVE"))
        return 201, record | {"created": True}

    def _patch(self, id, body):
        _only(body, {"payload", "status", "expectedVersion"})
        _require(None not in body.values(), "A top-level null")
        record = self._record(id)
        if body.get("expectedVersion", record["version"]) != record["version"]:
            raise Refusal(409, "Version conflict", "VERSION_CONFLICT")
        merged = {
            key: value for key, value in (record["payload"] | body.get("payload", {})).items() if value is not None
        }
        self._validate(record["typeName"], merged)
        self._write(record, merged, body.get("status", record["status"]))
        return record

    def _write(self, record, payload, status):
        _require(status in ("ACTIVE", "ARCHIVED"), "Bad status")
        now = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        record.setdefault("createdAt", now)
        record.update(payload=payload, status=status, version=record["version"] + 1, updatedAt=now)
        self._written[record["id"]] = time.monotonic()

    def _listed(self, type_name):
        rows = self.records if self._frozen is None else self._frozen
        return [row for row in rows.values() if row["typeName"] == type_name]

    def _lookup(self, query):
        type_name, field = self._type(query.get("type")), query.get("field")
        if field == "externalId" and query.get("value") and self._frozen is None:
            row = self._external.get((type_name, query["value"]))
            return [row] if row and row["id"] in self.records else []
        rows = self._listed(type_name)
        if "value" in query:
            _require(field in LOOKUPS[type_name] and query["value"], "Not a lookup field")
            return [row for row in rows if (row | row["payload"]).get(field) == query["value"]]
        _require(field in RANGES[type_name] and {"from", "to"} <= query.keys(), "Not a range lookup")
        found = [row for row in rows if query["from"] <= row["payload"].get(field, "") <= query["to"]]
        return sorted(found, key=lambda row: row["payload"][field])

    def _paged(self, rows, query):
        limit, same = int(query.get("limit", 20)), {key: query[key] for key in query if key != "startFrom"}
        _require(1 <= limit <= 100, "Bad limit")
        start, given = self._cursors.get(query["startFrom"], (0, None)) if "startFrom" in query else (0, same)
        _require(given == same, "Bad cursor")
        end, following = start + min(limit, self.page), None
        if end < len(rows):
            self._cursors[following := uuid.uuid4().hex] = (end, same)
        data, hydrations = [], _HYDRATED_PER_PAGE if query.get("includePayload") == "true" else 0
        for row in rows[start:end]:
            if len(json.dumps(row["payload"])) >= 4096 and (hydrations := hydrations - 1) < 0:
                indexed = {key: value for key, value in row["payload"].items() if key in FILTERABLE}
                row = row | {"payload": indexed, "payloadPartial": True}
            data.append(row)
        return {"data": data, "nextCursor": following}

    def _search(self, body):
        _only(body, {"query", "mode", "textMode", "limit"})
        _require(body["query"].strip() and 1 <= body.get("limit", 20) <= 100, "Bad search")
        wanted, found = _words(body["query"]), []
        for text, hit in self._indexed():
            shared = len(wanted & _words(text))
            if shared and (body.get("textMode") == "OR" or body["query"].lower() in text.lower()):
                scores = {"semanticScore": shared / len(wanted), "textScore": shared}
                found.append(hit | scores | {"chunkText": text[:400], "contextText": text[:1500], "snippet": None})
        found.sort(key=lambda hit: -hit["textScore"])
        results = [hit | {"score": 2 / (61 + rank)} for rank, hit in enumerate(found[: body.get("limit", 20)])]
        return 200, {"results": results, "hasMore": len(found) > len(results), "totalResults": len(found)}

    def _indexed(self):
        for row in self.records.values():
            payload, settled = row["payload"], time.monotonic() - self._written[row["id"]] >= self.lag
            if row["typeName"] != "candidate" and row["status"] == "ACTIVE" and settled:
                metadata = {"recordType": row["typeName"]} | {key: payload[key] for key in FILTERABLE & payload.keys()}
                hit = {"documentId": row["id"], "externalId": row["externalId"], "sourceType": "GenericRecord"}
                yield f"{payload['title']}\n{payload.get('body', '')}", hit | {"metadata": metadata}
        for id, (title, text) in self.documents.items():
            yield text, {"documentId": id, "sourceType": "PartnerDocument", "metadata": {"title": title}}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        raw, url = self.rfile.read(int(self.headers.get("Content-Length", 0))), urlsplit(self.path)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        request = Request(self.command, url.path, query, json.loads(raw or "null"), self.client_address[1])
        if (reply := self.server.vectros.answer(request, self.headers, len(raw))) is None:
            self.close_connection = True
            return
        status, body, headers = reply
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        kind = "text/html" if isinstance(body, str) else "application/json"
        for name, value in ({"Content-Type": kind, "Content-Length": len(data)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass


def _require(condition, message):
    if not condition:
        raise Refusal(400, message)


def _only(given, allowed):
    _require(given.keys() <= allowed, f"Unknown keys: {sorted(given.keys() - allowed)}")


def _words(text):
    return set(re.findall(r"\w+", text.lower()))


def _schema(name):
    fields = [
        {"fieldId": field, "fieldType": "enum" if isinstance(kind, set) else kind}
        for field, kind in SCHEMAS[name].items()
    ]
    lookups = [{"fieldName": field, "rangeEnabled": field in RANGES[name]} for field in LOOKUPS[name] | RANGES[name]]
    return {"id": f"schema-{name}", "typeName": name, "fields": fields, "lookupFields": lookups, "active": True}
