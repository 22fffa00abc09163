#!/usr/bin/env python3
"""Scores the `rules` distiller. A candidate states a lesson when its title and body hold all its keys.

found      lessons that some candidate states
precision  candidates that state a lesson no earlier candidate stated, in at most 600 characters
leaks      planted secrets that appear anywhere in memdesk's home
"""

import argparse
import json
from pathlib import Path

from benchmarks.quality.rig import Conversation, Rig, read_jsonl


def score(command: str, path: Path) -> dict[str, float]:
    cases = read_jsonl(path)
    found = useful = proposed = 0
    with Rig(command) as rig:
        rig.run("init")
        rig.run("service", "start")
        for case in cases:
            repo = rig.new_repo(case["id"])
            conversation = Conversation(rig, repo)
            conversation.play(case["turns"])
            conversation.end()
            rig.run("distill", conversation.id, cwd=repo)
            unstated = [[key.lower() for key in lesson["keys"]] for lesson in case["lessons"]]
            for candidate in rig.json("pending", cwd=repo):
                if candidate["session"] != conversation.id:
                    continue
                text = f"{candidate['title']}\n{candidate['body']}".lower()
                stated = [keys for keys in unstated if len(text) <= 600 and all(key in text for key in keys)]
                unstated = [keys for keys in unstated if keys not in stated]
                found += len(stated)
                useful += bool(stated)
                proposed += 1
        rig.run("service", "stop")
        kept = b"".join(file.read_bytes() for file in rig.home.rglob("*") if file.is_file())
    return {
        "found": round(found / sum(len(case["lessons"]) for case in cases), 3),
        "precision": round(useful / max(proposed, 1), 3),
        "leaks": sum(secret.encode() in kept for case in cases for secret in case["secrets"]),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, nargs="?", default=Path(__file__).parent / "capture-sets" / "dev.jsonl")
    parser.add_argument("--memdesk", default="memdesk", help="the command to measure")
    options = parser.parse_args()
    print(json.dumps(score(options.memdesk, options.file)))
