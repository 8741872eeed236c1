"""The GPU backend: MuJoCo Warp, on a CUDA device or on Warp's CPU device."""

from tenonlab.sim.warp.backend import WarpBackend

__all__ = ["WarpBackend"]
