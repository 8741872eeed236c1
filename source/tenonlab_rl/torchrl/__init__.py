"""Tenon Lab envs for TorchRL, which comes with the `torchrl` extra."""

from tenonlab.base.names import import_extra

import_extra("torchrl", "torchrl")

from tenonlab_rl.torchrl.actor import make_actor  # noqa: E402
from tenonlab_rl.torchrl.env import TorchRLEnv  # noqa: E402

__all__ = ["TorchRLEnv", "make_actor"]
