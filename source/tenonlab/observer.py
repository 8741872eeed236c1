"""Observers: the one way to follow an env as it runs, as a video, a log or a plot does."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

    from tenonlab.env import ManagerBasedRLEnv


class Observer:
    """Is called back as an env runs. Override the hooks that you need; each does nothing here.

    Attach it with `with env.observed_by(observer):`, or give it to an evaluation, which attaches
    it for each round of episodes. The hooks come in this order:

        begin
            before_step, after_physics (once or more), step    in every step
            after_reset                                        whenever episodes begin
        end

    An observer reads the env and does not change it. The env's tensors are written in place, so
    copy what you keep.
    """

    def begin(self, env: ManagerBasedRLEnv) -> None:
        """The observer is being attached. In an evaluation, every env has just been reset."""

    def before_step(self, env: ManagerBasedRLEnv, action: Tensor) -> None:
        """A step is about to start. `env.get_observations()` is what the action was chosen from.

        Args:
            env: The observed env.
            action: The raw action as the caller gave it, shape (num_envs, action_dim).
        """

    def after_physics(self, env: ManagerBasedRLEnv, dt: float) -> None:
        """The physics has advanced: once a step, or more often if an action has `apply_every`.

        The guard has not looked at the new state yet, so it may hold NaN.

        Args:
            env: The observed env.
            dt: The simulated time that has passed, in s.
        """

    def step(self, env: ManagerBasedRLEnv) -> None:
        """A step has ended, and no env has been reset yet.

        The state, terminations, rewards and metrics are this step's, and
        `env.termination_manager.dones` marks the episodes that end with it. Commands and
        observations are renewed after the resets. So they are this step's under
        `auto_reset=False`, as in an evaluation, and otherwise still those of `before_step`.
        """

    def after_reset(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        """Episodes have begun, in `reset` or in a step, and their first observations are ready.

        Args:
            env: The observed env.
            mask: The envs that were reset, booleans of shape (num_envs,). On a GPU it may be all
                false, since finding that out would wait for the device.
        """

    def end(self, env: ManagerBasedRLEnv) -> None:
        """The observer has been detached. It is not called if an error ended the run."""
