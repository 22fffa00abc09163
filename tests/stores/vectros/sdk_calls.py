"""Run in the official SDK's environment: the calls that test_sdk.py makes through memdesk, given their values."""

import json
import sys

from vectros import VectrosApi

url, key, given = sys.argv[1], sys.argv[2], json.load(sys.stdin)
client = VectrosApi(base_url=url, token=key, max_retries=0)
paging = {"include_payload": "true", "limit": 100}

assert client.auth.ping().tenant_id
[schema] = client.schemas.list_schemas(record_type="memory").data
made = client.records.create_record(type_name="memory", external_id=given["id"], payload=given["payload"])
client.records.get_record(made.id)
changed = client.records.patch_record(made.id, payload=given["patch"], status="ARCHIVED", expected_version=1)
page = client.records.list_records(type="memory", **paging)
client.records.list_records(type="memory", start_from=page.next_cursor, **paging)
client.records.lookup_records(type="memory", field="externalId", value="unknown", **paging)
client.records.lookup_records(type="memory", field="updatedOn", from_=given["since"], to="9999-12-31", **paging)
found = client.search.content(query="other tool", mode="HYBRID", text_mode="OR", limit=10)

[hit] = found.results
assert (made.created, made.external_id, changed.version, changed.status) == (True, given["id"], 2, "ARCHIVED")
assert hit.document_id and hit.source_type and hit.chunk_text and schema.fields[0].field_id and made.updated_at
assert not any(reply.model_extra for reply in (schema, made, changed, page, found, hit))
