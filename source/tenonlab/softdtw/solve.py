"""SoftDTW without input checks, and so without a host sync: by the kernel, or in plain Torch."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from tenonlab.softdtw.diagonals import sweep_diagonals
from tenonlab.softdtw.problem import Inputs, Problem

if TYPE_CHECKING:
    from tenonlab.softdtw.sweep import Sweep

_without_kernels: set[str] = set()
"""The device types on which the kernel has failed to compile or load."""


def solve(inputs: Inputs, problem: Problem, threads: int | None = None) -> Tensor:
    """(B,): the value of each pair of float32 or float64 inputs, in float64 if the device can."""
    # As a decorator, `disable` would import the compiler for everyone.
    if torch.compiler.is_compiling():
        return torch.compiler.disable(solve)(inputs, problem, threads)
    backward = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs)
    sweep = _prepare(inputs, problem, backward, threads)
    if sweep is None:
        return sweep_diagonals(inputs, problem)
    if backward:
        return _SweepWithGradients.apply(sweep, problem, *inputs)
    return sweep()


def bind(inputs: Inputs, problem: Problem, threads: int) -> Callable[[], Tensor]:
    """`solve`, set up once for contiguous buffers that are rewritten in place.

    Each result overwrites the last.
    """
    sweep = _prepare(inputs, problem, backward=False, threads=threads)
    if sweep is None:
        return partial(sweep_diagonals, inputs, problem)
    return sweep


def _prepare(
    inputs: Inputs, problem: Problem, backward: bool, threads: int | None
) -> "Sweep | None":
    """The kernel's launch, or None where the Torch path has to serve."""
    first = inputs[0]
    kind = first.device.type
    if kind not in ("cpu", "cuda") or kind in _without_kernels:
        return None
    if len(first) == 0 or _transformed(inputs):
        return None
    try:
        from tenonlab.softdtw.sweep import Sweep, compiled

        kernel = compiled(first.dtype, first.device, problem.gamma > 0, backward)
    except Exception as error:  # Warp raises a bare Exception when a build fails.
        _without_kernels.add(kind)
        message = (
            f"SoftDTW's kernel could not be compiled or loaded on {kind}, "
            f"so a slower Torch path is used: {error}"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return None
    return Sweep(kernel, inputs, problem, backward, threads or torch.get_num_threads())


def _transformed(inputs: Inputs) -> bool:
    """Whether `torch.func` or forward mode is at work. Neither sees into a kernel."""
    if torch._C._are_functorch_transforms_active():
        return True
    return any(unpack_dual(tensor).tangent is not None for tensor in inputs)


class _SweepWithGradients(torch.autograd.Function):
    """The kernel finds the gradients with the values, so the graph holds no (N, M) matrix."""

    @staticmethod
    def forward(ctx: Any, sweep: "Sweep", problem: Problem, *inputs: Tensor) -> Tensor:
        values = sweep()
        ctx.problem = problem
        ctx.save_for_backward(*inputs, *sweep.gradients)
        return values

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        needed = ctx.needs_input_grad[2:]
        saved = ctx.saved_tensors
        inputs = saved[: len(needed)]
        gradients = saved[len(needed) :]
        if torch.is_grad_enabled():  # create_graph=True
            return None, None, *_differentiable_gradients(inputs, ctx.problem, upstream)

        scale = upstream.to(inputs[0].dtype).view(-1, 1, 1)
        scaled = []
        for gradient, is_needed in zip(gradients, needed, strict=True):
            scaled.append(scale * gradient if is_needed else None)
        return None, None, *scaled


def _differentiable_gradients(inputs: Inputs, problem: Problem, upstream: Tensor) -> Inputs:
    """The gradients by the Torch path, which can be differentiated in turn."""
    # Each input gets a node of its own, since x and y may be one tensor.
    distinct = []
    for tensor in inputs:
        if tensor.requires_grad:
            distinct.append(tensor.view_as(tensor))
        else:
            distinct.append(tensor.detach().requires_grad_())
    values = sweep_diagonals(tuple(distinct), problem)
    return torch.autograd.grad(values, distinct, upstream, create_graph=True)
