"""The settings of a process that runs a command or a sweep's job. The library changes none."""

import atexit
import gc
import os

_OBJECTS_PER_COLLECTION = 50_000  # Python's default is 700


def prepare_process() -> None:
    """Set the defaults that count only if they are set before torch loads."""
    # Torch and the engine take turns on the same cores, and Torch's idle threads would spin
    # through the engine's turn.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # The libraries make a million lasting objects. Searching them for garbage, again and again as
    # they load and once more at the exit, would take seconds.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
