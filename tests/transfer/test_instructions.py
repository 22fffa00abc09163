import json
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from memdesk.model.errors import MemdeskError
from memdesk.stores.protocol import all_records
from memdesk.transfer.instructions import lesson_entries
from memdesk.transfer.trimming import apply_trims, plan_trims

RULES = """# Shop

## Migrations

Before a release:

- Run `make squash` on the schema migrations.
- Always tell the billing team.

## Style

- Indent with tabs.
"""
PROMPT = "squash the schema migrations before the release"


@pytest.fixture
def user(new_user):
    return new_user(embedding_model="off")


def write(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return folder / name


def store(user, *words):
    chosen = [one for one in user.pending() if any(word in one.draft.body for word in words)]
    return user.run("dispose", chosen[0].session, *(f"{one.label}=stored" for one in chosen)).out


def test_lessons_go_to_review_once_and_the_user_hears_that_the_file_is_loaded(user):
    write(user.repo, "CLAUDE.md", RULES)
    receipt = user.json("import", "CLAUDE.md")
    assert (receipt["queued"], receipt["stored"]) == (3, 0)
    assert "already loads CLAUDE.md" in receipt["notices"][0]
    store(user, "tabs")
    write(user.repo, "GEMINI.md", f"{RULES}- Wrap at 100.\n")
    assert [user.json("import", name)["queued"] for name in ("CLAUDE.md", "GEMINI.md")] == [0, 1]
    assert "already loads" not in user.run("import", "GEMINI.md").out
    assert [user.json("import", "CLAUDE.md", "--no-review")["stored"] for _ in range(2)] == [2, 0]


@pytest.mark.parametrize(
    ("name", "front", "files"),
    [
        (
            ".claude/rules/a/b.md",
            'paths:\n  - "src/**/*.{ts,tsx}" # web\n  - ./lib/**',
            ("src/**/*.{ts,tsx}", "lib/**"),
        ),
        (".claude/rules/b.md", 'paths: ["a/*", "app/[id]"]\nother: x', ("a/*", "app/[id]")),
        (".cursor/rules/a.mdc", "description: On: tabs\nglobs: *.ts,*.tsx\nalwaysApply: false", ("*.ts", "*.tsx")),
        (".cursor/rules/a.mdc", "globs: \nalwaysApply: true", ()),
        ("web/.cursor/rules/a.mdc", "globs: *.ts", ("web/**/*.ts",)),
        (".github/instructions/py.instructions.md", "applyTo: '**/*.py, tools/*'", ("**/*.py", "tools/*")),
        (".github/copilot-instructions.md", "applyTo: '**'", ()),
        ("api/AGENTS.md", "a: b", ("api/**",)),
    ],
)
def test_a_repository_s_rules_keep_their_globs(user, name, front, files):
    path = write(user.repo, name, f"---\n{front}\n---\n- Indent with tabs.\n".replace("\n", " \r\n"))
    assert [user.json("import", given)["queued"] for given in (".", path.parent, path)] == [1, 0, 0]
    assert [(one.draft.body, one.draft.files) for one in user.pending()] == [("Indent with tabs.", files)]


def test_importing_the_repository_does_not_store_its_documents(user):
    write(user.repo, "CLAUDE.md", RULES)
    write(user.repo, "README.md", "# App\n\nIt sells hats.")
    write(user.repo, "notes/hats.md", "Hats ship flat.")
    receipt = user.json("import", ".")
    assert (receipt["queued"], receipt["stored"]) == (3, 0)
    assert "other Markdown is left out" in receipt["notices"][0]
    assert user.json("import", "notes")["stored"] == 1
    assert user.json("import", user.repo, cwd=user.new_repo("other"))["stored"] == 2


def test_agents_md_is_not_loaded_beside_a_claude_md(user):
    write(user.repo, "CLAUDE.md", "Be brief.")
    assert "already loads" not in user.run("import", write(user.repo, "AGENTS.md", RULES), "--no-review").out
    assert "make squash" in user.conversation().ask(PROMPT).context


def test_imports_are_followed_but_not_out_of_the_repository(user):
    write(user.root, "diary.md", "Private.")
    write(user.repo, "docs/git.md", "@../CLAUDE.md\n\nSign commits.")
    write(user.repo, "docs/code.md", "Not imported.")
    write(user.repo, "CLAUDE.md", "@docs/git.md\n@~/diary.md\n\n```\n@docs/code.md\n```")
    assert "imports ~/diary.md, which was left out" in user.run("import", "CLAUDE.md").out
    assert [one.draft.body for one in user.pending()] == ["```\n@docs/code.md\n```", "Sign commits."]


def test_the_user_s_own_file_applies_everywhere_and_stays_private(user):
    user.set(visibility="team")
    user.claude_dir.symlink_to(write(user.root, "dotfiles/CLAUDE.md", "").parent)
    user.run("import", write(user.claude_dir, "CLAUDE.md", "Answer briefly."), "--no-review")
    assert [(one.project, one.visibility) for one in all_records(user.open_store())] == [(None, "private")]


def test_a_file_in_another_encoding_is_refused(user):
    (user.repo / "CLAUDE.md").write_text(RULES, "utf-16")
    assert "Save it as UTF-8" in user.refused("import", "CLAUDE.md")


def test_a_file_over_the_limit_is_refused_alone_and_skipped_among_others(user):
    write(user.repo, "CLAUDE.md", "a" * 1_000_001)
    write(user.repo, "AGENTS.md", RULES)
    assert "limit of 1 MB" in user.refused("import", "CLAUDE.md")
    assert "limit of 1 MB" in user.run("import", ".").out
    assert len(user.pending()) == 3


@pytest.mark.parametrize("name", ["CLAUDE.md", "AGENTS.md", ".claude/rules/db.md", "GEMINI.md"])
def test_a_lesson_is_given_only_once_its_text_has_left_the_loaded_file(user, name):
    loading = write(user.repo, name, RULES)
    if name == "GEMINI.md":
        loading = write(user.repo, "CLAUDE.md", "@GEMINI.md")
    user.run("import", name, "--no-review")
    session = user.conversation()
    assert "make squash" not in session.opening.context + session.ask(PROMPT).context
    assert "already loads" in user.run("try", PROMPT).out
    loading.write_text("Nothing now.")
    session = user.conversation()
    assert "make squash" in session.opening.context
    assert "make squash" in session.ask(PROMPT).context


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_trim_takes_out_only_what_is_stored_and_only_when_a_person_says_so(user, newline):
    path = write(user.repo, "CLAUDE.md", RULES.replace("\n", newline))
    user.run("import", path)
    assert user.json("trim")["files"] == []
    assert "`memdesk trim`" in store(user, "squash", "tabs")
    shown = user.run("trim").out
    assert "-- Indent with tabs." in shown
    assert re.search(r"about \d+ tokens in each session. Others who use this file would lose the 2", shown)
    user.set(agent_review="true")
    assert "Only a person" in user.refused("trim", "--apply", CLAUDECODE="1")
    assert path.read_text() == RULES
    user.run("trim", "--apply")
    left = "# Shop\n\n## Migrations\n\nBefore a release:\n\n- Always tell the billing team.\n"
    assert path.read_bytes().decode() == left.replace("\n", newline)
    assert user.json("import", path)["queued"] == 0


def test_trim_keeps_what_the_store_does_not_hold(user):
    write(user.repo, "git.md", "")
    kept = f"- Follow @git.md here.\n- The token is ghp_{'a1B2' * 9} now.\n- Forgotten since.\n"
    path = write(user.repo, "AGENTS.md", f"{kept}- Reworded.\n- Said already.\n")
    known = user.store("It was said before.")
    user.run("import", path)
    store(user, "Follow", "token", "Forgotten", "Reworded")
    user.run("dispose", user.pending()[0].session, f"c5=stored:{known.id}")
    ids = {record.body: record.id for record in all_records(user.open_store())}
    user.run("forget", ids["Forgotten since."])
    user.run("edit", ids["Reworded."], "--body", "In other words.")
    user.run("trim", path, "--apply")
    assert path.read_text() == kept


def test_trim_leaves_a_file_that_changed_after_its_diff_was_shown(user):
    user.run("import", write(user.repo, "CLAUDE.md", RULES), "--no-review")
    trims = plan_trims(*user.at(), [])
    path = write(user.repo, "CLAUDE.md", "Mine.")
    with pytest.raises(MemdeskError, match="changed meanwhile"):
        apply_trims(user.workspace(), trims)
    assert path.read_text() == "Mine."


def test_auto_memory_s_index_is_split_and_keeps_its_links(user):
    folder = user.claude_dir / "projects" / re.sub(r"[^A-Za-z0-9]", "-", str(user.repo)) / "memory"
    links = "# Memory\n\n- [Tests](tests.md) — how\n"
    path = write(folder, "MEMORY.md", f"{links}\n## Build\n- Clean first.\n- It needs Java.\n- Mind the cache.\n")
    assert user.json("import", folder, "--no-review")["stored"] == 3
    assert user.json("trim", "--apply")["files"][0]["always_loaded"]
    assert path.read_text() == links


def test_claude_mem_s_export_is_queued_once(user):
    row = {"id": 1, "project": "app", "type": "bugfix", "title": "Retry", "narrative": "It doubled.", "facts": ["A"]}
    export = {"exportedAt": "", "observations": [row], "summaries": [{"id": 1, "project": "app", "learned": "Keys"}]}
    path = write(user.root, "memories.json", json.dumps(export, indent=2))
    assert [user.json("import", given, stdin=path.read_bytes())["queued"] for given in (path, "-")] == [2, 0]
    assert (user.pending()[0].draft.kind, user.pending()[0].draft.body) == ("fix", "It doubled.\n\n- A")
    path.write_text(path.read_text()[:-9])
    assert "Export it again" in user.refused("import", path)


_PIECES = '---|+++|paths:|globs: |*.ts|[|]|{a,b}|,|"|#|## |- |1. |```|~~~|<!--|-->|> |@a.md|Use pnpm.|  |\n|\n|\n'


_TEXTS = st.lists(st.sampled_from(_PIECES.split("|")), max_size=30).map("".join)


@given(_TEXTS | st.builds("---\npaths:{}\n---\n{}".format, _TEXTS, _TEXTS))
@example("---\nglobs: *.ts\n---\nUse pnpm for every script.\n")
def test_any_file_gives_the_same_lessons_however_it_was_saved(user, text):
    workspace, path = user.workspace(), user.repo / ".cursor" / "rules" / "a.mdc"

    def lessons(saved):
        records = (entry.versions[0] for entry in lesson_entries(workspace, path, saved))
        return [(one.title, one.body, one.files) for one in records]

    assert lessons(text) == lessons(text.replace("\n", "\r\n")) == lessons(f"\ufeff{text}")
    assert lessons(text) == lessons(text.replace("\n", "\r"))
