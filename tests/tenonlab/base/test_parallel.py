import os
import threading

import pytest

from tenonlab.base import kernels
from tenonlab.base.kernels import cpu_count, in_parallel


def test_calls_for_which_no_thread_is_free_are_made_by_the_caller():
    release = threading.Event()
    for _ in range(cpu_count()):
        kernels._pool(os.getpid()).submit(release.wait, 60)
    callers = []
    try:
        in_parallel([lambda: callers.append(threading.get_ident())] * 3)
    finally:
        release.set()
    assert callers == [threading.get_ident()] * 3


@pytest.mark.parametrize("failing", [0, 1, 2])
def test_an_error_in_any_call_is_raised(failing):
    calls = [lambda: None] * 3
    calls[failing] = lambda: 1 / 0
    with pytest.raises(ZeroDivisionError):
        in_parallel(calls)
