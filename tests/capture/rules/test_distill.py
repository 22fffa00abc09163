from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.quality.rules import SETS, score
from memdesk.capture.distillers.rules import distill
from memdesk.model.conversation import Turn


def user(text, **fields):
    return Turn(role="user", text=text, **fields)


def agent(text):
    return Turn(role="assistant", text=text)


def ran(command, output="ok"):
    return Turn(role="tool", tool="Bash", tool_kind="shell", command=command, text=output)


def failed(command, output):
    return Turn(
        role="tool", tool="Bash", tool_kind="shell", command=command, text=f"Exit code 1\n{output}", failed=True
    )


def edit(file):
    return Turn(role="tool", tool="Edit", tool_kind="edit", file=file, text="updated")


def lessons(*turns):
    return distill(turns)


def test_a_correction_in_mid_turn():
    said = "No, there is no tests folder here. Always use check.sh."
    (lesson,) = lessons(user("Run the price tests."), ran("ls tests"), user(said, interrupted=True), edit("ci.yml"))
    assert (lesson.title, lesson.quote, lesson.kind) == ("Always use check.sh", said, "convention")
    assert lesson.correction
    assert lesson.files == ("ci.yml", "check.sh")
    assert lesson.body == "There is no tests folder here. Always use check.sh."


def test_words_that_lean_on_a_question_bring_it_along():
    (lesson,) = lessons(user("send the mail"), agent("Shall I queue it with Sidekiq?"), user("yes, do that every time"))
    assert "Sidekiq" in lesson.body
    assert not lesson.correction


def test_each_topic_and_each_listed_rule_is_its_own_lesson():
    found = lessons(user("Ground rules:\n- no class components\n- ask before pushing\n\nNow add a profile page."))
    assert [lesson.title for lesson in found] == ["No class components", "Ask before pushing"]
    assert len(lessons(user("We never delete customer rows. Also, queries always live in the repositories."))) == 2


def test_a_rule_said_twice_and_repeated_by_the_agent_is_one_lesson():
    rule = "we always use pnpm here, never yarn"
    assert (
        len(lessons(user(rule), agent("Understood: always pnpm, never yarn."), ran("ls"), user(f"again, {rule}"))) == 1
    )


@pytest.mark.parametrize("retraction", ["wait, forget I said that", "scratch that", "never mind", "just kidding"])
def test_a_retracted_rule_is_gone(retraction):
    assert lessons(user("from now on always use tabs"), agent("Will do."), user(retraction)) == []


def test_dropping_another_request_retracts_nothing():
    assert len(lessons(user("from now on always use tabs"), user("can you also list the files.. never mind"))) == 1


def test_a_revised_rule_has_only_its_final_form():
    (lesson,) = lessons(
        user("our webhooks always time out after 30s"),
        edit("hooks.py"),
        user("sorry, correction: our webhooks always time out after 10s"),
    )
    assert "10s" in lesson.body
    assert "30s" not in lesson.title + lesson.body


def test_a_bare_amendment_keeps_its_subject():
    (lesson,) = lessons(user("from now on we keep logs for 30 days"), user("actually make that 90"))
    assert "logs" in lesson.body
    assert "90" in lesson.title


ADVICE = "I'd go with SQLite for the cache. It has one writer, so Redis would add a server for nothing."


def test_advice_that_the_user_accepts_is_a_decision():
    (lesson,) = lessons(user("sqlite or redis?"), agent(ADVICE), user("ok, do it"))
    assert (lesson.kind, lesson.title, lesson.quote) == ("decision", "Use SQLite for the cache", ADVICE)
    assert "one writer" in lesson.body


@pytest.mark.parametrize("answer", ["no", "ok but why?", "fine for now", "let me think about it"])
def test_advice_that_is_not_accepted_decides_nothing(answer):
    assert lessons(user("sqlite or redis?"), agent(ADVICE), user(answer)) == []


def test_a_bare_answer_is_titled_with_its_subject():
    (lesson,) = lessons(user("send the mail"), agent("Shall I queue it?"), user("yes, do that every time"))
    assert lesson.title == "Do that every time (Shall I queue it?)"


@pytest.mark.parametrize("rule", ["We use pnpm in this repo, never npm.", "Always run the integration tests serially."])
def test_a_rule_that_stands_alone_gets_no_context(rule):
    (lesson,) = lessons(user("fix the stripe webhook"), agent("All 214 tests pass."), user(f"No. {rule}"))
    assert lesson.body == rule


@pytest.mark.parametrize(
    ("task", "rule"),
    [
        ("Please upgrade react to 19. ", "We decided to stay on webpack because vite breaks our module federation."),
        ("Let's build the settings screen. ", "We use Tailwind in this project, no CSS modules."),
        ("Add lodash, and ", "Always use pnpm here, never npm."),
        ("", "Update the lockfile whenever you change package.json. We always commit it."),
    ],
)
def test_the_task_that_came_with_a_rule_is_no_part_of_it(task, rule):
    assert [lesson.body for lesson in lessons(user(task + rule))] == [rule]


def test_an_earlier_task_is_no_part_of_a_lesson():
    said = "We've got design tokens for that, we never use raw hex values."
    (lesson,) = lessons(user("make the error banner red"), agent("Set it to #d00."), user(said))
    assert "banner" not in lesson.body


def test_handing_over_a_secret_is_no_lesson():
    assert lessons(user("hello"), agent("Hi."), user("the pin for the slot is [REDACTED] if you need it")) == []


def test_a_correction_may_come_as_a_question():
    (lesson,) = lessons(user("parse it"), agent("Done."), user("can you use the standard parser instead of a regex?"))
    assert lesson.correction


def test_a_conceded_correction_gets_the_agents_restatement():
    start = (
        user("add the export"),
        agent("Done."),
        user("hmm, shouldn't the exported dates be in UTC instead of the local time of whoever asked?"),
    )
    (lesson,) = lessons(*start, agent("You're right. Exported dates are compared across regions, so they need UTC."))
    assert "The agent agreed: Exported dates are compared across regions" in lesson.body
    assert not any("agreed" in one.body for one in lessons(*start, agent("The exported dates already are.")))


def test_a_hooks_refusal_is_a_lesson_with_its_triggers():
    refusal = "PreToolUse:Bash hook error: [guard.sh]: npm install is blocked here. Use pnpm."
    call = Turn(role="tool", tool="Bash", tool_kind="shell", command="cd web && npm install", text=refusal, failed=True)
    (lesson,) = lessons(call, ran("pnpm install"))
    assert (lesson.commands, lesson.errors) == (("npm install",), ("npm install is blocked here",))
    assert lessons(call) == []


@pytest.mark.parametrize(
    "said",
    [
        "Let me check why the worker doesn't start, because the build requires it.",
        "The test is failing because the handler now only returns active users.",
        "Next steps:\n- The API must reject empty names, so the worker skips them.",
    ],
    ids=["narration", "the work in hand", "a plan"],
)
def test_the_agents_running_commentary_is_no_lesson(said):
    assert lessons(user("the import fails"), failed("make", "error"), agent(said), edit("a.py")) == []


CAUSE = "The root cause is that the pool is created before the fork, so all workers share one socket."


def test_a_root_cause_comes_with_its_symptom_and_files():
    (lesson,) = lessons(user("queries fail at random under gunicorn"), ran("cat db.py"), agent(CAUSE), edit("db.py"))
    assert (lesson.kind, lesson.files, lesson.quote) == ("gotcha", ("db.py",), CAUSE)
    assert "queries fail at random" in lesson.body


def test_a_cause_that_was_disproved_or_recalled_is_no_lesson():
    start = user("queries fail at random"), ran("cat db.py")
    assert lessons(*start, agent(CAUSE), edit("db.py"), user("still broken")) == []
    assert lessons(*start, agent(f"This is in the notes from earlier work. {CAUSE}")) == []


@pytest.mark.parametrize(
    ("turns", "title"),
    [
        (
            [failed("pytest -q", "ModuleNotFoundError: app"), ran("uv run pytest -q")],
            "Use `uv run pytest -q`, not `pytest -q`",
        ),
        (
            [failed("python x.py", "python: command not found"), ran("python3 x.py")],
            "Use `python3 x.py`, not `python x.py`",
        ),
        (
            [ran("make test 2>&1 | tail", "No rule to make target"), ran("just test")],
            "Use `just test`, not `make test`",
        ),
        (
            [failed("npm test", "no database"), ran("ls"), ran("make db"), ran("npm test")],
            "Run `make db` before `npm test`",
        ),
        (
            [failed('git commit -m "Add\n\nWhy"', "api.json is stale"), ran("make api"), ran('git commit -m "Add"')],
            "Run `make api` before `git commit`",
        ),
        (
            [failed("npm test", "no database"), ran('make db | grep -E "(done|ready)" | tail -5'), ran("npm test")],
            "Run `make db` before `npm test`",
        ),
        (
            [failed("tox", "no python"), failed("tox -e py312", "1 failed"), edit("a.py"), ran("tox -e py312")],
            "Use `tox -e py312`, not `tox`",
        ),
    ],
)
def test_the_command_that_worked(turns, title):
    assert [(lesson.kind, lesson.title) for lesson in lessons(*turns)] == [("fix", title)]


@pytest.mark.parametrize(
    "turns",
    [
        [failed("npm run biuld", "Missing script"), ran("npm run build")],
        [failed("npm ci", "ETIMEDOUT"), ran("npm ci")],
        [failed("pytest", "1 failed"), edit("a.py"), ran("pytest")],
        [failed("pytest", "1 failed"), ran("pytest tests/unit")],
        [failed("pytest tests/a.py", "file or directory not found: a"), ran("pytest tests/unit/b.py")],
        [failed("git push", "rejected"), ran("git pull --rebase"), ran("git push")],
        [failed("grep -r x src", ""), ran("grep -ri x .")],
        [failed("make", "error")],
        [failed("gh pr create --base dev", "no such branch"), ran("gh pr close 12")],
        [failed("mix test", "run mix deps.get"), ran("mix deps.get"), ran("mix test")],
    ],
    ids=[
        "typo",
        "flake",
        "red-green",
        "narrowed",
        "wrong path",
        "chore",
        "search",
        "never worked",
        "other work",
        "told",
    ],
)
def test_everyday_failures_teach_nothing(turns):
    assert lessons(*turns) == []


@pytest.mark.parametrize(
    "text",
    [
        "thanks, that's all",
        "should we always validate on the client?",
        "don't commit yet, I want to read it first",
        "no, the other button",
        "tests fail with ECONNREFUSED 127.0.0.1:5432",
        "terraform plan says Error acquiring the state lock",
        "find all the unused exports in this repo",
        "does the cache ever expire, or do we always keep it?",
        "Stale cache after logout\n\nMedium Severity\n\nThe session is never cleared, so the next user must reload.",
        "The parseHeader helper is only called from tests, because readFrame has replaced it everywhere. It must be "
        "kept in step with readFrame for every change of the format, so it should be removed rather than maintained.",
        "maybe we should move to GraphQL some day",
        "what is this?\n```\nWe always use tabs.\n```\n> Never push to main.\nERROR we must never get here",
    ],
)
def test_passing_talk_is_no_lesson(text):
    assert lessons(user("hello"), agent("Hi."), user(text)) == []


def test_a_long_brief_and_a_long_report_do_not_flood_the_queue():
    brief, report = (
        (Path(__file__).parent / name).read_text("utf-8") for name in ("long-brief.txt", "long-report.txt")
    )
    found = lessons(user(brief), failed("pytest", "2 failed"), edit("export.py"), ran("pytest"), agent(report))
    assert [lesson.title for lesson in found] == [
        "In this repo we never add a dependency without asking first",
        "The ORM's iterator() still buffers the whole result under pgbouncer",
    ]


@pytest.mark.parametrize("name", ["dev", "tuning", "hard-tuning", "blind"])
def test_quality_holds_without_a_model(name):
    scores = score(SETS / f"{name}.jsonl")
    assert min(scores["found"], scores["precision"]) >= 0.6
    assert scores["leaks"] == 0


PHRASES = ["we always use tabs", "never push to main", "scratch that", "make that 9", CAUSE, "it fails", "word " * 40]
TEXTS = st.lists(st.sampled_from([*PHRASES, *". ,\n`?-:"]) | st.text(max_size=3), max_size=10).map(" ".join)
COMMANDS = st.lists(st.sampled_from(["make", "test", "A_B=1", "&&", "-q", "| tail", "x" * 90, " "]), max_size=5).map(
    " ".join
)
TURNS = st.one_of(
    *(TEXTS.map(role) for role in (user, agent)), *(st.builds(end, COMMANDS, TEXTS) for end in (ran, failed))
)


@given(st.lists(TURNS, max_size=8))
def test_every_lesson_is_short_and_quotes_a_turn(turns):
    for lesson in distill(turns):
        assert lesson.title.strip() and lesson.body.strip() and lesson.quote.strip()
        assert len(lesson.title) + len(lesson.body) < 600
        assert any(lesson.quote in turn.text or lesson.quote in turn.command for turn in turns)
