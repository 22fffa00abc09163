#!/usr/bin/env python3
"""An OpenAI-compatible endpoint on loopback that is answered from files, to score model paths without a live model.

A request is saved as FOLDER/NAME.request.txt, where NAME is a hash of what it asks. If FOLDER/NAME.answer.txt exists,
that is the reply; if not, the reply is `--otherwise`. So: run a measure, have a model that has seen nothing but the
requests write the answers, and run it again, until no request is new.
Ids, dates and scratch paths are left out of the hash.

    python -m benchmarks.quality.relay FOLDER &
    python -m benchmarks.quality.replay capture SETS/*/ --set distiller=openai \\
        --set openai_url=http://127.0.0.1:8765/v1 --set openai_model=relay
"""

import argparse
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

VARYING = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d|rig-\w+")


class Relay(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        parts = [f"## {message['role']}\n{message['content']}" for message in request["messages"]]
        text = "\n\n".join([*parts, f"## answer format\n{json.dumps(request.get('response_format'))}"])
        asked = text.split(options.key_after, 1)[-1] if options.key_after else text
        name = hashlib.sha256(VARYING.sub("", asked).encode()).hexdigest()[:16]
        (options.folder / f"{name}.request.txt").write_text(text, "utf-8")
        path = options.folder / f"{name}.answer.txt"
        answer = path.read_text("utf-8") if path.exists() else options.otherwise
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": answer}}
        usage = {"prompt_tokens": len(text) // 4, "completion_tokens": len(answer) // 4}
        body = json.dumps({"choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Stay quiet."""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--port", type=int, default=8765)
    parser.add_argument("--otherwise", default="{}", help="the reply to a request that has no answer yet")
    parser.add_argument(
        "--key-after", metavar="TEXT", help="hash only what follows this text, if earlier answers change the rest"
    )
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    ThreadingHTTPServer(("127.0.0.1", options.port), Relay).serve_forever()
