"""The guard: it contains bad values, reports them, and leaves dumps that can be simulated again."""

from tenonlab.guard.faults import CapacityError, Fault, FaultError, FaultRateError

__all__ = ["CapacityError", "Fault", "FaultError", "FaultRateError"]
