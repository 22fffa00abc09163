import marshal
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.api import requests, tools
from memdesk.api.client import Client
from memdesk.api.handlers import HANDLERS
from memdesk.model.candidates import Cite, Document, Ignore, Reopen, Store
from memdesk.model.errors import ConflictError
from memdesk.model.records import Scope
from memdesk.runtime.processes import running_pid

LESSON = "Stripe redelivers webhooks, so handlers must dedupe on the event id."
texts = st.text(st.characters(exclude_categories=()))
actions = st.one_of(
    st.sampled_from(["store", "document"]),
    st.builds(Store, supersedes=st.none() | texts),
    st.builds(Cite, texts),
    st.builds(Document, texts, st.booleans()),
    st.builds(Ignore, texts, texts),
    st.builds(Reopen, texts),
)


def test_every_request_has_a_handler():
    declared = {*requests.Request.__subclasses__(), *tools.TOOLS.values()} - {tools.Tool}
    assert declared == set(HANDLERS)


@given(st.lists(st.tuples(st.integers(), actions)))
def test_any_choice_crosses_the_socket_unchanged(given_actions):
    request = requests.Dispose(given_actions)
    sent = marshal.dumps(requests.encode(request))
    assert list(requests.decode(marshal.loads(sent), requests.Dispose).actions) == given_actions


def test_the_service_answers_as_this_process_does(user):
    record = user.json("remember", LESSON, "--tags", "billing")
    candidate = user.propose("Handlers must dedupe Stripe webhooks on the event id, and log each one.")
    session = user.conversation()
    session.ask("Why does Stripe redeliver webhooks, and should the handlers dedupe on the event id?")
    session.tool("Bash", {"command": "make"}, "Exit code 2\nNo rule to make target", failed=True)
    user.finish_jobs()
    here, remote = Client(user.caller(), user.runtime), Client(user.caller())
    reads = [
        requests.ListPending(),
        requests.PreviewCandidate(candidate),
        requests.ListOtherRecords(candidate),
        requests.ListOtherPlaces(candidate),
        requests.RankPending(),
        requests.SearchRecords("webhooks", 5),
        requests.BrowseRecords("", Scope(owner=True), 10),
        requests.CountFacets(),
        requests.ListNeverServed("", 10),
        requests.SummarizeSession(session.id),
        requests.ReportOverview(),
        requests.ListProjects(),
    ]

    for request in reads:
        assert remote.call(request) == here.call(request), request
    assert remote.call(requests.DescribeRecord(record["id"])).served.servings == 1
    assert running_pid(user.home)

    stored = remote.call(requests.GetRecord(record["id"]))
    edit = requests.EditRecords([(stored, replace(stored, body="Changed."))])
    assert [decision.outcome for decision in remote.call(edit)] == ["edited"]
    with pytest.raises(ConflictError, match="changed or removed meanwhile"):
        remote.call(edit)
