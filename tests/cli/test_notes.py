import json
import re
import subprocess
import sys
import time

import pytest

from memdesk.cli.commands import SECTIONS

COMMANDS = [name for section in SECTIONS.values() for name in section]
PLANTED = "quokkaberry"


def titles(user, *words, **options):
    return sorted(record["title"] for record in user.json(*words, **options))


@pytest.fixture
def notes(user):
    user.run("remember", "Uses ASGI", "--topic", "fastapi", "--tags", "python, async")
    user.run("project", "auth-service", "--purpose", "Issues tokens", "--related", "user-db,redis")
    user.run("capture", "API refactor", "--summary", "Split the routers", "--open", "Add metrics|Write docs")
    user.run("fix", "Tokens expire early", "--cause", "Wrong TTL", "--files", "config.py", "--project", "my-api")


def test_notes_are_stored_at_once_and_listed_by_type_and_tag(user, notes):
    assert titles(user, "list", "knowledge", "--tags", "async,python") == ["fastapi: Uses ASGI"]
    assert (
        titles(user, "list", "fixes", "--tags", "my-api")
        == titles(user, "list", "--recent", 1)
        == ["Tokens expire early"]
    )
    assert titles(user, "search", "tokens", "--type", "projects") == ["auth-service"]
    assert (
        user.json("show", "API refactor")["body"]
        == "## Summary\nSplit the routers\n\n## Open items\n- Add metrics\n- Write docs"
    )
    stats = user.json("stats")
    assert stats["kinds"] == {"fact": 1, "project": 1, "session": 1, "fix": 1}
    assert (stats["records"], stats["projects"], stats["tags"]["async"]) == (4, {"app": 3, "every project": 1}, 1)


def test_the_topic_leads_the_title_though_it_is_also_given_as_a_tag(user):
    stored = user.json("remember", "Uses ASGI", "--topic", "python", "--tags", "python,async")
    assert (stored["title"], sorted(stored["tags"])) == ("python: Uses ASGI", ["async", "python"])


@pytest.mark.parametrize("option", ["--title", "--tags", "--topic"])
def test_a_note_says_when_something_was_left_out_of_any_part(user, option):
    assert "left out" in user.run("remember", "Pushing.", option, "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8").err
    assert user.run("remember", "Pushing.", option, "git").err == ""
    assert user.holds("a1B2c3D4e5") == []


def test_a_note_is_not_filed_here_when_several_projects_have_the_name_given(user):
    for folder in ("one/api", "two/api"):
        user.run("pending", cwd=user.new_repo(folder))
    assert "Several projects" in user.refused("fix", "Tokens expire early", "--project", "api")


def test_an_age_in_m_is_refused_since_it_may_mean_months(user):
    user.store("Last week's.", created_at=time.time() - 7 * 86_400)
    assert "2w" in user.refused("forget", "--before", "6m", "--purge", "--yes")


@pytest.mark.parametrize("command", ["remember", "project", "capture", "fix"])
def test_an_agents_note_is_only_proposed(user, command):
    assert "Proposed" in user.run(command, "Something", CLAUDECODE="1").out
    assert (titles(user, "list"), titles(user, "pending")) == ([], ["Something"])


def test_an_agent_cannot_edit_or_erase(user):
    id = user.json("remember", "Reviewed.")["id"]
    user.refused("edit", id, "--body", "Unreviewed.", CLAUDECODE="1")
    user.refused("forget", id, "--purge", CLAUDECODE="1", MEMDESK_AGENT_REVIEW="true")
    assert user.json("show", id)["body"] == "Reviewed."


def test_an_edit_keeps_the_old_version_and_can_be_undone(user):
    id = user.json("remember", "First.")["id"]
    editor = 'sh -c \'printf "# New title\\n\\nSecond.\\n" > "$0"; touch -t 203001010000 "$0"\''
    user.spawn("edit", id[:6], EDITOR=editor)
    shown = user.json("show", id)
    assert (shown["title"], shown["body"], [old["body"] for old in shown["history"]]) == (
        "New title",
        "Second.",
        ["First."],
    )
    user.run("undo")
    assert user.json("show", id)["body"] == "First."


def test_what_was_typed_in_the_editor_is_given_back_when_it_cannot_be_saved(user):
    id = user.json("remember", "First.")["id"]
    editor = f'sh -c \'printf "# {"long " * 50}\\n\\nAn hour of typing." > "$0"\''
    refused = user.spawn("edit", id, EDITOR=editor, check=False)
    assert refused.status == 1
    assert "An hour of typing." in refused.err and "1 to 200" in refused.err


def test_an_edit_names_one_place(user):
    assert "not both" in user.refused("edit", user.store("First.").id, "--global", "--project", "app")


def test_an_undone_note_is_archived_since_it_has_no_other_copy(user):
    user.run("remember", "Typed once.")
    user.run("undo")
    assert (titles(user, "list"), titles(user, "list", "--archived")) == ([], ["Typed once"])


def test_forgetting_in_bulk_spares_other_projects_and_is_undone_at_once(user, notes):
    other = user.new_repo("other")
    user.run("remember", "Elsewhere.", cwd=other)
    user.store("Ancient.", created_at=1_000_000_000)
    assert len(user.json("forget", "--before", "2020-01-01")["records"]) == 1
    user.run("forget", "--project", "app", cwd=other)
    assert titles(user, "list", "--all") == ["Elsewhere", "auth-service"]
    assert "--all" in user.refused("undo", cwd=user.new_repo("third"))
    user.run("undo")
    assert len(user.json("list", "--all")) == 5


def test_a_bulk_purge_needs_a_yes_and_names_all_that_it_would_erase(user, notes):
    user.propose("Pending.")
    (backup := user.home / "queue.db.format-1.backup").touch()
    user.run("forget", "--before", "2000-01-01", "--purge", "--yes")
    message = user.refused("forget", "--project", ".", "--purge")
    assert all(part in message for part in ("3 records", "1 candidate", backup.name, "--yes"))
    assert (len(user.json("list")), backup.exists()) == (4, True)
    user.run("forget", "--project", ".", "--purge", "--yes")
    assert (titles(user, "list"), user.pending(), user.holds("Pending.")) == (["auth-service"], [], [])


@pytest.mark.parametrize("text", ["--frozen-lockfile is required in CI", "- use pnpm", "-h is help"])
def test_text_may_start_with_a_dash(user, text):
    assert user.json("remember", text)["body"] == text


def test_files_are_kept_from_the_repositorys_root(user):
    (source := user.repo / "src").mkdir()
    (source / "a.py").touch()
    files = f"a.py,{source}/b.py,../c.py,docs/d.md,/etc/hosts"
    stored = user.json("remember", "About files.", "--files", files, cwd=source)["files"]
    assert stored == ["src/a.py", "src/b.py", "c.py", "docs/d.md", "/etc/hosts"]


@pytest.mark.parametrize("store", ["sqlite", "vault"])
def test_after_a_purge_the_text_is_nowhere_in_the_home(user, store):
    if store == "vault":
        (user.root / "vault").mkdir()
        user.set(store=f"vault:{user.root}/vault")
    session = user.conversation()
    session.ask(
        f"No, always deploy the {PLANTED} service with `make {PLANTED}_ship`, because helm skips its migrations."
    )
    session.answer(f"Understood: {PLANTED} goes out with make.")
    session.ask("And from now on use pnpm in this repo, never npm.")
    session.end()
    user.run("distill")
    [candidate] = [one for one in user.pending() if PLANTED in one.draft.body]
    id = user.json("dispose", session.id, f"{candidate.label}=stored")[0]["target"]
    user.run("edit", id, "--tags", "deploy")
    assert id in user.conversation().ask(f"how do I deploy the {PLANTED} service, with helm or make?").context
    user.run("feedback", id, "noise")
    user.finish_jobs()
    user.queue.back_up(user.home / "queue.db.format-1.backup")
    kept = user.json("remember", "Unrelated.")["id"]
    user.run("forget", id, "--purge")
    assert user.holds(PLANTED) == user.holds(PLANTED[:-1]) == []
    assert [record["id"] for record in user.json("search", "unrelated")] == [kept]
    assert ["pnpm" in one.draft.body for one in user.pending()] == [True]


def test_foreign_text_cannot_drive_the_terminal(user):
    user.run("remember", "Red \x1b[31m \x9b2J \u202eevil")
    user.propose("Blue \x1b]0;title\x07")
    printed = "".join(user.run(*words).out for words in (["list"], ["search", "red"], ["pending"], ["list", "--json"]))
    assert "Blue" in printed
    assert not re.search("[\x1b\x9b\x07\u202e]", printed)


def test_text_past_the_limit_is_refused(user):
    assert "limit is 1,000,000" in user.refused("remember", "-", stdin=b"word " * 300_000)
    assert "empty" in user.refused("remember", " ")


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help_with_an_example(user, name, capsys):
    user.run(name, "--help")
    assert re.search(r"Example:\s+(claude .*)?memdesk", capsys.readouterr().out)


def test_index_returns_with_everything_embedded_whichever_process_does_the_work(user):
    for total in (3, 70):
        for number in range(total - len(user.json("list"))):
            user.store(f"Lesson {number} of {total}.")
        assert json.loads(user.spawn("index", "--json").out) == {"records": total, "embeddings": True}
        assert user.indexed().with_model().waiting() == 0


def test_the_shell_completes_commands_and_options(user):
    assert "_MEMDESK_COMPLETE" in user.run("completion", "zsh").out

    def completions(line):
        words = {"_MEMDESK_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return re.findall(r"plain,(\S+)", user.spawn(**words).out)

    assert completions("memdesk rem") == ["remember"]
    assert completions("memdesk forget --pu") == ["--purge"]


def test_the_launcher_and_the_entry_point_import_nothing_slow():
    code = """if True:
        import json, sys
        had = set(sys.modules)
        import memdesk_hooks.relay, memdesk.cli.entry
        print(json.dumps([*set(sys.modules) - had]))"""
    loaded = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert {name for name in loaded if not name.startswith("memdesk")} <= {"_socket", "gc", "io", "marshal", "time"}
