"""The real Codex CLI, Gemini CLI, OpenCode and Copilot CLI, for a scratch user and against a scripted API.

`scripts/install-clients` puts them in `.cache/clients`. Use them only in a test that is marked `@isolated`.
"""

import json
import os
import shutil
import subprocess
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.isolation import INSIDE
from tests.support.scripted_api import Call

MODULES = Path(__file__).parents[2] / ".cache" / "clients" / "node_modules"
PROGRAMS = {
    "codex": MODULES / ".bin" / "codex",
    "gemini": MODULES / ".bin" / "gemini",
    "opencode": min(
        MODULES.glob("opencode-*-*/bin/opencode"), key=lambda path: len(str(path)), default=MODULES / "none"
    ),
    "copilot": MODULES / ".bin" / "copilot",
}
NODE = shutil.which("node")

_FLAGS = {
    "codex": ["exec", "--dangerously-bypass-hook-trust", "-s", "danger-full-access"],
    "gemini": ["--approval-mode=yolo", "-p"],
    "opencode": ["run", "--title", "x"],
    "copilot": ["--allow-all-tools", "-p"],
}
_SHELLS = {
    "codex": lambda command: Call("exec_command", {"cmd": command}),
    "gemini": lambda command: Call("run_shell_command", {"command": command}),
    "opencode": lambda command: Call("bash", {"command": command, "description": "Run it"}),
    "copilot": lambda command: Call("bash", {"command": command, "description": "Run it"}),
}
_CODEX = """model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
mcp_optional_startup_grace_ms = 60000  # Or on a busy machine it starts the turn without the MCP tools.
[model_providers.scripted]
name = "scripted"
base_url = "{}/v1"
wire_api = "responses"
"""
_GEMINI = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def needs(*names):
    """Skip the test where one of these clients is missing. In CI it runs, and so fails."""
    missing = [name for name in names if not (NODE and PROGRAMS[name].exists())]
    reason = f"Not installed: {', '.join(missing)}. scripts/install-clients gets them with npm."
    return pytest.mark.skipif(bool(missing) and not os.environ.get("CI"), reason=reason)


def shell(name, command):
    """That client's call of its shell tool."""
    return _SHELLS[name](command)


class OtherClients:
    """It puts the clients on the user's PATH, and points each at its own API on loopback."""

    def __init__(self, user):
        assert INSIDE in os.environ, "Mark the test @isolated."
        self.user, self.requests, self.replies = user, [], []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.clients = self
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        url = f"http://127.0.0.1:{self._server.server_port}"
        for folder in ("bin", "tmp", ".codex", ".gemini"):
            (user.root / folder).mkdir(exist_ok=True)
        for name, program in {**PROGRAMS, "node": NODE}.items():
            with suppress(FileExistsError):
                (user.root / "bin" / name).symlink_to(program)
        (user.root / ".codex" / "config.toml").write_text(_CODEX.format(url))
        (user.root / ".gemini" / "settings.json").write_text(f"// Scripted.\n{json.dumps(_GEMINI, indent=2)}\n")
        options = {"baseURL": f"{url}/v1", "apiKey": "made-up"}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
        opencode = {"model": "scripted/m", "share": "disabled", "provider": {"scripted": provider}}
        user.env |= {
            "PATH": f"{user.root / 'bin'}{os.pathsep}{user.env['PATH']}",
            "TMPDIR": str(user.root / "tmp"),
            "GEMINI_API_KEY": "made-up",
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_MODEL": "gemini-2.5-flash",
            "OPENCODE_CONFIG_CONTENT": json.dumps(opencode),
            **{f"OPENCODE_DISABLE_{x}": "1" for x in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")},
            "npm_config_offline": "true",
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
            "COPILOT_MODEL": "m",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def prompt(self, name, text, *replies, flags=(), **env):
        """One headless run, in which the model gives these replies and then "Done.". Returns each request's body."""
        self.requests, self.replies = [], list(replies)
        done = subprocess.run(
            [PROGRAMS[name], *_FLAGS[name], text, *flags],
            cwd=self.user.repo,
            env=self.user.env | {"PWD": str(self.user.repo)} | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=150,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        self.printed = done.stdout + done.stderr
        return self.requests


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, clients = self.rfile.read(int(self.headers["Content-Length"])).decode(), self.server.clients
        ending = self.path.partition("?")[0].replace(":", "/").rpartition("/")[2]
        if ending not in _FRAMES:
            self.send_error(404)
            return
        clients.requests.append(body)
        reply = clients.replies.pop(0) if clients.replies else "Done."
        stream = "".join(f"data: {json.dumps(frame)}\n\n" for frame in _FRAMES[ending](reply, uuid.uuid4().hex[:20]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Content-Length", str(len(stream)))
        self.end_headers()
        self.wfile.write(stream.encode())

    def log_message(self, *_):
        pass


def _responses(reply, id):
    if isinstance(reply, Call):
        namespace, _, name = reply.name.rpartition(".")
        item = {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(reply.input)}
        item |= {"namespace": namespace} if namespace else {}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply}]}
    return [
        {"type": "response.created", "response": {"id": id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": id}},
    ]


def _generate_content(reply, id):
    part = {"functionCall": {"name": reply.name, "args": reply.input}} if isinstance(reply, Call) else {"text": reply}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def _completions(reply, id):
    delta, reason = {"content": reply}, "stop"
    if isinstance(reply, Call):
        function = {"name": reply.name, "arguments": json.dumps(reply.input)}
        delta, reason = {"tool_calls": [{"index": 0, "id": id, "type": "function", "function": function}]}, "tool_calls"
    choices = [{"delta": {"role": "assistant"} | delta}, {"delta": {}, "finish_reason": reason}]
    chunk = {"id": id, "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return [chunk | {"choices": [{"index": 0} | choice]} for choice in choices]


_FRAMES = {"responses": _responses, "streamGenerateContent": _generate_content, "completions": _completions}
