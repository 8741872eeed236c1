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


@wp.func_native(
    """
    #if defined(__SSE__) && !defined(__CUDA_ARCH__)
    unsigned mode = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(mode | 0x8040);  // flush to zero, and denormals are zero
    return mode;
    #else
    return 0;
    #endif
    """
)
def flush_subnormals() -> wp.uint32:
    """Have this thread take subnormal floats as zero, since x86 is very slow at them.

    Returns:
        What `restore_subnormals` needs.
    """


@wp.func_native(
    """
    #if defined(__SSE__) && !defined(__CUDA_ARCH__)
    __builtin_ia32_ldmxcsr(mode);
    #endif
    """
)
def restore_subnormals(mode: wp.uint32) -> None:
    """Undo `flush_subnormals`."""


@cache
def multiply_add_of(real: Any) -> wp.Function:
    """`multiply_add(a, b, c)` is `a * b + c`, in one instruction where the processor has it."""

    @wp.func_native("return a * b + c;")
    def multiply_add(a: real, b: real, c: real) -> real: ...

    return multiply_add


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
