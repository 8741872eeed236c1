"""A launcher of worker processes on this machine. A job that kills its process stops no other."""

import multiprocessing
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait

from tenonlab_cli._sweep.engine import Job, Result, run_job, thread_share


class LocalWorkers:
    """Runs `count` jobs at a time, and reports each result as it comes."""

    def __init__(self, count: int) -> None:
        self._count = count

    def launch(self, jobs: Sequence[Job], report: Callable[[Result], None]) -> None:
        waiting = deque(jobs)
        idle: list[ProcessPoolExecutor] = []
        running: dict[Future[Result], tuple[Job, ProcessPoolExecutor]] = {}
        try:
            while waiting or running:
                while waiting and len(running) < self._count:
                    job = waiting.popleft()
                    worker = idle.pop() if idle else _new_worker()
                    threads = thread_share(job, self._count)
                    future = worker.submit(_run_in_worker, job, self._count, threads)
                    running[future] = (job, worker)

                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    job, worker = running.pop(future)
                    crash = future.exception()
                    result = future.result() if crash is None else Result.failure(job, crash)
                    if result.error is None:
                        idle.append(worker)
                    else:  # The failure may have left the process unfit for another job.
                        worker.shutdown()
                    report(result)
        finally:
            busy = [worker for _, worker in running.values()]
            if busy:
                for process in multiprocessing.active_children():
                    process.terminate()  # A run saves itself on this signal.
            for worker in idle + busy:
                worker.shutdown(cancel_futures=True)


def _new_worker() -> ProcessPoolExecutor:
    """A pool of one, because a pool does not outlive the crash of any of its processes."""
    return ProcessPoolExecutor(max_workers=1, mp_context=multiprocessing.get_context("spawn"))


def _run_in_worker(job: Job, at_once: int, threads: int) -> Result:
    os.environ["OMP_NUM_THREADS"] = str(threads)  # Torch reads it as it loads.
    return run_job(job, at_once)
