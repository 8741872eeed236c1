"""Telling people about faults: a warning for each new source, and a bounded number of dumps."""

import logging
import time
import uuid
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from tenonlab.base.files import cache_dir
from tenonlab.guard.dump import PATTERN, Dump, Recording
from tenonlab.guard.faults import Fault

logger = logging.getLogger("tenonlab")
_DUMPS_PER_SOURCE = 3  # So that a common fault leaves room for a rare one.


class Reporter:
    def __init__(self, max_dumps: int, make_dump: Callable[..., Dump], warns: bool) -> None:
        self._max_dumps, self._make_dump, self._warns = max_dumps, make_dump, warns
        self.folder = (
            cache_dir().absolute()
            / "faults"
            / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        )
        self._first: dict[str, Fault] = {}
        self._counts: Counter[str] = Counter()
        self._dumps: Counter[str] = Counter()

    def report(self, faults: Sequence[Fault], recordings: Sequence[Recording]) -> list[Fault]:
        """Dump and announce faults, the first of which have recordings. Returns them with their dumps' paths."""
        faults = [*map(self._dumped, faults, recordings), *faults[len(recordings) :]]
        for fault in faults:
            self._counts[fault.source] += 1
            if fault.source not in self._first:
                self._first[fault.source] = fault
                if self._warns:
                    logger.warning(
                        f"{fault}. The episode is truncated and the run goes on; more faults from this source are "
                        f"counted, not reported. {self.advice(fault)}"
                    )
        return faults

    def commonest(self) -> str:
        """A sentence on the source with the most faults."""
        if not self._counts:
            return ""
        first = self._first[self._counts.most_common(1)[0][0]]
        return f"Most come from {first.source}; the first: {first}. {self.advice(first)}"

    def advice(self, fault: Fault) -> str:
        if fault.dump is None:
            return f"It has no dump of its own: see guard.max_dumps, and {self.folder}."
        return f'To see how it arose: tenonlab replay "{fault.dump}"'

    def _dumped(self, fault: Fault, recording: Recording) -> Fault:
        try:
            # The folder is counted, so that the bound holds over a resumed run.
            if (
                self._dumps[fault.source] >= _DUMPS_PER_SOURCE
                or len([*self.folder.glob(PATTERN)]) >= self._max_dumps
            ):
                return fault
            self._dumps[fault.source] += 1
            path = self._free_name(fault)
            self._make_dump(fault=fault, recording=recording).save(path)
        except (
            OSError
        ) as error:  # A full disk must not turn a contained fault into the end of the run.
            logger.warning(f"Cannot write a fault's dump to {self.folder}: {error.strerror}.")
            return fault
        return replace(fault, dump=path)

    def _free_name(self, fault: Fault) -> Path:
        path = self.folder / f"fault_step{fault.step}_env{fault.env}.npz"
        return path.with_stem(f"{path.stem}_{uuid.uuid4().hex[:6]}") if path.exists() else path
