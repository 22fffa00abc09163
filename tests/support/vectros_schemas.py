"""The record types of Vectros's `agentic-sdlc` blueprint 1.9.0. `decision` stands for those that memdesk only finds."""

import re

_KINDS = {"user", "feedback", "project", "reference", "observation"}
_COMMON = {"title": "string", "body": "string", "area": "string", "sourceRef": "string", "tags": "array"}

SCHEMAS = {
    "memory": _COMMON | {
        "kind": _KINDS, "agent": "string", "status": {"active", "superseded"}, "threadId": "string",
        "updatedOn": "date", "priority": "number", "supersededBy": "reference", "relatedTo": "reference",
    },
    "candidate": _COMMON | {
        "kind": _KINDS, "dest": {"memory", "doc"}, "sessionId": "string", "proposedAt": "date",
        "disposition": {"pending", "stored", "documented", "ignored"}, "ref": "string", "resolved": "string",
        "reopenedWhy": "string", "origin": {"session", "recovered"}, "revises": "reference",
        "supersededBy": "reference",
    },
    "decision": _COMMON | {"status": {"active", "superseded"}},
}  # fmt: skip
LOOKUPS = {"memory": {"externalId", "kind", "threadId"}, "candidate": {"externalId", "sessionId", "disposition"}}
RANGES = {"memory": {"updatedOn"}, "candidate": {"proposedAt"}}
FILTERABLE = {"kind", "area", "agent", "tags", "status", "threadId", "priority"}


def fault_in(type_name, payload, exists):
    """Why the payload breaks its schema, if it does. `exists` says whether an `externalId` is taken."""
    if not 1 <= len(payload.get("title", "")) <= 200:
        return "title must have 1 to 200 characters"
    for field, value in payload.items():
        match SCHEMAS[type_name].get(field):
            case set() as choices:
                valid = value in choices
            case "string":
                valid = isinstance(value, str)
            case "array":
                valid = isinstance(value, list) and all(isinstance(item, str) for item in value)
            case "number":
                valid = type(value) in (int, float)
            case "date":
                valid = re.fullmatch(r"\d{4}-\d\d-\d\d", str(value))
            case "reference":
                valid = exists(value)
            case _:
                return f"{field} is not declared"
        if not valid:
            return f"{field} is not valid"
    return None
