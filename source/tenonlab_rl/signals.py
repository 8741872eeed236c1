"""Ctrl-C, SIGTERM and a closed terminal. Nothing here imports torch."""

import os
import select
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from types import FrameType

Handler = Callable[[int, FrameType | None], None]
_SIGHUP = getattr(signal, "SIGHUP", None)  # Windows has none.
_OUTPUT_DESCRIPTORS = (1, 2)


class Interrupted(KeyboardInterrupt):
    """A signal has stopped the work. The message says what was saved."""

    def __init__(self, message: str = "Interrupted.", signal_number: int = signal.SIGINT) -> None:
        super().__init__(message)
        self.signal_number = signal_number


def signal_behind(interrupt: KeyboardInterrupt) -> int:
    """The number of the signal that caused an interrupt."""
    return interrupt.signal_number if isinstance(interrupt, Interrupted) else signal.SIGINT


def sigterm_interrupts() -> AbstractContextManager[None]:
    """Let SIGTERM and SIGHUP unwind as Ctrl-C does, so that temporary files go and logs close."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        drop_closed_output()
        raise Interrupted(signal_number=number)

    return _handling(interrupt, *_terminating_signals())


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C, SIGTERM and SIGHUP, to act on later. A second Ctrl-C acts at once."""
    received: list[int] = []

    def receive(number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        drop_closed_output()
        received.append(number)

    with _handling(receive, signal.SIGINT, *_terminating_signals()):
        yield received


@contextmanager
def terminal_may_be_gone() -> Iterator[None]:
    """A block that only prints. That nobody is there to read it is no reason to lose a run."""
    try:
        yield
    except OSError:
        drop_closed_output()


def drop_closed_output() -> bool:
    """Send to the null device what goes to a closed terminal or pipe, where each write raises.

    Returns:
        Whether any output was closed.
    """
    if not hasattr(select, "poll"):  # Windows.
        return False
    poll = select.poll()
    for descriptor in _OUTPUT_DESCRIPTORS:
        poll.register(descriptor, 0)
    hung_up = select.POLLHUP | select.POLLERR
    closed = [descriptor for descriptor, events in poll.poll(0) if events & hung_up]
    for descriptor in closed:
        null = os.open(os.devnull, os.O_WRONLY)
        os.dup2(null, descriptor)
        os.close(null)
    return bool(closed)


def _terminating_signals() -> list[int]:
    if _SIGHUP is None or signal.getsignal(_SIGHUP) == signal.SIG_IGN:  # As `nohup` leaves it.
        return [signal.SIGTERM]
    return [signal.SIGTERM, _SIGHUP]


@contextmanager
def _handling(handler: Handler, *numbers: int) -> Iterator[None]:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # No other may set a handler.
            for number in numbers:
                previous = signal.signal(number, handler) or signal.SIG_DFL
                stack.callback(signal.signal, number, previous)
        yield
