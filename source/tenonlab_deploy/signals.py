"""Ctrl-C, SIGTERM and a closed terminal, held back so that none can cut short an arm's stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP")


class HeldSignals:
    """The signals that have arrived. A second one acts at once, until `stopping` is set."""

    def __init__(self) -> None:
        self.received: list[int] = []
        self.stopping = False

    def receive(self, number: int, frame: FrameType | None) -> None:
        self.received.append(number)
        if len(self.received) > 1 and not self.stopping:  # The driver hangs.
            self.stopping = True
            raise KeyboardInterrupt


@contextmanager
def held_signals() -> Iterator[HeldSignals]:
    """Collect signals during the block. After it, the first takes the course that it would have."""
    held = HeldSignals()
    numbers = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
    try:
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():  # No other may set a handler.
                for number in numbers:
                    if signal.getsignal(number) not in (signal.SIG_IGN, None):  # As under `nohup`.
                        stack.callback(signal.signal, number, signal.signal(number, held.receive))
            yield held
    finally:
        if held.received:
            signal.raise_signal(held.received[0])
