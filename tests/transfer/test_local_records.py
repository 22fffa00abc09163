"""No record of a `local` or `off` folder reaches another store."""

import json

import pytest

SECRET = "Harbour Ltd pays late."


@pytest.fixture
def user(new_user):
    user = new_user(embedding_model="off")
    (user.repo / "clients").mkdir()
    return user


def restrict(user, rule="local_folders"):
    user.run("config", "set", rule, user.repo / "clients")


def switch(user, *words):
    return user.run("init", "--store", f"vault:{user.root / 'vault'}", *words).out


def in_vault(user):
    return "".join(path.read_text() for path in (user.root / "vault").rglob("*.md"))


def typed(user, folder):
    user.run("remember", SECRET, cwd=folder)


def typed_for_every_project(user, folder):
    user.run("remember", SECRET, "--global", cwd=folder)


def proposed(user, folder):
    user.propose(SECRET, cwd=folder)
    user.run("dispose", "s1", "c1=stored")


def edited(user, folder):
    user.run("edit", user.store("Nothing yet.").id, "--body", SECRET, cwd=folder)


def piped(user, folder):
    user.run("import", "-", stdin=json.dumps({"body": SECRET}).encode(), cwd=folder)


def imported_from_outside(user, folder):
    (folder / "harbour.md").write_text(SECRET)
    user.run("import", folder)


def about_a_file(user, folder):
    user.store(SECRET, files=("clients/harbour.csv",))


@pytest.mark.parametrize("rule_first", [True, False])
@pytest.mark.parametrize(
    "write", [typed, typed_for_every_project, proposed, edited, piped, imported_from_outside, about_a_file]
)
def test_a_copy_leaves_a_local_subfolders_record_where_it_is_found(user, write, rule_first):
    if rule_first:
        restrict(user)
    write(user, user.repo / "clients")
    restrict(user)
    user.run("remember", "Releases are cut from main.")
    assert "1 private record," in switch(user, "--copy")
    assert "Harbour" not in in_vault(user) and "Releases" in in_vault(user)
    assert SECRET in user.run("export", cwd=user.repo / "clients").out


@pytest.mark.parametrize("rule", ["local_folders", "off_folders"])
@pytest.mark.parametrize("options", [(), ("--global",), ("--review",)])
def test_nor_does_an_export_carry_it_over(user, rule, options):
    typed(user, user.repo / "clients")
    user.run("remember", "Releases are cut from main.")
    restrict(user, rule)
    exported = user.run("export", "--all").out.encode()
    switch(user, "--no-copy")
    report = user.json("import", "-", *options, stdin=exported)
    assert (report["stored"] + report["queued"], report["skipped"]) == (1, 1)
    assert "Harbour" not in in_vault(user)


@pytest.mark.parametrize("name", ["harbour.md", "harbour.jsonl"])
def test_a_file_in_a_local_folder_is_not_imported_into_another_store(user, name):
    (user.repo / "clients" / name).write_text(json.dumps({"body": SECRET}))
    restrict(user)
    switch(user)
    assert user.json("import", user.repo / "clients" / name)["skipped"] == 1
    assert in_vault(user) == ""


def test_a_candidate_imported_from_a_local_folder_is_stored_under_its_rule(user):
    (user.repo / "clients" / "harbour.md").write_text(SECRET)
    restrict(user)
    user.run("import", user.repo / "clients", "--review")
    switch(user)
    user.run("dispose", user.pending()[0].session, "c1=stored")
    assert in_vault(user) == "" and SECRET in user.run("export", cwd=user.repo / "clients").out


def test_a_record_about_a_local_file_is_refused_by_another_store(user):
    restrict(user)
    switch(user)
    user.propose(SECRET, files=("clients/harbour.csv",))
    assert "clients/harbour.csv" in user.refused("dispose", "s1", "c1=stored")
    assert (in_vault(user), len(user.pending())) == ("", 1)
