#!/usr/bin/env python3
"""Replays real sessions through memdesk's hooks, and scores recall or capture on them.

recall     Every record of a set is stored, then each session is played step by step.
  met        needs whose record was in the context, in full, in time: by the end of the step that it governs,
             which for a prompt is the end of the turn's first tool call. Compaction empties the context.
  ahead      needs at an edit or a command whose record was there, in full, before that call was made
  named      needs whose record was there in time, in full or by its title alone
  precision  records given, wholly or in part, that the session needs or does not mind
  tokens     characters injected in a session, over four; the mean

capture    The store is empty. A candidate states a lesson when its title and body, in at most 600 characters,
           hold a word of each of the lesson's key groups.
  found      lessons that some candidate states
  precision  candidates that state a lesson for the first time in their session (tolerated ones count neither way)
  per_100    candidates for each 100 prompts
"""

from __future__ import annotations

import argparse
import hashlib
import html
import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.quality.rig import Conversation, HookRun, Json, Rig, read_jsonl

Outcomes = dict[str, list[float]]
NOT_PROMPTS = ("<local-command", "<bash-", "[Request interrupted")


def blocks(line: Json) -> list[Json]:
    content = line.get("message", {}).get("content", [])
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def prompt_of(line: Json) -> str:
    """What the client passes to UserPromptSubmit for this line, if anything."""
    if line["type"] != "user" or line.get("isMeta") or line.get("isCompactSummary"):
        return ""
    text = "\n".join(block["text"] for block in blocks(line) if block["type"] == "text")
    if command := re.search(r"<command-name>(.*?)</command-name>(?:.*<command-args>(.*)</command-args>)?", text, re.S):
        return " ".join(filter(None, command.groups()))
    return "" if text.startswith(NOT_PROMPTS) else text


def letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", html.unescape(text)).lower()


class Replay(Conversation):
    """A recorded session: its own lines go to the transcript, and its hooks fire in the client's order."""

    def __init__(self, rig: Rig, path: Path, pause: float = 0) -> None:
        super().__init__(rig)
        self.pause = pause
        text = path.read_text("utf-8")
        self.lines = [
            json.loads(line) for line in re.sub(r"(?<![\w.-])/repo\b", str(rig.repo), text).split("\n") if line
        ]

    def fire(self, event: str, **fields: Any) -> HookRun:
        """Run every hook of the event. The reason for a refused tool call reaches the model too."""
        common = {"session_id": self.id, "transcript_path": str(self.transcript), "cwd": str(self.cwd)}
        payload = json.dumps({**common, "hook_event_name": event, **fields}).encode()
        commands = self.rig.hook_commands(event, fields.get("tool_name") or fields.get("source"))
        runs = [self.rig.shell(command, payload, self.cwd) for command in commands]
        replies = [json.loads(run.stdout).get("hookSpecificOutput", {}) for run in runs if run.stdout.startswith("{")]
        said = [reply.get(key, "") for reply in replies for key in ("additionalContext", "permissionDecisionReason")]
        return HookRun(0, "\n".join(filter(None, said)), sum(run.seconds for run in runs))

    def keep(self, line: Json) -> None:
        with self.transcript.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line | {"sessionId": self.id}) + "\n")

    def steps(self) -> Iterator[tuple[int, str, HookRun]]:
        """Each hook's line number, event and run."""
        yield 0, "SessionStart", self.opening
        calls: dict[str, Json] = {}
        reply = ""
        for number, line in enumerate(self.lines, 1):
            if prompt := prompt_of(line):
                if reply:
                    yield number, "Stop", self.fire("Stop", stop_hook_active=False, last_assistant_message=reply)
                yield number, "UserPromptSubmit", self.fire("UserPromptSubmit", prompt=prompt)
                reply = ""
                time.sleep(self.pause)
            self.keep(line)
            if line.get("subtype") == "compact_boundary":
                self.fire("PreCompact", trigger="auto")
                yield number, "Compact", self.fire("SessionStart", source="compact")
            for block in blocks(line):
                if block["type"] == "tool_use":
                    call = {"tool_name": block["name"], "tool_input": block["input"], "tool_use_id": block["id"]}
                    calls[block["id"]] = call
                    yield number, "PreToolUse", self.fire("PreToolUse", **call)
                elif block["type"] == "tool_result":
                    call, output = calls[block["tool_use_id"]], block["content"]
                    if block["is_error"]:
                        yield (
                            number,
                            "PostToolUseFailure",
                            self.fire("PostToolUseFailure", **call, error=output, is_interrupt=False),
                        )
                    else:
                        response = {"stdout": output, "stderr": ""}
                        yield number, "PostToolUse", self.fire("PostToolUse", **call, tool_response=response)
                    yield (
                        number,
                        "PostToolBatch",
                        self.fire("PostToolBatch", tool_calls=[call | {"tool_response": output}]),
                    )
                elif line["type"] == "assistant":
                    reply = block["text"]
        self.end()


def deadline(lines: list[Json], number: int) -> tuple[str, int]:
    """The kind of step at a need's line, and the last line whose hooks are in time for it."""
    own = blocks(lines[number - 1])
    if any(block["type"] == "tool_result" for block in own):
        return "failure", number
    call = next((block for block in own if block["type"] == "tool_use"), None)
    kind = "prompt" if call is None else "command" if call["name"] == "Bash" else "edit"
    for later, line in enumerate(lines[number:], number + 1):
        if prompt_of(line):
            break
        if any(b["type"] == "tool_result" and (call is None or b["tool_use_id"] == call["id"]) for b in blocks(line)):
            return kind, later
    return kind, number


def lay_out(rig: Rig, folder: Path) -> None:
    """Give the scratch repository the set's file names, all empty."""
    for name in (folder / "files.txt").read_text("utf-8").splitlines():
        if not name.startswith((".git", '"')):
            (rig.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (rig.repo / name).touch()
    rig.git(rig.repo, "add", "-A")
    rig.git(rig.repo, "commit", "-m", "Lay out the files")


def recall(rig: Rig, folder: Path, outcomes: Outcomes, crowd: list[Json], pause: float, triggers: bool) -> None:
    memories = read_jsonl(folder / "memories.jsonl")
    if triggers:
        memories = [memory | own for memory, own in zip(memories, read_jsonl(folder / "triggers.jsonl"), strict=True)]
    stored = memories + [memory | {"id": f"crowd-{number}"} for number, memory in enumerate(crowd)]
    # Ids as long as real ones, and the same in every run, so that a relay's answers stay valid.
    rig.load(memory | {"id": "m" + hashlib.sha256(memory["id"].encode()).hexdigest()[:12]} for memory in stored)
    rig.run("triggers", check=False)
    rig.run("service", "start")
    marks = [(memory["id"], letters(memory["title"]), letters(memory["body"])) for memory in stored]
    for labels in read_jsonl(folder / "labels.jsonl"):
        replay = Replay(rig, folder / "sessions" / f"{labels['session']}.jsonl", pause)
        steps = [(number, event, letters(run.stdout), len(run.stdout)) for number, event, run in replay.steps()]
        for need in labels["needs"]:
            kind, last = deadline(replay.lines, need["line"])
            first = max(
                (number for number, event, _, _ in steps if event == "Compact" and number <= need["line"]), default=0
            )
            context = "".join(text for number, _, text, _ in steps if first <= number <= last)
            _, title, body = next(mark for mark in marks if mark[0] == need["record"])
            outcomes["met"].append(body in context)
            outcomes[f"met.{kind}"].append(body in context)
            if kind in ("edit", "command"):
                outcomes["ahead"].append(
                    any(body in text for number, _, text, _ in steps if first <= number < need["line"])
                )
            outcomes["named"].append(body in context or title in context)
        welcome = {need["record"] for need in labels["needs"]} | set(labels["maybe"])
        everything = "".join(text for _, _, text, _ in steps)
        given = [name for name, _, body in marks if body in everything]
        own = marks[: len(memories)]  # A crowd's records may share passages, so only whole ones count there.
        given += [
            name for name, _, body in own if name not in given and (body[:70] in everything or body[-70:] in everything)
        ]
        outcomes["precision"] += [name in welcome for name in given]
        outcomes["tokens"].append(sum(size for *_, size in steps) / 4)


def states(candidate: Json, lesson: Json) -> bool:
    text = f"{candidate['title']}\n{candidate['body']}".lower()
    return len(text) <= 600 and all(any(word in text for word in group.split("|")) for group in lesson["keys"])


def capture(rig: Rig, folder: Path, outcomes: Outcomes) -> None:
    rig.run("service", "start")
    useful: list[Json] = []  # A lesson said again in a later session may be folded into its first candidate.
    before: list[Json] = []
    for labels in read_jsonl(folder / "labels.jsonl"):
        replay = Replay(rig, folder / "sessions" / f"{labels['session']}.jsonl")
        for line in replay.lines:
            replay.keep(line)
        replay.end()
        rig.run("distill", replay.id)
        seen = {(candidate["session"], candidate["id"], candidate["body"]) for candidate in before}
        before = rig.json("pending")
        candidates = [one for one in before if (one["session"], one["id"], one["body"]) not in seen]
        unstated = list(labels["lessons"])
        for candidate in candidates:
            if stated := [lesson for lesson in unstated if states(candidate, lesson)]:
                unstated = [lesson for lesson in unstated if lesson not in stated]
                useful.append(candidate)
            if stated or not any(states(candidate, lesson) for lesson in labels["tolerated"]):
                outcomes["precision"].append(bool(stated))
        for lesson in labels["lessons"]:
            found = any(states(candidate, lesson) for candidate in useful)
            outcomes["found"].append(found)
            outcomes[f"found.{lesson['source']}"].append(found)
        prompts = sum(bool(prompt_of(line)) for line in replay.lines)
        outcomes["per_100"] += [100 * len(candidates) / prompts] * prompts


def score(
    job: str,
    command: str,
    folders: list[Path],
    crowd: list[Json] | None = None,
    pause: float = 0,
    triggers: bool = False,
    **settings: str,
) -> dict[str, float]:
    outcomes: Outcomes = defaultdict(list)
    for folder in folders:
        with Rig(command, **settings) as rig:
            lay_out(rig, folder)
            rig.run("init")
            if job == "recall":
                recall(rig, folder, outcomes, crowd or [], pause, triggers)
            else:
                capture(rig, folder, outcomes)
    return {"precision": 0.0} | {name: round(fmean(values), 3) for name, values in sorted(outcomes.items()) if values}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["recall", "capture"])
    parser.add_argument("folders", type=Path, nargs="+", help="sets of labelled real sessions, one folder each")
    parser.add_argument("--memdesk", default="memdesk", help="the command to measure")
    parser.add_argument("--triggers", action="store_true", help="store the records with their model-written triggers")
    parser.add_argument("--crowd", type=Path, help="more records to store in the same project, as JSON Lines")
    parser.add_argument("--pause", type=float, default=0, help="seconds between a prompt and the agent's first step")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a memdesk setting")
    options = parser.parse_args()
    extra = read_jsonl(options.crowd) if options.crowd else []
    given = dict(pair.split("=", 1) for pair in options.set)
    scores = score(options.job, options.memdesk, options.folders, extra, options.pause, options.triggers, **given)
    print(json.dumps(scores, indent=1))
