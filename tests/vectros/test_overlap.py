import pytest

from memdesk.recall.library import index_of, read_changes


@pytest.mark.parametrize("command", ["remember", "forget"])
def test_a_poll_that_overlaps_a_write_does_not_take_it_back(user, server, monkeypatch, command):
    old = user.store("Deploy from master.")
    desk = user.desk()
    read_changes(desk)
    server.add(title="By a teammate")
    changes = desk.store.changes

    def overtaken(cursor, limit):
        page = changes(cursor, limit)
        monkeypatch.setattr(desk.store, "changes", changes)
        user.run(command, "Deploy from main." if command == "remember" else old.id)
        return page

    monkeypatch.setattr(desk.store, "changes", overtaken)
    read_changes(desk)
    held = {record.body for record in index_of(desk).records(desk.scope())}
    assert held - {"By a teammate"} == ({old.body, "Deploy from main."} if command == "remember" else set())
    assert "By a teammate" in held
