"""What the client does to prompts and transcripts: markers, scripts, rewinds and rewrites."""

import json

import pytest

from memdesk.review.priority import rank_pending
from tests.support.stand_in import lesson

PNPM = "From now on, always use pnpm in this repo, never npm."
FRIDAYS = "From now on, never deploy on Fridays, because nobody is on call."
SQUASH = "From now on, always squash the commits before merging."
SCRIPT = "Summarise the diff for the changelog. Always answer in one line of JSON. Never use Markdown in your answers."


def among(text):
    return [word for word in ("pnpm", "Fridays", "squash") if word in text]


def queued(user):
    return among(" ".join(one.draft.body for one in user.pending()))


def say(session, prompt, uuid, parent):
    session.write("user", prompt, uuid=uuid, parentUuid=parent)
    session.write("assistant", "Done.", uuid=f"{uuid}-reply", parentUuid=uuid)


@pytest.mark.parametrize(
    "marked", ["[Image #1] {}", "{} [Image #2]", "[Image #1][Image #2]\n{}", "{}\n[Image: source: /tmp/a b.png]"]
)
def test_an_image_marker_changes_nothing(user, play_session, marked):
    rule = "Always use the brand palette for buttons, never raw hex colours."
    play_session("[Image #1]", marked.format(rule))
    assert [one.draft.body for one in user.pending()] == [rule]


@pytest.mark.parametrize("first", ["stored", "pending", "in the same session"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Always sync translations from Crowdin to the repo.", "Always sync translations from the repo to Crowdin."),
        ("Remember: we deploy with Capistrano.", "Remember: we used to deploy with Capistrano."),
    ],
)
def test_an_opposite_lesson_reaches_the_queue(user, play_session, first, old, new):
    if first == "stored":
        user.store(old.removeprefix("Remember: "))
    elif first == "pending":
        play_session(old)
    play_session(*[old] * (first == "in the same session"), new)
    assert new[-30:] in user.pending()[-1].draft.body


def test_a_scripts_rule_is_marked_and_last_until_a_person_says_it(user, play_session):
    for _ in range(3):
        session = user.conversation(CLAUDE_CODE_ENTRYPOINT="sdk-cli")
        session.write("user", SCRIPT, promptSource="sdk")
        session.end()
    user.finish_jobs()
    play_session(PNPM)
    assert [one["source"] for one in user.json("pending")] == ["rules", "rules (script)"]
    assert rank_pending(*user.at()) == [[one.id] for one in user.pending()]
    play_session(SCRIPT)
    assert [one.source for one in user.pending()] == ["rules", "rules"]


@pytest.mark.parametrize("captured_before", [False, True])
@pytest.mark.parametrize(("first_parent", "parent"), [("attachment", "attachment"), ("attachment", "a-reply")])
def test_a_rewound_prompt_is_taken_back(user, captured_before, first_parent, parent):
    session = user.conversation()
    say(session, SQUASH, "a", None)
    say(session, PNPM, "b", first_parent)
    say(session, "Add lodash", "c", "b-reply")
    if captured_before:
        user.run("distill")
    say(session, FRIDAYS, "d", parent)
    user.run("distill")
    assert queued(user) == ["Fridays", "squash"]


def test_a_model_is_not_sent_a_rewound_prompt_and_its_lesson_is_withdrawn(user, model):
    session = user.conversation()
    say(session, PNPM, "a", "start")
    model.finds(lesson(PNPM), lesson(FRIDAYS))
    user.run("distill")
    say(session, FRIDAYS, "b", "start")
    user.run("distill")
    assert among(model.calls[-1]["text"]) == queued(user) == ["Fridays"]


def test_a_rule_that_an_edited_prompt_keeps_stays(user):
    session = user.conversation()
    for uuid, task in (("a", "Add lodash."), ("b", "Add zod.")):
        say(session, f"{task} Also: {PNPM}", uuid, "start")
        user.run("distill")
        assert queued(user) == ["pnpm"]


def test_lines_that_a_resume_repeats_are_no_rewind(user):
    session = user.conversation()
    say(session, PNPM, "a", "start")
    say(session, FRIDAYS, "b", "a-reply")
    say(session, PNPM, "a", "start")
    user.run("distill")
    assert queued(user) == ["pnpm", "Fridays"]


@pytest.mark.parametrize("more", [0, 20])
def test_a_rewritten_transcript_is_read_again(user, play_session, more):
    session = play_session(PNPM, "Add lodash", "Add zod")
    session.transcript.write_bytes(b"".join(session.transcript.read_bytes().splitlines(keepends=True)[:2]))
    for prompt in (FRIDAYS, *["thanks"] * more):
        session.ask(prompt)
        session.answer("Done.")
    user.finish_jobs()
    assert (queued(user), len(user.pending())) == (["pnpm", "Fridays"], 2)


def test_a_rewrite_does_not_uncover_a_pause(user, play_session):
    session = play_session(PNPM, "Add lodash", "Add zod")
    user.set(off_folders=user.repo)
    session.transcript.write_bytes(b"")
    session.ask(FRIDAYS)
    session.answer("Done.")
    user.set(off_folders=None)
    session.ask("Go on")
    session.answer("Done.")
    user.finish_jobs()
    session.ask(SQUASH)
    session.answer("Done.")
    user.finish_jobs()
    assert queued(user) == ["pnpm", "squash"]


def test_a_prompt_after_a_line_that_a_crash_cut_short_is_read(user):
    session = user.conversation()
    prompt = {"parentUuid": None, "type": "user", "message": {"content": PNPM}}
    session.transcript.write_text('{"parentUuid":"a","type":"assist' + json.dumps(prompt) + "\n")
    user.run("distill")
    assert queued(user) == ["pnpm"]


@pytest.mark.parametrize(("cut", "words"), [(1, ["pnpm", "Fridays"]), (30, ["pnpm"])])
def test_report_and_distill_agree_on_a_last_line_without_a_newline(user, cut, words):
    session = user.conversation()
    say(session, PNPM, "a", None)
    session.write("user", FRIDAYS)
    session.transcript.write_bytes(session.transcript.read_bytes()[:-cut])
    assert user.json("report")["undistilled"]["sessions"] == 1
    user.run("backfill")
    assert (queued(user), user.json("report")["undistilled"]) == (words, {"bytes": 0, "sessions": 0})


def test_report_does_not_count_what_a_folder_rule_keeps_from_distill(user):
    say(user.conversation(), PNPM, "a", None)
    user.set(no_capture_folders=user.repo)
    assert user.json("report")["undistilled"]["sessions"] == 0
