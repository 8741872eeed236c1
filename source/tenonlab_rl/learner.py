"""rsl_rl's PPO on one of our envs.

rsl_rl's runner is not used, because it saves neither the env nor the random streams.
"""

import contextlib
import io
import math
from collections.abc import Mapping
from copy import copy
from dataclasses import asdict
from types import MethodType, SimpleNamespace
from typing import TypeVar, cast

import torch
from rsl_rl.algorithms import PPO, Distillation
from rsl_rl.models import MLPModel
from rsl_rl.modules import GaussianDistribution, HiddenState
from rsl_rl.utils import resolve_callable
from tensordict import TensorDict
from torch import Tensor

from tenonlab.base.errors import RunError
from tenonlab.base.schema import ConfigData
from tenonlab.env import ManagerBasedRLEnv, Observations
from tenonlab.managers.log import Log
from tenonlab_rl.agent_cfg import AgentCfg
from tenonlab_rl.arithmetic import threads_for
from tenonlab_rl.checkpoint import RankState, SharedState
from tenonlab_rl.footprint import require_room_for_learner
from tenonlab_rl.networks import (
    BatchNorms,
    multiplications,
    require_fitting_model,
    require_no_images_beside_memory,
    warn_of_unread_groups,
)
from tenonlab_rl.policy import load_weights
from tenonlab_rl.symmetry import augmentation
from tenonlab_rl.training.dagger import DAgger
from tenonlab_rl.training.statistics import EPISODE_LENGTH, REWARD

T = TypeVar("T")


class Learner:
    """An iteration is `collect()`, then `update()`. Both are given `dagger` in the warm start.

    Args:
        env: The env to learn in, which resets itself.
        cfg: The `agent` keys.
        multi_gpu: rsl_rl's description of the ranks, or None for a lone process.
    """

    learning_rate_key = "agent.algorithm.learning_rate"

    def __init__(
        self, env: ManagerBasedRLEnv, cfg: AgentCfg, multi_gpu: dict[str, int] | None = None
    ) -> None:
        require_room_for_learner(env, cfg)
        self.env = env
        self.dagger: DAgger | None = None
        """The run's warm start, if it has one. Its dataset is saved with the learner."""
        self._is_mirrored = False
        self._steps_per_env = cfg.num_steps_per_env
        self._episode_totals = torch.zeros(2, env.num_envs, device=env.device)  # Reward, length.
        self._obs_groups: list[str] = []
        for groups in self._observation_sets(cfg).values():
            self._obs_groups += [group for group in groups if group not in self._obs_groups]

        self.algorithm = self._build_algorithm(cfg, multi_gpu)
        # These are the networks themselves, inside any wrapper of `torch.compile`.
        self.actor: MLPModel = self.algorithm.get_policy()
        self._networks = {"actor": self.actor}
        for name, network in self._other_networks().items():
            self._networks[name] = getattr(network, "_orig_mod", network)
        self._extend_algorithm(cfg)
        warn_of_unread_groups(env, {*self._obs_groups, *cfg.obs_groups["critic"]})
        self._multiplications = multiplications(self.actor)
        self._average_iterations = cfg.average_iterations
        self._average: dict[str, Tensor] | None = None

    @property
    def ppo(self) -> PPO:
        """The earlier name of `algorithm`."""
        return self.algorithm

    def stagger_episodes(self) -> None:
        """Give the first episodes random lengths, or the envs would always time out together."""
        self.env.episode_length_buf.random_(self.env.max_episode_length)

    def begin_iteration(self, fraction: float) -> None:
        """`fraction` of the run's most iterations are done. PPO adapts its rate by itself."""

    @torch.inference_mode()
    def collect(self, dagger: DAgger | None = None) -> Log:
        """Fill the rollout, and return the log of the episodes that ended in it."""
        env = self.env
        log = Log()
        obs = self._batch(env.get_observations())
        for _ in range(self._steps_per_env):
            if dagger:
                dagger.label()
            at_horizon = self._about_to_reach_finite_horizon()
            with threads_for(env.num_envs, self._multiplications):
                action = self.algorithm.act(obs)
            groups, reward, terminated, truncated, extras = env.step(action)
            obs = self._batch(groups)
            ended = terminated | truncated
            self._episode_totals[0] += reward
            self._episode_totals[1] += 1
            log.merge(extras["log"])
            if env.sim.may_be_any(ended):
                log.add((REWARD, EPISODE_LENGTH), self._episode_totals, ended)
                self._episode_totals.masked_fill_(ended, 0.0)
                if dagger:
                    dagger.reset(ended)
                # Nothing follows a finite horizon, but an episode that a fault ended had a future.
                cut_short = truncated if at_horizon is None else truncated & ~at_horizon
                reward = self._bootstrapped(reward, cut_short, extras["final_obs"])
            self.algorithm.process_env_step(obs, reward, ended, {})
        env.poll_finite_validation()
        self.algorithm.compute_returns(obs)
        return log

    def update(self, dagger: DAgger | None = None) -> dict[str, float]:
        """Learn from the rollout, and return the losses and statistics under rsl_rl's log keys."""
        statistics: dict[str, float] = {}
        try:
            with threads_for(self._batch_size(), self._multiplications):
                if dagger:
                    losses = dagger.update(self.algorithm)
                else:
                    losses, statistics = self.algorithm.update()
        except RuntimeError:
            # The sampler is the first to trip over a NaN weight, and says nothing of use.
            self._require_finite({})
            raise
        if self._is_mirrored:
            losses.pop("symmetry", None)  # It is not computed.
        self._update_batch_norms()
        self._require_finite(losses)
        if self._average_iterations > 1:
            self._update_average()
        return {f"Loss/{name}": value for name, value in losses.items()} | statistics

    def policy_weights(self) -> dict[str, Tensor]:
        """The `state_dict` to evaluate and export: the actor's moving average, if one is kept."""
        return self._average or self.actor.state_dict()

    @torch.no_grad()
    def set_noise(self, std: float) -> None:
        """Set the standard deviation of the exploration noise, in units of the raw action."""
        distribution = self.actor.distribution
        value = math.log(std) if distribution.std_type == "log" else std
        for parameter in distribution.parameters():
            parameter.fill_(value)

    def set_learning_rate(self, rate: float) -> None:
        self.algorithm.learning_rate = rate
        for group in self.algorithm.optimizer.param_groups:
            group["lr"] = rate

    def shared_state(self) -> SharedState:
        """A copy, which stays as it is while the learner goes on."""
        shared = self._saved_algorithm()
        if self._average:
            shared["learning_actor_state_dict"] = shared["actor_state_dict"]
            shared["actor_state_dict"] = self._average
        return _cloned(shared)

    def rank_state(self) -> RankState:
        """A copy too, on the CPU."""
        device = self.env.device
        return RankState(
            env=self.env.state_dict(),
            episode=self._episode_totals.to("cpu", copy=True),
            random=torch.get_rng_state(),
            cuda_random=torch.cuda.get_rng_state(device) if device.type == "cuda" else None,
            lessons=self.dagger.dataset.state_dict() if self.dagger else {},
            hidden={
                name: _copy_to(network.get_hidden_state(), "cpu")
                for name, network in self._networks.items()
            },
        )

    def load_weights(self, shared: SharedState) -> None:
        """Take a checkpoint's networks and normalisers, and nothing else."""
        load_weights(self.actor, shared["actor_state_dict"], "actor")
        if shared["critic_state_dict"]:  # A student has none.
            load_weights(self._networks["critic"], shared["critic_state_dict"], "critic")
            # The two may share an encoder, of which the critic holds no moving average.
            self.actor.load_state_dict(shared["actor_state_dict"])

    def load_state(self, shared: SharedState, own: RankState) -> None:
        """Continue exactly where `shared_state()` and `rank_state()` were taken."""
        device = self.env.device
        self.load_weights(shared)  # First, because it explains a mismatch and rsl_rl does not.
        learning = shared.get("learning_actor_state_dict")
        if learning is not None:
            if self._average_iterations > 1:
                self._average = _cloned(self.actor.state_dict())
            shared = shared | {"actor_state_dict": learning}
        self._load_algorithm(shared)
        self.env.load_state_dict(own["env"])
        self._episode_totals.copy_(own["episode"])
        if self.dagger:
            self.dagger.dataset.load_state_dict(own["lessons"])
        torch.set_rng_state(own["random"])
        if own["cuda_random"] is not None and device.type == "cuda":
            torch.cuda.set_rng_state(own["cuda_random"], device)
        for name, network in self._networks.items():
            network.reset(hidden_state=_copy_to(own["hidden"][name], device))

    # A distillation overrides these, down to `_bootstrapped`.

    def _observation_sets(self, cfg: AgentCfg) -> dict[str, list[str]]:
        return cfg.obs_groups

    def _options(self, cfg: AgentCfg) -> ConfigData:
        """The config that rsl_rl builds its algorithm from."""
        require_fitting_model(self.env, cfg, "actor")
        require_fitting_model(self.env, cfg, "critic")
        require_no_images_beside_memory(cfg)
        return asdict(cfg)

    def _other_networks(self) -> dict[str, MLPModel]:
        return {"critic": self.algorithm.critic}

    def _extend_algorithm(self, cfg: AgentCfg) -> None:
        self._batch_norms = BatchNorms(self._networks.values())
        if mirrored := augmentation(self.env, cfg, self._obs_groups):
            self.algorithm.symmetry = mirrored
            self._is_mirrored = True

    def _update_batch_norms(self) -> None:
        self._batch_norms.update(self.algorithm.storage.observations[-1])

    def _batch_size(self) -> int:
        samples = self.env.num_envs * self._steps_per_env * (2 if self._is_mirrored else 1)
        return samples // self.algorithm.num_mini_batches

    def _saved_algorithm(self) -> SharedState:
        return self.algorithm.save()

    def _load_algorithm(self, shared: SharedState) -> None:
        self.algorithm.load(shared, None, strict=True)

    def _bootstrapped(self, reward: Tensor, cut_short: Tensor, final_obs: Observations) -> Tensor:
        """Add the discounted value of the final observation. rsl_rl would use the one before it."""
        if not self.env.sim.may_be_any(cut_short):
            return reward
        critic = self.algorithm.critic
        hidden_state = critic.get_hidden_state()
        with threads_for(self.env.num_envs, self._multiplications):
            value = critic(self._batch(final_obs)).squeeze(1)
        critic.reset(hidden_state=hidden_state)  # This extra call must not advance it.
        return torch.where(cut_short, reward + self.algorithm.gamma * value, reward)

    def _build_algorithm(
        self, cfg: AgentCfg, multi_gpu: dict[str, int] | None
    ) -> "PPO | Distillation":
        env = self.env
        as_vec_env = SimpleNamespace(  # All that rsl_rl reads of an env.
            num_envs=env.num_envs, num_actions=env.action_manager.total_action_dim, unwrapped=env
        )
        options = self._options(cfg)
        options["multi_gpu"] = multi_gpu
        kind = resolve_callable(options["algorithm"]["class_name"])
        obs = self._batch(env.get_observations())
        with contextlib.redirect_stdout(io.StringIO()):  # rsl_rl prints its networks.
            algorithm = kind.construct_algorithm(obs, as_vec_env, options, str(env.device))
        algorithm.train_mode()
        distribution = algorithm.get_policy().distribution
        if type(distribution).sample is GaussianDistribution.sample:
            distribution.sample = MethodType(_sample_without_waiting, distribution)
        # With networks this small, the cost of a step of the optimiser is its number of calls.
        for group in algorithm.optimizer.param_groups:
            fastest = "fused" if "fused" in group else "foreach"
            group[fastest] = True
        return algorithm

    def _update_average(self) -> None:
        """PPO's steps are noisy, and the mean of its last few actors is better than any of them."""
        weights = self.actor.state_dict()
        self._average = self._average or _cloned(weights)
        for name, average in self._average.items():
            if average.is_floating_point():
                average.lerp_(weights[name], 1 / self._average_iterations)
            else:
                average.copy_(weights[name])

    def _batch(self, obs: Observations) -> TensorDict:
        used = {name: obs[name] for name in self._obs_groups}
        return TensorDict(used, batch_size=[self.env.num_envs])

    def _about_to_reach_finite_horizon(self) -> Tensor | None:
        if not self.env.cfg.task.is_finite_horizon:
            return None
        return self.env.episode_length_buf + 1 >= self.env.max_episode_length

    def _require_finite(self, losses: Mapping[str, float]) -> None:
        for name, value in losses.items():
            if not math.isfinite(value):
                raise self._diverged(f"the {name} loss")
        weights = [
            each for model in self._networks.values() for each in model.state_dict().values()
        ]
        if not torch.cat([weight.flatten() for weight in weights]).isfinite().all():
            raise self._diverged("a weight")

    def _diverged(self, symptom: str) -> RunError:
        return RunError(f"Learning has diverged: {symptom} is not finite. {self._likely_cause()}")

    def _likely_cause(self) -> str:
        storage = self.algorithm.storage
        inputs = {
            f"observation group '{name}'": values for name, values in storage.observations.items()
        }
        inputs["reward"] = storage.rewards
        for name, values in inputs.items():
            bad_entries = (~values.isfinite()).nonzero()
            if len(bad_entries):
                step, env_index, *_ = bad_entries[0].tolist()
                return (
                    f"Nor was the {name} of env {env_index} at step {step} of the rollout. "
                    "The guard would name its term."
                )
        return f"Lower {self.learning_rate_key}, or the scale of the rewards."


@torch.no_grad()
def _sample_without_waiting(distribution: GaussianDistribution) -> Tensor:
    """The numbers of `torch.normal`, which would wait for a GPU to check the deviation's sign."""
    return torch.randn_like(distribution.mean).mul_(distribution.std).add_(distribution.mean)


def _cloned(data: T) -> T:
    """As `deepcopy`, which is ten times slower on many small tensors."""
    if isinstance(data, Tensor):
        return cast(T, data.clone())
    if isinstance(data, dict):
        clone = copy(data)  # A `state_dict` has attributes too.
        clone.update({key: _cloned(value) for key, value in data.items()})
        return cast(T, clone)
    if isinstance(data, list):
        return cast(T, [_cloned(item) for item in data])
    return data


def _copy_to(hidden_state: HiddenState, device: torch.device | str) -> HiddenState:
    """A recurrent state is None for an MLP, a tensor for a GRU, and a pair for an LSTM."""
    if hidden_state is None:
        return None
    if isinstance(hidden_state, tuple):
        return tuple(_copy_to(part, device) for part in hidden_state)
    return hidden_state.to(device, copy=True)
