"""Finding a plug's `Route` in its configuration space.

On the map of heights and yaws, the free poses of a thread are a slanting stripe, and those of a
bayonet an L. Both lead from the seat to a yaw at which the plug can be lifted straight off.
"""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from tenonlab_tasks.assembly.parts.fit import SEAT_OVERLAP
from tenonlab_tasks.assembly.parts.polar import RAY_ANGLE, RAYS, Overlap
from tenonlab_tasks.assembly.parts.route import Route, seated_heights

_MAX_STARTS = 6
_SPECTRUM_SIZE = 2**16
_GRAZE = 0.03  # of a thread's greatest overlap at the seat's height: the error of facets
_ENTRY_AHEAD = 0.3  # pitches before the thread catches, which is well clear of its last start too
_ENGAGEMENT = 0.25  # pitches past the catch, from which a nut cannot slip off sideways

_LUG_GRAZE = 0.005  # of a bayonet's greatest overlap at the seat's height
_LEAST_LOCK = 5  # rays. A plug that a smaller turn frees is merely askew in its files.
_MAX_PUSH = 6e-3  # m past the seat, as into a J-slot
_ALIKE = 0.1  # of the greatest overlap: yaws whose maps differ by less fit alike
_MAX_LUGS = 12


class Helix(NamedTuple):
    lead: float  # m of rise in an anticlockwise turn
    starts: int

    @property
    def pitch(self) -> float:
        return abs(self.lead) / self.starts


def find(overlap: Overlap) -> Route | None:
    """The route of a thread or else of a bayonet; None if the plug is held by neither."""
    helix = find_helix(overlap)
    return (None if helix is None else along_thread(overlap, helix)) or through_bayonet(overlap)


def find_helix(overlap: Overlap) -> Helix | None:
    """The strongest slanting pattern in the overlap, if it repeats. Its pitch is rounded."""
    by_yaw = fft.rfft(overlap.volume, axis=1)[:, 1 : _MAX_STARTS + 1]
    strength = np.abs(fft.fft(by_yaw, _SPECTRUM_SIZE, axis=0))
    peak, harmonic = np.unravel_index(strength.argmax(), strength.shape)
    crests_per_metre = -fft.fftfreq(_SPECTRUM_SIZE, overlap.step)[peak]
    if abs(crests_per_metre) * np.ptp(overlap.heights) < 1:
        return None
    starts = int(harmonic) + 1
    return Helix(starts * float(f"{1 / crests_per_metre:.3g}"), starts)


def along_thread(overlap: Overlap, helix: Helix) -> Route | None:
    """The route along a helix; None if that does not free the plug, or nothing holds it."""
    seat = overlap.row(0.0)
    graze = _GRAZE * overlap.volume[seat].max()
    free_at_seat = overlap.volume[seat] <= overlap.volume[seat].min() + graze / 30
    if free_at_seat.all():
        return None
    # Parts that were mated by their faces have their threads out of phase, so any yaw may be it.
    nearest = min(np.flatnonzero(free_at_seat).tolist(), key=lambda ray: min(ray, RAYS - ray))
    first, last = _run(free_at_seat, nearest if nearest <= RAYS // 2 else nearest - RAYS)
    seat_yaw = (first + last) / 2 * RAY_ANGLE
    per_metre = 2 * np.pi / helix.lead
    pressed_yaw = (last if helix.lead > 0 else first) * RAY_ANGLE

    rays = np.round((seat_yaw + per_metre * overlap.heights) / RAY_ANGLE).astype(int)
    # Over many turns a rounded pitch drifts, so the neighbouring yaws may do.
    drift = 3 + int(0.004 * np.ptp(rays[seat:]))
    least = ndimage.minimum_filter1d(overlap.volume, 2 * drift + 1, axis=1, mode="wrap")
    is_blocked = least[np.arange(len(rays)), rays % RAYS] > graze
    landings = _landings(overlap, graze=0.0)
    is_caught = landings[rays % RAYS] > overlap.heights + 1.5 * overlap.step
    if is_blocked[seat:].any() or not is_caught[seat]:
        return None

    catch_height = overlap.heights[seat + np.argmin(is_caught[seat:])]
    stops = overlap.heights[:seat][is_blocked[:seat]]
    drop = -(stops.max() + overlap.step) if len(stops) else np.inf
    held_below = catch_height - _ENGAGEMENT * helix.pitch
    end_height = max(sum(seated_heights(helix.pitch, held_below)) / 2, -drop)
    entry_yaw = seat_yaw + per_metre * (catch_height + _ENTRY_AHEAD * helix.pitch)
    return Route(
        lead=helix.lead,
        entries=helix.starts,
        entry_yaw=float(entry_yaw),
        entry_height=float(landings[round(entry_yaw / RAY_ANGLE) % RAYS]),
        catch_yaw=float(seat_yaw + per_metre * catch_height),
        seat_yaw=float(seat_yaw),
        end_yaw=float(pressed_yaw + per_metre * end_height),
        end_height=float(end_height),
        held_below=float(held_below),
        drop=abs(float(drop)),
    )


def through_bayonet(overlap: Overlap) -> Route | None:
    """The shorter way round from the seat to a slot, in which a push ends level with the groove."""
    graze = _LUG_GRAZE * np.ptp(overlap.volume[overlap.row(0.0)])
    is_free = overlap.volume <= graze
    may_be_seat = (overlap.heights >= 0) & (overlap.heights <= SEAT_OVERLAP)
    near_seat = np.flatnonzero(is_free[:, 0] & may_be_seat)
    landings = _landings(overlap, graze)
    is_covered = is_free & (overlap.heights[:, None] < landings)
    if not len(near_seat) or not is_covered[near_seat[0], 0]:
        return None

    seat = near_seat[0]
    middle = RAYS // 2
    pieces, _ = ndimage.label(np.roll(is_covered, middle, axis=1), np.ones((3, 3)))
    groove = pieces == pieces[seat, middle]
    reach = np.flatnonzero(groove.any(axis=0)) - middle
    for mouth, way in sorted([(reach[0], -1), (reach[-1], 1)], key=lambda end: abs(end[0])):
        rows = groove[:, mouth + middle]
        slot = mouth + way
        if abs(mouth) < _LEAST_LOCK or not (is_free & ~is_covered)[rows, slot].any():
            continue
        first, last = _run(landings <= landings[slot] + overlap.step / 2, slot)
        entry = (first + last) / 2
        entry_height = landings[round(entry) % RAYS]
        if entry_height < max(overlap.heights[rows].min() - 1.5 * overlap.step, -_MAX_PUSH):
            continue  # The lugs would go past the groove.
        floor = overlap.heights[groove[:, middle]].min()
        return Route(
            lead=0.0,
            entries=_order(overlap),
            entry_yaw=float(entry * RAY_ANGLE),
            entry_height=float(entry_height),
            catch_yaw=float(mouth * RAY_ANGLE),
            seat_yaw=0.0,
            end_yaw=0.0,
            end_height=float(floor),
            held_below=round(float(landings[0]) / 2, 5),  # Halfway to lying on the lid.
            drop=max(0.0, -float(floor)),
        )
    return None


def _landings(overlap: Overlap, graze: float) -> np.ndarray:
    """(RAYS,) the height at which the plug stops at each yaw, when it is lowered from above."""
    is_blocked = overlap.volume > graze
    rows_above = is_blocked[::-1].argmax(axis=0)
    return np.where(is_blocked.any(axis=0), overlap.heights[-rows_above.clip(min=1)], -np.inf)


def _run(is_in: np.ndarray, ray: int) -> tuple[int, int]:
    """The first and the last ray of the unbroken run about one, which may be any whole number."""
    onwards = np.roll(is_in, -ray)
    return ray - int(np.argmin(onwards[::-1])), ray + int(np.argmin(onwards)) - 1


def _order(overlap: Overlap) -> int:
    """How many times the map repeats in a turn."""
    volume = overlap.volume[overlap.row(0.0) :]
    for order in range(_MAX_LUGS, 1, -1):
        turned = np.roll(volume, round(RAYS / order), axis=1)
        if np.abs(turned - volume).max() < _ALIKE * np.ptp(volume, axis=1).max():
            return order
    return 1
