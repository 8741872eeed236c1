"""Soft dynamic time warping: batched, differentiable, on the input's device.

`module` is the public class, and `checks` its input errors. `solve` picks between the Warp kernel (`sweep` launches
`kernel`, which is built on `soft_min` and `native`) and the plain Torch `diagonals`.
"""

from tenonlab.softdtw.module import SoftDTW

__all__ = ["SoftDTW"]
