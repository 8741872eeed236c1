"""Which stretch of a demonstration a window of poses is matched with.

It is the rule of `imitation.py`'s kernel, for points of any size. There are few paths, so every
point is tried.
"""

import torch
from torch import Tensor


def match(
    paths: Tensor, to_go: Tensor, longest: Tensor, groups: Tensor, windows: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Each env's segment (N, T, D), whose rest is padding; its length (N,); and the progress (N,).

    Args:
        paths: (G, K, T, D).
        to_go: (G, K, T): the way from each point to its path's end.
        longest: (G,): that of each group's longest path.
        groups: (N,): each env's group.
        windows: (N, W, D), oldest first.
    """
    num_points = paths.shape[2]
    oldest = windows[:, 0]
    newest = windows[:, -1]
    own = paths[groups] if len(paths) > 1 else paths
    found = (own - oldest[:, None, None]).square_().sum(3).flatten(1).argmin(1)
    path = paths[groups, found // num_points]
    path_to_go = to_go[groups, found // num_points]
    start = found % num_points

    indices = torch.arange(num_points, device=paths.device)
    distances = (path - newest.unsqueeze(1)).square_().sum(2)
    end = distances.masked_fill_(indices < start.unsqueeze(1), torch.inf).argmin(1)
    envs = torch.arange(len(path), device=paths.device)
    segments = path[envs.unsqueeze(1), (start.unsqueeze(1) + indices).clamp_(max=num_points - 1)]

    def closeness(nearest: Tensor, point: Tensor) -> Tensor:
        ahead = (nearest + 1).clamp(max=num_points - 1)
        way = (point - path[envs, ahead]).norm(dim=1) + path_to_go[envs, ahead]
        return (-2 * way / longest[groups]).exp()

    now = closeness(end, newest)
    gain = (now - closeness(start, oldest)).clamp(min=0.0)
    return segments, end - start + 1, now + 0.5 * (1 - now) * gain
