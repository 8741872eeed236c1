"""The guard: it contains bad values, reports them, and leaves dumps that reproduce them."""

from tenonlab.guard.faults import CapacityError, Fault, FaultError, FaultRateError

__all__ = ["CapacityError", "Fault", "FaultError", "FaultRateError"]
