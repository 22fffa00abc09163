#!/usr/bin/env python3
"""Scores redaction and the `rules` distiller in one process, by the rules of capture.py. For quick work on them."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

from memdesk.capture.distillers.rules import distill
from memdesk.hosts.turns import tool_kind
from memdesk.model.conversation import Turn
from memdesk.redact.redaction import redact_after, redact_turns

SETS = Path(__file__).parent / "capture-sets"


def turns_of(case: dict) -> Iterator[Turn]:
    for turn in case["turns"]:
        if turn["role"] == "tool":
            command, file = (turn["input"].get(name, "") for name in ("command", "file_path"))
            yield Turn(
                role="tool",
                text=turn["output"],
                tool=turn["name"],
                tool_kind=tool_kind(turn["name"]),
                command=command,
                file=file,
                failed=turn.get("error", False),
            )
        else:
            yield Turn(role=turn["role"], text=turn["text"])


def score(path: Path, *, show: bool = False) -> dict[str, float]:
    """A secret leaks when it survives in any text that is redacted with only the turns before it, as in a hook."""
    lessons = found = useful = proposed = leaks = 0
    for case in map(json.loads, path.read_text("utf-8").splitlines()):
        turns = list(turns_of(case))
        kept = "\n".join(
            redact_after(turns[:place], Turn(role=turn.role, text=f"{turn.command}\n{turn.text}"))
            for place, turn in enumerate(turns)
        )
        leaks += sum(secret in kept for secret in case["secrets"])
        unstated = [[key.lower() for key in lesson["keys"]] for lesson in case["lessons"]]
        lessons += len(unstated)
        for lesson in distill(redact_turns(turns)):
            text = f"{lesson.title}\n{lesson.body}".lower()
            stated = [keys for keys in unstated if len(text) <= 600 and all(key in text for key in keys)]
            unstated = [keys for keys in unstated if keys not in stated]
            found, useful, proposed = found + len(stated), useful + bool(stated), proposed + 1
            if show:
                print(case["id"], "right" if stated else "EXTRA", f"[{lesson.kind}] {lesson.title} | {lesson.body!r}")
        if show and unstated:
            print(case["id"], "MISSED", unstated)
    return {"found": round(found / lessons, 3), "precision": round(useful / max(proposed, 1), 3), "leaks": leaks}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", default=sorted(SETS.glob("*.jsonl")))
    parser.add_argument("--show", action="store_true", help="print each candidate and each lesson missed")
    options = parser.parse_args()
    for file in options.files:
        print(file.stem, score(file, show=options.show))
