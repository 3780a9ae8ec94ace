"""Keep the harness's own bars and log lines out of a run's progress."""

import io
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout


@contextmanager
def quietly(keep_bars: bool = False) -> Iterator[None]:
    """Drop what is printed or logged. With `keep_bars`, a terminal still shows the bars of long downloads."""
    sink = sys.stderr if keep_bars and sys.stderr.isatty() else io.StringIO()
    level = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with redirect_stdout(sink), redirect_stderr(sink):
            yield
    finally:
        logging.disable(level)
