"""What commands show. Progress goes to standard error, which keeps standard output for results."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

LOG_INTERVAL_SECONDS = 30


@dataclass(frozen=True)
class Table:
    """Text cells. The first column names each row."""

    title: str
    header: list[str]
    rows: list[list[str]]

    def __str__(self) -> str:
        """Align the columns. No cell is ever cut to fit a terminal."""
        lines = [self.header, *self.rows]
        first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
        aligned = ("   ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for name, *cells in lines)
        return "\n".join([self.title, *aligned] if self.title else aligned)


def console(stderr: bool = False) -> Console:
    """Give a console that prints titles and paths as they are, never as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def progress(description: str, total: int, enabled: bool = True) -> Iterator[Callable[[int], None]]:
    """Yield `advance(steps)`. A terminal gets a bar with an estimate; a log file gets a line now and then."""
    output = console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    started = logged = time.monotonic()
    done = first = 0
    with Progress(*columns, console=output, transient=True, disable=not (enabled and output.is_terminal)) as bar:
        task = bar.add_task(description, total=total)

        def advance(steps: int) -> None:
            nonlocal done, first, started, logged
            done += steps
            bar.advance(task, steps)
            now = time.monotonic()
            if not first:  # The first step may load or compile a model, so it says little about the others.
                first, started = done, now
            if enabled and not output.is_terminal and done and now - logged > LOG_INTERVAL_SECONDS:
                logged, line = now, f"{description}: {done}/{total}"
                if done > first:
                    left = timedelta(seconds=round((now - started) / (done - first) * (total - done)))
                    line += f", about {left} left"
                output.print(line)

        yield advance
