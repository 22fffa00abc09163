"""A real file system, small enough to fill."""

import subprocess
from contextlib import contextmanager, suppress

from tests.support.availability import unavailable


class Disk:
    def __init__(self, path):
        self.path = path

    @contextmanager
    def full(self):
        ballast = self.path / "ballast"
        with suppress(OSError), ballast.open("wb", buffering=0) as file:
            while file.write(bytes(4096)):
                pass
        yield
        ballast.unlink()

    @contextmanager
    def read_only(self):
        subprocess.run(["mount", "-o", "remount,ro", self.path], check=True)
        yield
        subprocess.run(["mount", "-o", "remount,rw", self.path], check=True)


@contextmanager
def small_disk(path):
    """Mounted on a scratch folder, which takes root."""
    path.mkdir(exist_ok=True)
    command = ["mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs", path]
    if subprocess.run(command, capture_output=True, check=False).returncode:
        unavailable("a tmpfs cannot be mounted here")
    try:
        yield Disk(path)
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)
