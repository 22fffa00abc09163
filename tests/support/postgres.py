"""A real, throwaway PostgreSQL server on loopback, with the team that docs/stores.md sets up."""

import itertools
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psycopg

from memdesk.config.caller import Caller
from memdesk.stores.sql.postgres import open_postgres
from tests.support.availability import unavailable
from tests.support.user import eventually

GUIDE = Path(__file__).parents[2] / "docs" / "stores.md"
SETUP, ADMINISTRATION = re.findall(r"```sql\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL)


def programs():
    """The folder of the server's programs: the PATH's, Debian's newest or conda's."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: float(path.parent.name), reverse=True)
    conda = Path(os.environ.get("CONDA_PREFIX", sys.prefix), "bin")
    if found := shutil.which("postgres", path=os.pathsep.join(map(str, [os.environ["PATH"], *debian, conda]))):
        return Path(found).resolve().parent
    reason = "No PostgreSQL server is installed. Install Debian's or conda-forge's `postgresql`."
    return unavailable(reason)


def password_of(role):
    return f"{role.removeprefix('memdesk_')}-password"


def free_port():
    """Below the ports that the system hands out, so that nothing else takes it while the server is stopped."""
    for port in itertools.count(10_000 + os.getpid() % 20_000, 97):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    return None


class Postgres:
    def __init__(self):
        self.programs = programs()
        self.folder = Path(tempfile.mkdtemp(prefix="memdesk-postgres-"))
        self.process = None
        self._as = {"cwd": self.folder, "env": {"PATH": os.defpath, "LC_ALL": "C"}}
        (self.folder / "password").write_text(password_of("postgres"))
        if os.geteuid() == 0:  # The server refuses to run as root.
            self._as |= {"user": "nobody", "group": 65534, "extra_groups": []}
            for path in (self.folder, self.folder / "password"):
                shutil.chown(path, "nobody")
        self.port = free_port()
        options = ["-D", "data", "-U", "postgres", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "-N"]
        subprocess.run([self.programs / "initdb", *options], check=True, capture_output=True, **self._as)

    def start(self, *, durable=False):
        """Without `durable`, a commit survives the server's crash but not the machine's."""
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-c", f"fsync={durable}"]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen([self.programs / "postgres", *options], stdout=log, stderr=log, **self._as)
        eventually(self._answers)

    def stop(self):
        """At once and without a checkpoint, as in a crash."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
            self.process = None

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """Connections are accepted and stay open, and nothing is answered."""
        pids = [self.process.pid]
        try:
            with self.connect("postgres") as db:
                self.process.send_signal(signal.SIGSTOP)
                pids += [pid for (pid,) in db.execute("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()")]
            _signal(pids, signal.SIGSTOP)
            yield
        finally:
            _signal(pids, signal.SIGCONT)

    def set_up_team(self, *, tables=True):
        """Start again from the guide's first step and, with `tables`, its second."""
        with self.connect("postgres", "postgres") as db:
            db.execute("DROP DATABASE IF EXISTS memdesk WITH (FORCE)")
            for (role,) in db.execute("SELECT rolname FROM pg_roles WHERE rolname !~ '^(pg_|postgres$)'").fetchall():
                db.execute(f'DROP ROLE "{role}"')
        self.run("psql", "-X", "-v", "ON_ERROR_STOP=1", self.url("postgres", "postgres"), stdin=SETUP)
        if tables:
            with closing(self.open("memdesk_admin")) as store:
                store.check()

    def add_member(self, role):
        self.sql("postgres", f"CREATE ROLE {role} LOGIN PASSWORD '{password_of(role)}' IN ROLE memdesk_team")

    def url(self, role, database="memdesk", *, password=True):
        return f"postgresql://{role}{f':{password_of(role)}' if password else ''}@127.0.0.1:{self.port}/{database}"

    def open(self, role):
        return open_postgres(self.url(role), Caller({"HOME": str(self.folder)}, self.folder))

    def connect(self, role, database="memdesk"):
        return psycopg.connect(self.url(role, database), autocommit=True)

    def sql(self, role, statement):
        """The rows that plain SQL gives, or else how many it changed."""
        with self.connect(role) as db:
            cursor = db.execute(statement)
            return cursor.fetchall() if cursor.description else cursor.rowcount

    def run(self, program, *arguments, stdin=""):
        command = [self.programs / program, *arguments]
        done = subprocess.run(command, input=stdin, env=self._as["env"], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(psycopg.OperationalError), psycopg.connect(self.url("postgres", "postgres"), connect_timeout=2):
            return True
        return False


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
