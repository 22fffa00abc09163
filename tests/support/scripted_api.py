"""A scripted Messages API on loopback."""

import json
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    """A reply that calls a tool."""

    name: str
    input: dict


@dataclass
class Refusal:
    status: int
    kind: str = "api_error"


@dataclass
class Request:
    body: dict
    headers: dict

    @property
    def tools(self):
        return [tool["name"] for tool in self.body.get("tools", [])]

    @property
    def is_nested(self):
        """One of memdesk's own model calls."""
        return "StructuredOutput" in self.tools

    @property
    def text(self):
        """All that the messages hold, in every role."""
        return _text(self.body["messages"])

    @property
    def latest(self):
        """What has come since the model last spoke."""
        messages = self.body["messages"]
        spoke = [place for place, message in enumerate(messages) if message["role"] == "assistant"]
        return _text(messages[spoke[-1] + 1 :] if spoke else messages)

    @property
    def results(self):
        """The text of each tool result so far."""
        blocks = (
            block for one in self.body["messages"] if isinstance(one["content"], list) for block in one["content"]
        )
        return [_text(block.get("content")) for block in blocks if block["type"] == "tool_result"]


class ScriptedApi:
    """`script(request)` gives text, a `Call` or a `Refusal`. `distil(request)` answers memdesk's own calls."""

    def __init__(self):
        self.requests = []
        self.script = lambda request: "Done."
        self.distil = lambda request: Call("StructuredOutput", {"lessons": []})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def nested(self):
        return [request for request in self.requests if request.is_nested]

    def close(self):
        self._server.shutdown()
        self._server.server_close()


def steps(*replies):
    """A script that gives the next reply after each tool result, and the last one from then on."""
    return lambda request: replies[min(len(request.results), len(replies) - 1)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.partition("?")[0] != "/v1/messages":
            return self._send(404, "application/json", "{}")
        api = self.server.api
        request = Request(json.loads(body), {name.lower(): value for name, value in self.headers.items()})
        api.requests.append(request)
        reply = (api.distil if request.is_nested else api.script)(request)
        if isinstance(reply, Refusal):
            error = {"type": "error", "error": {"type": reply.kind, "message": reply.kind}}
            return self._send(reply.status, "application/json", json.dumps(error))
        frames = _frames(request.body["model"], reply)
        stream = "".join(f"event: {kind}\ndata: {json.dumps({'type': kind} | data)}\n\n" for kind, data in frames)
        return self._send(200, "text/event-stream", stream)

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _frames(model, reply):
    name = uuid.uuid4().hex[:24]
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": f"toolu_{name}", "name": reply.name, "input": {}}
        delta, stop = {"type": "input_json_delta", "partial_json": json.dumps(reply.input)}, "tool_use"
    else:
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}, "end_turn"
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "model": model, "content": []}
    return [
        ("message_start", {"message": message | {"usage": usage}}),
        ("content_block_start", {"index": 0, "content_block": block}),
        ("content_block_delta", {"index": 0, "delta": delta}),
        ("content_block_stop", {"index": 0}),
        ("message_delta", {"delta": {"stop_reason": stop}, "usage": usage}),
        ("message_stop", {}),
    ]


def _text(value):
    if isinstance(value, list):
        return "\n".join(map(_text, value))
    if isinstance(value, dict):
        return _text(value.get("text") or value.get("content") or json.dumps(value.get("input", "")))
    return value or ""
