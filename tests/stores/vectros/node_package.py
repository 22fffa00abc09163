"""What Vectros's Node package leaves behind for a scratch user."""

import json

SESSION = "3f2a9c1e-5b7d-4e80-9a11-0c6d2e8f4b57"


class NodeInstall:
    def __init__(self, user, server):
        self.user, self.server = user, server
        self.folder = user.claude_dir / "vectros-memory"
        self.proposed = 0

    def write(self, name, data):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write(data if isinstance(data, str) else json.dumps(data) + "\n")

    def log(self, op, **fields):
        self.write(f"queue/{SESSION}.jsonl", {"at": "2026-11-02T09:14:03.120Z", "op": op} | fields)

    def propose(self, title, op="propose", *, upload=True, **fields):
        """Returns its record, if it is uploaded."""
        self.proposed += 1
        external = f"{SESSION}:{self.proposed}"
        self.log(op, **{"externalId": external, "title": title, "body": f"{title}, always.", "area": None} | fields)
        if upload:
            return self.server.add("candidate", external, title=title, sessionId=SESSION, disposition="pending")
        return None

    def wire(self):
        """Beside a hook and notes of the user's own."""
        theirs = {"hooks": [{"type": "command", "command": f'node "{self.folder}/stop.mjs"'}]}
        own = {"hooks": [{"type": "command", "command": 'node "/opt/mine/stop.mjs"'}]}
        self.write("hooks.log", "")
        (self.user.claude_dir / "settings.json").write_text(json.dumps({"hooks": {"Stop": [theirs, own]}}))
        memory = self.user.claude_dir / "projects" / "-app" / "memory" / "MEMORY.md"
        memory.parent.mkdir(parents=True)
        memory.write_bytes(b"Mine\r\n<!-- VECTROS-PINNED:BEGIN x -->\r\n- a\r\n<!-- VECTROS-PINNED:END -->\r\nToo\r\n")
        return memory
