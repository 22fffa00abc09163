"""What a command has in place of the process's own environment, input and output, so that the service can run it."""

import json
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO, TYPE_CHECKING, Any

import click

from memdesk.config.caller import Caller
from memdesk.model.errors import MemdeskError
from memdesk.model.text import one_line, replace_controls

if TYPE_CHECKING:
    from memdesk.desk import Desk, Resources
    from memdesk.model.records import Record

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
all_option = click.option("--all", "widen", is_flag=True, help="All projects, not only this one.")


class NeedsTerminalError(Exception):
    """The service hands the command back, for the caller's own process to run."""


@dataclass
class Shell:
    caller: Caller
    out: IO[str]
    err: IO[str]
    stdin: IO[bytes]
    columns: int = 0
    """The terminal's width, or zero when the output goes elsewhere."""
    interactive: bool = False
    """Whether questions may be asked."""
    resources: "Resources | None" = None
    served: bool = False
    """Whether the service is running the command, with its own `resources`."""

    def need_terminal(self) -> None:
        """Call before a question, an editor or long work, and before changing anything."""
        if self.served:
            raise NeedsTerminalError

    @cached_property
    def desk(self) -> "Desk":
        from memdesk.service.client import open_desk

        return open_desk(self.caller, self.resources)

    def say(self, text: str = "", **style: Any) -> None:
        """One line or more. `style` is `click.style`'s, and applies on a terminal only."""
        text = replace_controls(text)
        styled = style and self.columns and not self.caller.env.get("NO_COLOR")
        self.out.write(f"{click.style(text, **style) if styled else text}\n")

    def warn(self, text: str) -> None:
        self.err.write(f"{replace_controls(text)}\n")

    def json(self, data: object) -> None:
        self.out.write(json.dumps(data, indent=2 if self.columns else None) + "\n")

    def entry(self, before: str, record: "Record", after: str = "") -> None:
        """A record in a list: its title, and under it the start of its body, unless that says no more."""
        body = one_line(re.sub(r"(?m)^##+ (.+)$", r"\1:", record.body[:5000]), 600)
        brief = body.rstrip(".") == record.title
        self.say(f"{before}  {body if brief else one_line(record.title)}{after}")
        if not brief:
            self.say(
                textwrap.fill(body, min(self.columns, 120) or 1000, initial_indent=" " * 6, subsequent_indent=" " * 6),
                dim=True,
            )

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Plain columns. The last takes what is left of the terminal's width."""
        lines = [list(headings), *([one_line(str(cell), 500) for cell in row] for row in rows)]
        widths = [max(len(line[column]) for line in lines) for column in range(len(headings) - 1)]
        room = max(self.columns - sum(widths) - 2 * len(widths), 20) if self.columns else 500
        for number, line in enumerate(lines):
            cells = [*(cell.ljust(width) for cell, width in zip(line, widths, strict=False)), one_line(line[-1], room)]
            self.say("  ".join(cells).rstrip(), **({} if number else {"dim": True}))

    def text(self, argument: str) -> str:
        """The argument or, for `-`, standard input."""
        try:
            return self.stdin.read().decode("utf-8-sig").replace("\r\n", "\n") if argument == "-" else argument
        except UnicodeDecodeError:
            raise MemdeskError("Standard input is not UTF-8 text. Convert it first.") from None
