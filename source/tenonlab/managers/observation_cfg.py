"""The config keys of `task.observations`."""

from dataclasses import dataclass, field
from typing import Literal

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import CallCfg, IntRange, Range, require_positive


@dataclass(kw_only=True)
class NoiseCfg:
    """Added to each value: uniform from `n_min` to `n_max`, or Gaussian with `mean` and `std`."""

    type: Literal["uniform", "gaussian"] = "uniform"
    n_min: float = 0.0
    n_max: float = 0.0
    mean: float = 0.0
    std: float = 0.0

    def __post_init__(self) -> None:
        unused = ("mean", "std") if self.type == "uniform" else ("n_min", "n_max")
        for name in unused:
            if getattr(self, name):
                raise BadKeyError(
                    name, f"means nothing for {self.type} noise. Remove it, or change `type`."
                )
        if self.std < 0:
            raise BadKeyError("std", "the noise's spread must not be negative.")
        if self.n_min > self.n_max:
            raise BadKeyError(
                "n_min", f"must not be above n_max, and {self.n_min} is above {self.n_max}."
            )


@dataclass(kw_only=True)
class ObservationTermCfg(CallCfg):
    """What is done to a term's value, in this order: noise, clip, scale, delay, history."""

    noise: NoiseCfg | None = None
    clip: Range | None = None
    scale: float | list[float] = 1.0
    delay: IntRange = (0, 0)
    """The least and the most steps of lag. Each env draws its lag once an episode."""
    history_length: int | None = None
    """Frames to stack, oldest first. Null takes the group's."""

    def __post_init__(self) -> None:
        require_positive(self, "history_length")
        if not 0 <= self.delay[0] <= self.delay[1]:
            raise BadKeyError(
                "delay",
                f"expected [least, most] steps with 0 <= least <= most, got {list(self.delay)}.",
            )


@dataclass(kw_only=True)
class ObservationGroupCfg:
    """Terms that are joined into one tensor, such as the actor's input or the critic's."""

    terms: dict[str, ObservationTermCfg] = field(default_factory=dict)
    enable_corruption: bool = False
    """Whether the terms' noise is added."""
    history_length: int = 1
    """Frames to stack, for the terms that name no number of their own."""

    def __post_init__(self) -> None:
        require_positive(self, "history_length")
        if not self.terms:
            raise BadKeyError("terms", "a group needs a term. To remove the group, set it to null.")
