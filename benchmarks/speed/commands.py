"""The command line, against an empty Python and, where CORTEX names its program, against Cortex's notes."""

import os
import subprocess
import sys

from benchmarks.quality.rig import Rig
from benchmarks.speed.corpus import prompts, records
from benchmarks.speed.harness import Row, medians, user


def measure(size: int) -> list[Row]:
    with user(size) as rig:
        asked = prompts(size)
        first = rig.json("list", "--recent", "1")[0]["id"]
        labels = (f"c{number}" for number in range(1, 1000))
        commands = {
            "search": lambda: ("search", next(asked)),
            "remember": lambda: ("remember", next(asked)),
            "propose": lambda: ("propose", next(asked), "--session", "typed"),
            "pending": lambda: ("pending",),
            "dispose": lambda: ("dispose", "typed", f"{next(labels)}=stored"),
            "undo": lambda: ("undo",),
            "show": lambda: ("show", first),
            "edit": lambda: ("edit", first, "--body", next(asked)),
            "list --recent 20": lambda: ("list", "--recent", "20"),
            "stats": lambda: ("stats",),
            "report": lambda: ("report",),
            "report --served": lambda: ("report", "--served"),
            "reap": lambda: ("reap",),
            "config": lambda: ("config",),
            "--help": lambda: ("--help",),
        }
        rows = [_against_python(rig, name, words) for name, words in commands.items()]
        rows += [
            _against_python(rig, name, lambda name=name: (name,), runs=3) for name in ("export", "index", "doctor")
        ]
        rows += _against_cortex(rig, size) if "CORTEX" in os.environ and size <= 10_000 else []
        [cold] = medians(lambda: (rig.run("service", "stop"), rig.run("search", next(asked))), runs=3)
        return [*rows, Row("service stop, then a search that starts it", cold)]


def _against_python(rig: Rig, name: str, words, runs: int = 11) -> Row:
    def empty() -> None:
        subprocess.run([sys.executable, "-c", ""], env=rig.env, capture_output=True, check=True)

    value, floor = medians(lambda: rig.run(*words()), empty, runs=runs)
    return Row(name, value, floor=floor, floor_name="empty python")


def _against_cortex(rig: Rig, size: int) -> list[Row]:
    vault = rig.root / "basic-memory" / "knowledge"
    vault.mkdir(parents=True)
    for number, record in enumerate(records(size)):
        note = f"# {record['title']}\n\n## Summary\n{record['body']}\n\n---\ntags: #knowledge\ncaptured: 2027-01-01"
        (vault / f"note-{number}.md").write_text(note)
    asked, rows = prompts(size), []

    def cortex(*words: str) -> None:
        subprocess.run(
            [os.environ["CORTEX"], "notes", *words], cwd=rig.repo, env=rig.env, capture_output=True, check=True
        )

    for name, text in (("search", lambda: " ".join(next(asked).split()[4:6])), ("remember", lambda: next(asked))):
        ours, theirs = medians(lambda n=name, t=text: rig.run(n, t()), lambda n=name, t=text: cortex(n, t()), runs=11)
        rows.append(Row(name, ours, floor=theirs, floor_name=f"cortex notes {name}", goal=0.5))
    return rows
