"""Notes and progress bars, on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger("apphabit")


def note(message: str) -> None:
    """Say what was done. The command shows it; a program sees it if it logs at INFO."""
    logger.info(message)


def warn(message: str) -> None:
    """Say something that nobody should miss, in a program too."""
    logger.warning(message)


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Show a bar where notes are shown on a terminal. Yields the function that advances it."""
    if not (logger.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.advance(task, done)
