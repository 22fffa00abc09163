import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support.stand_in import lesson

RULE = "Always use pnpm in this repo, never npm."


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body))
        usage = {"prompt_tokens": 1000, "completion_tokens": 100}
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": self.server.says}}], "usage": usage}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint(user):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status = [], 200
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


@pytest.mark.skipif("LIVE_MODEL_URL" not in os.environ, reason="Set LIVE_MODEL_URL and LIVE_MODEL to call a model.")
def test_a_live_model_finds_a_correction(user, play_session):
    user.set(distiller="openai", openai_url=os.environ["LIVE_MODEL_URL"], openai_model=os.environ["LIVE_MODEL"])
    play_session("Add lodash", f"No! {RULE} npm breaks the lockfile.")
    assert not user.faults()
    assert any("pnpm" in one.draft.body for one in user.pending())
