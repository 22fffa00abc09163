"""Writes a fixture of today's stored formats: `python -m tests.formats.make NAME`. A released one never changes."""

import json
import shutil
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.postgres import Postgres
from tests.support.user import User

REMOTE = "https://example.com/acme/shop.git"
CONFIG = '# The owner\'s comment\norphan_cap_days = 10\nlocal_folders = ["~/clients"]\n'


def fill(user):
    """Records with history, a supersession, candidates in each state, a serving and a session."""
    user.git(user.repo, "remote", "add", "origin", REMOTE)
    edited = user.json("remember", "Deploy from master.", "--tags", "deploy", "--files", "deploy.sh")["id"]
    user.run("edit", edited, "--body", "Deploy from master, after the checks.")
    user.run("edit", edited, "--cue", "ship it", "--command", "./deploy.sh", "--error", "not on master", "--guard")
    user.run("remember", "部署前必须先运行数据库迁移", "--global", "--pin", "--kind", "constraint")
    session = user.conversation()
    session.ask("From now on always use pnpm in this repo, never npm.")
    session.answer("Understood.")
    session.end()
    user.finish_jobs()
    for text in ("Lunch is at noon.", "Deploy from main, no longer master."):
        user.propose(text, session=session.id)
    user.run("dispose", session.id, "c2=ignored:not about the code", f"c3=supersedes:{edited}")
    user.finish_jobs()


def write(target, store, postgres=None):
    with tempfile.TemporaryDirectory(prefix="memdesk-", dir="/tmp") as root:
        (vault := Path(root, "vault")).mkdir()
        spec = {"sqlite": "sqlite", "vault": f"vault:{vault}", "postgresql": postgres and postgres.url("ann")}[store]
        with closing(User(Path(root), embedding_model="off", store=spec)) as user:
            fill(user)
            target.mkdir(parents=True)
            (target / "export.jsonl").write_text(user.run("export").out, "utf-8")
            pending = user.json("pending")
            if store == "postgresql":
                dump = postgres.run("pg_dump", "--no-comments", postgres.url("postgres"))
                kept = (
                    line for line in dump.splitlines(True) if not line.startswith(("--", "\\restrict", "\\unrestrict"))
                )
                (target / "dump.sql").write_text("".join(kept), "utf-8")
        if store == "sqlite":
            (target / "pending.json").write_text(json.dumps(pending, indent=1))
            (target / "home").mkdir()
            (target / "home/config.toml").write_text(CONFIG)
            for name in ("queue.db", "store.db", "projects.json"):
                shutil.copy(user.home / name, target / "home")
        elif store == "vault":
            shutil.copytree(vault, target / "notes")
            [state] = (user.home / "vaults").iterdir()
            shutil.copytree(state, target / "state", ignore=shutil.ignore_patterns("*.lock", "*-shm", "*-wal"))


if __name__ == "__main__":
    folder = Path(__file__).parent / sys.argv[1]
    write(folder / "sqlite", "sqlite")
    write(folder / "vault", "vault")
    with closing(Postgres()) as server:
        server.start()
        server.set_up_team()
        write(folder / "postgresql", "postgresql", server)
