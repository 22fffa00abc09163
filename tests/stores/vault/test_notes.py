from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.model.errors import MemdeskError
from memdesk.model.records import KINDS, STATUSES, Record, format_iso
from memdesk.stores.vault.notes import file_name, read_note, render
from tests.stores.vault.conftest import SAMPLES

PIECES = [
    "---", "\n", "\r\n", "\r", "# ", "## ", "tags: #a", "captured: 2027-01-02", "[[x]]", "- [gotcha] ", " #t", "```",
    "<<<<<<< a\n", ">>>>>>> b\n", ": ", " ", "\t", "null", "no", "1.10", "'", '"', ",", "[", "{", "&a ", "*a", "!", "|",
    "\u2028", "\x85", "\ufeff", "\x1b", "数据", "🙂", "title", "project", "memdesk_id", "To be determined", "word",
]  # fmt: skip
texts = st.lists(
    st.sampled_from(PIECES) | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=3), max_size=14
)
texts = texts.map("".join)
words = texts.filter(str.strip)
lists = st.lists(words, max_size=3).map(tuple)
records = st.builds(
    Record,
    id=words,
    title=words,
    body=words,
    kind=st.sampled_from(KINDS),
    status=st.sampled_from(STATUSES),
    tags=lists,
    files=lists,
    links=lists,
    cues=lists,
    commands=lists,
    errors=lists,
    guard=st.booleans(),
    pinned=st.booleans(),
    project=st.none() | words,
    origin=st.none() | words,
    version=st.integers(1, 9),
    created_at=st.just(1_700_000_000.25),
    updated_at=st.just(1_800_000_000.5),
)
NOTES = sorted(path.relative_to(SAMPLES).as_posix() for path in SAMPLES.rglob("*.md"))


def sample(name):
    return read_note((SAMPLES / name).read_bytes(), name.partition("/")[2]).record


def parse(text, path="a.md"):
    return read_note(text.encode(), path).record


def test_a_cortex_fix_gives_its_tags_files_links_and_date():
    record = sample("cortex/fixes/double-booking-on-retry.md")
    assert (record.title, record.kind, record.tags) == ("Double booking on retry", "fix", ("fix", "tidepool-api"))
    assert (record.files, record.links) == (("src/checkout.py", "tests/test_checkout.py"), ("tidepool-api",))
    assert format_iso(record.created_at).startswith("2027-01-02")
    assert record.body.startswith("## Problem")
    assert "captured" not in record.body


def test_cortex_fillers_are_not_text():
    assert sample("cortex/fixes/flaky-login-test.md").body == "Flaky login test"


def test_the_shape_in_cortexs_manual_is_read_too():
    record = parse("# Token TTL\n\ntags: #fixes #Gull Notifier\n\n## Root Cause\nA wrong constant.\n")
    assert (record.kind, record.tags) == ("fix", ("fixes", "Gull Notifier"))
    assert record.body == "## Root Cause\nA wrong constant."


def test_basic_memory_observations_and_relations():
    record = sample("basic-memory/decisions/Refund Queue.md")
    assert (record.kind, record.tags) == ("decision", ("payments", "architecture", "limits"))
    assert record.links == ("Timetable Feed", "Harbour Team", "Inline Refunds")
    feed = sample("basic-memory/gotchas/timetable-feed.md")
    assert (feed.tags, feed.links, feed.version) == (("etl", "timetable"), ("Refund Queue",), 1)
    assert feed.body.endswith("feed: corrections\n```")


@pytest.mark.parametrize("name", NOTES)
def test_a_note_reads_the_same_however_it_was_saved(name):
    data, path = (SAMPLES / name).read_bytes(), name.partition("/")[2]
    for saved in (b"\xef\xbb\xbf" + data, data.replace(b"\n", b"\r\n"), b"\n" + data + b"\n\n"):
        assert read_note(saved, path).record == sample(name)


@pytest.mark.parametrize("title", ["no", "1.10", "2027-01-02", "007"])
def test_a_title_stays_as_it_was_typed(title):
    assert parse(f"---\ntitle: {title}\n---\nText.").title == title


@pytest.mark.parametrize("tags", ["[a, b]", "a, b", "#a #b", "['#a', '#b']", "\n  - a\n  -\n  - b"])
def test_tags_as_people_write_them(tags):
    assert parse(f"---\ntags: {tags}\n---\nText.").tags == ("a", "b")


def test_other_tools_keys_are_not_taken_for_ours():
    record = parse("---\nid: 7\nproject: '[[Apollo]]'\nstatus: draft\nversion: 3\n---\nText.")
    assert (record.id, record.project, record.status, record.version) == ("", None, "active", 1)


def test_text_between_two_rules_is_not_front_matter():
    assert parse("---\nJust a line\n---\nMore.").body == "---\nJust a line\n---\nMore."


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"---\ntitle: a: b\n---\nText", "not valid YAML near line 2"),
        (b"---\ntitle: a\nText", "has no end"),
        ("---\nstatus:\xa0archived\n---\nText".encode(), "plain space"),
        (b"---\ntitle: a\ntitle: b\n---\nText", "two values"),
        (b"---\na: " + b"[" * 100_000 + b"\n---\nText", "nest"),
        (b"<<<<<<< HEAD\nOne\n=======\nTwo\n>>>>>>> main\n", "conflict markers"),
        ("Café".encode("cp1252"), "UTF-8"),
        ("Text".encode("utf-16-le"), "UTF-8"),
    ],
    ids=range(8),
)
def test_a_bad_note_names_its_cause(data, cause):
    with pytest.raises(MemdeskError, match=cause):
        read_note(data, "a.md")


@given(texts, texts)
def test_any_text_is_read_or_refused(front, text):
    try:
        note = read_note(f"---\n{front}\n---\n{text}".encode(), "a.md")
    except MemdeskError as error:
        assert str(error).endswith(".")
    else:
        assert note is None or note.record.body.strip()


@given(records)
def test_any_record_reads_back_exactly(record):
    path = file_name(record)
    assert path.count("/") == 1
    assert ".." not in path
    assert read_note(render(record, path), path).record == record


@given(st.sampled_from(NOTES), st.sampled_from([b"\n", b"\r\n"]), records, records)
def test_any_edit_of_any_note_reads_back_exactly(name, newline, first, second):
    note = read_note((SAMPLES / name).read_bytes().replace(b"\n", newline), name)
    for record in (first, replace(second, id=first.id)):
        note = read_note(render(record, name, note), name)
        assert note.record == record


@pytest.mark.parametrize(
    "piece", ["[", "[[", "\n", " ", "`", "#", "\n---", "\n## a\n", "- [a](", " #1", "\ntags: #a\n"]
)
def test_a_long_run_of_one_thing_is_read_to_its_end(piece):
    assert parse(f"# T\ntags: #a\n## Related\n- x{piece * (300_000 // len(piece))}end").body.endswith("end")
