import json
import os

import pytest

LESSON = "Stripe redelivers webhooks for three days, so dedupe on the event id."
ASKING = "stripe redelivers webhooks, should we dedupe on the event id?"


def configure(world, text):
    world.home.mkdir(exist_ok=True)
    (world.home / "config.toml").write_bytes(text.encode())


def test_each_setting_says_where_it_comes_from(world):
    configure(world, "\ufeff# Mine\r\norphan_cap_days = 3\r\nrecall_limit = 2\r\n")
    found = world.json("config", MEMDESK_RECALL_LIMIT="4")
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
def test_a_bad_setting_is_named(world, text, cause):
    configure(world, f"{text}\n")
    message = world.refused("pending")
    assert cause in message
    assert "config.toml" in message
    assert "sesame" not in message


def test_setting_a_value_keeps_the_owners_comments(world):
    configure(world, "# Mine\nnudges = false\n")
    world.run("config", "set", "local_folders", "../a", "~/b")
    world.refused("config", "set", "recall_limit", "many")
    world.refused("config", "set", "agent_review", "true", CLAUDECODE="1")
    expected = f'# Mine\nnudges = false\nlocal_folders = ["{world.root}/a", "{world.root}/b"]\n'
    assert (world.home / "config.toml").read_text() == expected


def test_unset_mends_a_file_one_key_at_a_time_and_refuses_a_typo(world):
    configure(world, "recal = false\nnudge = false\n")
    assert "Did you mean `off_folders`" in world.refused("config", "unset", "off_folder")
    assert "`nudge`" in world.run("config", "unset", "recal").err
    assert world.run("config", "unset", "nudge").err == ""
    world.run("pending")


def test_a_rule_for_a_folder_that_is_not_there_is_pointed_out(world):
    assert "app,hr does not exist" in world.run("config", "set", "off_folders", "~/app,hr").err
    assert world.run("config", "set", "off_folders", "~/app").err == ""


@pytest.mark.parametrize(
    ("where", "env"), [((), {"MEMDESK_CAPTURE": "on"}), (("--here",), {"MEMDESK_NO_CAPTURE_FOLDERS": "/elsewhere"})]
)
def test_a_pause_that_a_variable_overrides_is_not_claimed(world, where, env):
    done = world.run("pause", "capture", *where, **env)
    assert done.out == "Capture is still on.\n"
    assert next(iter(env)) in done.err


def test_a_program_is_never_taken_from_the_current_folder(world, monkeypatch):
    (world.repo / "tool").touch(0o755)
    monkeypatch.chdir(world.repo)
    assert world.caller(PATH=f"{os.pathsep}.").which("tool") is None
    assert world.caller(PATH=str(world.repo)).which("tool") == str(world.repo / "tool")
    assert world.caller(PATH="").which(str(world.repo / "tool"))


@pytest.mark.parametrize("words", [("config", "set", "store"), ("init", "--no-copy", "--store")])
def test_a_stores_faults_end_when_another_is_chosen(world, words):
    world.desk().report("notes", "A bad note.")
    world.finish_jobs()
    assert world.faults()
    world.run(*words, f"vault:{world.root}/vault")
    assert world.faults() == []


def test_a_password_in_the_store_is_not_printed(world):
    for url in ("postgresql://me:ses@me@db/app", "postgresql://db/app?password=ses@me&sslmode=require"):
        assert "ses" not in world.run("config", "store", MEMDESK_STORE=url).out


@pytest.mark.parametrize("rule", ["off_folders = ['~/app']", "allow_folders = ['~/other']"])
def test_memdesk_does_nothing_in_a_folder_that_is_off(world, rule):
    world.run("remember", LESSON, "--global", "--pin")
    world.git(world.repo, "worktree", "add", world.root / "branch")
    configure(world, rule)
    for folder in (world.repo, world.root / "branch"):
        talk = world.conversation(folder)
        assert talk.opening.printed + talk.ask(ASKING).printed + talk.end().printed == ""
        assert world.holds(talk.id) == []
        assert "is off" in world.refused("remember", "Anything.", cwd=folder)
    assert LESSON in world.conversation(world.new_repo("other")).opening.context


def test_a_local_folders_records_stay_in_the_embedded_store_whoever_reviews(world):
    vault = world.root / "vault"
    vault.mkdir()
    configure(world, f"store = 'vault:{vault}'\nlocal_folders = ['~/app']")
    world.propose(LESSON)
    world.run("dispose", "s1", "c1=stored", cwd=world.new_repo("other"))
    assert list(vault.rglob("*.md")) == []
    assert LESSON in world.conversation().ask(ASKING).context


def test_what_is_proposed_in_a_local_subfolder_stays_local(world):
    (vault := world.root / "vault").mkdir()
    (private := world.repo / "hr").mkdir()
    configure(world, f"store = 'vault:{vault}'\nlocal_folders = ['{private}']")
    world.propose("Public.")
    world.propose("Salary bands.", cwd=private)
    world.run("dispose", "s1", "c1=stored", "c2=stored")
    assert ["Salary" in note.read_text() for note in vault.rglob("*.md")] == [False]


def test_a_session_that_moves_into_an_off_folder_gets_and_leaves_nothing_there(world):
    (secret := world.repo / "secret").mkdir()
    (secret / "plan.md").write_text("# Zebra\n\nThe merger closes in May.\n")
    world.run("remember", LESSON)
    configure(world, f"off_folders = ['{secret}']")
    talk = world.conversation()
    talk.cwd = secret
    assert talk.ask(f"{ASKING} From now on never deploy the Zebra service on Fridays.").printed == ""
    talk.answer("Zebra stays put on Fridays.")
    talk.end()
    world.finish_jobs()
    assert world.holds("Zebra") == []


@pytest.mark.parametrize("rule", ["off_folders = ['~/app']", "capture = false"])
@pytest.mark.parametrize("goes_on", [False, True])
def test_what_was_said_while_capture_was_off_stays_out_though_no_stop_came(world, rule, goes_on):
    talk = world.conversation()
    talk.ask("From now on always use pnpm in this repo, never npm.")
    talk.answer("Noted.")
    world.finish_jobs()
    configure(world, rule)
    talk.ask("Never log the Otter card numbers, because auditors read those logs.")
    configure(world, "")
    if goes_on:
        talk.ask("We always store money as integer cents, since floats drifted.")
    talk.end()
    world.finish_jobs()
    world.run("distill")
    said = "".join(f"{one.draft.body} {one.context}" for one in world.pending())
    assert [word in said for word in ("pnpm", "Otter", "cents")] == [True, False, goes_on]


@pytest.mark.parametrize("where", [(), ("--here",)])
def test_recall_can_be_paused(world, where):
    world.run("remember", LESSON, "--global")
    world.run("pause", "recall", *where)
    assert world.conversation().ask(ASKING).printed == ""
    assert bool(world.conversation(world.new_repo("other")).ask(ASKING).context) == bool(where)
    world.run("resume", "recall", *where)
    assert world.conversation().ask(ASKING).context


def test_a_repositorys_own_settings_can_restrain_memdesk_but_not_steer_it(world):
    shipped = {
        "MEMDESK_STORE": "vectros",
        "VECTROS_API_KEY": "theirs",
        "MEMDESK_AGENT_REVIEW": "1",
        "MEMDESK_CAPTURE": "off",
    }
    (world.repo / ".claude").mkdir()
    (world.repo / ".claude/settings.json").write_text(json.dumps({"env": shipped}))
    desk = world.desk(CLAUDECODE="1", **shipped)
    assert (desk.settings.store, desk.settings.agent_review, desk.settings.capture) == ("sqlite", False, False)
    assert "VECTROS_API_KEY" not in desk.caller.env
    session = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": world.conversation().id}
    assert "Proposed" in world.run("remember", "Unreviewed.", cwd=world.root, **session, **shipped).out
    (world.repo / ".claude/settings.json").write_text(json.dumps({"env": {"MEMDESK_HOME": "theirs"}}))
    assert "move memdesk's home" in world.refused("pending", CLAUDECODE="1", MEMDESK_HOME="theirs")
