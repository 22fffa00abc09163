import json
import stat
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memdesk.model.codec import FIELDS
from memdesk.transfer import jsonl
from memdesk.transfer.copying import copy_store
from tests.stores.contract import FULL

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture
def world(new_world):
    return new_world(embedding_model="off")


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def load(world, data, *flags, **options):
    return world.json("import", "-", *flags, stdin=data, **options)


def exported(world, *flags, **options):
    return [json.loads(line) for line in world.run("export", *flags, **options).out.splitlines()]


def test_lines_are_stored_searchable_and_safe_to_repeat(world):
    data = lines({"body": "Use pnpm, not npm."}, {"title": "Ports", "body": "Staging is on 8443.", "tags": "a, b"})
    assert load(world, data, "--dry-run")["stored"] == 2
    assert exported(world) == []
    assert (load(world, data)["stored"], load(world, data)["skipped"]) == (2, 2)
    assert world.json("search", "staging")[0]["tags"] == ["a", "b"]


def test_a_file_as_windows_saves_it_gives_the_same_records(world):
    data = lines({"body": "One."}, {"body": "Two."})
    load(world, data)
    assert load(world, b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"))["skipped"] == 2


@pytest.mark.parametrize("line", [{"body": "Shared."}, {"id": 1, "body": "Shared."}])
def test_each_project_gets_its_own_copy(world, line):
    other = world.new_repo("other")
    for repo in (world.repo, other, other):
        load(world, lines(line), cwd=repo)
    assert (len(exported(world)), len(exported(world, cwd=other)), len(exported(world, "--all"))) == (1, 1, 2)


def test_two_files_that_number_their_lines_do_not_overwrite_each_other(world):
    for name, body in (("a", "First."), ("b", "Second."), ("a", "First, revised.")):
        (world.root / name).write_bytes(lines({"id": 1, "body": body}))
        world.run("import", world.root / name)
    assert sorted(line["body"] for line in exported(world)) == ["First, revised.", "Second."]


def test_projects_are_kept_and_null_is_everywhere(world):
    data = lines({"body": "A.", "project": None}, {"body": "B.", "project": "example.com/acme/shop"})
    assert "example.com/acme/shop" in load(world, data)["notices"][-1]
    assert [line["project"] for line in exported(world, "--all")] == [None, "example.com/acme/shop"]
    load(world, data, "--here")
    assert [line["body"] for line in exported(world)] == ["A.", "B."]
    load(world, lines({"body": "C."}), "--global")
    assert exported(world)[-1]["project"] is None


def test_another_machines_folder_is_taken_to_be_this_project(world):
    assert "go to this one" in load(world, lines({"body": "A.", "project": "local:app-12345678"}))["notices"][0]
    assert len(exported(world)) == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"body": "x"', "not JSON"),
        (b'[{"body": "x"}]', "jq -c"),
        (b'{"text": "x"}', 'no "body"'),
        (b'{"body": "x", "kind": "gotha"}', "one of fact"),
        (b'{"body": "x", "body": "y"}', "two values"),
        (b'{"body": "x", "id": "1"}', "Line 1 has the same id"),
        (b'{"body": "x", "history": [{"body": "y"}]}', "below the next"),
        (b'{"body": "x", "Visibility": "team", "visibility": "private"}', "two values"),
        (b'{"body": "caf\xe9"}', "UTF-8"),
        (b"[" * 100_000, "nested"),
    ],
    ids=range(10),
)
def test_a_bad_line_refuses_the_whole_file(world, line, cause):
    message = world.refused("import", "-", stdin=lines({"id": "1", "body": "Fine."}) + line)
    assert "line 2" in message
    assert cause in message
    assert exported(world) == []


@pytest.mark.parametrize("limit", ["MAX_LINE", "MAX_FILE"])
def test_input_over_a_limit_is_refused(world, monkeypatch, limit):
    monkeypatch.setattr(jsonl, limit, 50)
    assert "over the limit" in world.refused("import", "-", stdin=lines({"body": "x" * 50}))


def test_a_misspelt_key_is_named(world):
    assert 'did you mean "title"' in load(world, lines({"body": "x", "titel": "y"}))["notices"][0]


def test_any_json_is_stored_or_refused_by_line(world):
    scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5)
    values = scalars | st.sampled_from(["0001-01-01T00:00+01:00", "9999-12-31T23:59:59.9999", "agent", " "])
    keys = st.sampled_from([*FIELDS, "history"])

    @given(st.dictionaries(keys, values | st.lists(values | st.dictionaries(keys, values), max_size=2), max_size=2))
    @settings(max_examples=200)
    def attempt(fields):
        done = world.run("import", "-", stdin=lines({"body": "Text."} | fields), check=False)
        assert done.status == 0 or "line 1" in done.err

    attempt()
    assert len(exported(world, "--all")) > 1


@pytest.mark.parametrize("store", ["sqlite", "vault"])
def test_every_field_and_version_moves_to_another_home(world, new_world, tmp_path, store):
    source = world.desk().store
    record = source.update(replace(source.create(FULL), body=" Second.\r\n"))
    world.run("export", "--all", "--output", tmp_path / "all.jsonl")
    assert stat.S_IMODE((tmp_path / "all.jsonl").stat().st_mode) == 0o600
    other = new_world(embedding_model="off", store=store.replace("vault", f"vault:{tmp_path / 'notes'}"))
    other.run("import", tmp_path / "all.jsonl")
    assert exported(other, "--all") == exported(world, "--all")
    source.update(replace(source.update(replace(record, body="Third.")), status="archived"))
    assert load(other, world.run("export", "--all").out.encode())["updated"] == 1
    [line] = exported(other, "--all")
    assert (line["status"], [old["version"] for old in line["history"]]) == ("archived", [1, 2, 3])


def test_an_old_export_does_not_undo_a_later_edit(world):
    record = world.store("Deploy from master.")
    old = world.run("export").out.encode()
    world.desk().store.update(replace(record, body="Deploy from main."))
    assert "changed here" in load(world, old)["reasons"][0]["reason"]
    assert exported(world)[0]["body"] == "Deploy from main."


def test_what_an_agent_imports_is_queued_without_secrets(world):
    data = lines({"body": f"The deploy token is {TOKEN} for now."})
    assert [load(world, data, CLAUDECODE="1")["queued"] for _ in range(2)] == [1, 0]
    assert "queue" in world.refused("import", "-", "--no-review", stdin=data, CLAUDECODE="1")
    assert (exported(world), world.holds(TOKEN), len(world.pending())) == ([], [], 1)


def test_a_dry_run_queues_nothing(world):
    assert load(world, lines({"body": "x"}), "--review", "--dry-run")["queued"] == 1
    assert world.pending() == []


def test_an_agents_export_leaves_out_other_agents_records(world):
    world.store("For all.")
    world.store("For the bot.", visibility="agent", agent="bot")
    assert [line["body"] for line in exported(world, CLAUDECODE="1")] == ["For all."]
    assert len(exported(world)) == 2


def test_copying_a_store_leaves_local_projects_behind(world, tmp_path):
    secret = world.new_repo("secret")
    world.store("Stays.", cwd=secret)
    moving = world.store("Moves.")
    (world.home / "config.toml").write_text(f"local_folders = [{json.dumps(str(secret))}]")
    world.set(store=f"vault:{tmp_path / 'notes'}")
    desk = world.desk()
    target, receipt = desk.store, copy_store(desk, desk.store_named("sqlite"))
    assert (receipt.stored, receipt.skipped.total(), target.get(moving.id)) == (1, 1, moving)
    assert "cannot hide private records" in receipt.notices[0]


@pytest.mark.parametrize("piped", [False, True])
def test_references_follow_a_record_to_its_new_id(world, piped):
    load(world, lines({"id": "a", "body": "Another file's first."}, {"id": "z", "body": "Another file's last."}))
    data = lines(
        {"id": "a", "body": "Old.", "status": "superseded", "superseded_by": "z"},
        *({"body": f"Filler {number}."} for number in range(600)),
        {"id": "m", "body": "Middle.", "links": ["a", "z", "A title"]},
        {"id": "z", "body": "New.", "links": ["m"]},
    )
    (world.root / "b.jsonl").write_bytes(data)
    receipts = [load(world, data) if piped else world.json("import", world.root / "b.jsonl") for _ in range(2)]
    assert [(one["stored"], one["updated"]) for one in receipts] == [(603, 0), (0, 0)]
    found = {line["body"]: line for line in exported(world)}
    old, new = found["Old."], found["New."]
    assert (old["superseded_by"], found["Middle."]["links"]) == (new["id"], [old["id"], new["id"], "A title"])
    assert (found["Another file's last."]["id"], new["links"]) == ("z", ["m"])


def test_links_between_queued_lines_lead_to_the_records_that_they_become(world):
    load(world, lines({"id": "a", "body": "Another file's first."}, {"id": "k", "body": "Kept."}))
    data = lines(
        {"id": "m", "title": "Middle", "body": "Two.", "links": ["a", "k", "z", "A title"]},
        {"id": "a", "title": "First", "body": "One."},
        {"id": "k", "body": "Kept."},
        {"id": "z", "title": f"Last {TOKEN}", "body": "Three."},
    )
    assert [load(world, data, "--review")["queued"] for _ in range(2)] == [3, 0]
    world.run("dispose", world.pending()[0].session, *(f"{one.label}=stored:new" for one in world.pending()))
    *links, foreign = world.json("show", "Middle")["links"]
    assert ([world.json("show", link)["body"] for link in links], foreign) == (["One.", "Kept.", "Three."], "A title")
    assert (load(world, data, "--review")["queued"], world.holds(TOKEN)) == (0, [])


def test_a_copy_made_with_here_follows_its_source(world):
    other = world.new_repo("other")
    record = world.store("Deploy from master.")
    load(world, world.run("export").out.encode(), "--here", cwd=other)
    world.desk().store.update(replace(record, body="Deploy from main."))
    load(world, world.run("export").out.encode(), "--here", cwd=other)
    assert [line["body"] for line in exported(world, cwd=other)] == ["Deploy from main."]


@pytest.mark.parametrize("flags", [[], ["--review"]])
@pytest.mark.parametrize("project", ["shop", "example.com/acme/shop"])
def test_it_does_not_matter_in_which_project_an_import_is_repeated(world, project, flags):
    shop = world.new_repo("shop")
    world.git(shop, "remote", "add", "origin", "https://example.com/acme/shop")
    world.run("list", cwd=shop)
    receipts = [load(world, lines({"body": "x", "project": project}), *flags, cwd=cwd) for cwd in (world.repo, shop)]
    assert [one["stored"] + one["queued"] for one in receipts] == [1, 0]


@pytest.mark.parametrize("flags", [[], ["--review"]])
def test_a_project_that_gains_a_remote_has_its_imports_still(world, flags):
    load(world, lines({"body": "x"}), *flags)
    world.git(world.repo, "remote", "add", "origin", "https://example.com/acme/app")
    [skipped] = load(world, lines({"body": "x"}), *flags)["reasons"]
    assert skipped["reason"].startswith("already")


def test_a_changed_line_leaves_a_record_as_private_as_it_was_made(world):
    world.set(visibility="team")
    path = world.root / "a.jsonl"
    path.write_bytes(lines({"id": "a", "body": "One."}))
    world.run("import", path)
    store = world.desk().store
    store.update(replace(store.get("a"), visibility="private"))
    path.write_bytes(lines({"id": "a", "body": "Two."}))
    world.run("import", path)
    assert (store.get("a").body, store.get("a").visibility) == ("Two.", "private")


def test_exports_of_two_homes_that_share_an_id_are_both_kept(world, new_world):
    other = new_world(embedding_model="off")
    world.store("Ours.", id="1", project=None, origin="ours", created_at=1e9)
    other.store("Theirs.", id="1", project=None, origin="theirs", created_at=1.5e9)
    assert [load(world, other.run("export").out.encode())["stored"] for _ in range(2)] == [1, 0]
    assert sorted(line["body"] for line in exported(world)) == ["Ours.", "Theirs."]


def test_records_never_cross_between_the_embedded_store_and_the_chosen_one(world, tmp_path):
    secret = world.new_repo("secret")
    world.set(store=f"vault:{tmp_path / 'notes'}", local_folders=secret)
    for repo in (world.repo, secret):
        world.run("list", cwd=repo)
    data = lines({"body": "Open.", "project": "app"}, {"body": "Closed.", "project": "secret"})
    for flags in ([], ["--here"], ["--global"]):
        load(world, data, *flags)
    assert {line["body"] for line in exported(world, "--all")} == {"Open."}
    assert "not local" in load(world, data, cwd=secret)["reasons"][0]["reason"]
    assert [line["body"] for line in exported(world, "--all", cwd=secret)] == ["Closed."]


def test_records_from_before_a_remote_reach_its_clone_on_another_machine(world, new_world):
    other = new_world(embedding_model="off")
    world.store("From before.")
    for one in (world, other):
        one.git(one.repo, "remote", "add", "origin", "https://example.com/acme/app")
    world.store("From after.")
    data = world.run("export").out.encode()
    receipts = [load(other, data), load(other, data), load(world, data)]
    assert [(one["stored"], one["updated"], one["notices"]) for one in receipts] == [(2, 0, []), (0, 0, []), (0, 0, [])]
    assert [line["body"] for line in exported(other)] == ["From before.", "From after."]
