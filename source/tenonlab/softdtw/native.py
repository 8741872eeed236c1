"""What the kernel needs and Warp's language lacks."""

from functools import cache
from typing import Any

from tenonlab.base.kernels import wp


@wp.func_native("WP_TILE_SYNC();")
def barrier() -> None:
    """Wait for the other threads of the block. On the CPU, a block is one thread."""


@wp.func_native("return WP_TILE_THREAD_IDX;")
def thread() -> int:  # type: ignore[empty-body]
    """This thread's place in its block. On the CPU it is the constant 0, as SIMD loops need."""


@cache
def slab_of(dtype: Any) -> wp.Function:
    """`slab(array, index)` is `array[index]` of a contiguous array, even one of over 2 GB."""

    @wp.func_native(
        "return {a.data + size_t(index) * a.shape[1] * a.shape[2], a.shape[1], a.shape[2]};"
    )
    def slab(a: wp.array3d[dtype], index: int) -> wp.array2d[dtype]: ...

    return slab


@cache
def span_of(dtype: Any) -> wp.Function:
    """`span(array, row, start)` is `array[row, start:]` of a contiguous array.

    A slice carries its stride as a variable. Here it is a constant, which lets the compiler use
    SIMD instructions.
    """

    @wp.func_native("return {a.data + size_t(row) * a.shape[1] + start, a.shape[1] - start};")
    def span(a: wp.array2d[dtype], row: int, start: int) -> wp.array[dtype]: ...

    return span


slab_int = slab_of(wp.int32)
slab64 = slab_of(wp.float64)
span_int = span_of(wp.int32)
span64 = span_of(wp.float64)
