"""Telling people about faults: a warning for each new source, and a bounded number of dumps."""

import logging
import shlex
import time
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tenonlab.base.files import cache_dir
from tenonlab.base.schema import ConfigValue
from tenonlab.guard.cfg import GuardCfg
from tenonlab.guard.dump import PATTERN, Dump, Recording
from tenonlab.guard.faults import Fault

logger = logging.getLogger("tenonlab")
_DUMPS_PER_SOURCE = 3  # So that a common fault leaves room for a rare one.


class Reporter:
    """Warns of an env's faults and writes their dumps.

    Args:
        cfg: The guard's settings.
        config: The env's whole resolved config, which a dump needs to build the env again.
        auto_reset: Whether the env resets itself, for the same reason.
    """

    def __init__(self, cfg: GuardCfg, config: Mapping[str, ConfigValue], auto_reset: bool) -> None:
        self._cfg = cfg
        self._config = config
        self._auto_reset = auto_reset
        name = f"{time.strftime('%Y%m%d-%H%M%S')}-{_random_suffix()}"
        self.folder = cache_dir().absolute() / "faults" / name
        self._first_by_source: dict[str, Fault] = {}
        self._faults_by_source: Counter[str] = Counter()
        self._dumps_by_source: Counter[str] = Counter()

    def report(self, faults: Sequence[Fault], recordings: Sequence[Recording]) -> list[Fault]:
        """Dump and announce faults.

        Args:
            faults: The new faults, oldest first.
            recordings: The pasts of the first few of them.

        Returns:
            The faults, with the paths of their dumps.
        """
        reported = list(faults)
        for index, recording in enumerate(recordings):
            reported[index] = self._with_dump(faults[index], recording)
        for fault in reported:
            self._faults_by_source[fault.source] += 1
            if fault.source not in self._first_by_source:
                self._first_by_source[fault.source] = fault
                self._warn(fault)
        return reported

    def commonest(self) -> str:
        """A sentence on the source with the most faults."""
        if not self._faults_by_source:
            return ""
        source, _ = self._faults_by_source.most_common(1)[0]
        first = self._first_by_source[source]
        return f"Most come from {source}; the first: {first}. {self.advice(first)}"

    def advice(self, fault: Fault) -> str:
        """A sentence on how to look into a fault."""
        if fault.dump is None:
            return f"It has no dump of its own: see guard.max_dumps, and {self.folder}."
        return f"To see how it arose: tenonlab replay {shlex.quote(str(fault.dump))}"

    def _warn(self, fault: Fault) -> None:
        if self._cfg.mode != "raise":  # There the error says it.
            logger.warning(
                f"{fault}. The episode is truncated and the run goes on; more faults from this "
                f"source are counted, not reported. {self.advice(fault)}"
            )

    def _with_dump(self, fault: Fault, recording: Recording) -> Fault:
        # A full disk must not turn a contained fault into the end of the run.
        try:
            if not self._has_room_for(fault):
                return fault
            self._dumps_by_source[fault.source] += 1
            path = self._free_path(fault)
            dump = Dump(
                fault=fault,
                config=dict(self._config),
                auto_reset=self._auto_reset,
                recording=recording,
            )
            dump.save(path)
        except OSError as error:
            logger.warning(f"Cannot write a fault's dump to {self.folder}: {error.strerror}.")
            return fault
        return replace(fault, dump=path)

    def _has_room_for(self, fault: Fault) -> bool:
        if self._dumps_by_source[fault.source] >= _DUMPS_PER_SOURCE:
            return False
        # The files are counted, so that the bound holds over a resumed run.
        return len(list(self.folder.glob(PATTERN))) < self._cfg.max_dumps

    def _free_path(self, fault: Fault) -> Path:
        path = self.folder / f"fault_step{fault.step}_env{fault.env}.npz"
        if path.exists():
            return path.with_stem(f"{path.stem}_{_random_suffix()}")
        return path


def _random_suffix() -> str:
    return uuid.uuid4().hex[:6]
