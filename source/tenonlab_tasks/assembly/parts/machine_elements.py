"""Threads and gears for the built-in assemblies, in millimetres."""

import numpy as np
from manifold3d import CrossSection, Manifold, Mesh64

_THREAD_SIDES = 64
_PRESSURE_ANGLE = np.radians(20.0)
_FLANK_POINTS = 6


def threaded_rod(diameter: float, pitch: float, bottom: float, top: float) -> Manifold:
    """A rod with the basic profile of ISO 68-1, whose crest crosses +x just above z = 0.

    Args:
        diameter: The major one.
        pitch: Of its one right-hand thread.
        bottom: The height of its lower end.
        top: That of its upper end.
    """
    major = diameter / 2
    minor = major - 5 / 8 * np.sqrt(3) / 2 * pitch
    # The corners of the profile, up one pitch: a crest, a flank, a root and a flank.
    rises = np.array([0, 2, 7, 11]) / 16
    radii = np.array([major, major, minor, minor])

    # The corners run along helices, which begin and end a turn beyond the rod and are then cut off.
    first_turn = int(np.floor(bottom / pitch)) - 2
    num_turns = int(np.ceil(top / pitch)) + 1 - first_turn
    turns = first_turn + np.arange(num_turns * _THREAD_SIDES + 1)[:, None] / _THREAD_SIDES
    around = radii * np.exp(2j * np.pi * turns)
    points = np.stack([around.real, around.imag, (turns + rises) * pitch], axis=2)

    index = np.arange(around.size).reshape(around.shape)
    # Above a turn's last corner lies the next turn's first.
    grid = np.column_stack([index[:-_THREAD_SIDES], index[_THREAD_SIDES:, 0]])
    a, b, c, d = (q.ravel() for q in (grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]))
    faces = [np.column_stack([a, b, c]), np.column_stack([a, c, d])]
    lower_rim = [*index[: _THREAD_SIDES + 1, 0], *index[0, :0:-1]]
    upper_rim = [*grid[: -_THREAD_SIDES - 2 : -1, -1], *grid[-1, 1:-1]]
    ends = [(0, 0, first_turn * pitch), (0, 0, (first_turn + num_turns + 1) * pitch)]
    for centre, rim in enumerate((lower_rim, upper_rim), start=index.size):
        faces.append(np.column_stack([np.roll(rim, -1), rim, np.full(len(rim), centre)]))
    mesh = Mesh64(np.vstack([points.reshape(-1, 3), ends]), np.vstack(faces).astype(np.uint64))
    return Manifold(mesh).trim_by_plane((0, 0, 1), bottom).trim_by_plane((0, 0, -1), -top)


def spur_gear(teeth: int, module: float, backlash: float) -> CrossSection:
    """The outline of an involute gear with a tooth along +x.

    Args:
        teeth: How many it has.
        module: The pitch circle's diameter for each tooth.
        backlash: How much thinner than half the circular pitch a tooth is.
    """
    pitch_radius = teeth * module / 2
    base_radius = pitch_radius * np.cos(_PRESSURE_ANGLE)
    root_radius = pitch_radius - 1.25 * module
    on_flank = np.linspace(max(base_radius, root_radius), pitch_radius + module, _FLANK_POINTS)
    radii = np.unique(np.append(root_radius, on_flank))

    pressure = np.arccos(np.minimum(base_radius / radii, 1.0))
    at_pitch_circle = (np.pi * module / 2 - backlash) / (2 * pitch_radius)
    half_angle = at_pitch_circle + _involute(_PRESSURE_ANGLE) - _involute(pressure)
    flank = radii * np.exp(-1j * half_angle)
    tooth = np.append(flank, flank[::-1].conj())
    outline = np.outer(np.exp(2j * np.pi * np.arange(teeth) / teeth), tooth).ravel()
    return CrossSection([np.column_stack([outline.real, outline.imag])])


def _involute(angle: np.ndarray) -> np.ndarray:
    return np.tan(angle) - angle
