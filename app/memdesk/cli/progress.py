"""A progress bar on standard error, where that is a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from memdesk.cli.shell import Shell


@contextmanager
def progress_bar(shell: Shell, label: str) -> Iterator[Callable[[float, float | None], None]]:
    """Gives a function to call with how much is done and, where known, the total."""
    columns = (TextColumn(label, markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(file=shell.err), transient=True, disable=not shell.err.isatty()) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
