"""Shows how far long work has come: as a bar on a terminal, and else as a line now and then."""

import contextlib
import datetime
import logging
import sys
import time
from collections.abc import Callable, Iterator

_FIRST_SECONDS, _LONGEST_SECONDS = 4, 120


@contextlib.contextmanager
def progress(
    label: str, total: int | None = None, *, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """Yields `advance(n)`. A bar is erased when the block ends.

    Pass `shown=False` while results stream to the same terminal, which the bar would overwrite.
    """
    if not shown:
        yield lambda _: None
        return
    if not sys.stderr.isatty():
        yield Lines(label, total).advance
        return

    from rich import console
    from rich import progress as bars

    clock = bars.TimeElapsedColumn() if total is None else bars.TimeRemainingColumn()
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.completed:,}" + ("" if total is None else f"/{total:,}")),
        clock,
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda count: bar.advance(task, count)


class Lines:
    """Logs progress and the time left, less and less often. Quick work logs nothing."""

    def __init__(self, label: str, total: int | None) -> None:
        self._label, self._total, self._done = label, total, 0
        self._started = time.monotonic()
        self._next = self._started + _FIRST_SECONDS
        self._first: tuple[float, float] | None = None

    def advance(self, count: int) -> None:
        """Counts `count` more items as done."""
        self.reach(self._done + count)

    def reach(self, done: int, begun: float = 0, detail: str = "") -> None:
        """Notes that `done` items are finished, and that those in hand amount to `begun` more."""
        self._done, now = done, time.monotonic()
        # The rate is measured from the first report, before which code was being compiled.
        since, before = self._first = self._first or (now, done + begun)
        if now < self._next or done + begun <= before or done == self._total:
            return
        self._next = now + min(now - self._started, _LONGEST_SECONDS)
        line = f"{self._label}: {done:,}"
        if self._total is not None:
            seconds = (now - since) * (self._total - done - begun) / (done + begun - before)
            left = datetime.timedelta(seconds=round(seconds))
            line += f" of {self._total:,}{detail}, about {left} left"
        logging.getLogger(__name__).info("%s", line)
