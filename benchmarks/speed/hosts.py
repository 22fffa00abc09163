"""The hooks of Codex CLI, Gemini CLI, OpenCode and Copilot CLI, through the commands that `init` wires."""

from functools import partial

from benchmarks.speed.corpus import prompts
from benchmarks.speed.harness import Row, against_node, user
from memdesk.hosts import HOST_NAMES
from tests.support.other_conversation import OtherConversation


def measure(size: int) -> list[Row]:
    rows, asked = [], prompts(size)
    with user(size) as rig:
        for name in HOST_NAMES[1:]:
            rig.run("init", "--agent", name)
            session = OtherConversation(name, rig.env, rig.repo)
            read = partial(session.tool, "Read", {"file_path": "zq/unknown.xq"})
            rows.append(against_node(rig, f"{name}: tool with nothing to say", read, 0.5))
            for _ in range(8):
                session.ask(next(asked))
                session.answer(next(asked))
            steps = {
                "prompt": (lambda fire=session.fire: fire("prompt", prompt=next(asked)), 1.5 if size > 10_000 else 1),
                "tool, searching for the agent's words": (read, 0.7),
                "before a command": (partial(session.fire, "command", tool_input={"command": "ls"}), 0.5),
                "stop": (partial(session.fire, "stop"), 0.5),
            }
            rows += [against_node(rig, f"{name}: {step}", call, goal) for step, (call, goal) in steps.items()]
    return rows
