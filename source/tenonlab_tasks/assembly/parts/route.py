"""The way in of a plug that must turn: straight down at one yaw, and then round to its seat."""

import math
from dataclasses import dataclass

THREAD_TOLERANCE = 0.375  # pitches above or below the seat, as in Factory's task


@dataclass(frozen=True, kw_only=True)
class Route:
    """A thread's or a bayonet's way in.

    Heights are in m above the pose in the files. Yaws are in rad from that pose, anticlockwise as
    seen from above, and are not wrapped: a nut that is three turns on enters at about 6π.

    Attributes:
        lead: The m that a thread rises in an anticlockwise turn, so below 0 for a left-hand one.
            It is 0 for a bayonet.
        entries: How many yaws go in alike: a thread's starts, or a bayonet's lugs.
        entry_yaw: That at which the plug is pushed in.
        entry_height: Where that push ends.
        catch_yaw: That from which the socket stops a straight pull.
        seat_yaw: That at which the plug lies freely at the files' height.
        end_yaw: That to which it is turned.
        end_height: Its height there, when it is pressed.
        held_below: The height below which it cannot be pulled off, once it is turned in.
        drop: How much further than its seat it could go; inf if that is far.
    """

    lead: float
    entries: int
    entry_yaw: float
    entry_height: float
    catch_yaw: float
    seat_yaw: float
    end_yaw: float
    end_height: float
    held_below: float
    drop: float

    @property
    def is_thread(self) -> bool:
        return self.lead != 0

    @property
    def pitch(self) -> float:
        """The m between a thread's neighbouring crests."""
        return abs(self.lead) / self.entries

    @property
    def turn(self) -> float:
        """The rad from the entry to the end."""
        return self.end_yaw - self.entry_yaw

    @property
    def seated_heights(self) -> tuple[float, float]:
        """The lowest and the highest at which a threaded plug is seated."""
        return seated_heights(self.pitch, self.held_below)

    def __str__(self) -> str:
        if not self.is_thread:
            way = "clockwise" if self.turn < 0 else "anticlockwise"
            return f"a bayonet that locks {math.degrees(abs(self.turn)):.0f} deg {way}"
        hand = "right" if self.lead > 0 else "left"
        starts = f" and {self.entries} starts" if self.entries > 1 else ""
        return f"a {hand}-hand thread with a pitch of {self.pitch * 1e3:g} mm{starts}"


def seated_heights(pitch: float, held_below: float) -> tuple[float, float]:
    """The lowest and the highest m above its seat at which a nut is near it, and holds a pull."""
    tolerance = THREAD_TOLERANCE * pitch
    return -round(tolerance, 7), round(min(tolerance, held_below), 7)
