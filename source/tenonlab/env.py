"""The manager-based env: the order of a step and of a reset."""

import math
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from torch import Tensor

from tenonlab.env_base import EnvBase, EnvCfg
from tenonlab.guard.guard import Guard
from tenonlab.managers.action import ActionManager
from tenonlab.managers.cfg import TaskCfg
from tenonlab.managers.command import CommandManager
from tenonlab.managers.curriculum import CurriculumManager
from tenonlab.managers.event import EventManager
from tenonlab.managers.log import Log
from tenonlab.managers.metrics import MetricsManager
from tenonlab.managers.observation import ObservationManager
from tenonlab.managers.reward import RewardManager
from tenonlab.managers.termination import TerminationManager
from tenonlab.math.masks import assign
from tenonlab.math.random import Random
from tenonlab.sim.scene import Scene

Observations = dict[str, Tensor]


class ManagerBasedRLEnv(EnvBase):
    """`num_envs` copies of a task, stepped together on torch tensors. Build one with `tenonlab.make`."""

    def __init__(self, cfg: EnvCfg, config: Mapping[str, Any], auto_reset: bool = True) -> None:
        self.cfg, self.num_envs, self.auto_reset = cfg, cfg.num_envs, auto_reset
        mode = AutoresetMode.SAME_STEP if auto_reset else AutoresetMode.DISABLED
        self.metadata = self.metadata | {"autoreset_mode": mode}
        self.config = config
        """The whole resolved config, as plain data."""
        self.physics_dt = cfg.task.physics.timestep
        self.step_dt = self.physics_dt * cfg.task.decimation
        self.max_episode_length_s = cfg.task.episode_length_s
        self.max_episode_length = max(1, math.ceil(self.max_episode_length_s / self.step_dt - 1e-6))
        try:
            with self.building():
                self._build(cfg.task)
            self.reset()
        except BaseException:
            self._release()
            raise

    def _build(self, task: TaskCfg) -> None:
        self.scene = Scene(task.scene, task.physics, self.cfg.sim, self.num_envs)
        self.sim, self.state, self.device = self.scene.sim, self.scene.state, self.scene.sim.device
        self.rng = Random(self.state.zeros("random_counter", dtype=torch.long), self.cfg.seed)
        self.episode_length_buf = self.state.zeros("episode_length", dtype=torch.long)
        self._steps = self.state.register(
            "steps", torch.zeros(1, dtype=torch.long, device="cpu")
        ).numpy()
        self._everyone = torch.ones(self.num_envs, dtype=torch.bool, device=self.device)
        self.scene.reset(self._everyone)
        self.scene.forward(self._everyone)

        # Each manager is built after those that its terms may read.
        self.command_manager = CommandManager(self, task.commands, "task.commands")
        self.action_manager = ActionManager(self, task.actions, "task.actions", task.decimation)
        self.event_manager = EventManager(self, task.events, "task.events")
        self.termination_manager = TerminationManager(self, task.terminations, "task.terminations")
        scale = self.step_dt if task.scale_rewards_by_dt else 1.0
        self.reward_manager = RewardManager(self, task.rewards, "task.rewards", scale)
        self.metrics_manager = MetricsManager(self, task.metrics, "task.metrics")
        self.observation_manager = ObservationManager(self, task.observations, "task.observations")
        self.curriculum_manager = CurriculumManager(self, task.curriculum, "task.curriculum")
        self.event_manager.apply("startup", self._everyone)

        actions = {
            name: columns.stop - columns.start
            for name, columns in self.action_manager.columns.items()
        }
        self.guard = Guard(
            self.cfg.guard, self.sim, self.state, actions, self.config, self.auto_reset
        )
        self.reward_manager.watch_with(self.guard.watch)
        self.observation_manager.watch_with(self.guard.watch)

        self.single_action_space = gym.spaces.Box(*self.action_manager.bounds().numpy())
        groups = self.observation_manager.groups
        self.single_observation_space = gym.spaces.Dict(
            [
                (name, gym.spaces.Box(-np.inf, np.inf, (group.size,)))
                for name, group in groups.items()
            ]
        )
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    @property
    def common_step_counter(self) -> int:
        """Steps since the env was built."""
        return int(self._steps[0])

    @torch.no_grad()
    def step(self, action: Any) -> tuple[Observations, Tensor, Tensor, Tensor, dict[str, Any]]:  # type: ignore[override]
        """Advance every env by one step, and return `(obs, reward, terminated, truncated, extras)`, all fresh.

        An env whose episode ends is reset, unless `auto_reset` is off. Its row of `obs` then begins the new episode,
        and its row of `extras["final_obs"]` ends the old one; the other rows of that are those of `obs`.
        Terms see current positions and velocities. Forces and accelerations are those of the last substep, because
        newer ones would need the next action.

        An episode that meets a bad value is truncated, is paid nothing for that step, and ends on its last good
        observation. If the value is in an observation that would be returned, all that happens at the next step.
        """
        self._require_open()
        self.action_manager.process(
            self.guard.begin(self._as_batch(action, "action", self.action_manager.action))
        )
        substeps = self.action_manager.substeps_per_apply
        for substep in range(0, self.cfg.task.decimation, substeps):
            self.action_manager.apply(substep)
            self.scene.step(substeps)
        self.scene.end_step(self.step_dt)
        self.rng.tick()
        self.episode_length_buf += 1
        self._steps += 1
        self.guard.check_physics()

        self.termination_manager.compute()
        reward = self.reward_manager.compute()
        self.metrics_manager.compute()
        self.command_manager.measure()
        moved = self.event_manager.apply_intervals()

        log, ended = Log(), self.termination_manager.dones | self.guard.faulted
        final_obs = self._end_episodes(ended, reward, log) if self.sim.may_be_any(ended) else {}
        terminated, truncated = (
            self.termination_manager.terminated.clone(),
            self.termination_manager.time_outs.clone(),
        )
        fresh = ended if self.auto_reset else ~self._everyone
        if self.sim.may_be_any(fresh):
            self._reset(fresh, log)
        if self.sim.may_be_any(moved := moved | fresh):
            self._forward(moved)
        self.command_manager.advance(fresh, stepped=True)
        self.observation_manager.advance(
            ~self.guard.faulted if self.sim.may_be_any(self.guard.faulted) else None
        )
        self._finish(log, stepped=True)

        obs, last_obs = self.observation_manager.latest(), self.observation_manager.latest()
        for name, final in final_obs.items():
            assign(last_obs[name], ended, final)
        return obs, reward, terminated, truncated, {"log": log, "final_obs": last_obs}

    @torch.no_grad()
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None, mask: Any = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Begin new episodes in all envs, or in those of a boolean `mask`. The others are not touched.

        A `seed` starts those envs' random streams again. Start-up events are not run again.
        """
        self._require_open()
        mask = (options or {}).get("reset_mask") if mask is None else mask
        mask = (
            self._everyone if mask is None else self._as_batch(mask, "mask", self._everyone).clone()
        )
        if seed is not None:
            super().reset(seed=seed)
            self.rng.seed(seed, mask)
        log = Log()
        if self.sim.may_be_any(mask):
            self._reset(mask, log)
            self._forward(mask)
            self.command_manager.advance(mask, stepped=False)
            self.observation_manager.advance(mask & ~self.guard.faulted)
            self._finish(log, stepped=False)
        return self.observation_manager.latest(), {"log": log}

    def get_observations(self) -> Observations:
        """Fresh copies of what the last `step` or `reset` returned."""
        self._require_open()
        return self.observation_manager.latest()

    def _end_episodes(self, ended: Tensor, reward: Tensor, log: Log) -> Observations:
        """Take the final observations, which may be the first bad values, and log the episodes that met none."""
        final_obs, faulted = self.observation_manager.peek(ended), self.guard.faulted
        if self.sim.may_be_any(faulted):
            self.observation_manager.hold(final_obs, faulted)
            self.termination_manager.truncate(faulted)
            reward.masked_fill_(faulted, 0.0)
            ended = ended & ~faulted
        for manager in (
            self.reward_manager,
            self.termination_manager,
            self.command_manager,
            self.metrics_manager,
        ):
            manager.report(log, ended)
        return final_obs

    def _reset(self, mask: Tensor, log: Log) -> None:
        self.rng.tick(mask)
        sound = mask & ~self.guard.faulted
        self.guard.reset(mask)
        if self.sim.may_be_any(sound):
            self.curriculum_manager.compute(log, sound & self.termination_manager.dones)
        self.scene.reset(mask)
        self.event_manager.apply("reset", mask)
        for manager in (
            *(
                self.command_manager,
                self.action_manager,
                self.event_manager,
                self.termination_manager,
            ),
            *(
                self.reward_manager,
                self.metrics_manager,
                self.observation_manager,
                self.curriculum_manager,
            ),
        ):
            manager.reset(mask)
        self.episode_length_buf.masked_fill_(mask, 0)

    def _forward(self, mask: Tensor) -> None:
        self.scene.forward(mask)
        self.guard.check_engine()

    def _finish(self, log: Log, stepped: bool) -> None:
        if (faults := self.guard.commit(self.common_step_counter, stepped)) is not None:
            log.count("Guard/faults", faults.sum())
        self.guard.end(stepped)
