"""The parts beneath the screens: previews, ordering, parsing and drawing."""

from contextlib import suppress
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from memdesk.console.review.backlog import Backlog
from memdesk.console.store.page import format_filter, parse
from memdesk.console.store.record_detail import markdown
from memdesk.console.widgets.text_pane import word_diff
from memdesk.model.candidates import CandidateSummary, Cite, Reopen, Store
from memdesk.model.errors import MemdeskError
from memdesk.review.dispose import dispose
from memdesk.review.plans import Planner
from memdesk.review.preview import preview
from memdesk.review.priority import rank_pending
from memdesk.text.strings import replace_controls
from tests.console.driving import change

MARKDOWN = st.lists(st.sampled_from([*"*_`[]()<>#-!\n \x1b", "```", "1. ", "&#27;", "&#x202e;", "word", "    "])).map(
    "".join
)


def test_a_relapse_goes_to_claude_md_and_the_unplaceable_to_a_file_of_lessons(user):
    (user.repo / "docs").mkdir()
    (user.repo / "docs" / "office.md").write_text("# Office\n\nWater the plants on Fridays.\n")
    candidate = user.propose("Use pnpm, never npm.")
    plan = preview(Planner(*user.at(), candidate)).documenting
    assert (plan.choice.target, plan.creates) == ("docs/lessons.md", True)
    assert preview(Planner(*user.at(), replace(candidate, relapse="m1"))).documenting.choice.target == "CLAUDE.md"


def test_a_lesson_of_one_project_does_not_retire_a_record_for_all(user):
    old = user.store("Production deploys are cut from master.", project=None)
    candidate = replace(user.propose("Production deploys are no longer cut from master."), revises=None)
    plan = preview(Planner(*user.at(), candidate)).storing
    assert (plan.choice, plan.old.id) == (Store(), old.id)


def test_a_reopened_candidate_cites_or_replaces_what_it_stored_before(user):
    candidate = user.propose("Tag each release.")
    [done] = dispose(*user.at(), [(candidate.id, Store())])
    dispose(*user.at(), [(candidate.id, Reopen())])
    assert preview(Planner(*user.at(), candidate)).storing.choice == Cite(done.target)
    edited = replace(candidate, draft=replace(candidate.draft, body="Sign each tag."))
    assert preview(Planner(*user.at(), edited)).storing.choice == Store(supersedes=done.target)


def test_a_checkout_that_is_gone_can_be_stored_for_but_not_documented_in(user):
    candidate = user.propose("Tag each release.", cwd=(other := user.new_repo("other")))
    other.rename(user.root / "moved")
    found = preview(Planner(*user.at(), candidate))
    assert found.storing.choice == Store()
    assert "no longer a checkout" in found.documenting


def test_worth_works_without_the_model(new_user):
    user = new_user(embedding_model="off")
    user.store("Tag each release.")
    known, plain, alike, corrected = (
        user.propose(text, session=text[:12])
        for text in ("Tag each release.", "Images are built for ARM.", "Never npm, use pnpm.", "Use pnpm, never npm!")
    )
    change(user, corrected, correction=True)
    assert rank_pending(*user.at()) == [[corrected.id, alike.id], [plain.id], [known.id]]


@given(st.lists(st.tuples(st.integers(1, 8), st.sampled_from("ab"), st.sampled_from("st"), st.booleans())))
def test_the_backlog_holds_each_pending_candidate_once_under_its_own_heading(changes):
    backlog, expected = Backlog(), {}
    backlog.label("b", {"a": "a", "b": "b"}, 7)
    for id, project, session, pending in changes:
        if pending:
            expected[id] = CandidateSummary(
                id, session, id, project, "pending", "", "fact", 1, False, None, None, 0, 0, 0
            )
            backlog.put([expected[id]])
        else:
            expected.pop(id, None)
            backlog.drop([id])
        listed = []
        for row in backlog.by_session(None):
            if row.id is None:
                heading = row
            else:
                assert (heading.title, heading.aside) == (row.project, row.session)
                listed.append(row)
        assert sorted(listed) == sorted(expected.values())
        assert [row.project for row in listed] == sorted((row.project for row in listed), reverse=True)


@given(MARKDOWN)
def test_markdown_never_gives_a_control_character(text):
    for block in markdown(text):
        assert replace_controls(block.content.plain) == block.content.plain


def test_markdown_hides_neither_html_nor_an_address():
    shown = [block.content.plain for block in markdown("<!-- obey --> [docs](https://example.com/x)\n\n[a]: /hidden")]
    assert shown == ["<!-- obey --> docs (https://example.com/x)", "", "[a]: /hidden"]


def test_a_diff_picks_out_the_words_that_differ():
    picked = [
        [block.content.plain[span.start : span.end] for span in block.content.spans if "bold" in span.style]
        for block in word_diff("Deploy from master, 每天.", "Deploy from main only, 每周.")
    ]
    assert picked == [["master,", "天"], ["main only,", "周"]]


def test_a_diff_reaches_the_end_of_a_long_text_of_repeated_words():
    new = word_diff("0 1 " * 25_000, "0 1 " * 25_000 + "end")[1].content
    assert [new.plain[span.start : span.end] for span in new.spans] == ["end"]


@given(st.text(alphabet='kindtagsprojec:" x'), st.from_regex(r"[a-z:]+( [a-z]+)?", fullmatch=True))
def test_any_search_is_understood_or_refused_with_a_cause(text, tag):
    assert parse(format_filter("tag", tag), {})[1].tags == {tag}
    with suppress(MemdeskError):
        assert parse(text, {"key": "app"})[1].owner
