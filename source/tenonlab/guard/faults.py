"""What the guard finds, and the errors that stop a run."""

import math
from dataclasses import dataclass
from pathlib import Path

from tenonlab.base.errors import TenonError


@dataclass(frozen=True, kw_only=True)
class Fault:
    """The first bad value of an episode."""

    env: int
    step: int
    """`env.common_step_counter` after the step that met the value."""
    source: str
    """A term's config key, `action.TERM`, `sensor.NAME` or `sim.FIELD`."""
    index: int | None
    """The entry within the source. This and `value` are None if only the engine saw the value."""
    value: float | None
    dump: Path | None = None
    """The file that reproduces the fault, if one was written."""

    def __str__(self) -> str:
        if self.value is None:
            what = f"{self.source} diverged"
        else:
            what = describe_value(self.source, self.index, self.value)
        return f"{what} in env {self.env} at step {self.step}"


def describe_value(source: str, index: int | None, value: float) -> str:
    """Such as "sim.qvel[7] is NaN"."""
    text = "NaN" if math.isnan(value) else f"{value:.4g}"
    return f"{source}[{index}] is {text}"


class FaultError(TenonError, RuntimeError):
    """A fault under `guard.mode=raise`."""

    def __init__(self, message: str, fault: Fault | None = None) -> None:
        super().__init__(message)
        self.fault = fault


class FaultRateError(TenonError, RuntimeError):
    """More faults than `guard.max_fault_rate` allows."""


class CapacityError(TenonError, RuntimeError):
    """The engine ran out of room, and dropped contacts or constraints."""
