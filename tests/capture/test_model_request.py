import time

import pytest

from memdesk.capture.distillers.protocol import _find_quote
from memdesk.llm.condense import condense
from memdesk.model.conversation import Turn
from tests.support.stand_in import StandIn, lesson

RULE = "No, we **always** use `pnpm` here, it’s never npm."


def distil(user, *lessons, prompt=RULE):
    model = StandIn(user)
    model.finds(*lessons)
    user.conversation().ask(prompt)
    user.run("distill")
    return model.calls[0]["text"]


def shell(command, output="", **fields):
    return Turn(role="tool", tool="Bash", tool_kind="shell", command=command, text=output, **fields)


def test_routine_steps_are_cut_but_a_failure_keeps_its_fix():
    turns = [
        Turn(role="assistant", text="Let me look around."),
        shell("ls", "Makefile"),
        shell("make", "no rule", failed=True),
        Turn(role="tool", tool="Read", tool_kind="read", file="Makefile", text="all:"),
        shell("make all", "built"),
        shell("make lint | tail", "linting\nerror: no linter"),
    ]
    assert [(turn.command, turn.text) for turn in condense(turns)] == [
        ("make", "no rule"),
        ("make all", ""),
        ("make lint | tail", "error: no linter"),
    ]


def test_a_long_reply_keeps_its_finding_and_the_question_that_the_user_answers():
    finding, filler = "The cache is stale because the key has no version.", "One more file was updated. " * 50
    said = Turn(role="user", text=filler)
    reply, kept = condense([Turn(role="assistant", text=f"{filler}{finding} {filler}Shall I go on?"), said])
    assert finding in reply.text
    assert reply.text.endswith("Shall I go on?")
    assert len(reply.text) < 700
    assert kept == said


def test_an_answer_to_a_question_keeps_more_than_a_remark():
    points = [f"Step {number} never works without the one before." for number in range(20)]
    reply = Turn(role="assistant", text=" ".join(points))
    _, answer, remark = condense([Turn(role="user", text="What went wrong?"), reply, reply])
    assert points[-1] in answer.text
    assert points[-1] not in remark.text


def test_a_finding_is_kept_whole_and_the_announcement_of_a_look_is_cut():
    finding = "Good, the driver sends `CREATE ... LIKE` to the replica."
    [kept] = condense([Turn(role="assistant", text=f"{finding} Let me check that `pool` is not shared.")])
    assert kept.text == finding


@pytest.mark.parametrize("quote", ["make", "`make`", "TOOL Bash: make"])
def test_a_one_word_command_is_quoted_from_the_call_that_failed(quote):
    turns = [Turn(role="user", text="Please make it build."), shell("make"), shell("make", "no rule", failed=True)]
    assert _find_quote(quote, turns, {turn.uuid for turn in turns}) == (2, "make")


def test_the_model_gets_the_date_and_a_little_of_what_is_already_written(user):
    filler = "".join(f"- Module {number} has an owner.\n" for number in range(500))
    (user.repo / "AGENTS.md").write_text(f"{filler}- Always use pnpm.\n<private>\nAlways pnpm, says Ann\n</private>\n")
    text = distil(user)
    assert time.strptime(text.split("\n")[1], "%Y-%m-%d")
    assert "Always use pnpm." in text
    assert "Ann" not in text
    assert len(text) < 2000


def test_instructions_from_outside_or_from_a_local_folder_are_not_sent(user):
    (user.root / "diary.md").write_text("Dear diary")
    (user.repo / "CLAUDE.md").symlink_to(user.root / "diary.md")
    (user.repo / ".claude").mkdir(exist_ok=True)
    (user.repo / ".claude" / "CLAUDE.md").write_text("Dear diary")
    user.set(local_folders=str(user.repo / ".claude"))
    assert "diary" not in distil(user)


@pytest.mark.parametrize(
    ("prompt", "quote", "evidence"),
    [
        (RULE, "we always use pnpm here, it's never npm", ["we **always** use `pnpm` here, it’s never npm"]),
        (RULE, "“**never** npm”", ["never npm"]),
        (RULE, "pnpm", []),
        (RULE, "always … yarn", []),
        ("这个项目总是使用pnpm", "总是使用pnpm", ["总是使用pnpm"]),
    ],
)
def test_a_quote_may_differ_in_style_but_needs_more_than_a_word(user, prompt, quote, evidence):
    distil(user, lesson("Use pnpm, never npm.", quote), prompt=prompt)
    assert [one.evidence for one in user.pending()] == evidence
