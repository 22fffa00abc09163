"""The `memdesk` command. A command that the service can run is sent there before any library is imported."""

import gc
import io
import os
import sys

from memdesk.cli.commands import SERVICE_COMMANDS
from memdesk_hooks import wire

_MAX_INPUT = 8_000_000


def main() -> None:
    words = sys.argv[1:]
    stdin = None
    _prepare_streams()
    if words in ([], ["console"]):
        gc.disable()  # Until the console's first frame. Starting makes little garbage.
    if words == ["--launcher"]:  # The plugin asks once where its hooks should go.
        launcher = os.path.join(os.path.dirname(wire.__file__), "launch.py")
        sys.stdout.buffer.write(os.fsencode(f"{sys.executable}\n{launcher}\n"))
        return
    try:
        if words and words[0] in SERVICE_COMMANDS and "--help" not in words and "-h" not in words:
            reads_stdin = "-" in words or (words[0] == "statusline" and not sys.stdin.isatty())
            stdin = sys.stdin.buffer.read(_MAX_INPUT + 1) if reads_stdin else b""
            if len(stdin) > _MAX_INPUT:
                sys.exit(f"memdesk: The input is over the limit of {_MAX_INPUT // 1_000_000} MB. Split it.")
            _run_in_service(words, stdin)
        from memdesk.cli.main import run_here

        status = run_here(words, stdin)
        sys.stdout.flush()
    except BrokenPipeError:
        os._exit(141)
    except KeyboardInterrupt:
        status = 130
    sys.exit(status)


def _prepare_streams() -> None:
    """Write UTF-8 and LF to a pipe or a file on every system. Windows would use a code page and CRLF."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # The caller closed it.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(errors="replace")
        if not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")


def _run_in_service(words: list[str], stdin: bytes) -> None:
    """Print the service's output and exit. Returns only when this process has to run the command itself."""
    columns = os.get_terminal_size().columns or 80 if sys.stdout.isatty() else 0
    quiet = words[0] == "statusline"  # Shown on every turn, so it neither waits long nor complains.
    try:
        message = (words, columns, stdin)
        status, reply = wire.request("command", message, os.environ, os.getcwd(), wait=2 if quiet else 300, start=True)
    except (wire.NoServiceError, FileNotFoundError):
        return
    except wire.UnansweredError as error:
        status, reply = wire.FAILED, str(error)
    if reply is None:
        return
    if status != wire.OK:
        reply = (0, "", "") if quiet else (1, "", f"memdesk: {reply}\n")
    code, out, err = reply
    for stream, text in ((sys.stdout, out), (sys.stderr, err)):
        stream.write(text)
        stream.flush()
    os._exit(code)
