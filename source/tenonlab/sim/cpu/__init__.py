"""The CPU backend: MuJoCo's C engine on a thread pool."""

from tenonlab.sim.cpu.backend import CpuBackend

__all__ = ["CpuBackend"]
