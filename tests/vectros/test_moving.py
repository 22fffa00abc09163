import json

import pytest

from memdesk.config.loading import load_settings
from memdesk.queue import candidates, sessions
from memdesk.review.orphan_cap import apply_cap
from memdesk.review.twins import settle_twins
from memdesk.transfer.vectros import compare, import_runtime, recognises
from tests.vectros.node_package import SESSION, NodeInstall


@pytest.fixture
def node(user, server):
    node = NodeInstall(user, server)
    node.log("cwd", cwd=str(user.repo), projectDir="")
    return node


def take(node, dry_run=False):
    return import_runtime(node.world.desk(), node.folder, dry_run=dry_run)


def queue(world):
    with world.resources.queue.read() as db:
        return candidates.where(db)


def test_a_queue_comes_over_with_its_numbers_and_verdicts_and_only_once(user, node, server):
    node.propose("Cart tests need Redis", upload=False)
    node.write(f"queue/{SESSION}.jsonl", '{"op":"propose","title":"cut off\n')
    node.propose("Prices are cents", kind="nonsense", tags="money")
    node.log("dispose", id="c2", disposition="ignored", ref="covered:docs/money.md")
    node.propose("Only expiry tests need Redis", "revise", revises="c1", upload=False, externalId=None)
    node.log("dispose", id="c3", disposition="stored", ref=server.add(title="Redis")["id"])
    node.log("reopen", id="c2", why="out of date")
    node.log("an op from the future")
    settled_there = node.propose("Use pnpm")
    server.change(settled_there, disposition="documented", ref="README.md")
    server.add("candidate", "other:1", title="From another machine", sessionId="other", disposition="pending")
    server.add("candidate", "other:2", title="Revised", disposition="pending", supersededBy="other:1")

    assert (take(node, dry_run=True).queued, queue(user), server.seen("PATCH")) == (2, [], [])
    assert user.json("import", node.folder)["queued"] == 2
    first = queue(user)
    assert [(one.label, one.status) for one in first] == [
        ("c1", "replaced"), ("c2", "pending"), ("c3", "stored"), ("c4", "documented"), ("c1", "pending")
    ]  # fmt: skip
    assert [one.draft.project for one in user.pending()] == [user.desk().project.key, None]
    again = take(node)
    assert (again.queued, again.updated, queue(user), compare(user.desk())) == (0, 0, first, [])
    assert settled_there["version"] == 2


def test_text_is_redacted_restored_from_the_spool_and_flagged_when_withheld(user, node, server):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    node.propose("T" * 300, body="Start…[truncated]", upload=False)
    whole = {"body": f"Start and end, with {secret}."}
    node.write(f"spool/{SESSION}.jsonl", {"op": "write", "externalId": f"{SESSION}:1", "candidate": whole})
    node.write(f"spool/{SESSION}.jsonl", {"op": "quarantined", "externalId": f"{SESSION}:1", "why": "ssn"})
    take(node)
    [one] = user.pending()
    assert one.draft.body.endswith("Start and end, with [REDACTED].") and len(one.draft.title) <= 200
    assert "withheld" in one.evidence
    assert user.holds(secret) == server.seen("POST") == []


def test_a_twin_follows_each_decision(user, node, server):
    twin = node.propose("Prices are cents")
    take(node)

    def after(*words):
        user.run(*words)
        user.finish_jobs()
        return twin["payload"]["disposition"], twin["payload"].get("ref")

    assert after("dispose", SESSION[:8], "c1=stored") == ("stored", (uuid := server.stored()[0]["id"]))
    assert after("dispose", SESSION[:8], "--reopen", "c1", "second look") == ("pending", None)
    assert twin["payload"]["reopenedWhy"] == "second look"
    assert after("dispose", SESSION[:8], f"c1=ignored:covered:{uuid}")[0] == "ignored"
    assert after("undo") == ("pending", None)
    with user.resources.queue.write() as db:
        candidates.change(db, user.pending()[0].id, offered_days=7)
    apply_cap(user.desk(), apply=True)
    settle_twins(user.desk())
    assert twin["payload"]["ref"] == "auto:orphan-cap-7d"
    server.requests.clear()
    settle_twins(user.desk())
    assert server.requests == []


def test_a_twin_that_could_not_be_settled_stays_owed(user, node, server):
    twin = node.propose("Prices are cents")
    take(node)
    server.fail("PATCH", status=503, times=99)
    user.run("dispose", SESSION, "c1=ignored:old news")
    settle_twins(user.desk())
    user.finish_jobs()
    assert [fault.area for fault in user.faults()] == ["twins"]
    assert "ignored here, but pending in Vectros. memdesk has yet" in compare(user.desk())[0]
    server.mishaps.clear()
    settle_twins(user.desk(VECTROS_MEM_VERDICT_MUTATIONS_OFF="1"))
    assert twin["version"] == 1
    settle_twins(user.desk())
    user.finish_jobs()
    assert (twin["payload"]["ref"], user.faults(), compare(user.desk())) == ("old news", [], [])


def test_what_the_orphan_cap_ignored_is_offered_again(user, node, server):
    twin = node.propose("Prices are cents")
    server.change(twin, disposition="ignored", ref="auto:orphan-cap-7d")
    take(node)
    assert (len(user.pending()), twin["payload"]["disposition"]) == (1, "pending")


def test_comparing_names_each_disagreement_and_importing_again_takes_a_remote_verdict(user, node, server, monkeypatch):
    monkeypatch.setattr("memdesk.stores.vectros.feed._LAG_SECONDS", 0)
    twin = node.propose("Prices are cents")
    node.propose("Use pnpm")
    take(node)
    user.run("dispose", SESSION, "c2=stored")
    settle_twins(user.desk())
    del server.records[server.stored()[0]["id"]]
    server.change(twin, disposition="ignored")
    server.add("candidate", "other:1", title="Newer", disposition="pending")
    said = user.run("report", "--compare", check=False).out
    assert all(part in said for part in ("does not have", "It was changed there", '"Newer" is open in Vectros'))
    take(node)
    assert len(compare(user.desk())) == 1


def test_capture_goes_on_from_the_watermark(user, node):
    talk = user.conversation()
    talk.write("user", " 🙂 first ")
    talk.write("assistant", [{"type": "tool_use", "id": "t", "name": "Read", "input": {}}])
    talk.write("assistant", [{"type": "text", "text": "reply"}])
    distilled = talk.transcript.stat().st_size
    talk.write("user", "x")
    node.log("captured", offset=(8 + 1) + (5 + 1))
    node.log("captured", offset=3)
    node.write(f"state/{SESSION}.json", {"transcriptPath": str(talk.transcript), "lastStopAt": 1_793_613_900_000})
    node.write("state/phantom.json", {"orientPending": True})
    take(node)
    with user.resources.queue.read() as db:
        session, phantom = sessions.get(db, SESSION), sessions.get(db, "phantom")
    assert (session.offset, session.transcript, phantom) == (distilled, str(talk.transcript), None)


def test_old_records_get_their_session_s_project_and_the_user_assigns_the_rest(user, node, server):
    by_thread, cited = server.add(title="A", threadId=SESSION), server.add(title="B")
    unknown, personal = (
        server.add(title="C", threadId="elsewhere"),
        server.add(title="D", threadId=SESSION, kind="user"),
    )
    node.propose("B", upload=False)
    node.log("dispose", id="c1", disposition="stored", ref=cited["id"])
    receipt = import_runtime(user.desk(user.new_repo("other")), node.folder, dry_run=False)
    desk = user.desk()
    placed = [desk.store.get(row["id"]).project for row in (by_thread, cited, unknown, personal)]
    assert placed == [desk.project.key, desk.project.key, None, None]
    assert "1 record" in receipt.notices[-1]
    user.run("edit", unknown["id"], "--project", "app")
    assert desk.store.get(unknown["id"]).project == desk.project.key


def test_settings_come_over_and_the_user_s_own_stay(user, node):
    user.home.mkdir(exist_ok=True)
    (user.home / "config.toml").write_text('recall_limit = 3\noff_folders = ["/srv"]\n')
    config = {"RECALL_TOP_K": 9, "EVAL_DEBOUNCE_MS": 60_000, "CONTEXT_CAP": 5, "RENAME_RETRIES": 1}
    node.write("config.json", config | {"EXCLUDED_DIRECTORIES": [str(user.repo)], "INCLUDED_DIRECTORIES": ["/code"]})
    node.write("credentials.json", {"VECTROS_KEYRING_ALIAS": "work", "CLAUDE_CODE_OAUTH_TOKEN": "hunter2"})
    node.propose("From an excluded folder")
    said = "\n".join(import_runtime(user.desk(user.root), node.folder, dry_run=False).lines())
    settings = load_settings(user.caller())
    assert (settings.recall_limit, settings.second_pass_seconds, settings.context_cap) == (3, 60, 9500)
    assert (settings.off_folders, settings.allow_folders) == (("/srv", str(user.repo)), ("/code",))
    assert (settings.vectros_alias, queue(user), user.holds("hunter2")) == ("work", [], [])
    assert all(word in said for word in ("CONTEXT_CAP", "RENAME_RETRIES", "set-token")) and "hunter2" not in said


def test_its_variables_and_switch_files_work(user, node):
    node.write("ORPHAN_CAP_OFF", "")
    node.write("WORKERS_OFF", "")
    user.set(distiller=None)
    env = {"VECTROS_MEM_REAP_OFF": "1", "VECTROS_MEM_ORPHAN_CAP_DAYS": "3", "VECTROS_MEM_STALE_SESSION_MS": "1500"}
    got = load_settings(user.caller(**env))
    assert (got.orphan_cap, got.reap, got.distiller) == (False, False, "rules")
    assert (got.orphan_cap_days, got.sweep_after_seconds) == (3, 1.5)


@pytest.mark.parametrize("milliseconds", ["3600000", "3600000.0", "3.6e6", '" 3600000"'])
def test_milliseconds_are_never_taken_for_seconds(user, node, milliseconds):
    node.write("config.json", f'{{"STALE_SESSION_MS": {milliseconds}}}')
    take(node)
    assert load_settings(user.caller()).sweep_after_seconds == 3600


def test_a_broken_state_is_named(node):
    node.write(f"state/{SESSION}.json", '{"cwd": "/srv",}')
    assert f"{SESSION}.json" in "".join(take(node).lines())


@pytest.mark.parametrize("config", ["{broken", json.dumps({"EXCLUDED_DIRECTORIES": ["relative"]})])
def test_a_broken_list_of_exclusions_stops_the_import(user, node, config):
    node.propose("Prices are cents")
    node.write("config.json", config)
    assert "config.json" in user.refused("import", node.folder)
    assert queue(user) == []


def test_vectros_is_contacted_only_once_it_is_the_store(user, node, server):
    twin = node.propose("Prices are cents")
    user.set(store="sqlite")
    assert "init --store vectros" in take(node).notices[0]
    user.run("dispose", SESSION, "c1=ignored")
    user.finish_jobs()
    assert server.requests == []
    user.set(store="vectros")
    take(node)
    assert (len(queue(user)), twin["payload"]["disposition"]) == (1, "ignored")


def test_the_folder_is_known_by_what_it_holds(user, node):
    assert recognises(node.folder.rename(user.root / "backup"))
    assert not recognises(user.repo)


def test_a_twin_that_is_refused_does_not_hold_up_the_others(user, node, server):
    refused, other = node.propose("Prices are cents"), node.propose("Use pnpm")
    take(node)
    server.fail(f"PATCH /v1/records/{refused['id']}", status=400, times=99)
    user.run("dispose", SESSION, "c1=ignored", "c2=ignored")
    assert [row["payload"]["disposition"] for row in (refused, other)] == ["pending", "ignored"]


def test_a_removed_worktree_still_names_its_repository(user, server):
    node = NodeInstall(user, server)
    node.log("cwd", cwd=str(user.repo / ".claude" / "worktrees" / "gone"))
    node.propose("Prices are cents")
    import_runtime(user.desk(user.root), node.folder, dry_run=False)
    user.run("dispose", SESSION, "c1=stored")
    assert [one["project"] for one in user.json("list")] == [user.desk().project.key]


def test_a_session_that_worked_in_an_excluded_subfolder_is_left_out(user, server):
    node = NodeInstall(user, server)
    (secret := user.repo / "client").mkdir()
    node.write("config.json", {"EXCLUDED_DIRECTORIES": [str(secret)]})
    node.log("cwd", cwd=str(secret), projectDir=str(user.repo))
    node.propose("The client's rate")
    user.run("import", node.folder)
    assert (user.pending(), user.holds("client's rate")) == ([], [])


def test_exclusions_that_a_variable_would_override_stop_the_import(user, node):
    node.write("config.json", {"EXCLUDED_DIRECTORIES": ["/srv/client"]})
    assert "MEMDESK_OFF_FOLDERS" in user.refused("import", node.folder, MEMDESK_OFF_FOLDERS="/tmp/other")
    user.run("import", node.folder, MEMDESK_OFF_FOLDERS="/srv/client")
