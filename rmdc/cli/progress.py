"""A progress bar on standard error, drawn only when that is a terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress(
    label: str, total: int | None = None, *, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """Yields `advance(n)`. The bar is erased when the block ends.

    Pass `shown=False` while results stream to the same terminal, which the bar would overwrite.
    """
    if not (shown and sys.stderr.isatty()):
        yield lambda _: None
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
