"""Showing the library's log records to the user of a command."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("tenonlab")


@contextmanager
def notices() -> Iterator[None]:
    """Print the library's notices on standard error. Only rank 0 tells its progress."""
    if any(isinstance(handler, _NoticeHandler) for handler in log.handlers):
        yield
        return

    handler = _NoticeHandler()
    old_level = log.level
    old_propagate = log.propagate
    is_first_rank = os.environ.get("RANK", "0") == "0"
    log.addHandler(handler)
    log.setLevel(logging.INFO if is_first_rank else logging.WARNING)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(old_level)
        log.propagate = old_propagate


def announce_first_run() -> None:
    """Call it before importing torch, which takes seconds. Warp alone is quick to load."""
    from tenonlab.base.kernels import has_compiled_before, warm_up_compiler

    if not has_compiled_before():
        log.info("This is a first run, so it compiles its kernels. Later runs start sooner.")
        warm_up_compiler()


class _NoticeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        # A progress bar stands in for sys.stderr while it runs, so that is looked up each time.
        print(prefix + self.format(record), file=sys.stderr)
