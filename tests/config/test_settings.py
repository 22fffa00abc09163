import json
import os

import pytest

LESSON = "Stripe redelivers webhooks for three days, so dedupe on the event id."
ASKING = "stripe redelivers webhooks, should we dedupe on the event id?"


def configure(user, text):
    user.home.mkdir(exist_ok=True)
    (user.home / "config.toml").write_bytes(text.encode())


def test_each_setting_says_where_it_comes_from(user):
    configure(user, "\ufeff# Mine\r\norphan_cap_days = 3\r\nrecall_limit = 2\r\n")
    found = user.json("config", MEMDESK_RECALL_LIMIT="4")
    assert found["orphan_cap_days"] == {"value": 3, "source": "config.toml"}
    assert found["recall_limit"] == {"value": 4, "source": "MEMDESK_RECALL_LIMIT"}
    assert found["store"] == {"value": "sqlite", "source": "default"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("off_folder = []", "Did you mean `off_folders`"),
        ("orphan_cap_days = 0", "whole number from 1"),
        ("daily_budget = nan", "a number"),
        ("distiller = 'gpt'", "auto or claude"),
        ("off_folders = ['work']", "absolute paths"),
        ("store = 'mysql://u:sesame@h/db'", "vault:FOLDER"),
        ("store = 'vault:notes'", "must be absolute"),
        ("embedding_model = './model'", "an absolute folder"),
        ("store = ", "line 1"),
    ],
)
def test_a_bad_setting_is_named(user, text, cause):
    configure(user, f"{text}\n")
    message = user.refused("pending")
    assert cause in message
    assert "config.toml" in message
    assert "sesame" not in message


def test_setting_a_value_keeps_the_owners_comments(user):
    configure(user, "# Mine\nnudges = false\n")
    user.run("config", "set", "local_folders", "../a", "~/b")
    user.refused("config", "set", "recall_limit", "many")
    user.refused("config", "set", "agent_review", "true", CLAUDECODE="1")
    expected = f'# Mine\nnudges = false\nlocal_folders = ["{user.root}/a", "{user.root}/b"]\n'
    assert (user.home / "config.toml").read_text() == expected


def test_unset_mends_a_file_one_key_at_a_time_and_refuses_a_typo(user):
    configure(user, "recal = false\nnudge = false\n")
    assert "Did you mean `off_folders`" in user.refused("config", "unset", "off_folder")
    assert "`nudge`" in user.run("config", "unset", "recal").err
    assert user.run("config", "unset", "nudge").err == ""
    user.run("pending")


def test_a_rule_for_a_folder_that_is_not_there_is_pointed_out(user):
    assert "app,hr does not exist" in user.run("config", "set", "off_folders", "~/app,hr").err
    assert user.run("config", "set", "off_folders", "~/app").err == ""


@pytest.mark.parametrize(
    ("where", "env"), [((), {"MEMDESK_CAPTURE": "on"}), (("--here",), {"MEMDESK_NO_CAPTURE_FOLDERS": "/elsewhere"})]
)
def test_a_pause_that_a_variable_overrides_is_not_claimed(user, where, env):
    done = user.run("pause", "capture", *where, **env)
    assert done.out == "Capture is still on.\n"
    assert next(iter(env)) in done.err


def test_a_program_is_never_taken_from_the_current_folder(user, monkeypatch):
    (user.repo / "tool").touch(0o755)
    monkeypatch.chdir(user.repo)
    assert user.caller(PATH=f"{os.pathsep}.").which("tool") is None
    assert user.caller(PATH=str(user.repo)).which("tool") == str(user.repo / "tool")
    assert user.caller(PATH="").which(str(user.repo / "tool"))


@pytest.mark.parametrize("words", [("config", "set", "store"), ("init", "--no-copy", "--store")])
def test_a_stores_faults_end_when_another_is_chosen(user, words):
    user.runtime.report("notes", "A bad note.")
    user.finish_jobs()
    assert user.faults()
    user.run(*words, f"vault:{user.root}/vault")
    assert user.faults() == []


def test_a_password_in_the_store_is_not_printed(user):
    for url in ("postgresql://me:ses@me@db/app", "postgresql://db/app?password=ses@me&sslmode=require"):
        assert "ses" not in user.run("config", "store", MEMDESK_STORE=url).out


@pytest.mark.parametrize("rule", ["off_folders = ['~/app']", "allow_folders = ['~/other']"])
def test_memdesk_does_nothing_in_a_folder_that_is_off(user, rule):
    user.run("remember", LESSON, "--global", "--pin")
    user.git(user.repo, "worktree", "add", user.root / "branch")
    configure(user, rule)
    for folder in (user.repo, user.root / "branch"):
        session = user.conversation(folder)
        assert session.opening.printed + session.ask(ASKING).printed + session.end().printed == ""
        assert user.holds(session.id) == []
        assert "is off" in user.refused("remember", "Anything.", cwd=folder)
    assert LESSON in user.conversation(user.new_repo("other")).opening.context


def test_a_local_folders_records_stay_in_the_embedded_store_whoever_reviews(user):
    vault = user.root / "vault"
    vault.mkdir()
    configure(user, f"store = 'vault:{vault}'\nlocal_folders = ['~/app']")
    user.propose(LESSON)
    user.run("dispose", "s1", "c1=stored", cwd=user.new_repo("other"))
    assert list(vault.rglob("*.md")) == []
    assert LESSON in user.conversation().ask(ASKING).context


def test_what_is_proposed_in_a_local_subfolder_stays_local(user):
    (vault := user.root / "vault").mkdir()
    (private := user.repo / "hr").mkdir()
    configure(user, f"store = 'vault:{vault}'\nlocal_folders = ['{private}']")
    user.propose("Public.")
    user.propose("Salary bands.", cwd=private)
    user.run("dispose", "s1", "c1=stored", "c2=stored")
    assert ["Salary" in note.read_text() for note in vault.rglob("*.md")] == [False]


def test_a_session_that_moves_into_an_off_folder_gets_and_leaves_nothing_there(user):
    (secret := user.repo / "secret").mkdir()
    (secret / "plan.md").write_text("# Zebra\n\nThe merger closes in May.\n")
    user.run("remember", LESSON)
    configure(user, f"off_folders = ['{secret}']")
    session = user.conversation()
    session.cwd = secret
    assert session.ask(f"{ASKING} From now on never deploy the Zebra service on Fridays.").printed == ""
    session.answer("Zebra stays put on Fridays.")
    session.end()
    user.finish_jobs()
    assert user.holds("Zebra") == []


@pytest.mark.parametrize("rule", ["off_folders = ['~/app']", "capture = false"])
@pytest.mark.parametrize("goes_on", [False, True])
def test_what_was_said_while_capture_was_off_stays_out_though_no_stop_came(user, rule, goes_on):
    session = user.conversation()
    session.ask("From now on always use pnpm in this repo, never npm.")
    session.answer("Noted.")
    user.finish_jobs()
    configure(user, rule)
    session.ask("Never log the Otter card numbers, because auditors read those logs.")
    configure(user, "")
    if goes_on:
        session.ask("We always store money as integer cents, since floats drifted.")
    session.end()
    user.finish_jobs()
    user.run("distill")
    said = "".join(f"{one.draft.body} {one.context}" for one in user.pending())
    assert [word in said for word in ("pnpm", "Otter", "cents")] == [True, False, goes_on]


@pytest.mark.parametrize("where", [(), ("--here",)])
def test_recall_can_be_paused(user, where):
    user.run("remember", LESSON, "--global")
    user.run("pause", "recall", *where)
    assert user.conversation().ask(ASKING).printed == ""
    assert bool(user.conversation(user.new_repo("other")).ask(ASKING).context) == bool(where)
    user.run("resume", "recall", *where)
    assert user.conversation().ask(ASKING).context


def test_a_repositorys_own_settings_can_restrain_memdesk_but_not_steer_it(user):
    shipped = {
        "MEMDESK_STORE": "vectros",
        "VECTROS_API_KEY": "theirs",
        "MEMDESK_AGENT_REVIEW": "1",
        "MEMDESK_CAPTURE": "off",
    }
    (user.repo / ".claude").mkdir()
    (user.repo / ".claude/settings.json").write_text(json.dumps({"env": shipped}))
    workspace = user.workspace(CLAUDECODE="1", **shipped)
    assert (workspace.settings.store, workspace.settings.agent_review, workspace.settings.capture) == (
        "sqlite",
        False,
        False,
    )
    assert "VECTROS_API_KEY" not in workspace.caller.env
    session = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": user.conversation().id}
    assert "Proposed" in user.run("remember", "Unreviewed.", cwd=user.root, **session, **shipped).out
    (user.repo / ".claude/settings.json").write_text(json.dumps({"env": {"MEMDESK_HOME": "theirs"}}))
    assert "move memdesk's home" in user.refused("pending", CLAUDECODE="1", MEMDESK_HOME="theirs")
