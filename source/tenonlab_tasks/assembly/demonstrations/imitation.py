"""AutoMate's imitation reward: how closely the last few positions follow a demonstration, and how far along it.

The demonstration point nearest the oldest position starts a segment, and the point at or after it that is nearest the
newest position ends it. Then

    reward   = progress / (1 + mismatch)
    mismatch = SoftDTW divergence(window, segment) / max(their lengths), with positions in units of `length_scale`
    progress = newest + (1 - newest) max(0, newest - oldest) / 2

where `oldest` and `newest` are exp(-2 × way still to go / the longest demonstration) at the two ends of the window.
The mismatch is about a mean squared distance, so it does not grow with the segment. Backing out is matched with one
point, and scores badly. The second term of the progress puts moving in above waiting at the same place, yet is
too small to pay for a retreat. Only resting seated earns 1.
"""

import math

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import Launch, wp
from tenonlab.softdtw.checks import check_gamma
from tenonlab.softdtw.problem import Problem
from tenonlab.softdtw.solve import bind
from tenonlab_tasks.assembly.demonstrations.point_tree import PointTree, build_tree, nearest_point

wp.set_module_options({"enable_backward": False})

_ENVS_PER_THREAD = 256  # Fewer are done sooner than a thread wakes.


@wp.func
def _closeness(
    path: wp.array[wp.vec3], to_go: wp.array[float], nearest: int, position: wp.vec3, longest: float
) -> float:
    # The way leads through the next point, as the nearest may lie behind.
    ahead = wp.min(nearest + 1, path.shape[0] - 1)
    return wp.exp(-2.0 * (wp.length(position - path[ahead]) + to_go[ahead]) / longest)


@wp.kernel
def _match(
    first: int,
    stride: int,
    tree: PointTree,
    paths: wp.array3d[wp.vec3],
    to_go: wp.array3d[float],
    longest: wp.array[float],
    group_of_env: wp.array[wp.int64],
    windows: wp.array2d[wp.vec3],
    segments: wp.array2d[wp.vec3],
    lengths: wp.array[wp.int64],
    matches: wp.array[float],
    progress: wp.array[float],
) -> None:
    env = first + stride * wp.tid()
    group, points, window = int(group_of_env[env]), paths.shape[2], windows.shape[1]
    oldest, newest = windows[env, 0], windows[env, window - 1]
    found = nearest_point(tree, group, oldest)
    path, way, start = paths[group, found // points], to_go[group, found // points], found % points
    end, best = int(start), wp.length_sq(newest - path[start])
    for t in range(start + 1, points):
        distance = wp.length_sq(newest - path[t])
        if distance < best:
            end = t
            best = distance
    for t in range(start, end + 1):
        segments[env, t - start] = path[t]
    lengths[env] = wp.int64(end - start + 1)
    matches[env] = float(wp.max(end - start + 1, window))
    before, now = (
        _closeness(path, way, start, oldest, longest[group]),
        _closeness(path, way, end, newest, longest[group]),
    )
    progress[env] = now + 0.5 * (1.0 - now) * wp.max(0.0, now - before)


class Imitation:
    """The reward of every env in one call, with no host sync.

    Args:
        paths: (G, K, T, 3): K demonstrations of each of G assemblies, in metres from the seated position, where
            they end. They decide the device.
        group_of_env: (N,): each env's assembly.
        window: The number of positions compared.
        gamma: SoftDTW's smoothing, in units of `length_scale` squared. Above 0, the divergence takes two more passes.
        length_scale: The distance from the demonstration, in metres, that halves the reward.
        threads: The most CPU threads to use.
    """

    def __init__(
        self,
        paths: Tensor,
        group_of_env: Tensor,
        *,
        window: int = 10,
        gamma: float = 0.0,
        length_scale: float = 0.01,
        threads: int = 1,
    ) -> None:
        _check(paths, group_of_env, window, length_scale)
        gamma, envs, self._length_scale = check_gamma(gamma), len(group_of_env), length_scale
        threads = max(1, min(threads, envs // _ENVS_PER_THREAD))
        with torch.inference_mode(False):  # The buffers are written in any mode.
            paths = (paths.detach().float() / length_scale).contiguous()
            steps = paths.diff(dim=2, append=paths[:, :, -1:]).norm(dim=3)
            to_go = steps.flip(2).cumsum(2).flip(2)
            longest = to_go.amax((1, 2)).clamp(min=1e-6)
            groups = group_of_env.to(paths.device, torch.int64, copy=True)
            self._windows = paths.new_zeros(envs, window, 3)
            segments, lengths = paths.new_zeros(envs, paths.shape[2], 3), torch.ones_like(groups)
            self._matches, self._progress = paths.new_zeros(envs), paths.new_zeros(envs)

        tensors = (
            paths,
            to_go,
            longest,
            groups,
            self._windows,
            segments,
            lengths,
            self._matches,
            self._progress,
        )
        types = (wp.vec3, None, None, None, wp.vec3, wp.vec3, None, None, None)
        arguments = [build_tree(paths.flatten(1, 2)), *map(wp.from_torch, tensors, types)]
        self._match = Launch(_match, envs, arguments, str(paths.device), threads)
        self._distance = bind((self._windows, segments), Problem(gamma, y_lengths=lengths), threads)
        self._biases = []
        if gamma > 0:
            self._biases.append(bind((self._windows, self._windows), Problem(gamma), threads))
            self._biases.append(
                bind((segments, segments), Problem(gamma, None, lengths, lengths), threads)
            )

    def __call__(self, recent: Tensor) -> Tensor:
        """(N,) in [0, 1], for `recent` (N, window, 3), oldest first. A NaN stays in its env, for the guard to find."""
        if recent.shape != self._windows.shape:
            raise ConfigError(
                f"recent must have the shape {tuple(self._windows.shape)}, not {tuple(recent.shape)}."
            )
        torch.div(recent.detach(), self._length_scale, out=self._windows)
        self._match()
        divergence = self._distance()
        for bias in self._biases:
            divergence = divergence - bias() / 2
        return self._progress / divergence.float().div_(self._matches).clamp_(min=0).add_(1)


def _check(paths: Tensor, group_of_env: Tensor, window: int, length_scale: float) -> None:
    if paths.ndim != 4 or paths.shape[3] != 3 or 0 in paths.shape:
        raise ConfigError(
            f"paths must have the shape (assemblies, demonstrations, points, 3), not {tuple(paths.shape)}."
        )
    if not paths.isfinite().all():
        raise ConfigError("paths holds NaN or infinity. Record the demonstrations again.")
    if group_of_env.ndim != 1 or group_of_env.is_floating_point():
        raise ConfigError("group_of_env must hold one integer an env.")
    if ((group_of_env < 0) | (group_of_env >= len(paths))).any():
        raise ConfigError(
            f"group_of_env must lie from 0 to {len(paths) - 1}, the assemblies that paths holds."
        )
    if not isinstance(window, int) or window < 1:
        raise ConfigError(f"window must be a whole number of positions, 1 or more, not {window!r}.")
    if not 0 < length_scale < math.inf:
        raise ConfigError(f"length_scale must be a positive number of metres, not {length_scale}.")
