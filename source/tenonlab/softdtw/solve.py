"""SoftDTW without input checks, and so without a host sync: on the kernel where it runs, else in plain Torch."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from tenonlab.softdtw.diagonals import sweep_diagonals
from tenonlab.softdtw.problem import Inputs, Problem

_without_kernels: set[str] = set()
"""The device types on which the kernel has failed to compile or load."""


def _transformed(inputs: Inputs) -> bool:
    """Whether `torch.func` or forward-mode differentiation is at work. Neither sees into a kernel."""
    return torch._C._are_functorch_transforms_active() or any(
        unpack_dual(t).tangent is not None for t in inputs
    )


def _prepare(inputs: Inputs, problem: Problem, backward: bool, threads: int | None) -> Any:
    """A `Sweep`, or None where the Torch path has to serve."""
    kind = inputs[0].device.type
    if (
        kind not in ("cpu", "cuda")
        or kind in _without_kernels
        or len(inputs[0]) == 0
        or _transformed(inputs)
    ):
        return None
    try:
        from tenonlab.softdtw.sweep import Sweep, load

        kernel = load(inputs[0].dtype, inputs[0].device, problem.gamma > 0, backward)
    except Exception as error:  # Warp raises a bare Exception when a build fails.
        _without_kernels.add(kind)
        message = f"SoftDTW's kernel could not be compiled or loaded on {kind}, so a slower Torch path is used: {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return None
    return Sweep(kernel, inputs, problem, backward, threads or torch.get_num_threads())


class _Swept(torch.autograd.Function):
    """The kernel finds the gradients with the values, so the graph holds nothing larger than the inputs."""

    @staticmethod
    def forward(ctx: Any, sweep: Any, problem: Problem, *inputs: Tensor) -> Tensor:
        sweep()
        ctx.problem = problem
        ctx.save_for_backward(*inputs, *sweep.gradients)
        return sweep.values

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        saved, needed = ctx.saved_tensors, ctx.needs_input_grad[2:]
        inputs, gradients = saved[: len(needed)], saved[len(needed) :]
        if (
            torch.is_grad_enabled()
        ):  # create_graph=True: the gradients must be differentiable in turn.
            inputs = tuple(
                t.view_as(t) if t.requires_grad else t.detach().requires_grad_() for t in inputs
            )
            values = sweep_diagonals(inputs, ctx.problem)
            return None, None, *torch.autograd.grad(values, inputs, upstream, create_graph=True)
        scale = upstream.to(inputs[0].dtype).view(-1, 1, 1)
        return (
            None,
            None,
            *(
                scale * gradient if need else None
                for gradient, need in zip(gradients, needed, strict=True)
            ),
        )


def solve(inputs: Inputs, problem: Problem, threads: int | None = None) -> Tensor:
    """The value of each pair of float32 or float64 inputs, in float64 where the device has it."""
    if (
        torch.compiler.is_compiling()
    ):  # As a decorator, `disable` would import the compiler for everyone.
        return torch.compiler.disable(solve)(inputs, problem, threads)
    backward = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs)
    sweep = _prepare(inputs, problem, backward, threads)
    if sweep is None:
        return sweep_diagonals(inputs, problem)
    if backward:
        return _Swept.apply(sweep, problem, *inputs)
    sweep()
    return sweep.values


def bind(inputs: Inputs, problem: Problem, threads: int) -> Callable[[], Tensor]:
    """`solve`, set up once for contiguous buffers that are rewritten in place. Each result overwrites the last."""
    sweep = _prepare(inputs, problem, False, threads)

    def solve_again() -> Tensor:
        if sweep is None:
            return sweep_diagonals(inputs, problem)
        sweep()
        return sweep.values

    return solve_again
