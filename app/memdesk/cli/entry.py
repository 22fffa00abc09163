"""The `memdesk` command. What the service can run is passed on before any library is imported."""

import io
import os
import sys

from memdesk.cli.commands import SERVED
from memdesk_hooks import wire

_MOST_INPUT = 8_000_000


def main() -> None:
    words = sys.argv[1:]
    stdin = None
    _prepare_streams()
    try:
        if words and words[0] in SERVED and "--help" not in words and "-h" not in words:
            reads = "-" in words or (words[0] == "statusline" and not sys.stdin.isatty())
            stdin = sys.stdin.buffer.read(_MOST_INPUT + 1) if reads else b""
            if len(stdin) > _MOST_INPUT:
                sys.exit(f"memdesk: The input is over the limit of {_MOST_INPUT // 1_000_000} MB. Split it.")
            _pass_on(words, stdin)
        from memdesk.cli.main import run_here

        status = run_here(words, stdin)
        sys.stdout.flush()
    except BrokenPipeError:
        os._exit(141)
    except KeyboardInterrupt:
        status = 130
    sys.exit(status)


def _prepare_streams() -> None:
    """A pipe or a file gets the same bytes on every system. Windows would give it a code page and CRLF."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # The caller closed it.
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(errors="replace")
        if not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="replace", newline="\n")


def _pass_on(words: list[str], stdin: bytes) -> None:
    """Returns only when this process has to run the command itself."""
    columns = os.get_terminal_size().columns or 80 if sys.stdout.isatty() else 0
    ornament = words[0] == "statusline"  # Shown on every turn, so it neither waits long nor complains.
    try:
        asked = (words, columns, stdin)
        status, reply = wire.request("command", asked, os.environ, os.getcwd(), wait=2 if ornament else 300, start=True)
    except (wire.NoServiceError, FileNotFoundError):
        return
    except wire.UnansweredError as error:
        status, reply = wire.FAILED, str(error)
    if reply is None:
        return
    code, out, err = reply if status == wire.OK else (0, "", "") if ornament else (1, "", f"memdesk: {reply}\n")
    for stream, text in ((sys.stdout, out), (sys.stderr, err)):
        stream.write(text)
        stream.flush()
    os._exit(code)
