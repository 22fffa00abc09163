import json
import os
import select
import socket
import socketserver
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from memdesk.state import spend
from tests.support.stand_in import lesson

RULE = "Always use pnpm in this repo, never npm."


def completion(content, ending="stop", **usage):
    choice = {"message": {"content": content}, "finish_reason": ending}
    return {"choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 100} | usage}


def error(code, message, **more):
    return {"error": {"code": code, "message": message} | more}


def sources(user):
    return [one.source for one in user.pending()]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        status, reply = self.server.script(body) or (self.server.status, completion(self.server.says))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(user):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status, server.script = [], 200, lambda body: None
        server.says = f"<think>{{hm}}</think>```json\n{json.dumps({'lessons': [lesson(RULE)]})}\n```"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        user.set(distiller="openai", openai_url=f"http://127.0.0.1:{server.server_port}/v1", openai_model="small")
        yield server
        server.shutdown()


@pytest.mark.parametrize(("variable", "sent"), [("MEMDESK_OPENAI_KEY", "Bearer k-1"), ("OPENAI_API_KEY", None)])
def test_it_asks_for_the_schema_with_its_own_key_only(user, endpoint, play_session, variable, sent):
    play_session(RULE, **{variable: "k-1"})
    [(path, key, body)] = endpoint.requests
    assert (path, key, body["response_format"]["type"]) == ("/v1/chat/completions", sent, "json_schema")
    assert [one.source for one in user.pending()] == ["openai"]


@pytest.mark.parametrize(
    ("status", "says", "words"),
    [(401, "", "set-token"), (429, "", "limit"), (404, "", "openai_model"), (200, '{"lessons": 3}', "no usable")],
)
def test_a_failure_names_its_cause(user, endpoint, play_session, status, says, words):
    endpoint.status, endpoint.says = status, says
    play_session(RULE)
    assert words in user.refused("distill")


@pytest.mark.parametrize(
    ("status", "refused", "used"),
    [
        (400, ["json_schema"], "json_object"),
        (422, ["json_schema", "json_object"], None),
        (500, ["json_schema"], "json_object"),
    ],
)
def test_a_server_without_schemas_is_asked_in_a_plainer_way(user, endpoint, play_session, status, refused, used):
    def script(body):
        if body.get("response_format", {}).get("type") in refused:
            return status, error(None, "This response_format type is unavailable")
        return None

    endpoint.script = script
    play_session(RULE)
    body = endpoint.requests[-1][2]
    assert (body.get("response_format", {}).get("type"), sources(user), user.faults()) == (used, ["openai"], [])
    assert '"lessons"' in body["messages"][0]["content"]


@pytest.mark.parametrize("how", ["cuts", "halves", "refuses"])
@pytest.mark.parametrize("turns", [1, 12])
def test_a_small_context_reads_all_of_the_text_in_parts(user, endpoint, play_session, how, turns):
    def script(body):
        text = "".join(message["content"] for message in body["messages"])
        if len(text) <= 4096 * 4:
            found = [lesson(rule) for rule in rules if rule in text.partition("# Conversation")[2]]
            return 200, completion(json.dumps({"lessons": found}), prompt_tokens=len(text) // 4)
        if how == "refuses":
            return 400, error(400, "the request exceeds the available context size")
        return 200, completion('{"lessons": []}', prompt_tokens=4096 if how == "cuts" else 2050)

    rules, endpoint.script = [RULE, "Invoices are rounded half to even."], script
    prompts = ["Some more words about the task. " * (600 // turns)] * turns
    prompts[0] = f"{rules[0]} {prompts[0]}"
    prompts[-1] += rules[1]
    user.set(capture_after_chars=100_000)
    play_session(*prompts)
    assert ({one.draft.body for one in user.pending()}, user.faults()) == (set(rules), [])


def test_a_context_too_small_for_anything_is_reported(user, endpoint, play_session):
    endpoint.script = lambda body: (400, error("context_length_exceeded", "Too much"))
    play_session(RULE)
    assert "OLLAMA_CONTEXT_LENGTH" in user.refused("distill")


@pytest.mark.parametrize(
    ("status", "reply", "words"),
    [
        (403, error(403, "Your input was flagged", metadata={"reasons": ["violence"]}), "input was flagged"),
        (200, error(403, "Request blocked: prompt injection patterns detected"), "injection patterns"),
        (400, error("content_filter", "The response was filtered"), "was filtered"),
        (200, completion(None, "content_filter"), "content filter"),
    ],
)
def test_flagged_text_goes_to_the_rules_and_pauses_nothing(user, endpoint, play_session, status, reply, words):
    endpoint.script = lambda body: (status, reply)
    session = user.conversation()
    session.ask(RULE)
    assert words in user.run("distill").err
    assert (sources(user), len(endpoint.requests)) == (["rules"], 1)
    assert words in user.faults()[0].message
    play_session("Add lodash")
    assert len(endpoint.requests) == 2


@pytest.mark.parametrize(
    ("status", "reply", "words"),
    [
        (200, error(429, "Slow down"), "usage limit"),
        (200, error("rate_limit_exceeded", "Slow down"), "usage limit"),
        (200, {"choices": [error(502, "The provider is down") | {"finish_reason": "error"}]}, "provider is down"),
        (403, error(403, "This key has no access to the model"), "no access to the model"),
    ],
)
def test_a_failure_of_the_endpoint_does_not_count_against_the_text(user, endpoint, play_session, status, reply, words):
    endpoint.script = lambda body: (status, reply)
    play_session(RULE)
    for _ in range(6):
        user.ahead += 3 * 3600
        user.run_job("sweep")
    assert (words in user.faults()[0].message, sources(user)) == (True, [])
    endpoint.script = lambda body: None
    user.run("distill")
    assert sources(user) == ["openai"]


def test_the_answer_is_limited_to_what_the_budget_pays_for(user, endpoint, play_session):
    user.set(openai_output_price=100, daily_budget=0.1)
    play_session(RULE)
    assert 990 <= endpoint.requests[0][2]["max_tokens"] <= 1000


def test_a_cost_that_the_endpoint_reports_is_counted(user, endpoint, play_session):
    endpoint.script = lambda body: (200, completion(endpoint.says, cost=0.02))
    play_session(RULE)
    assert spend.spent_today(user.queue, user.runtime.now()) == 0.02


def test_fields_of_the_wrong_type_are_read_as_they_were_meant(user, endpoint, play_session):
    loose = {
        "title": RULE,
        "body": None,
        "quote": [RULE],
        "kind": "Gotcha",
        "cues": "add a package",
        "files": "a.py, b.py",
    }
    endpoint.says = json.dumps([loose | {"correction": "true", "revises": None}])
    play_session(RULE)
    [one] = user.pending()
    assert (one.draft.body, one.draft.kind, one.correction) == (RULE, "gotcha", True)
    assert (one.draft.cues, one.draft.files) == (("add a package",), ("a.py", "b.py"))


class Socks(socketserver.BaseRequestHandler):
    """A SOCKS5 proxy that joins every client to one port on loopback, or without one hangs up."""

    def handle(self):
        client = self.request
        client.recv(100)
        if not self.server.target:
            return
        client.sendall(b"\5\0")
        client.recv(300)
        client.sendall(b"\5\0\0\1" + bytes(6))
        with socket.create_connection(("127.0.0.1", self.server.target)) as target:
            while data := (ready := select.select([client, target], [], [])[0][0]).recv(65536):
                (target if ready is client else client).sendall(data)


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_call_goes_through_a_socks_proxy(user, endpoint, scheme):
    user.set(openai_url="http://model.invalid/v1")
    user.conversation().ask(RULE)
    with socketserver.TCPServer(("127.0.0.1", 0), Socks) as proxy:
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        proxy.target, url = None, f"{scheme}://127.0.0.1:{proxy.server_address[1]}"
        assert "the proxy" in user.refused("distill", ALL_PROXY=url)
        proxy.target = endpoint.server_port
        user.run("distill", ALL_PROXY=url)
        proxy.shutdown()
    assert sources(user) == ["openai"]


@pytest.mark.skipif("LIVE_MODEL_URL" not in os.environ, reason="Set LIVE_MODEL_URL and LIVE_MODEL to call a model.")
def test_a_live_model_finds_a_correction(user, play_session):
    user.set(distiller="openai", openai_url=os.environ["LIVE_MODEL_URL"], openai_model=os.environ["LIVE_MODEL"])
    play_session("Add lodash", f"No! {RULE} npm breaks the lockfile.")
    assert not user.faults()
    assert any("pnpm" in one.draft.body for one in user.pending())


def test_a_whole_request_that_happens_to_have_the_size_of_a_context_is_accepted(user, endpoint, play_session):
    counts = iter([2048, 2072])
    endpoint.script = lambda body: (
        200,
        completion(json.dumps({"lessons": [lesson(RULE)]}), prompt_tokens=next(counts)),
    )
    play_session(RULE)
    assert (sources(user), user.faults()) == (["openai"], [])
