"""Ctrl-C and SIGTERM. Nothing here imports torch."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any


class Interrupted(KeyboardInterrupt):
    """A signal has stopped the work. The message says what was saved."""

    def __init__(self, message: str = "Interrupted.", signal_number: int = signal.SIGINT) -> None:
        super().__init__(message)
        self.signal_number = signal_number


def signal_behind(interrupt: KeyboardInterrupt) -> int:
    return interrupt.signal_number if isinstance(interrupt, Interrupted) else signal.SIGINT


def sigterm_interrupts() -> AbstractContextManager[None]:
    """Let SIGTERM unwind as Ctrl-C does, so that temporary files go and logs are closed."""

    def interrupt(number: int, frame: Any) -> None:
        raise Interrupted(signal_number=number)

    return _handling(interrupt, signal.SIGTERM)


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM, to be acted on between iterations. A second Ctrl-C acts at once."""
    received: list[int] = []

    def receive(number: int, frame: Any) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    with _handling(receive, signal.SIGINT, signal.SIGTERM):
        yield received


@contextmanager
def _handling(handler: Callable[[int, Any], None], *numbers: int) -> Iterator[None]:
    with ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            stack.callback(signal.signal, number, signal.signal(number, handler) or signal.SIG_DFL)
        yield
