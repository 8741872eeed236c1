"""The manager-based env: the order of a step and of a reset."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from torch import Tensor

from tenonlab.base.errors import ClosedError, ConfigError
from tenonlab.base.notices import warn_once
from tenonlab.base.origin import current_origin
from tenonlab.base.schema import ConfigValue
from tenonlab.base.tape import between_graphs, call_between_graphs
from tenonlab.captured_step import CapturedStep, can_capture
from tenonlab.env_cfg import EnvCfg
from tenonlab.guard import Fault
from tenonlab.guard.guard import Guard
from tenonlab.managers.action import ActionManager, with_needed_components
from tenonlab.managers.command import CommandManager
from tenonlab.managers.curriculum import CurriculumManager
from tenonlab.managers.event import EventManager
from tenonlab.managers.log import Log
from tenonlab.managers.metrics import MetricsManager
from tenonlab.managers.observation import ObservationManager
from tenonlab.managers.reward import RewardManager
from tenonlab.managers.termination import TerminationManager
from tenonlab.math.masks import assign
from tenonlab.observer import Observer
from tenonlab.sim.scene import Scene

if TYPE_CHECKING:
    from tenonlab.rendering import Renderer

__all__ = ["EnvCfg", "ManagerBasedRLEnv", "Observations"]

Observations = dict[str, Tensor]
"""A tensor for each observation group: (num_envs, size), or (num_envs, channels, height, width)."""
Extras = dict[str, Any]
"""Gymnasium's `info`. It holds a `Log` under "log", and after a step also "final_obs"."""
StepResult = tuple[Observations, Tensor, Tensor, Tensor, Extras]
_RENDER_MODES = ("rgb_array",)


class ManagerBasedRLEnv(gym.Env):
    """`num_envs` copies of a task, stepped together on torch tensors. `tenonlab.make` builds one.

    Attributes:
        cfg: The checked config.
        config: The whole resolved config, as plain data.
        num_envs: The number of envs, which is the first dimension of every tensor.
        device: Where those tensors are.
        scene: The entities and the components, by name.
        sim: The physics backend.
        physics_dt: The duration of a physics substep, in s.
        step_dt: The duration of a control step, in s.
        max_episode_length: The nominal length of an episode, in steps.
        episode_length_buf: The steps of each env's episode so far, shape (num_envs,).
        state: Where a term allocates the tensors that outlive a step.
        rng: Where a term draws its random numbers.
        paused: Envs whose step is to be taken back, so that no episode of theirs may end in it.
            Booleans of shape (num_envs,), or None.
    """

    metadata: dict[str, Any] = {"render_modes": list(_RENDER_MODES)}  # noqa: RUF012
    closed = False
    paused: Tensor | None = None
    _renderer: "Renderer | None" = None
    _captured_step: CapturedStep | None = None

    def __init__(
        self,
        cfg: EnvCfg,
        config: Mapping[str, ConfigValue],
        auto_reset: bool = True,
        render_mode: str | None = None,
    ) -> None:
        if render_mode is not None and render_mode not in _RENDER_MODES:
            raise ConfigError(
                f"There is no render_mode {render_mode!r}. Give 'rgb_array' or None. "
                "To watch a policy live, run `tenonlab play checkpoint=RUN viewer=web`."
            )
        self.cfg = cfg
        self.config = config
        self.num_envs = cfg.num_envs
        self.render_mode = render_mode
        self.physics_dt = cfg.task.physics.timestep
        self.step_dt = self.physics_dt * cfg.task.decimation
        self.metadata = {"render_modes": list(_RENDER_MODES), "render_fps": 1 / self.step_dt}
        self.auto_reset = auto_reset
        self._origin = current_origin()
        self._observers: tuple[Observer, ...] = ()
        try:
            with self.building():
                self._build_scene()
                self._set_episode_length()
                self._build_managers()
                self._build_guard()
                self._build_spaces()
                self._build_renderer()
                if can_capture(self):
                    self._captured_step = CapturedStep(self, self._step)
            self.reset()
        except BaseException:
            self._release()
            raise

    @property
    def auto_reset(self) -> bool:
        """Whether a step resets the envs that end in it."""
        return self._auto_reset

    @auto_reset.setter
    def auto_reset(self, value: bool) -> None:
        self._auto_reset = value
        mode = AutoresetMode.SAME_STEP if value else AutoresetMode.DISABLED
        self.metadata["autoreset_mode"] = mode

    @property
    def common_step_counter(self) -> int:
        """Steps since the env was built."""
        return int(self._steps[0])

    @property
    def observers(self) -> tuple[Observer, ...]:
        """Those that are attached now."""
        return self._observers

    @torch.no_grad()
    def step(self, action: Tensor | np.ndarray) -> StepResult:  # type: ignore[override]
        """Advance every env by one control step, and reset those that end if `auto_reset` is on.

        Terms see current positions and velocities. Forces and accelerations are those of the last
        substep, because newer ones would need the next action.

        An episode that meets a bad value is truncated, is paid nothing for that step, and ends on
        its last good observation. If the value is in an observation that would be returned, all
        that happens at the next step.

        Args:
            action: The raw actions, shape (num_envs, action_dim).

        Returns:
            `(obs, reward, terminated, truncated, extras)`, all fresh; the middle three have shape
            (num_envs,). For an env that was reset, `obs` begins the new episode and
            `extras["final_obs"]` ends the old one. For any other, the two are the same.
            With `is_finite_horizon`, `extras["at_horizon"]` marks the truncated envs that have no
            future to bootstrap from.
        """
        self._require_open()
        action = self._as_batch(action, "action", like=self.action_manager.action)
        self.curriculum_manager.follow_step_count()
        for observer in self._observers:
            observer.before_step(self, action)
        return (self._captured_step or self._step)(action)

    @torch.no_grad()
    def reset(
        self,
        *,
        seed: int | None = None,
        options: dict[str, Any] | None = None,
        mask: Tensor | np.ndarray | None = None,
    ) -> tuple[Observations, Extras]:
        """Begin new episodes. Start-up events are not run again.

        Args:
            seed: Starts the random streams of the envs that are reset again.
            options: May hold the mask as "reset_mask", as for a Gymnasium vector env.
            mask: The envs to reset, booleans of shape (num_envs,). The others are not touched.
                None resets all.

        Returns:
            The observations of all envs, and the extras.
        """
        self._require_open()
        warn_of_unknown_options(options, known=("reset_mask",))
        if mask is None and options:
            mask = options.get("reset_mask")
        if mask is None:
            mask = self._all_envs
        else:
            mask = self._as_batch(mask, "mask", like=self._all_envs).clone()
        if seed is not None:
            super().reset(seed=seed)
            self.rng.seed(seed, mask)

        self.curriculum_manager.follow_step_count()
        log = Log()
        if self.sim.may_be_any(mask):
            self._reset(mask, log)
            self._forward(mask)
            self.command_manager.advance(mask, stepped=False)
            self.observation_manager.advance(mask & ~self.guard.faulted)
            self._commit_faults(log, stepped=False)
            self._notify_reset(mask)
        return self.observation_manager.latest(), {"log": log}

    def get_observations(self) -> Observations:
        """Fresh copies of what the last `step` or `reset` returned."""
        self._require_open()
        return self.observation_manager.latest()

    def render(self) -> np.ndarray | None:
        """A picture of the first env: (height, width, 3) RGB bytes, as `task.view` frames it."""
        pictures = self.pictures([0])
        return None if pictures is None else pictures[0]

    def pictures(self, indices: Iterable[int]) -> list[np.ndarray] | None:
        """What `render` gives, for each of these envs. None without a `render_mode`."""
        self._require_open()
        if self._renderer is None:
            warn_once("render() gives None. Build the env with render_mode='rgb_array'.")
            return None
        return [self._renderer.picture(index) for index in indices]

    @contextmanager
    def observed_by(self, *observers: Observer) -> Iterator[None]:
        """Call these observers back, in this order, for the length of a `with` block."""
        self._require_open()
        for observer in observers:
            observer.begin(self)
        self._observers += observers
        try:
            yield
        finally:
            leaving = {id(observer) for observer in observers}
            self._observers = tuple(each for each in self._observers if id(each) not in leaving)
        for observer in observers:
            observer.end(self)

    def poll_finite_validation(self) -> list[Fault]:
        """Report and return the faults since the last poll. Raises if the run must stop."""
        self._require_open()
        return self.guard.poll()

    def state_dict(self) -> dict[str, dict[str, Tensor]]:
        """Everything that the next step depends on, as CPU tensors."""
        self._require_open()
        self.guard.drain()
        return {"sim": self.sim.state_dict(), "terms": self.state.save()}

    @torch.no_grad()
    def load_state_dict(self, saved: Mapping[str, Mapping[str, Tensor]]) -> None:
        """Go on from a `state_dict` of an env with the same config."""
        self._require_open()
        self.guard.drain()
        self.state.load(saved["terms"])
        self.sim.load_state_dict(saved["sim"])
        if self._renderer is not None:
            self._renderer.close()  # These are other episodes.

    @contextmanager
    def building(self) -> Iterator[None]:
        """A block that builds terms. Its tensors can later be written in any grad mode."""
        with torch.inference_mode(False), torch.no_grad(), self._origin.in_force():
            yield

    def close(self) -> None:
        """Poll the guard once more, and free threads and memory. The config and spaces remain."""
        if self.closed:
            return
        try:
            self.guard.close()
        finally:
            self._release()

    def _build_scene(self) -> None:
        task = self.cfg.task
        scene = with_needed_components(task.scene, task.actions, "task.actions")
        self.scene = Scene(scene, task.physics, self.cfg.sim, self.num_envs, self.cfg.seed)
        self.sim = self.scene.sim
        self.state = self.scene.state
        self.device = self.sim.device
        self.rng = self.scene.rng
        self.episode_length_buf = self.state.zeros("episode_length", dtype=torch.long)
        steps_on_host = torch.zeros(1, dtype=torch.long, device="cpu")
        self._steps = self.state.register("steps", steps_on_host).numpy()
        self._all_envs = torch.ones(self.num_envs, dtype=torch.bool, device=self.device)
        self.scene.reset(self._all_envs)
        self.scene.forward(self._all_envs)

    def _set_episode_length(self) -> None:
        least = self.scene.blueprint.least_episode_length_s
        self.max_episode_length_s = max(self.cfg.task.episode_length_s, least)
        self.max_episode_length = max(1, math.ceil(self.max_episode_length_s / self.step_dt - 1e-6))

    def _build_managers(self) -> None:
        task = self.cfg.task
        reward_scale = self.step_dt if task.scale_rewards_by_dt else 1.0
        # Each manager is built after those that its terms may read.
        self.command_manager = CommandManager(self, task.commands, "task.commands")
        self.action_manager = ActionManager(self, task.actions, "task.actions", task.decimation)
        self.event_manager = EventManager(self, task.events, "task.events")
        self.termination_manager = TerminationManager(self, task.terminations, "task.terminations")
        self.reward_manager = RewardManager(self, task.rewards, "task.rewards", reward_scale)
        self.metrics_manager = MetricsManager(self, task.metrics, "task.metrics")
        self.observation_manager = ObservationManager(self, task.observations, "task.observations")
        self.curriculum_manager = CurriculumManager(self, task.curriculum, "task.curriculum")
        self.event_manager.apply("startup", self._all_envs)

    def _build_guard(self) -> None:
        action_sizes = self.action_manager.sizes
        self.guard = Guard(
            self.cfg.guard, self.sim, self.state, action_sizes, self.config, self.auto_reset
        )
        self.reward_manager.check = self.guard.new_check(self.reward_manager.sizes_by_key)
        for group in self.observation_manager.groups.values():
            group.check = self.guard.new_check(group.sizes_by_key)

    def _build_spaces(self) -> None:
        low, high = self.action_manager.bounds().numpy()
        self.single_action_space = gym.spaces.Box(low, high)
        self.single_observation_space = gym.spaces.Dict()
        for name, group in self.observation_manager.groups.items():
            self.single_observation_space[name] = gym.spaces.Box(-np.inf, np.inf, group.shape)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)

    def _build_renderer(self) -> None:
        if self.render_mode is not None:
            from tenonlab.rendering import Renderer

            self._renderer = Renderer(self)
            self._observers += (self._renderer,)

    def _step(self, action: Tensor) -> StepResult:
        self._simulate(action)

        self.termination_manager.compute()
        reward = self.reward_manager.compute()
        self.metrics_manager.compute()
        self.command_manager.measure()
        moved = self.event_manager.apply_intervals()

        log = Log()
        ended = self.termination_manager.dones | self.guard.faulted
        if self.paused is not None:
            ended &= ~self.paused
        ended_obs = self._end_episodes(ended, reward, log) if self.sim.may_be_any(ended) else {}
        terminated = self.termination_manager.terminated.clone()
        truncated = self.termination_manager.time_outs.clone()
        extras: Extras = {"log": log}
        if self.cfg.task.is_finite_horizon:
            is_over = self.episode_length_buf >= self.max_episode_length
            extras["at_horizon"] = truncated & is_over & ~self.guard.faulted

        # Observers see a step at the last moment before any reset.
        if self.auto_reset:
            self._notify_step()
            self._prepare_next_step(moved, log, to_reset=ended)
            self._notify_reset(ended)
        else:
            self._prepare_next_step(moved, log, to_reset=~self._all_envs)
            self._notify_step()

        obs = self.observation_manager.latest()
        final_obs = self.observation_manager.latest()
        for group, value in ended_obs.items():
            assign(final_obs[group], ended, value)
        extras["final_obs"] = final_obs
        return obs, reward, terminated, truncated, extras

    def _simulate(self, action: Tensor) -> None:
        """Run the physics of one control step, in as many blocks of substeps as the actions need.

        The blocks change neither the physics nor the random draws. An inner policy's control
        steps do, since it must see what it saw in an env of its own.
        """
        self.action_manager.process(self.guard.begin(action))
        substeps = self.action_manager.substeps_per_apply
        per_control = self.action_manager.substeps_per_control
        for substep in range(0, self.cfg.task.decimation, substeps):
            self.action_manager.apply(substep)
            end = substep + substeps
            self.scene.step(
                substeps,
                continued=substep % per_control > 0,
                ends_policy_step=end % per_control == 0,
                step_dt=self.step_dt if end == self.cfg.task.decimation else None,
            )
            for observer in self._observers:
                call_between_graphs(observer.after_physics, self, substeps * self.physics_dt)
        self.episode_length_buf += 1
        self._count_step()
        self.guard.check_physics()

    @between_graphs
    def _count_step(self) -> None:
        self._steps += 1

    def _end_episodes(self, ended: Tensor, reward: Tensor, log: Log) -> Observations:
        """Take the final observations, and log the episodes that met no bad value."""
        final_obs = self.observation_manager.peek(ended)  # These may hold the first bad values.
        faulted = self.guard.faulted
        if self.sim.may_be_any(faulted):
            self.observation_manager.hold(final_obs, faulted)
            self.termination_manager.truncate(faulted)
            reward.masked_fill_(faulted, 0.0)
            ended = ended & ~faulted
        self.reward_manager.report(log, ended)
        self.termination_manager.report(log, ended)
        self.command_manager.report(log, ended)
        self.metrics_manager.report(log, ended)
        return final_obs

    def _prepare_next_step(self, moved: Tensor, log: Log, to_reset: Tensor) -> None:
        """Reset some envs, update all that were moved, and renew commands and observations."""
        if self.sim.may_be_any(to_reset):
            self._reset(to_reset, log)
        moved = moved | to_reset
        if self.sim.may_be_any(moved):
            self._forward(moved)
        self.command_manager.advance(to_reset, stepped=True)
        faulted = self.guard.faulted
        self.observation_manager.advance(~faulted if self.sim.may_be_any(faulted) else None)
        self._commit_faults(log, stepped=True)

    def _reset(self, mask: Tensor, log: Log) -> None:
        self.rng.tick(mask)
        healthy = mask & ~self.guard.faulted
        self.guard.reset(mask)
        if self.sim.may_be_any(healthy):
            self.curriculum_manager.compute(log, healthy & self.termination_manager.dones)
        self.scene.reset(mask)
        self.event_manager.apply("reset", mask)
        self.command_manager.reset(mask)
        self.action_manager.reset(mask)
        self.event_manager.reset(mask)
        self.termination_manager.reset(mask)
        self.reward_manager.reset(mask)
        self.metrics_manager.reset(mask)
        self.observation_manager.reset(mask)
        self.curriculum_manager.reset(mask)
        self.episode_length_buf.masked_fill_(mask, 0)

    def _forward(self, mask: Tensor) -> None:
        self.scene.forward(mask)
        self.guard.check_engine()

    def _commit_faults(self, log: Log, stepped: bool) -> None:
        new_faults = self.guard.commit(self._steps, stepped)
        if new_faults is not None:
            log.count("Guard/faults", new_faults.sum())
        self.guard.end(stepped)

    def _notify_step(self) -> None:
        for observer in self._observers:
            call_between_graphs(observer.step, self)

    def _notify_reset(self, mask: Tensor) -> None:
        if self._observers and self.sim.may_be_any(mask):
            for observer in self._observers:
                call_between_graphs(observer.after_reset, self, mask)

    def _as_batch(self, value: Tensor | np.ndarray, name: str, like: Tensor) -> Tensor:
        tensor = torch.as_tensor(value, device=self.device)
        lacks_booleans = like.dtype == torch.bool and tensor.dtype != torch.bool
        if tensor.shape != like.shape or lacks_booleans:
            raise ConfigError(
                f"{name} must be {like.dtype} of shape {tuple(like.shape)}, one row per env; "
                f"got {tensor.dtype}, {tuple(tensor.shape)}."
            )
        return tensor

    def _release(self) -> None:
        """Let go of the parts. They refer back to the env, so they would wait for the collector."""
        self.closed = True
        self._observers = ()
        self._captured_step = None
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None
        if "sim" in vars(self):
            self.sim.close()
        for name in list(vars(self)):
            if _is_freed_on_close(name):
                delattr(self, name)

    def _require_open(self) -> None:
        if self.closed:
            raise ClosedError("This env is closed. Build a new one with tenonlab.make.")

    if not TYPE_CHECKING:  # A type checker would take it to allow any attribute.

        def __getattr__(self, name: str) -> object:
            if _is_freed_on_close(name):
                self._require_open()
            return object.__getattribute__(self, name)


def warn_of_unknown_options(options: Mapping[str, object] | None, known: Iterable[str]) -> None:
    """No task reads the `options` of a reset, though Gymnasium lets a caller give any."""
    for name in (options or {}).keys() - known:
        warn_once(f"reset ignores the option {name!r}. Set a task's keys through `overrides`.")


def _is_freed_on_close(attribute: str) -> bool:
    others = ("scene", "sim", "state", "rng", "episode_length_buf")
    return attribute.endswith("_manager") or attribute in others
