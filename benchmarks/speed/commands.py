"""Every command, warm and cold, against an empty Python and, where CORTEX names its program, against Cortex."""

import json
import os
import statistics
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from functools import partial

from benchmarks.quality.rig import Conversation, Rig
from benchmarks.speed.corpus import prompts, records
from benchmarks.speed.harness import Row, medians, user

Action = Callable[[], object]

_SECONDS_A_ROW = 0.7
_MOST_RUNS = 21


class Scene:
    """A user at work: a session that was served a record, and endless new text."""

    def __init__(self, rig: Rig, size: int) -> None:
        self.rig, self.text = rig, partial(next, prompts(size))
        self.record = rig.json("list", "--recent", "1")[0]["id"]
        self.session = Conversation(rig)
        self.session.ask(rig.json("show", self.record)["body"])
        self.served = rig.json("summary")["recalled"][0]["id"]

    def note(self) -> str:
        return self.rig.json("remember", self.text())["id"]

    def candidate(self) -> str:
        return self.rig.json("propose", self.text(), "--session", self.session.id)["id"]

    def new_talk(self) -> str:
        self.session.say(self.text())
        return self.session.id

    def past_session(self) -> None:
        id = str(uuid.uuid4())
        self.session.transcript.with_stem(id).write_text(
            self.session.transcript.read_text().replace(self.session.id, id)
        )

    def lines(self) -> str:
        path = self.rig.root / "new.jsonl"
        path.write_text("".join(json.dumps({"body": self.text()}) + "\n" for _ in range(20)))
        return str(path)


def _after(prepare: Callable[[Scene], object], *words: str) -> Callable[[Scene], Sequence[str]]:
    return lambda scene: (prepare(scene), words)[1]


CASES: dict[str, Callable[[Scene], Sequence[str]] | None] = {
    "search": lambda scene: ("search", scene.text()),
    "try": lambda scene: ("try", scene.text(), "--command", "git push"),
    "history": lambda scene: ("history", scene.text()),
    "report --worth": None,
    "try --last 5": None,
    "triggers": None,
    "trim": None,
    "tidy": None,
    "list --recent 20": None,
    "list": None,
    "show": lambda scene: ("show", scene.record),
    "stats": None,
    "recall --source decision --signal commit": None,
    "recall --entity absent": None,
    "propose": lambda scene: ("propose", scene.text()),
    "pending": None,
    "dispose": lambda scene: ("dispose", scene.session.id, f"{scene.candidate()}=stored"),
    "undo": _after(Scene.note, "undo"),
    "remember": lambda scene: ("remember", scene.text()),
    "project": lambda scene: ("project", "billing", "--purpose", scene.text()),
    "capture": lambda scene: ("capture", "A day's work", "--summary", scene.text()),
    "fix": lambda scene: ("fix", "A failure", "--solution", scene.text()),
    "edit": lambda scene: ("edit", scene.record, "--body", scene.text()),
    "forget": lambda scene: ("forget", scene.note()),
    "summary": lambda scene: ("summary", scene.session.id),
    "brief": lambda scene: ("brief", scene.session.id),
    "feedback": lambda scene: ("feedback", scene.served, "helpful"),
    "distill": lambda scene: ("distill", scene.new_talk()),
    "backfill": _after(Scene.past_session, "backfill"),
    **dict.fromkeys(("quota", "statusline", "bank", "projects", "reap", "orphan-cap", "index", "doctor")),
    **dict.fromkeys(("report", "report --served", "report --sessions", "report --compare", "export")),
    **dict.fromkeys(("config", "auto on", "pause recall --here", "resume recall --here", "set-token")),
    **dict.fromkeys(("service status", "service start", "completion zsh", "--help", "init")),
    "import of 20 lines": lambda scene: ("import", scene.lines()),
    "forget --purge": lambda scene: ("forget", scene.note(), "--purge"),
    "uninstall": _after(lambda scene: scene.rig.run("init"), "uninstall"),
}
"""Each does, untimed, what its command needs, and gives the words. Without one, the name is the words."""

ELSEWHERE = {"console", "demo", "mcp"}
"""`console` and `mcp` are timed in their areas, and `demo` once, since it has a home and a service of its own."""


def measure(size: int) -> list[Row]:
    with user(size) as rig:
        rig.env |= {"PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring", "TMPDIR": str(rig.root)}
        scene = Scene(rig, size)
        rows = _against_cortex(scene, size) if "CORTEX" in os.environ and size <= 10_000 else []
        for name, case in CASES.items():
            rows += warm_and_cold(rig, name, partial(_command, scene, case or _after(id, *name.split())))
        demo, floor = medians(lambda: rig.run("demo", "--no-console"), partial(_empty_python, rig), runs=1)
        return [*rows, Row("demo --no-console", demo, floor=floor, floor_name="empty python")]


def warm_and_cold(
    rig: Rig, name: str, prepare: Callable[[], Action], floor: tuple[str, Action] | None = None
) -> list[Row]:
    """One run with no service, then as many with a warm one as fit in a row's time. `prepare` is not timed."""
    python = ("empty python", partial(_empty_python, rig))

    def row(label: str, floor_name: str, least: Action, most_runs: int, between: Action = bool) -> Row:
        times, end = [], time.monotonic() + _SECONDS_A_ROW
        while len(times) < most_runs:
            action = prepare()
            between()
            times.append(medians(action, least, runs=1))
            if time.monotonic() > end and (len(times) >= 3 or times[-1][0] > 1000):
                break
        values, floors = zip(*times, strict=True)
        floor = statistics.median(floors) if len(floors) >= 5 else medians(least, runs=5)[0]
        return Row(label, statistics.median(values), floor=floor, floor_name=floor_name)

    cold = row(f"{name}, cold", *python, 1, lambda: rig.run("service", "stop"))
    rig.run("search", "warm the model")
    return [row(name, *(floor or python), _MOST_RUNS), cold]


def _command(scene: Scene, case: Callable[[Scene], Sequence[str]]) -> Action:
    rig, words = scene.rig, case(scene)
    status = json.dumps({"session_id": scene.session.id, "cwd": str(rig.repo)})
    stdin = "sk-ant-oat01-made-up" if words[0] == "set-token" else status
    place = {"cwd": rig.repo, "env": rig.env, "stdout": subprocess.DEVNULL}
    return lambda: subprocess.run([rig.command, *words], input=stdin.encode(), check=True, **place)


def _empty_python(rig: Rig) -> None:
    subprocess.run([sys.executable, "-c", ""], env=rig.env, check=True)


def _against_cortex(scene: Scene, size: int) -> list[Row]:
    rig = scene.rig
    (vault := rig.root / "basic-memory" / "knowledge").mkdir(parents=True)
    for number, record in enumerate(records(size)):
        note = f"# {record['title']}\n\n## Summary\n{record['body']}\n\n---\ntags: #knowledge\ncaptured: 2027-01-01"
        (vault / f"note-{number}.md").write_text(note)

    def run(*program: str, words: Callable[[], Sequence[str]]) -> None:
        subprocess.run([*program, *words()], cwd=rig.repo, env=rig.env, capture_output=True, check=True)

    cases = {
        "search": lambda: ("search", " ".join(scene.text().split()[4:6])),
        "list": lambda: ("list", "--recent", "20"),
        "stats": lambda: ("stats",),
        "remember": lambda: ("remember", scene.text()),
        "fix": lambda: ("fix", scene.text(), "--solution", scene.text()),
    }
    rows = []
    for name, words in cases.items():
        programs = ((rig.command,), (os.environ["CORTEX"], "notes"))
        ours, theirs = medians(*(partial(run, *program, words=words) for program in programs), runs=3)
        rows.append(Row(name, ours, floor=theirs, floor_name=f"cortex notes {name}", goal=0.5))
    return rows
