import pytest


@pytest.mark.parametrize("command", ["remember", "forget"])
def test_a_poll_that_overlaps_a_write_does_not_take_it_back(member, server, monkeypatch, command):
    old = member.store("Deploy from master.")
    workspace = member.workspace()
    member.indexed().read_changes()
    server.add(title="By a teammate")
    changes = member.open_store().changes

    def overtaken(cursor, limit):
        page = changes(cursor, limit)
        monkeypatch.setattr(member.open_store(), "changes", changes)
        member.run(command, "Deploy from main." if command == "remember" else old.id)
        return page

    monkeypatch.setattr(member.open_store(), "changes", overtaken)
    member.indexed().read_changes()
    held = {record.body for record in member.indexed().index.records(workspace.scope())}
    assert held - {"By a teammate"} == ({old.body, "Deploy from main."} if command == "remember" else set())
    assert "By a teammate" in held
