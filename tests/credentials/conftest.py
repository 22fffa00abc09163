import os
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass

import pytest

from memdesk.config.caller import Caller
from tests.support.availability import unavailable
from tests.support.user import eventually

_SESSION = """
printf scratch | gnome-keyring-daemon --foreground --unlock --components=secrets >/dev/null &
echo $! $DBUS_SESSION_BUS_ADDRESS
cat
kill -KILL $!
"""
_BUS = "import secretstorage as s; bus = s.dbus_init(); "


@dataclass
class SecretService:
    pid: int
    env: dict

    def ask(self, code):
        done = subprocess.run([sys.executable, "-c", _BUS + code], env=self.env, capture_output=True, check=False)
        return done.stdout.decode().strip()

    def secrets(self):
        return self.ask("print(*(i.get_secret().decode() for i in s.get_default_collection(bus).get_all_items()))")

    def lock(self):
        assert self.ask("c = s.get_default_collection(bus); c.lock(); print(c.is_locked())") == "True"

    def hang(self):
        os.kill(self.pid, signal.SIGSTOP)


@pytest.fixture
def secret_service():
    """A real gnome-keyring, unlocked, on a bus of its own."""
    if not (shutil.which("gnome-keyring-daemon") and shutil.which("dbus-run-session")):
        unavailable("gnome-keyring and dbus-run-session are not installed")
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home, "XDG_RUNTIME_DIR": home}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(["dbus-run-session", "--", "sh", "-c", _SESSION], env=env, text=True, **pipes) as session:
            pid, address = session.stdout.readline().split()
            found = {
                "DBUS_SESSION_BUS_ADDRESS": address,
                "PYTHON_KEYRING_BACKEND": "keyring.backends.SecretService.Keyring",
            }
            service = SecretService(int(pid), found)
            # Asking the service itself before it is up would have the bus start a second one.
            owned = "import jeepney as j; m = j.message_bus.NameHasOwner('org.freedesktop.secrets'); "
            eventually(lambda: service.ask(owned + "print(bus.send_and_get_reply(m).body[0])") == "True")
            yield service


@pytest.fixture
def caller(tmp_path):
    """With no keychain."""
    env = {"HOME": str(tmp_path), "MEMDESK_HOME": str(tmp_path / "home"), "PATH": ""}
    return Caller(env | {"PYTHON_KEYRING_BACKEND": "keyring.backends.fail.Keyring"}, tmp_path)
