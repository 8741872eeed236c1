"""Soft dynamic time warping: batched, differentiable, on the input's device.

`module` is the public class, and `checks` its input errors. `solve` picks one of two solvers:

- `diagonals`, in plain Torch.
- The Warp `kernel`, which `sweep` launches. It is made of `recursion` and `costs`, on the scratch
  arrays that `layout` describes.
"""

from tenonlab.softdtw.module import SoftDTW

__all__ = ["SoftDTW"]
