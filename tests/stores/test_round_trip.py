"""Awkward records go through every store by `export` and `import`. What a store cannot hold, the import names."""

import json
from dataclasses import replace

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from memdesk.model.records import KINDS, MAX_TITLE, STATUSES, VISIBILITIES, Record, to_json
from tests.stores.contract import FULL
from tests.support.any_store import STORES, user_of

AWKWARD = (
    "---", "...", "# ", "- [x] ", "```", "[[link]]", "#tag", "- [idea] ", "key: value", "null", "~", "true", "no",
    "1e3", "007", "2024-01-01", "memdesk:kind=fix", "%s", "%(id)s", ":id", "{0}", "\\", "\\u0000", "'", '"', ",",
    "/", "..", "CON", " ", "\t", "\n", "\r\n", "\r", "\n\n", "\x1b[31m", "\x85", "\u2028", "\u202e", "\ufeff",
    "\xa0", "e\u0301", "数据库", "🙂",
)  # fmt: skip
_pieces = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=6)
texts = st.lists(_pieces, min_size=1, max_size=5).map("".join).filter(str.strip)
lists = st.lists(texts, max_size=3).map(tuple)
optional = st.none() | texts
records = (
    st.builds(
        Record,
        id=st.just(""),
        title=texts,
        body=st.lists(texts, min_size=1, max_size=4).map("\n".join),
        kind=st.sampled_from(KINDS),
        tags=lists,
        files=lists,
        links=lists,
        cues=lists,
        commands=lists,
        errors=lists,
        guard=st.booleans(),
        project=st.sampled_from([None, "example.com/acme/app", "example.com/Other/ünï repo"]),
        visibility=st.sampled_from(VISIBILITIES),
        pinned=st.booleans(),
        author=optional,
        agent=optional,
        workflow=optional,
        session=optional,
        origin=optional,
        status=st.sampled_from(STATUSES),
    )
    .filter(lambda record: record.agent or record.visibility != "agent")
    .map(lambda record: replace(record, guard=record.guard and bool(record.commands)))
)
IDS = ("m0123456789ab", "M0123456789AB", "7", "a b/../c.md", "数据", "null", "m2", "m3")


def lines_of(histories):
    """What `export` would give for these, by id. Each superseded version points at the next record."""
    lines = {}
    for number, history in enumerate(histories):
        versions = [
            replace(
                record,
                id=IDS[number],
                superseded_by=IDS[(number + 1) % len(histories)] if record.status == "superseded" else None,
                version=version,
                created_at=1_700_000_000.125 + number,
                updated_at=1_700_000_000.125 + number + (version - 1) * 86_400.5,
            )
            for version, record in enumerate(history, 1)
        ]
        lines[IDS[number]] = to_json(versions[-1]) | {"history": [to_json(old) for old in versions[:-1]]}
    return json.loads(json.dumps(lines))


def held(name, line):
    """A line as that store gives it back."""
    if name == "postgresql":
        return line | {"author": "ann", "history": [old | {"author": "ann"} for old in line["history"]]}
    if name == "vectros":
        return line | {"version": 1, "history": []}
    return line


def pass_through(name, lines, request):
    with user_of(name, request) as user:
        file = "".join(json.dumps(line) + "\n" for line in lines.values()).encode()
        receipt = user.json("import", "-", stdin=file)
        assert (receipt["stored"], receipt["skipped"]) == (len(lines), 0)
        again = user.json("import", "-", stdin=file)
        assert (again["stored"], again["updated"]) == (0, 0)
        user.runtime.close()  # What follows is read afresh.
        exported = [json.loads(line) for line in user.run("export", "--all").out.splitlines()]
    assert sorted(line["id"] for line in exported) == sorted(lines)
    for line in exported:
        assert line == held(name, lines[line["id"]]), name
    notices = " ".join(receipt["notices"])
    if name == "vectros" and any(line["history"] for line in lines.values()):
        assert "earlier versions" in notices
    if name == "postgresql" and any(line["author"] not in (None, "ann") for line in lines.values()):
        assert "author" in notices
    return {line["id"]: line for line in exported}


@pytest.mark.usefixtures("postgres_server")
@settings(max_examples=settings().max_examples // 12, phases=(Phase.explicit, Phase.generate))
@given(
    histories=st.lists(st.lists(records, min_size=1, max_size=3), min_size=4, max_size=len(IDS)),
    route=st.permutations(STORES),
)
@example(histories=[[replace(FULL, body="Same."), replace(FULL, title="é" * MAX_TITLE)], [FULL], [FULL]], route=STORES)
def test_records_pass_through_all_four_stores(request, histories, route):
    lines = lines_of(histories)
    for name in route:
        lines = pass_through(name, lines, request)
