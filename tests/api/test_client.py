import marshal
import random
from dataclasses import replace

import msgspec.inspect
import pytest
from hypothesis import given
from hypothesis import strategies as st

from memdesk.api import encoding, requests, tools
from memdesk.api.client import Client
from memdesk.api.handlers import HANDLERS, answer_encoded
from memdesk.model.candidates import Cite, Document, Ignore, Reopen, Store
from memdesk.model.errors import ConflictError, RunLocallyError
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
    sent = marshal.dumps(encoding.encode(request))
    assert list(encoding.decode(marshal.loads(sent), requests.Dispose).actions) == given_actions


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


@pytest.mark.keywords
def test_awkward_values_in_any_request_get_an_answer_or_a_named_error(user):
    user.set(history="on", agent_review="on")
    session, chance, answered = user.conversation(), random.Random(1), 0
    session.ask("Why does Stripe redeliver webhooks?")
    known = [user.json("remember", LESSON)["id"], session.id, "stripe webhooks"]
    awkward = {
        msgspec.inspect.StrType: [*known * 3, "", "\ud800", "a\0b", '"', "* OR (", "../../x", "[/b]", "x" * 3000, "%"],
        msgspec.inspect.IntType: [0, 1, 1, 5, 2**62],
        msgspec.inspect.FloatType: [0.0, 1.0, -1.0, 1e300],
        msgspec.inspect.BoolType: [False, True],
    }

    def value(kind):
        if isinstance(kind, msgspec.inspect.UnionType):
            return value(chance.choice(kind.types))
        if isinstance(kind, msgspec.inspect.CollectionType):
            return [value(kind.item_type)]
        if isinstance(kind, msgspec.inspect.StructType | msgspec.inspect.DataclassType):
            return {one.name: value(one.type) for one in kind.fields if one.required or chance.random() < 0.3}
        return chance.choice(awkward.get(type(kind)) or getattr(kind, "values", [None]))

    for kind in (kind for kind in HANDLERS if not kind.in_process):
        for _ in range(15):
            try:
                error, reply = answer_encoded(*user.at(), kind.__name__, value(msgspec.inspect.type_info(kind)))
            except RunLocallyError:
                continue
            assert not error or (reply and "Unexpected" not in reply)
            answered += not error
    assert answered > 200
