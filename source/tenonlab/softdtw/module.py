"""The public class."""

from collections.abc import Callable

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

DistanceFunction = Callable[[Tensor, Tensor], Tensor]


class SoftDTW(torch.nn.Module):
    """Soft dynamic time warping (Cuturi and Blondel, 2017) between batches of sequences.

    For x (B, N, D) and y (B, M, D), each pair's value is R[N - 1, M - 1], where

        R[i, j]  = cost(x[i], y[j]) + min_γ(R[i-1, j-1], R[i-1, j], R[i, j-1])
        min_γ(a) = -γ log Σ exp(-a / γ)

    It runs on the inputs' device, and gradients reach both x and y.

    Args:
        gamma: The smoothing, in the cost's units. 0 is hard DTW, whose gradient follows one best
            path. It is an attribute too, which a schedule may set between calls.
        normalize: Give the divergence, sdtw(x, y) - (sdtw(x, x) + sdtw(y, y)) / 2, which is 0
            for x = y.
        bandwidth: Match x[i] with y[j] only where |i - j| <= bandwidth. None, or 0 or less, means
            no band. For a pair whose lengths differ by more, the band widens to that difference:
            the least that has a path. It is an attribute like `gamma`.
        dist_func: A function from x (B, N, D) and y (B, M, D) to costs (B, N, M). An infinite cost
            forbids that match. The default is the squared Euclidean distance.
        use_cuda: Ignored, so that a call written for Isaac Lab works.
        device: Ignored too.

    Raises:
        ConfigError: An option, or later an input, cannot be used. The message names it.

    Example:
        >>> x = torch.tensor([[[0.0], [1.0]]])
        >>> y = torch.tensor([[[0.0], [0.0], [2.0]]])
        >>> SoftDTW(gamma=0)(x, y)
        tensor([1.])
    """

    def __init__(
        self,
        *,
        gamma: float = 1.0,
        normalize: bool = False,
        bandwidth: float | None = None,
        dist_func: DistanceFunction | None = None,
        use_cuda: bool | None = None,
        device: torch.device | str | int | None = None,
    ) -> None:
        super().__init__()
        if dist_func is not None and not callable(dist_func):
            raise ConfigError(
                f"dist_func must be a function of x and y, or None, not {dist_func!r}."
            )
        band_radius(bandwidth)  # A bad one is refused now, not at the first call.
        self.gamma = check_gamma(gamma)
        self.normalize = normalize
        self.bandwidth = bandwidth
        self.dist_func = dist_func

    def extra_repr(self) -> str:
        return f"gamma={self.gamma}, normalize={self.normalize}, bandwidth={self.bandwidth}"

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """Compare each sequence of x with the same one of y.

        Args:
            x: (B, N, D) floating-point sequences.
            y: (B, M, D), on the same device. If either batch is of one, that sequence is compared
                with all the others.

        Returns:
            (B,) values in the cost's units, of the inputs' type.
        """
        return self.forward_with_lengths(x, y)

    def forward_with_lengths(
        self, x: Tensor, y: Tensor, y_lengths: Lengths = None, x_lengths: Lengths = None
    ) -> Tensor:
        """Compare padded sequences: `x[b, :x_lengths[b]]` with `y[b, :y_lengths[b]]`.

        The padding may hold anything, NaN included, and its gradient is zero.

        Args:
            x: (B, N, D), as for `forward`.
            y: (B, M, D).
            y_lengths: (B,) whole numbers from 1 to M, as a tensor or a list. None is all M.
                They are checked on the host, so a tensor on a GPU costs a sync.
            x_lengths: (B,) from 1 to N, likewise.

        Returns:
            (B,) values in the cost's units, of the inputs' type.
        """
        x, y = check_points(x, y, same_features=self.dist_func is None)
        x_lengths = check_lengths("x_lengths", x_lengths, x)
        y_lengths = check_lengths("y_lengths", y_lengths, y)
        values = self._solve(x, y, x_lengths, y_lengths)
        if self.normalize:
            x_with_itself = self._solve(x, x, x_lengths, x_lengths)
            y_with_itself = self._solve(y, y, y_lengths, y_lengths)
            values = values - (x_with_itself + y_with_itself) / 2
        return values.to(torch.promote_types(x.dtype, y.dtype))

    def alignment(
        self, x: Tensor, y: Tensor, y_lengths: Lengths = None, x_lengths: Lengths = None
    ) -> Tensor:
        """Tell which points are matched. `normalize` does not change it.

        Args:
            x: (B, N, D), as for `forward`.
            y: (B, M, D).
            y_lengths: (B,) or None, as for `forward_with_lengths`.
            x_lengths: (B,) or None.

        Returns:
            (B, N, M): the probability that x[i] is matched with y[j], and 0 in the padding. With a
            `gamma` of 0, ones mark the best path. It has no gradient.
        """
        x, y = check_points(x, y, same_features=self.dist_func is None)
        x_lengths = check_lengths("x_lengths", x_lengths, x)
        y_lengths = check_lengths("y_lengths", y_lengths, y)
        with torch.no_grad():
            cost = _cost(self.dist_func or _squared_distances, x, y, x_lengths, y_lengths)
        # The alignment is the value's gradient by the cost. Autograd needs copies of the tensors
        # that were made in inference mode.
        with torch.inference_mode(False), torch.enable_grad():
            cost = cost.detach().clone().requires_grad_()
            values = solve((cost,), self._problem(_copy(x_lengths), _copy(y_lengths)))
            (matches,) = torch.autograd.grad(values.sum(), cost)
        return matches.to(torch.promote_types(x.dtype, y.dtype))

    def _problem(self, x_lengths: Tensor | None, y_lengths: Tensor | None) -> Problem:
        # Read at each call, so that a schedule can set `gamma` or `bandwidth`.
        return Problem(check_gamma(self.gamma), band_radius(self.bandwidth), x_lengths, y_lengths)

    def _solve(
        self, x: Tensor, y: Tensor, x_lengths: Tensor | None, y_lengths: Tensor | None
    ) -> Tensor:
        if self.dist_func is None:
            inputs = _promoted(x, y)
        else:
            inputs = (_cost(self.dist_func, x, y, x_lengths, y_lengths),)
        return solve(inputs, self._problem(x_lengths, y_lengths))


def _cost(
    dist_func: DistanceFunction,
    x: Tensor,
    y: Tensor,
    x_lengths: Tensor | None,
    y_lengths: Tensor | None,
) -> Tensor:
    returned = dist_func(_repeat_last(x, x_lengths), _repeat_last(y, y_lengths))
    (cost,) = _promoted(check_cost(returned, x, y))
    return cost


def _copy(lengths: Tensor | None) -> Tensor | None:
    return None if lengths is None else lengths.clone()


def _promoted(*tensors: Tensor) -> Inputs:
    """All in float64 if any is, else in float32."""
    any_double = any(tensor.dtype == torch.float64 for tensor in tensors)
    dtype = torch.float64 if any_double else torch.float32
    return tuple(tensor.to(dtype) for tensor in tensors)


def _repeat_last(points: Tensor, lengths: Tensor | None) -> Tensor:
    """Pad with the last real point. Zeros are outside some distances' domain, such as cosine's."""
    if lengths is None:
        return points
    steps = torch.arange(points.shape[1], device=points.device)
    index = torch.minimum(steps, lengths[:, None] - 1)
    return points.take_along_dim(index[..., None], 1)


def _squared_distances(x: Tensor, y: Tensor) -> Tensor:
    x, y = _promoted(x, y)
    return torch.cdist(x, y, compute_mode="donot_use_mm_for_euclid_dist").square()
