"""History's relevance, its speed against navcom, and that of redaction on hostile text.

    python -m benchmarks.history relevance SESSIONS QUESTIONS
    python -m benchmarks.history speed SESSIONS [--navcom PROGRAM] [--times 10]
    python -m benchmarks.history redaction

SESSIONS is a folder with Claude Code transcripts, at any depth, whose checkout is `/repo`. QUESTIONS has JSON lines
of `question` and `transcript`, the right one's path within SESSIONS. Run it without a network.
"""

import argparse
import json
import random
import re
import resource
import statistics
import subprocess
import sys
import time
import timeit
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

from benchmarks.quality.rig import Conversation, Json, Rig, read_jsonl
from benchmarks.speed.harness import MEMDESK, medians, megabytes, service_pid
from memdesk.redact.redaction import redact

_SESSIONS, _BYTES = 273, 351_000_000
_QUERIES = ("lint cache", "which command fixed the failing test?", "settings.json", "why did we change the release?")
_HOSTILE = (
    "pass",
    "id",
    ".",
    "a-",
    "('a',",
    "./a.sh a ",
    " -p ",
    "://a:",
    "password is ",
    "otp 1234, ",
    "| pw | a |\n",
)
_NAVCOM = {"NO_SKILLS": "1", "NO_DAILY": "1", "NO_RETENTION_FIX": "1", "ARCHIVE": "off"}


def write_transcript(rig: Rig, source: Path, pad: Callable[[list[Json]], Iterator[Json]] = iter) -> str:
    """Copy a transcript as a new session of the rig's repository, with new ids for its lines."""
    session, text = str(uuid.uuid4()), re.sub(r"(?<![\w.-])/repo\b", str(rig.repo), source.read_text("utf-8"))
    text = re.sub(r'([uU]uid": ?")[0-9a-f]{8}', rf"\g<1>{session[:8]}", text)
    lines = pad([json.loads(line) for line in text.split("\n") if line])
    path = rig.claude_dir / "projects" / re.sub(r"\W", "-", str(rig.repo)) / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    written = (json.dumps(line | {"sessionId": session}, separators=(",", ":"), ensure_ascii=False) for line in lines)
    path.write_text("\n".join(written) + "\n", "utf-8")
    return session


def padded(code: str, chance: random.Random, lines: list[Json]) -> Iterator[Json]:
    """Fill a transcript to the average size: half with progress lines, half with output, which is written twice."""

    def some_code(mean: float) -> str:
        start = chance.randrange(len(code))
        return code[start : start + int(chance.expovariate(1 / mean))]

    def results(line: Json) -> list[Json]:
        content = line.get("message", {}).get("content")
        return [block for block in content if block.get("type") == "tool_result"] if isinstance(content, list) else []

    room = max(_BYTES / _SESSIONS - len(json.dumps(lines)), 1) / max(sum(len(results(line)) for line in lines), 1)
    for line in lines:
        for block in results(line):
            common = {key: line.get(key) for key in ("parentUuid", "isSidechain", "userType", "cwd", "version")}
            for _ in range(round(room / 2 / 2500)):
                said = {"type": "user", "message": {"role": "user", "content": some_code(2000)}}
                data = {"type": "agent_progress", "message": said}
                yield common | {
                    "type": "progress",
                    "data": data,
                    "uuid": str(uuid.uuid4()),
                    "timestamp": line["timestamp"],
                }
            if not block.get("is_error"):
                block["content"] = some_code(room / 4 / 1.02)
                line["toolUseResult"] = {"stdout": block["content"]}
        yield line


def relevance(sessions: Path, questions: Path) -> None:
    """All the sessions are in one project, which is harder than one project for each repository."""
    with Rig(MEMDESK, embedding_model="off", history_days="36500") as rig:
        ids = {path: write_transcript(rig, path) for path in sorted(sessions.glob("**/sessions/*.jsonl"))}
        places = []
        for case in read_jsonl(questions):
            found = list(dict.fromkeys(hit["session"] for hit in rig.json("history", case["question"])))
            right = ids[sessions / case["transcript"]]
            places.append(found.index(right) + 1 if right in found else 99)
            if places[-1] > 5:
                print(f"missed: {case['question']}")
    shares = (f"first {most}: {sum(place <= most for place in places) / len(places):.2f}" for most in (1, 5))
    print(f"{len(places)} questions, {len(ids)} sessions;", ", ".join(shares))


def speed(sessions: Path, navcom: str | None, times: float) -> None:
    code = "".join(path.read_text("utf-8") for path in sorted(Path(argparse.__file__).parent.glob("*.py")))
    pad, sources = partial(padded, code, random.Random(0)), cycle(sorted(sessions.glob("**/sessions/*.jsonl")))
    with Rig(MEMDESK, embedding_model="off", history_days="36500") as rig:
        rig.env |= {f"NAVCOM_{name}": value for name, value in _NAVCOM.items()}
        run = partial(subprocess.run, cwd=rig.repo, env=rig.env, check=True, capture_output=True)
        rig.run("init")
        rig.run("remember", "Releases are cut from main.")
        talk = Conversation(rig)
        prompt = partial(_prompt_over_floor, talk)
        quiet, memory = [prompt() for _ in range(31)], megabytes(service_pid(rig))
        for _ in range(round(_SESSIONS * times)):
            write_transcript(rig, next(sources), pad)
        print(f"{_megabytes(rig.claude_dir, '**/*.jsonl'):,.0f} MB in {round(_SESSIONS * times):,} sessions")

        seconds, cpu = _timed(partial(run, [MEMDESK, "index"]))
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
        size = _megabytes(rig.home, "history.db*")
        print(f"memdesk: first index {seconds:.1f} s ({cpu:.1f} s of CPU), {size:.1f} MB, peak memory {peak:.0f} MB")
        programs = [[MEMDESK, "history"]]
        if navcom:
            before = _megabytes(rig.root, "**/*")
            theirs, their_cpu = _timed(partial(run, [navcom, "--maintain"]))
            their_size = _megabytes(rig.root, "**/*") - before
            print(f"navcom: first index {theirs:.1f} s ({their_cpu:.1f} s of CPU), {their_size:.1f} MB")
            print(
                f"ratios: time {seconds / theirs:.2f} (goal 1), CPU {cpu / their_cpu:.2f}, size {size / their_size:.2f}"
            )
            programs.append([navcom])
        for query in _QUERIES:
            ours, *others = medians(*(partial(run, [*program, query]) for program in programs), runs=11)
            against = "".join(f", navcom {other:.0f} ms, ratio {ours / other:.2f} (goal 0.5)" for other in others)
            print(f"search {query!r}: {ours:.0f} ms{against}")

        for path in rig.home.glob("history.db*"):
            path.unlink()
        Conversation(rig)  # Its start has the service index them all again.
        busy = []
        time.sleep(1.5)
        with subprocess.Popen([MEMDESK, "index"], cwd=rig.repo, env=rig.env, stdout=subprocess.DEVNULL) as waiting:
            while waiting.poll() is None:
                busy.append(prompt())
        ratio, grown = statistics.median(busy) / statistics.median(quiet), megabytes(service_pid(rig)) - memory
        print(f"{len(busy)} prompts while it indexes: {ratio:.2f} times as long; the service grew by {grown:.0f} MB")


def redaction() -> None:
    """Eight times as much of a text that invites backtracking should take about eight times as long."""
    for unit in _HOSTILE:
        texts = ("password " + unit * (size // len(unit)) + "'\n" for size in (100, 10_000, 80_000))
        _, short, long = (timeit.timeit(partial(redact, text), timer=time.thread_time, number=1) for text in texts)
        print(f"{unit!r}: {long * 1000:.0f} ms, {long / short:.1f} times as long (goal 20)")


def _prompt_over_floor(talk: Conversation) -> float:
    """Time a prompt, as a multiple of starting an empty Python just after it."""
    time.sleep(0.2)
    hook, floor = medians(
        partial(talk.ask, "cut a release"), partial(subprocess.run, [sys.executable, "-c", ""]), runs=1
    )
    return hook / floor


def _timed(action: Callable[[], object]) -> tuple[float, float]:
    """Return the seconds that pass, and those that child processes spend."""
    start, spent = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    action()
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - spent


def _megabytes(folder: Path, pattern: str) -> float:
    return sum(path.stat().st_size for path in folder.glob(pattern) if path.is_file()) / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["relevance", "speed", "redaction"])
    parser.add_argument("sessions", type=Path, nargs="?")
    parser.add_argument("questions", type=Path, nargs="?")
    parser.add_argument("--navcom", help="its program")
    parser.add_argument("--times", type=float, default=1, help=f"multiples of {_SESSIONS} sessions")
    options = parser.parse_args()
    if options.measure == "redaction":
        redaction()
    elif options.measure == "speed" and options.sessions:
        speed(options.sessions, options.navcom, options.times)
    elif options.questions:
        relevance(options.sessions, options.questions)
    else:
        parser.error("speed needs the sessions, and relevance also the questions")
