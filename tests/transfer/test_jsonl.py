import json
import stat
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.model.records import FIELDS
from memdesk.transfer import jsonl
from memdesk.transfer.export import copy_store
from tests.stores.contract import FULL

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture
def user(new_user):
    return new_user(embedding_model="off")


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def load(user, data, *flags, **options):
    return user.json("import", "-", *flags, stdin=data, **options)


def exported(user, *flags, **options):
    return [json.loads(line) for line in user.run("export", *flags, **options).out.splitlines()]


def test_lines_are_stored_searchable_and_safe_to_repeat(user):
    data = lines({"body": "Use pnpm, not npm."}, {"title": "Ports", "body": "Staging is on 8443.", "tags": "a, b"})
    assert load(user, data, "--dry-run")["stored"] == 2
    assert exported(user) == []
    assert (load(user, data)["stored"], load(user, data)["skipped"]) == (2, 2)
    assert user.json("search", "staging")[0]["tags"] == ["a", "b"]


def test_a_file_as_windows_saves_it_gives_the_same_records(user):
    data = lines({"body": "One."}, {"body": "Two."})
    load(user, data)
    assert load(user, b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n\r\n"))["skipped"] == 2


@pytest.mark.parametrize("line", [{"body": "Shared."}, {"id": 1, "body": "Shared."}])
def test_each_project_gets_its_own_copy(user, line):
    other = user.new_repo("other")
    for repo in (user.repo, other, other):
        load(user, lines(line), cwd=repo)
    assert (len(exported(user)), len(exported(user, cwd=other)), len(exported(user, "--all"))) == (1, 1, 2)


def test_two_files_that_number_their_lines_do_not_overwrite_each_other(user):
    for name, body in (("a", "First."), ("b", "Second."), ("a", "First, revised.")):
        (user.root / name).write_bytes(lines({"id": 1, "body": body}))
        user.run("import", user.root / name)
    assert sorted(line["body"] for line in exported(user)) == ["First, revised.", "Second."]


def test_projects_are_kept_and_null_is_everywhere(user):
    data = lines({"body": "A.", "project": None}, {"body": "B.", "project": "example.com/acme/shop"})
    assert "example.com/acme/shop" in load(user, data)["notices"][-1]
    assert [line["project"] for line in exported(user, "--all")] == [None, "example.com/acme/shop"]
    load(user, data, "--here")
    assert [line["body"] for line in exported(user)] == ["A.", "B."]
    load(user, lines({"body": "C."}), "--global")
    assert exported(user)[-1]["project"] is None


def test_another_machines_folder_is_taken_to_be_this_project(user):
    assert "go to this one" in load(user, lines({"body": "A.", "project": "local:app-12345678"}))["notices"][0]
    assert len(exported(user)) == 1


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
def test_a_bad_line_refuses_the_whole_file(user, line, cause):
    message = user.refused("import", "-", stdin=lines({"id": "1", "body": "Fine."}) + line)
    assert "line 2" in message
    assert cause in message
    assert exported(user) == []


@pytest.mark.parametrize("limit", ["MAX_LINE", "MAX_FILE"])
def test_input_over_a_limit_is_refused(user, monkeypatch, limit):
    monkeypatch.setattr(jsonl, limit, 50)
    assert "over the limit" in user.refused("import", "-", stdin=lines({"body": "x" * 50}))


def test_a_misspelt_key_is_named(user):
    assert 'did you mean "title"' in load(user, lines({"body": "x", "titel": "y"}))["notices"][0]


def test_any_json_is_stored_or_refused_by_line(user):
    scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5)
    values = scalars | st.sampled_from(["0001-01-01T00:00+01:00", "9999-12-31T23:59:59.9999", "agent", " "])
    keys = st.sampled_from([*FIELDS, "history"])

    @given(st.dictionaries(keys, values | st.lists(values | st.dictionaries(keys, values), max_size=2), max_size=2))
    def attempt(fields):
        done = user.run("import", "-", stdin=lines({"body": "Text."} | fields), check=False)
        assert done.status == 0 or "line 1" in done.err

    attempt()
    assert len(exported(user, "--all")) > 1


@pytest.mark.parametrize("store", ["sqlite", "vault"])
def test_every_field_and_version_moves_to_another_home(user, new_user, tmp_path, store):
    source = user.open_store()
    record = source.update(replace(source.create(FULL), body=" Second.\r\n"))
    user.run("export", "--all", "--output", tmp_path / "all.jsonl")
    assert stat.S_IMODE((tmp_path / "all.jsonl").stat().st_mode) == 0o600
    other = new_user(embedding_model="off", store=store.replace("vault", f"vault:{tmp_path / 'notes'}"))
    other.run("import", tmp_path / "all.jsonl")
    assert exported(other, "--all") == exported(user, "--all")
    source.update(replace(source.update(replace(record, body="Third.")), status="archived"))
    assert load(other, user.run("export", "--all").out.encode())["updated"] == 1
    [line] = exported(other, "--all")
    assert (line["status"], [old["version"] for old in line["history"]]) == ("archived", [1, 2, 3])


def test_an_old_export_does_not_undo_a_later_edit(user):
    record = user.store("Deploy from master.")
    old = user.run("export").out.encode()
    user.open_store().update(replace(record, body="Deploy from main."))
    assert "changed here" in load(user, old)["reasons"][0]["reason"]
    assert exported(user)[0]["body"] == "Deploy from main."


def test_what_an_agent_imports_is_queued_without_secrets(user):
    data = lines({"body": f"The deploy token is {TOKEN} for now."})
    assert [load(user, data, CLAUDECODE="1")["queued"] for _ in range(2)] == [1, 0]
    assert "queue" in user.refused("import", "-", "--no-review", stdin=data, CLAUDECODE="1")
    assert (exported(user), user.holds(TOKEN), len(user.pending())) == ([], [], 1)


def test_a_dry_run_queues_nothing(user):
    assert load(user, lines({"body": "x"}), "--review", "--dry-run")["queued"] == 1
    assert user.pending() == []


def test_an_agents_export_leaves_out_other_agents_records(user):
    user.store("For all.")
    user.store("For the bot.", visibility="agent", agent="bot")
    assert [line["body"] for line in exported(user, CLAUDECODE="1")] == ["For all."]
    assert len(exported(user)) == 2


def test_copying_a_store_leaves_local_projects_behind(user, tmp_path):
    secret = user.new_repo("secret")
    user.store("Stays.", cwd=secret)
    moving = user.store("Moves.")
    (user.home / "config.toml").write_text(f"local_folders = [{json.dumps(str(secret))}]")
    user.set(store=f"vault:{tmp_path / 'notes'}")
    workspace = user.workspace()
    target, receipt = user.open_store(), copy_store(user.runtime, workspace, user.runtime.store(workspace, "sqlite"))
    assert (receipt.stored, receipt.skipped.total(), target.get(moving.id)) == (1, 1, moving)
    assert "cannot hide private records" in receipt.notices[0]


@pytest.mark.parametrize("piped", [False, True])
def test_references_follow_a_record_to_its_new_id(user, piped):
    load(user, lines({"id": "a", "body": "Another file's first."}, {"id": "z", "body": "Another file's last."}))
    data = lines(
        {"id": "a", "body": "Old.", "status": "superseded", "superseded_by": "z"},
        *({"body": f"Filler {number}."} for number in range(600)),
        {"id": "m", "body": "Middle.", "links": ["a", "z", "A title"]},
        {"id": "z", "body": "New.", "links": ["m"]},
    )
    (user.root / "b.jsonl").write_bytes(data)
    receipts = [load(user, data) if piped else user.json("import", user.root / "b.jsonl") for _ in range(2)]
    assert [(one["stored"], one["updated"]) for one in receipts] == [(603, 0), (0, 0)]
    found = {line["body"]: line for line in exported(user)}
    old, new = found["Old."], found["New."]
    assert (old["superseded_by"], found["Middle."]["links"]) == (new["id"], [old["id"], new["id"], "A title"])
    assert (found["Another file's last."]["id"], new["links"]) == ("z", ["m"])


def test_links_between_queued_lines_lead_to_the_records_that_they_become(user):
    load(user, lines({"id": "a", "body": "Another file's first."}, {"id": "k", "body": "Kept."}))
    data = lines(
        {"id": "m", "title": "Middle", "body": "Two.", "links": ["a", "k", "z", "A title"]},
        {"id": "a", "title": "First", "body": "One."},
        {"id": "k", "body": "Kept."},
        {"id": "z", "title": f"Last {TOKEN}", "body": "Three."},
    )
    assert [load(user, data, "--review")["queued"] for _ in range(2)] == [3, 0]
    user.run("dispose", user.pending()[0].session, *(f"{one.label}=stored:new" for one in user.pending()))
    *links, foreign = user.json("show", "Middle")["links"]
    assert ([user.json("show", link)["body"] for link in links], foreign) == (["One.", "Kept.", "Three."], "A title")
    assert (load(user, data, "--review")["queued"], user.holds(TOKEN)) == (0, [])


def test_a_copy_made_with_here_follows_its_source(user):
    other = user.new_repo("other")
    record = user.store("Deploy from master.")
    load(user, user.run("export").out.encode(), "--here", cwd=other)
    user.open_store().update(replace(record, body="Deploy from main."))
    load(user, user.run("export").out.encode(), "--here", cwd=other)
    assert [line["body"] for line in exported(user, cwd=other)] == ["Deploy from main."]


@pytest.mark.parametrize("flags", [[], ["--review"]])
@pytest.mark.parametrize("project", ["shop", "example.com/acme/shop"])
def test_it_does_not_matter_in_which_project_an_import_is_repeated(user, project, flags):
    shop = user.new_repo("shop")
    user.git(shop, "remote", "add", "origin", "https://example.com/acme/shop")
    user.run("list", cwd=shop)
    receipts = [load(user, lines({"body": "x", "project": project}), *flags, cwd=cwd) for cwd in (user.repo, shop)]
    assert [one["stored"] + one["queued"] for one in receipts] == [1, 0]


@pytest.mark.parametrize("flags", [[], ["--review"]])
def test_a_project_that_gains_a_remote_has_its_imports_still(user, flags):
    load(user, lines({"body": "x"}), *flags)
    user.git(user.repo, "remote", "add", "origin", "https://example.com/acme/app")
    [skipped] = load(user, lines({"body": "x"}), *flags)["reasons"]
    assert skipped["reason"].startswith("already")


def test_a_changed_line_leaves_a_record_as_private_as_it_was_made(user):
    user.set(visibility="team")
    path = user.root / "a.jsonl"
    path.write_bytes(lines({"id": "a", "body": "One."}))
    user.run("import", path)
    store = user.open_store()
    store.update(replace(store.get("a"), visibility="private"))
    path.write_bytes(lines({"id": "a", "body": "Two."}))
    user.run("import", path)
    assert (store.get("a").body, store.get("a").visibility) == ("Two.", "private")


def test_exports_of_two_homes_that_share_an_id_are_both_kept(user, new_user):
    other = new_user(embedding_model="off")
    user.store("Ours.", id="1", project=None, origin="ours", created_at=1e9)
    other.store("Theirs.", id="1", project=None, origin="theirs", created_at=1.5e9)
    assert [load(user, other.run("export").out.encode())["stored"] for _ in range(2)] == [1, 0]
    assert sorted(line["body"] for line in exported(user)) == ["Ours.", "Theirs."]


def test_records_never_cross_between_the_embedded_store_and_the_chosen_one(user, tmp_path):
    secret = user.new_repo("secret")
    user.set(store=f"vault:{tmp_path / 'notes'}", local_folders=secret)
    for repo in (user.repo, secret):
        user.run("list", cwd=repo)
    data = lines({"body": "Open.", "project": "app"}, {"body": "Closed.", "project": "secret"})
    for flags in ([], ["--here"], ["--global"]):
        load(user, data, *flags)
    assert {line["body"] for line in exported(user, "--all")} == {"Open."}
    assert "not local" in load(user, data, cwd=secret)["reasons"][0]["reason"]
    assert [line["body"] for line in exported(user, "--all", cwd=secret)] == ["Closed."]


def test_records_from_before_a_remote_reach_its_clone_on_another_machine(user, new_user):
    other = new_user(embedding_model="off")
    user.store("From before.")
    for one in (user, other):
        one.git(one.repo, "remote", "add", "origin", "https://example.com/acme/app")
    user.store("From after.")
    data = user.run("export").out.encode()
    receipts = [load(other, data), load(other, data), load(user, data)]
    assert [(one["stored"], one["updated"], one["notices"]) for one in receipts] == [(2, 0, []), (0, 0, []), (0, 0, [])]
    assert [line["body"] for line in exported(other)] == ["From before.", "From after."]
