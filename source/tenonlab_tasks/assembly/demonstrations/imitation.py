"""AutoMate's imitation reward: how closely the last positions follow a demonstration, and how far.

The demonstration point nearest the oldest position of the window starts a segment. The point at or
after it that is nearest the newest position ends it. Then, with positions in `length_scale`s,

    reward   = progress / (1 + mismatch)
    mismatch = SoftDTW divergence(window, segment) / max(their lengths)
    progress = newest + (1 - newest) max(0, newest - oldest) / 2

where `oldest` and `newest` are exp(-2 × way still to go / the longest demonstration) at the two
ends of the window.

The mismatch is about a mean squared distance, so it does not grow with the segment. Backing out is
matched with one point, and scores badly. The second term of the progress puts moving in above
waiting at the same place, yet is too small to pay for a retreat. Only resting seated earns 1.
"""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import KERNEL_OPTIONS, Launch, wp
from tenonlab.softdtw.checks import check_gamma
from tenonlab.softdtw.problem import Problem
from tenonlab.softdtw.solve import bind
from tenonlab_tasks.assembly.demonstrations import pose_match
from tenonlab_tasks.assembly.demonstrations.point_tree import PointTree, build_tree, nearest_point

wp.set_module_options(KERNEL_OPTIONS)

_ENVS_PER_THREAD = 256  # Fewer are done sooner than a thread wakes.


@wp.func
def _closeness(
    path: wp.array[wp.vec3], to_go: wp.array[float], nearest: int, position: wp.vec3, longest: float
) -> float:
    """1 at the end of the path, and less the longer the way there from `position`."""
    # The way leads through the next point, as the nearest may lie behind.
    ahead = wp.min(nearest + 1, path.shape[0] - 1)
    way = wp.length(position - path[ahead]) + to_go[ahead]
    return wp.exp(-2.0 * way / longest)


@wp.func
def _nearest_from(path: wp.array[wp.vec3], start: int, position: wp.vec3) -> int:
    """The index of the point nearest `position`, among those from `start` on."""
    nearest = int(start)
    best = wp.length_sq(position - path[start])
    for t in range(start + 1, path.shape[0]):
        distance = wp.length_sq(position - path[t])
        if distance < best:
            nearest = t
            best = distance
    return nearest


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
    segment_lengths: wp.array[wp.int64],
    longer_lengths: wp.array[float],
    progress: wp.array[float],
) -> None:
    """Find each env's segment and progress. The arguments from `segments` on are outputs."""
    env = first + stride * wp.tid()
    group = int(group_of_env[env])
    points = paths.shape[2]
    window = windows.shape[1]
    oldest = windows[env, 0]
    newest = windows[env, window - 1]

    found = nearest_point(tree, group, oldest)
    path = paths[group, found // points]
    path_to_go = to_go[group, found // points]
    start = found % points
    end = _nearest_from(path, start, newest)
    for t in range(start, end + 1):
        segments[env, t - start] = path[t]
    segment_lengths[env] = wp.int64(end - start + 1)
    longer_lengths[env] = float(wp.max(end - start + 1, window))

    before = _closeness(path, path_to_go, start, oldest, longest[group])
    now = _closeness(path, path_to_go, end, newest, longest[group])
    progress[env] = now + 0.5 * (1.0 - now) * wp.max(0.0, now - before)


class Imitation:
    """The reward of every env in one call, with no host sync.

    Args:
        paths: (G, K, T, 3): K demonstrations of each of G assemblies, in metres from the seated
            position, where they end. They decide the device. Points of six numbers are poses, whose
            angles have been turned into metres.
        group_of_env: (N,): each env's assembly.
        window: The number of positions compared.
        gamma: SoftDTW's smoothing, in units of `length_scale` squared. Above 0, the divergence
            takes two more passes.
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
        gamma = check_gamma(gamma)
        envs = len(group_of_env)
        threads = max(1, min(threads, envs // _ENVS_PER_THREAD))
        self._length_scale = length_scale

        with torch.inference_mode(False):  # The buffers are written in any mode.
            paths = (paths.detach().float() / length_scale).contiguous()
            steps = paths.diff(dim=2, append=paths[:, :, -1:]).norm(dim=3)
            to_go = steps.flip(2).cumsum(2).flip(2)
            longest = to_go.amax((1, 2)).clamp(min=1e-6)
            groups = group_of_env.to(paths.device, torch.int64, copy=True)
            windows = paths.new_zeros(envs, window, paths.shape[3])
            segments = paths.new_zeros(envs, *paths.shape[2:])
            lengths = torch.ones_like(groups)
            self._longer_lengths = paths.new_zeros(envs)
            self._progress = paths.new_zeros(envs)
        self._windows = windows

        tables = (paths, to_go, longest, groups, windows)
        self._match: Callable[[], None] = partial(self._match_poses, tables, segments, lengths)
        if paths.shape[3] == 3:
            arguments = [
                build_tree(paths.flatten(1, 2)),
                wp.from_torch(paths, wp.vec3),
                wp.from_torch(to_go),
                wp.from_torch(longest),
                wp.from_torch(groups),
                wp.from_torch(windows, wp.vec3),
                wp.from_torch(segments, wp.vec3),
                wp.from_torch(lengths),
                wp.from_torch(self._longer_lengths),
                wp.from_torch(self._progress),
            ]
            self._match = Launch(_match, envs, arguments, str(paths.device), threads)
        self._distance = bind((windows, segments), Problem(gamma, y_lengths=lengths), threads)
        self._self_distances = []  # With hard DTW they are 0.
        if gamma > 0:
            both_padded = Problem(gamma, x_lengths=lengths, y_lengths=lengths)
            self._self_distances = [
                bind((windows, windows), Problem(gamma), threads),
                bind((segments, segments), both_padded, threads),
            ]

    def __call__(self, recent: Tensor) -> Tensor:
        """The reward of each env.

        Args:
            recent: (N, window, 3) positions, oldest first, in metres in the frame of `paths`.

        Returns:
            (N,) from 0 to 1. A NaN stays in its own env, for the guard to find.
        """
        if recent.shape != self._windows.shape:
            raise ConfigError(
                f"recent must have the shape {tuple(self._windows.shape)}, "
                f"not {tuple(recent.shape)}."
            )
        torch.div(recent.detach(), self._length_scale, out=self._windows)
        self._match()
        divergence = self._distance()
        for self_distance in self._self_distances:
            divergence = divergence - self_distance() / 2
        mismatch = divergence.float().div_(self._longer_lengths).clamp_(min=0)
        return self._progress / mismatch.add_(1)

    def _match_poses(self, tables: tuple[Tensor, ...], segments: Tensor, lengths: Tensor) -> None:
        found = pose_match.match(*tables)
        for kept, new in zip((segments, lengths, self._progress), found, strict=True):
            kept.copy_(new)
        self._longer_lengths.copy_(lengths.clamp(min=self._windows.shape[1]))


def _check(paths: Tensor, group_of_env: Tensor, window: int, length_scale: float) -> None:
    if paths.ndim != 4 or paths.shape[3] not in (3, 6) or 0 in paths.shape:
        raise ConfigError(
            "paths must have the shape (assemblies, demonstrations, points, 3), "
            f"not {tuple(paths.shape)}."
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
