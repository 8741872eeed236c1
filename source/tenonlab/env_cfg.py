"""The config keys that an env is built from."""

from dataclasses import dataclass, field

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import require_positive
from tenonlab.guard.cfg import GuardCfg
from tenonlab.managers.cfg import TaskCfg
from tenonlab.sim.cfg import SimCfg


@dataclass(kw_only=True)
class EnvCfg:
    """The checked form of a config's `task`, `sim`, `guard`, `num_envs` and `seed`."""

    task: TaskCfg
    sim: SimCfg = field(default_factory=SimCfg)
    guard: GuardCfg = field(default_factory=GuardCfg)
    num_envs: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive(self, "num_envs")
        if self.seed < 0:
            raise BadKeyError("seed", f"must be 0 or more, and is {self.seed}.")
