import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.model.records import Record
from memdesk.text.markdown import as_item, sections

GUIDE = "# Guide\n\n## Tools\n\n* Node 22\n\n```sh\n# not a heading\n```\n\n## Web hooks\n\nThey retry.\n\n## End\n"


@pytest.fixture
def guide(user):
    path = user.repo / "GUIDE.md"
    path.write_text(GUIDE)
    user.propose("Use pnpm.")
    user.propose("Dedupe on the event id.")
    return path


def test_citing_a_document_only_verifies(user, guide):
    assert "#web-hooks" in user.refused("dispose", "s1", "c1=documented:GUIDE.md#not-a-heading")
    [done] = user.json("dispose", "s1", "c1=documented:GUIDE.md#Web hooks")
    assert (done["outcome"], guide.read_text()) == ("documented", GUIDE)


def test_two_lessons_go_to_the_end_of_their_section(user, guide):
    user.run("dispose", "s1", "c1=documented:GUIDE.md#web-hooks", "c2=documented:GUIDE.md#web-hooks", "--write")
    assert guide.read_text() == GUIDE.replace("retry.\n", "retry.\n\n- Use pnpm.\n- Dedupe on the event id.\n")


@pytest.mark.parametrize(
    "saved", [GUIDE, "\ufeff" + GUIDE.replace("\n", "\r\n"), GUIDE.rstrip(), "", "---\na: 1\n---\n"]
)
@pytest.mark.parametrize("anchor", ["#guide", "#end", "#new-part", ""])
def test_an_edit_keeps_the_file_as_it_was_saved_and_undo_restores_it(user, guide, saved, anchor):
    guide.write_bytes(saved.encode())
    [done] = user.json("dispose", "s1", f"c1=documented:GUIDE.md{anchor}", "--write")
    text = guide.read_bytes().decode()
    [holder] = [section for section in sections(text) if "- Use pnpm." in section.text]
    assert done["target"] == f"GUIDE.md{anchor}"
    assert anchor in ("", f"#{holder.anchor}")
    assert text.count("\r\n") in (0, text.count("\n"))
    user.run("undo")
    assert guide.read_bytes() == saved.encode()


def test_a_path_may_hold_a_number_sign(user, guide):
    user.run("dispose", "s1", "c1=documented:C#/style.md#tools", "c2=documented:C#/style.md", "--write")
    assert (user.repo / "C#/style.md").read_text() == "## Tools\n\n- Use pnpm.\n- Dedupe on the event id.\n"


def test_undo_removes_a_file_that_was_created(user, guide):
    user.run("dispose", "s1", "c1=documented:docs/new.md", "--write")
    assert (user.repo / "docs/new.md").read_text() == "- Use pnpm.\n"
    user.run("undo")
    assert not (user.repo / "docs/new.md").exists()


def test_undo_refuses_when_the_document_has_changed(user, guide):
    user.run("dispose", "s1", "c2=ignored", "c1=documented:GUIDE.md", "--write")
    guide.write_text(edited := guide.read_text() + "Mine.\n")
    assert "has changed since" in user.refused("undo")
    user.run("undo", "--skip", 1)
    assert (guide.read_text(), [candidate.label for candidate in user.pending()]) == (edited, ["c2"])


@pytest.mark.parametrize(
    "name", ["../outside.md", "link.md", ".git/x.md", "nested/x.md", "run.sh", "{root}/outside.md"]
)
def test_nothing_is_written_outside_the_projects_markdown(user, guide, name):
    outside = user.root / "outside.md"
    outside.write_text("Mine.\n")
    (user.repo / "link.md").symlink_to(outside)
    user.new_repo("app/nested")
    user.refused("dispose", "s1", f"c1=documented:{name.format(root=user.root)}", "--write")
    assert (outside.read_text(), len(user.pending())) == ("Mine.\n", 2)


def test_the_checkout_that_the_reviewer_is_in_is_edited(user, guide):
    user.git(user.repo, "worktree", "add", user.root / "branch")
    user.run("dispose", "s1", "c1=documented:NOTES.md", "--write", cwd=user.root / "branch")
    user.run("dispose", "s1", "c2=documented:NOTES.md", "--write", cwd=user.root)
    assert (user.root / "branch/NOTES.md").read_text() == "- Use pnpm.\n"
    assert (user.repo / "NOTES.md").read_text() == "- Dedupe on the event id.\n"


@given(
    st.lists(st.sampled_from(["# h", "```", "~~~", "<!--", "<script>", "===", "---", "text", "", "  # h"]), min_size=1)
)
def test_a_lessons_text_cannot_change_the_documents_outline(lines):
    item = as_item(Record(title="Title", body="\n".join(lines)))
    assert [section.anchor for section in sections(f"# A\n\n{item}\n\n# B\n")] == ["a", "b"]
