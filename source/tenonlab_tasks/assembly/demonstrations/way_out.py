"""Whether recorded paths are ways out of this socket: in metres, from the seat, and upwards."""

import numpy as np

from tenonlab_tasks.assembly.demonstrations.trajectory_file import CURE

_UNITS = {"millimetres": 0.001, "centimetres": 0.01, "inches": 0.0254}  # m
_AT_REST = 1e-4  # m
_OUT = 0.8  # of the disassembly distance. Other programs measure it a little differently.
_PLAY = 5e-3  # m that the fingertips may stray from the axis, at the seat
_LEAN = 0.25  # m more for each m of the disassembly distance
_LIFTS = 3  # disassembly distances: how high Isaac Lab lifts the plug
_CARRY = 0.3  # m that it may be carried besides


def fault_of(tool_paths: list[np.ndarray], depth: float, may_jam: bool) -> str | None:
    """What is wrong with the paths, and the cure; None if nothing is.

    Args:
        tool_paths: The fingertips' positions, (points, 3) each.
        depth: The assembly's disassembly distance, in m.
        may_jam: Whether the socket is in the plug's way, so that a path may stop short.
    """
    with np.errstate(over="ignore", invalid="ignore"):  # What overflows is too long.
        paths = [path - path[0] for path in tool_paths]
        reaches = np.array([np.linalg.norm(path, axis=1).max() for path in paths])
    max_reach = _LIFTS * depth + _CARRY
    too_long = ~(reaches <= max_reach)
    if too_long.any():
        return (
            f"{_which(too_long)} up to {reaches.max():.3g} m from the start, and the limit for "
            f"this part is {max_reach:.2f} m. {_units_cure(reaches[too_long], depth, max_reach)}"
        )

    faults = [_fault(path, depth, may_jam) for path in paths]
    first = next((fault for fault in faults if fault), None)
    if first is None:
        return None
    return f"{_which(np.array([fault == first for fault in faults]))} {first}"


def _which(is_bad: np.ndarray) -> str:
    if is_bad.sum() == 1:
        return f"path {is_bad.argmax()} goes"
    return f"{is_bad.sum()} of {len(is_bad)} paths, first path {is_bad.argmax()}, go"


def _units_cure(reaches: np.ndarray, depth: float, max_reach: float) -> str:
    possible = [
        f"{name} (multiply by {metres})"
        for name, metres in _UNITS.items()
        if reaches.min() * metres >= _OUT * depth and reaches.max() * metres <= max_reach
    ]
    if possible:
        return f"Give the positions in metres: they look like {' or '.join(possible)}."
    return "Give the positions in metres, and end each path near the socket."


def _fault(path: np.ndarray, depth: float, may_jam: bool) -> str | None:
    """Of one path that starts at zero, to follow "it goes"."""
    out = _OUT * depth
    play = _PLAY + _LEAN * depth
    if np.abs(path).max() < _AT_REST and not may_jam:
        return f"nowhere: the fingertips never move. {CURE}"

    backwards = path[::-1] - path[-1]
    ends_below = path[-1, 2] < -min(out / 2, _PLAY)
    if ends_below and _stray(backwards, out) <= play:
        return (
            "down into the socket, as if recorded backwards. A path starts assembled and leads "
            "out along +z: reverse the order of its points."
        )
    if _stray(path, out) > play:
        return (
            f"over {play * 1e3:.0f} mm aside before the plug is out of the socket, "
            f"{depth * 1e3:.1f} mm up, as if along another axis or for another part. "
            f"The way out is the robot's +z, whatever task.axis is. {CURE}"
        )
    if may_jam:
        return None
    if path[:, 2].max() < out:
        return (
            f"up by less than the {depth * 1e3:.1f} mm that free the plug, so it never leaves the "
            f"socket, as if cut short or for another part. {CURE}"
        )
    if path[-1, 2] < out / 2:
        return "out of the socket and down again. End each path while the plug is out."
    return None


def _stray(path: np.ndarray, height: float) -> float:
    """How far a path goes sideways or down until it first reaches `height`."""
    above = np.flatnonzero(path[:, 2] > height)
    if len(above):
        before, after = path[above[0] - 1 : above[0] + 1]
        share = (height - before[2]) / (after[2] - before[2])
        path = np.vstack([path[: above[0]], before + share * (after - before)])
    return float(max(np.linalg.norm(path[:, :2], axis=1).max(), -path[:, 2].min()))
