"""Whether the envs fit into main memory. On a GPU, the device's own allocator says so at once."""

import mujoco

from tenonlab.base.resources import require_memory
from tenonlab.sim.backend import DERIVED_FIELDS, STATE_FIELDS
from tenonlab.sim.cfg import SimCfg

# For the engine, the guard's history and the terms' state. The shipped tasks take 39 to 53.
_BYTES_PER_NUMBER = 48
_FEWEST_NUMBERS = 64  # in the fields of a scene with one body


def require_room_for_envs(num_envs: int, cfg: SimCfg, model: mujoco.MjModel | None = None) -> None:
    """Without the compiled `model`, only what no scene could hold is refused."""
    if cfg.backend == "warp" and cfg.device != "cpu":
        return
    numbers = _FEWEST_NUMBERS
    if model is not None:
        data = mujoco.MjData(model)
        numbers = sum(getattr(data, name).size for name in STATE_FIELDS + DERIVED_FIELDS)
    require_memory(num_envs * numbers * _BYTES_PER_NUMBER, "num_envs", f"{num_envs:,} envs")
