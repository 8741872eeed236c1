"""What is wrong with a rehearsal's cell. The skill is told none of it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from tenonlab_deploy.driver import Array


def _six_zeros() -> Array:
    return np.zeros(6)


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """One episode's errors. The defaults are those of a perfect cell.

    Six values are along and then about x, y and z: m and rad, or N and Nm.

    Attributes:
        socket_error: (6,) from the socket as told to the true one, in its working frame.
        grasp_error: (6,) from the tool's planned pose on the plug to its true one, likewise.
        friction: The coefficient between the parts.
        joint_friction: The share of the arm's dry friction that acts.
        wrench_bias: (6,) in the tool's axes.
        wrench_drift: (6,) the bias's change in a second.
        wrench_noise: (6,) the standard deviation of a reading.
        wrench_lag: The time constant of the wrench's low-pass, in s.
        pose_noise: (6,) the standard deviation of a reading.
        latency: The time in s from a reading until the target that answers it acts.
    """

    socket_error: Array = field(default_factory=_six_zeros)
    grasp_error: Array = field(default_factory=_six_zeros)
    friction: float = 0.5
    joint_friction: float = 0.0
    wrench_bias: Array = field(default_factory=_six_zeros)
    wrench_drift: Array = field(default_factory=_six_zeros)
    wrench_noise: Array = field(default_factory=_six_zeros)
    wrench_lag: float = 0.0
    pose_noise: Array = field(default_factory=_six_zeros)
    latency: float = 0.0

    def without(self, names: Collection[str]) -> "Conditions":
        """With these fields as in a perfect cell."""
        perfect = Conditions()
        return replace(self, **{name: getattr(perfect, name) for name in names})


def draw_conditions(rng: np.random.Generator) -> Conditions:
    """The errors of a real cell whose socket was located with a camera or by eye."""

    def within(linear: float, angular: float) -> Array:
        return np.repeat([linear, angular], 3) * rng.uniform(-1.0, 1.0, 6)

    shift = rng.normal(0.0, [1.5e-3, 1.5e-3, 1e-3])
    yaw = np.radians(rng.uniform(-3.0, 3.0))
    return Conditions(
        socket_error=np.array([*shift, 0.0, 0.0, yaw]),
        grasp_error=within(1e-3, np.radians(1.0)),
        friction=rng.uniform(0.3, 1.0),
        joint_friction=1.0,
        wrench_bias=within(2.0, 0.5),
        wrench_drift=within(0.05, 0.002),
        wrench_noise=np.repeat(rng.uniform([0.05, 0.005], [0.5, 0.03]), 3),
        wrench_lag=rng.uniform(0.01, 0.03),
        pose_noise=np.repeat([0.05e-3, np.radians(0.02)], 3),
        latency=rng.uniform(0.0, 0.04),
    )
