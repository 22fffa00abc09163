import json

import pytest

from memdesk.config.loading import load_settings
from memdesk.review.backstops import apply_cap
from memdesk.state import candidates, sessions
from memdesk.transfer.vectros.importer import import_node_package
from memdesk.transfer.vectros.node_files import compare, is_node_folder
from memdesk.transfer.vectros.sync import send_verdicts
from tests.stores.vectros.node_package import SESSION, NodeInstall


@pytest.fixture
def node(member, server):
    node = NodeInstall(member, server)
    node.log("cwd", cwd=str(member.repo), projectDir="")
    return node


def take(node, dry_run=False):
    return import_node_package(*node.user.at(), node.folder, dry_run=dry_run)


def queue(user):
    with user.queue.read() as db:
        return candidates.get_all(db, range(1000))


def test_a_queue_comes_over_with_its_numbers_and_verdicts_and_only_once(member, node, server):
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

    assert (take(node, dry_run=True).queued, queue(member), server.seen("PATCH")) == (2, [], [])
    assert member.json("import", node.folder)["queued"] == 2
    first = queue(member)
    assert [(one.label, one.status) for one in first] == [
        ("c1", "replaced"), ("c2", "pending"), ("c3", "stored"), ("c4", "documented"), ("c1", "pending")
    ]  # fmt: skip
    assert [one.draft.project for one in member.pending()] == [member.workspace().project.key, None]
    again = take(node)
    assert (again.queued, again.updated, queue(member), compare(*member.at())) == (0, 0, first, [])
    assert settled_there["version"] == 2


def test_text_is_redacted_restored_from_the_spool_and_flagged_when_withheld(member, node, server):
    secret = "ghp_" + "a1B2c3D4e5F6" * 3
    node.propose("T" * 300, body="Start…[truncated]", upload=False)
    whole = {"body": f"Start and end, with {secret}."}
    node.write(f"spool/{SESSION}.jsonl", {"op": "write", "externalId": f"{SESSION}:1", "candidate": whole})
    node.write(f"spool/{SESSION}.jsonl", {"op": "quarantined", "externalId": f"{SESSION}:1", "why": "ssn"})
    take(node)
    [one] = member.pending()
    assert one.draft.body.endswith("Start and end, with [REDACTED].") and len(one.draft.title) <= 200
    assert "withheld" in one.evidence
    assert member.holds(secret) == server.seen("POST") == []


def test_a_twin_follows_each_decision(member, node, server):
    twin = node.propose("Prices are cents")
    take(node)

    def after(*words):
        member.run(*words)
        member.finish_jobs()
        return twin["payload"]["disposition"], twin["payload"].get("ref")

    assert after("dispose", SESSION[:8], "c1=stored") == ("stored", (uuid := server.stored()[0]["id"]))
    assert after("dispose", SESSION[:8], "--reopen", "c1", "second look") == ("pending", None)
    assert twin["payload"]["reopenedWhy"] == "second look"
    assert after("dispose", SESSION[:8], f"c1=ignored:covered:{uuid}")[0] == "ignored"
    assert after("undo") == ("pending", None)
    with member.queue.write() as db:
        candidates.change(db, member.pending()[0].id, offered_days=7)
    apply_cap(*member.at(), apply=True)
    send_verdicts(*member.at())
    assert twin["payload"]["ref"] == "auto:orphan-cap-7d"
    server.requests.clear()
    send_verdicts(*member.at())
    assert server.requests == []


def test_a_twin_that_could_not_be_settled_stays_owed(member, node, server):
    twin = node.propose("Prices are cents")
    take(node)
    server.fail("PATCH", status=503, times=99)
    member.run("dispose", SESSION, "c1=ignored:old news")
    send_verdicts(*member.at())
    member.finish_jobs()
    assert [fault.area for fault in member.faults()] == ["twins"]
    assert "ignored here, but pending in Vectros. memdesk has yet" in compare(*member.at())[0]
    server.mishaps.clear()
    send_verdicts(*member.at(VECTROS_MEM_VERDICT_MUTATIONS_OFF="1"))
    assert twin["version"] == 1
    send_verdicts(*member.at())
    member.finish_jobs()
    assert (twin["payload"]["ref"], member.faults(), compare(*member.at())) == ("old news", [], [])


def test_what_the_orphan_cap_ignored_is_offered_again(member, node, server):
    twin = node.propose("Prices are cents")
    server.change(twin, disposition="ignored", ref="auto:orphan-cap-7d")
    take(node)
    assert (len(member.pending()), twin["payload"]["disposition"]) == (1, "pending")


def test_comparing_names_each_disagreement_and_importing_again_takes_a_remote_verdict(
    member, node, server, monkeypatch
):
    monkeypatch.setattr("memdesk.stores.vectros.feed._LAG_SECONDS", 0)
    twin = node.propose("Prices are cents")
    node.propose("Use pnpm")
    take(node)
    member.run("dispose", SESSION, "c2=stored")
    send_verdicts(*member.at())
    del server.records[server.stored()[0]["id"]]
    server.change(twin, disposition="ignored")
    server.add("candidate", "other:1", title="Newer", disposition="pending")
    said = member.run("report", "--compare", check=False).out
    assert all(part in said for part in ("does not have", "It was changed there", '"Newer" is open in Vectros'))
    take(node)
    assert len(compare(*member.at())) == 1


def test_capture_goes_on_from_the_watermark(member, node):
    session = member.conversation()
    session.write("user", " 🙂 first ")
    session.write("assistant", [{"type": "tool_use", "id": "t", "name": "Read", "input": {}}])
    session.write("assistant", [{"type": "text", "text": "reply"}])
    distilled = session.transcript.stat().st_size
    session.write("user", "x")
    node.log("captured", offset=(8 + 1) + (5 + 1))
    node.log("captured", offset=3)
    node.write(f"state/{SESSION}.json", {"transcriptPath": str(session.transcript), "lastStopAt": 1_793_613_900_000})
    node.write("state/phantom.json", {"orientPending": True})
    take(node)
    with member.queue.read() as db:
        session, phantom = sessions.get(db, SESSION), sessions.get(db, "phantom")
    assert (session.offset, session.transcript, phantom) == (distilled, str(session.transcript), None)


def test_old_records_get_their_session_s_project_and_the_user_assigns_the_rest(member, node, server):
    by_thread, cited = server.add(title="A", threadId=SESSION), server.add(title="B")
    unknown, personal = (
        server.add(title="C", threadId="elsewhere"),
        server.add(title="D", threadId=SESSION, kind="user"),
    )
    node.propose("B", upload=False)
    node.log("dispose", id="c1", disposition="stored", ref=cited["id"])
    receipt = import_node_package(*member.at(member.new_repo("other")), node.folder, dry_run=False)
    workspace = member.workspace()
    placed = [member.open_store().get(row["id"]).project for row in (by_thread, cited, unknown, personal)]
    assert placed == [workspace.project.key, workspace.project.key, None, None]
    assert "1 record" in receipt.notices[-1]
    member.run("edit", unknown["id"], "--project", "app")
    assert member.open_store().get(unknown["id"]).project == workspace.project.key


def test_settings_come_over_and_the_user_s_own_stay(member, node):
    member.home.mkdir(exist_ok=True)
    (member.home / "config.toml").write_text('recall_limit = 3\noff_folders = ["/srv"]\n')
    config = {"RECALL_TOP_K": 9, "EVAL_DEBOUNCE_MS": 60_000, "CONTEXT_CAP": 5, "RENAME_RETRIES": 1}
    node.write("config.json", config | {"EXCLUDED_DIRECTORIES": [str(member.repo)], "INCLUDED_DIRECTORIES": ["/code"]})
    node.write("credentials.json", {"VECTROS_KEYRING_ALIAS": "work", "CLAUDE_CODE_OAUTH_TOKEN": "hunter2"})
    node.propose("From an excluded folder")
    said = "\n".join(import_node_package(*member.at(member.root), node.folder, dry_run=False).lines())
    settings = load_settings(member.caller())
    assert (settings.recall_limit, settings.second_pass_seconds, settings.context_cap) == (3, 60, 9500)
    assert (settings.off_folders, settings.allow_folders) == (("/srv", str(member.repo)), ("/code",))
    assert (settings.vectros_alias, queue(member), member.holds("hunter2")) == ("work", [], [])
    assert all(word in said for word in ("CONTEXT_CAP", "RENAME_RETRIES", "set-token")) and "hunter2" not in said


def test_its_variables_and_switch_files_work(member, node):
    node.write("ORPHAN_CAP_OFF", "")
    node.write("WORKERS_OFF", "")
    member.set(distiller=None)
    env = {"VECTROS_MEM_REAP_OFF": "1", "VECTROS_MEM_ORPHAN_CAP_DAYS": "3", "VECTROS_MEM_STALE_SESSION_MS": "1500"}
    got = load_settings(member.caller(**env))
    assert (got.orphan_cap, got.reap, got.distiller) == (False, False, "rules")
    assert (got.orphan_cap_days, got.sweep_after_seconds) == (3, 1.5)


@pytest.mark.parametrize("milliseconds", ["3600000", "3600000.0", "3.6e6", '" 3600000"'])
def test_milliseconds_are_never_taken_for_seconds(member, node, milliseconds):
    node.write("config.json", f'{{"STALE_SESSION_MS": {milliseconds}}}')
    take(node)
    assert load_settings(member.caller()).sweep_after_seconds == 3600


def test_a_broken_state_is_named(node):
    node.write(f"state/{SESSION}.json", '{"cwd": "/srv",}')
    assert f"{SESSION}.json" in "".join(take(node).lines())


@pytest.mark.parametrize("config", ["{broken", json.dumps({"EXCLUDED_DIRECTORIES": ["relative"]})])
def test_a_broken_list_of_exclusions_stops_the_import(member, node, config):
    node.propose("Prices are cents")
    node.write("config.json", config)
    assert "config.json" in member.refused("import", node.folder)
    assert queue(member) == []


def test_vectros_is_contacted_only_once_it_is_the_store(member, node, server):
    twin = node.propose("Prices are cents")
    member.set(store="sqlite")
    assert "init --store vectros" in take(node).notices[0]
    member.run("dispose", SESSION, "c1=ignored")
    member.finish_jobs()
    assert server.requests == []
    member.set(store="vectros")
    take(node)
    assert (len(queue(member)), twin["payload"]["disposition"]) == (1, "ignored")


def test_the_folder_is_known_by_what_it_holds(member, node):
    assert is_node_folder(node.folder.rename(member.root / "backup"))
    assert not is_node_folder(member.repo)


def test_a_twin_that_is_refused_does_not_hold_up_the_others(member, node, server):
    refused, other = node.propose("Prices are cents"), node.propose("Use pnpm")
    take(node)
    server.fail(f"PATCH /v1/records/{refused['id']}", status=400, times=99)
    member.run("dispose", SESSION, "c1=ignored", "c2=ignored")
    assert [row["payload"]["disposition"] for row in (refused, other)] == ["pending", "ignored"]


def test_a_removed_worktree_still_names_its_repository(member, server):
    node = NodeInstall(member, server)
    node.log("cwd", cwd=str(member.repo / ".claude" / "worktrees" / "gone"))
    node.propose("Prices are cents")
    import_node_package(*member.at(member.root), node.folder, dry_run=False)
    member.run("dispose", SESSION, "c1=stored")
    assert [one["project"] for one in member.json("list")] == [member.workspace().project.key]


def test_a_session_that_worked_in_an_excluded_subfolder_is_left_out(member, server):
    node = NodeInstall(member, server)
    (secret := member.repo / "client").mkdir()
    node.write("config.json", {"EXCLUDED_DIRECTORIES": [str(secret)]})
    node.log("cwd", cwd=str(secret), projectDir=str(member.repo))
    node.propose("The client's rate")
    member.run("import", node.folder)
    assert (member.pending(), member.holds("client's rate")) == ([], [])


def test_exclusions_that_a_variable_would_override_stop_the_import(member, node):
    node.write("config.json", {"EXCLUDED_DIRECTORIES": ["/srv/client"]})
    assert "MEMDESK_OFF_FOLDERS" in member.refused("import", node.folder, MEMDESK_OFF_FOLDERS="/tmp/other")
    member.run("import", node.folder, MEMDESK_OFF_FOLDERS="/srv/client")
