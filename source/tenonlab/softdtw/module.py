"""The public class."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.softdtw.checks import (
    Lengths,
    band_radius,
    check_cost,
    check_gamma,
    check_lengths,
    check_points,
)
from tenonlab.softdtw.problem import Inputs, Problem
from tenonlab.softdtw.solve import solve


class SoftDTW(torch.nn.Module):
    """Soft dynamic time warping (Cuturi and Blondel, 2017) between x (B, N, D) and y (B, M, D), giving (B,).

        R[i, j] = cost(x[i], y[j]) + min_γ(R[i-1, j-1], R[i-1, j], R[i, j-1]),    min_γ(a) = -γ log Σ exp(-a / γ)

    Args:
        gamma: The smoothing, in the cost's units. 0 is hard DTW, whose gradient follows one best path.
        normalize: Give the divergence, sdtw(x, y) - (sdtw(x, x) + sdtw(y, y)) / 2, which is 0 for x = y.
        bandwidth: Match x[i] with y[j] only where |i - j| <= bandwidth. None, or 0 or less, means no band.
            For a pair whose lengths differ by more, the band widens to that difference: the least that has a path.
        dist_func: `(x, y) -> (B, N, M)` costs. The default is the squared Euclidean distance.
        use_cuda: Ignored, as in Isaac Lab: the inputs decide the device.
        device: Ignored too.
    """

    def __init__(
        self,
        *,
        gamma: float = 1.0,
        normalize: bool = False,
        bandwidth: float | None = None,
        dist_func: Callable[[Tensor, Tensor], Tensor] | None = None,
        use_cuda: Any = None,
        device: Any = None,
    ) -> None:
        super().__init__()
        if dist_func is not None and not callable(dist_func):
            raise ConfigError(
                f"dist_func must be a function of x and y, or None, not {dist_func!r}."
            )
        band_radius(bandwidth)
        self.gamma = check_gamma(gamma)
        self.normalize = normalize
        self.bandwidth = bandwidth
        self.dist_func = dist_func

    def extra_repr(self) -> str:
        return f"gamma={self.gamma}, normalize={self.normalize}, bandwidth={self.bandwidth}"

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """The value of each pair."""
        return self.forward_with_lengths(x, y)

    def forward_with_lengths(
        self, x: Tensor, y: Tensor, y_lengths: Lengths = None, x_lengths: Lengths = None
    ) -> Tensor:
        """The value of each pair `x[b, :x_lengths[b]]`, `y[b, :y_lengths[b]]`. The padding may hold anything."""
        x, y, x_lengths, y_lengths = self._check(x, y, x_lengths, y_lengths)
        values = self._solve(x, y, x_lengths, y_lengths)
        if self.normalize:
            values = (
                values
                - (
                    self._solve(x, x, x_lengths, x_lengths)
                    + self._solve(y, y, y_lengths, y_lengths)
                )
                / 2
            )
        return values.to(torch.promote_types(x.dtype, y.dtype))

    def alignment(
        self, x: Tensor, y: Tensor, y_lengths: Lengths = None, x_lengths: Lengths = None
    ) -> Tensor:
        """(B, N, M): the probability that x[i] is matched with y[j], or for γ = 0 the best path. No gradient."""
        x, y, x_lengths, y_lengths = self._check(x, y, x_lengths, y_lengths)
        with torch.no_grad():
            cost = _cost(self.dist_func or _squared_distances, x, y, x_lengths, y_lengths)
        # The alignment is the value's gradient by the cost. Tensors made in inference mode must be copied for autograd.
        with torch.inference_mode(False), torch.enable_grad():
            cost = cost.detach().clone().requires_grad_()
            problem = self._problem(
                *(
                    None if lengths is None else lengths.clone()
                    for lengths in (x_lengths, y_lengths)
                )
            )
            (matches,) = torch.autograd.grad(solve((cost,), problem).sum(), cost)
        return matches.to(torch.promote_types(x.dtype, y.dtype))

    def _check(
        self, x: Tensor, y: Tensor, x_lengths: Lengths, y_lengths: Lengths
    ) -> tuple[Tensor, Tensor, Tensor | None, Tensor | None]:
        x, y = check_points(x, y, same_features=self.dist_func is None)
        return (
            x,
            y,
            check_lengths("x_lengths", x_lengths, x),
            check_lengths("y_lengths", y_lengths, y),
        )

    def _problem(self, x_lengths: Tensor | None, y_lengths: Tensor | None) -> Problem:
        # Read at each call, so that a schedule can set `gamma` or `bandwidth`.
        return Problem(check_gamma(self.gamma), band_radius(self.bandwidth), x_lengths, y_lengths)

    def _solve(
        self, x: Tensor, y: Tensor, x_lengths: Tensor | None, y_lengths: Tensor | None
    ) -> Tensor:
        inputs = (
            _promoted(x, y)
            if self.dist_func is None
            else (_cost(self.dist_func, x, y, x_lengths, y_lengths),)
        )
        return solve(inputs, self._problem(x_lengths, y_lengths))


def _cost(
    dist_func: Any, x: Tensor, y: Tensor, x_lengths: Tensor | None, y_lengths: Tensor | None
) -> Tensor:
    cost = dist_func(_repeat_last(x, x_lengths), _repeat_last(y, y_lengths))
    return _promoted(check_cost(cost, x, y))[0]


def _promoted(*tensors: Tensor) -> Inputs:
    """All in float64 if any is, else in float32."""
    dtype = (
        torch.float64 if any(tensor.dtype == torch.float64 for tensor in tensors) else torch.float32
    )
    return tuple(tensor.to(dtype) for tensor in tensors)


def _repeat_last(points: Tensor, lengths: Tensor | None) -> Tensor:
    """Pad with the last real point: zeros could be outside a distance's domain, as they are for the cosine."""
    if lengths is None:
        return points
    index = torch.minimum(torch.arange(points.shape[1], device=points.device), lengths[:, None] - 1)
    return points.take_along_dim(index[..., None], 1)


def _squared_distances(x: Tensor, y: Tensor) -> Tensor:
    x, y = _promoted(x, y)
    return torch.cdist(x, y, compute_mode="donot_use_mm_for_euclid_dist").square()
