"""One run of a command. Commands use it in place of the process's environment and streams, so that the service can
run them too."""

import json
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import IO, TYPE_CHECKING, Any, TypeVar

import click

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError, RunLocallyError
from memdesk.text.strings import one_line, replace_controls

if TYPE_CHECKING:
    from memdesk.api.client import Client
    from memdesk.api.requests import Request
    from memdesk.model.records import Record
    from memdesk.runtime.runtime import Runtime
    from memdesk.workspace import Workspace

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
all_option = click.option("--all", "widen", is_flag=True, help="All projects, not only this one.")

ShowProgress = Callable[[float, float | None], None]
"""Takes how much is done and, where known, the total."""
T = TypeVar("T")


@dataclass
class Invocation:
    caller: Caller
    out: IO[str]
    err: IO[str]
    stdin: IO[bytes]
    columns: int = 0
    """The terminal's width, or zero when the output goes elsewhere."""
    interactive: bool = False
    """Whether questions may be asked."""
    runtime: "Runtime | None" = None
    """The runtime to use in place of this process's own."""
    served: bool = False
    """Whether the service is running the command."""
    as_json: bool = False

    @cached_property
    def client(self) -> "Client":
        from memdesk.api.client import Client

        return Client(self.caller, self.runtime)

    @cached_property
    def workspace(self) -> "Workspace":
        return self.client.workspace()

    def call(self, request: "Request[T]") -> T:
        """Make a request in this process. A command that the service can run is already running there."""
        return self.client.call_here(request, self.workspace)

    def now(self) -> float:
        return self.client.runtime.now()

    def run_locally(self) -> None:
        """Hand the command back to the caller's process. Call it before a question, long work or any change."""
        if self.served:
            raise RunLocallyError

    def service_limit(self, limit: int) -> int | None:
        """Return the value for a request's `max_results`: `limit` in the service, and no limit elsewhere."""
        return limit if self.served else None

    def say(self, text: str = "", **style: Any) -> None:
        """Print text. `style` takes the keywords of `click.style`, and applies on a terminal only."""
        text = replace_controls(text)
        styled = style and self.columns and not self.caller.env.get("NO_COLOR")
        self.out.write(f"{click.style(text, **style) if styled else text}\n")

    def warn(self, text: str) -> None:
        self.err.write(f"{replace_controls(text)}\n")

    def json(self, data: object) -> None:
        self.out.write(json.dumps(data, indent=2 if self.columns else None) + "\n")

    def output(self, data: object, text: str) -> None:
        """Print `data` with --json, and `text` without."""
        if self.as_json:
            self.json(data)
        else:
            self.say(text)

    def list_item(self, before: str, record: "Record", after: str = "") -> None:
        """Print a record's title, and under it the start of its body unless that only repeats the title."""
        body = one_line(re.sub(r"(?m)^##+ (.+)$", r"\1:", record.body[:5000]), 600)
        if body.rstrip(".") == record.title:
            self.say(f"{before}  {body}{after}")
        else:
            self.say(f"{before}  {one_line(record.title)}{after}")
            width, indent = min(self.columns, 120) or 1000, " " * 6
            self.say(textwrap.fill(body, width, initial_indent=indent, subsequent_indent=indent), dim=True)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Print aligned columns. The last takes what is left of the terminal's width."""
        lines = [list(headings), *([one_line(str(cell), 500) for cell in row] for row in rows)]
        widths = [max(len(line[column]) for line in lines) for column in range(len(headings) - 1)]
        room = max(self.columns - sum(widths) - 2 * len(widths), 20) if self.columns else 500
        for number, line in enumerate(lines):
            cells = [*(cell.ljust(width) for cell, width in zip(line, widths, strict=False)), one_line(line[-1], room)]
            self.say("  ".join(cells).rstrip(), **({} if number else {"dim": True}))

    def read_text(self, argument: str) -> str:
        """Return the argument or, for `-`, standard input."""
        try:
            return self.stdin.read().decode("utf-8-sig").replace("\r\n", "\n") if argument == "-" else argument
        except UnicodeDecodeError:
            raise MemdeskError("Standard input is not UTF-8 text. Convert it first.") from None


def command(function: Callable[..., None], *, extra_args: bool = False) -> click.Command:
    """Make a click command that gets the `Invocation` as its first argument, with `--json` in its `as_json`."""

    @wraps(function)
    def run(as_json: bool = False, **parameters: Any) -> None:
        cli: Invocation = click.get_current_context().obj
        cli.as_json = as_json
        function(cli, **parameters)

    return click.command(context_settings={"allow_extra_args": extra_args})(run)


@contextmanager
def progress_bar(cli: Invocation, label: str) -> Iterator[ShowProgress]:
    if not cli.err.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(file=cli.err), transient=True) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
