"""rsl_rl's PPO on one of our envs. Its runner is not used: that saves neither the env nor the random streams."""

import contextlib
import io
import math
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from types import SimpleNamespace
from typing import Any

import torch
from rsl_rl.utils import resolve_callable
from tensordict import TensorDict
from torch import Tensor

from tenonlab.base.errors import RunError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.log import Log
from tenonlab_rl.cfg import AgentCfg
from tenonlab_rl.policy import load_weights
from tenonlab_rl.warm_start import Tutor

REWARD, EPISODE_LENGTH = "Training/mean_reward", "Training/mean_episode_length"


class Learner:
    """An iteration is `collect()`, then `update()`. `multi_gpu` is rsl_rl's description of the ranks."""

    def __init__(
        self, env: ManagerBasedRLEnv, cfg: AgentCfg, multi_gpu: dict[str, int] | None = None
    ) -> None:
        self.env, self._steps = env, cfg.num_steps_per_env
        self.tutor: Tutor | None = None
        """Who teaches the iterations of a warm start."""
        self._episode = torch.zeros(2, env.num_envs, device=env.device)  # Reward and length so far.
        seen = SimpleNamespace(
            num_envs=env.num_envs, num_actions=env.action_manager.action.shape[1], unwrapped=env
        )
        self._groups = list(
            dict.fromkeys(group for groups in cfg.obs_groups.values() for group in groups)
        )
        with contextlib.redirect_stdout(io.StringIO()):  # rsl_rl prints its networks.
            self.ppo = resolve_callable(cfg.algorithm["class_name"]).construct_algorithm(
                self._batch(env.get_observations()),
                seen,
                asdict(cfg) | {"multi_gpu": multi_gpu},
                str(env.device),
            )
        self.ppo.train_mode()
        self._models = {
            "actor": self.ppo.get_policy(),
            "critic": getattr(self.ppo.critic, "_orig_mod", self.ppo.critic),
        }
        # With networks this small, the cost of a step of the optimiser is its number of calls.
        for group in self.ppo.optimizer.param_groups:
            group["fused" if "fused" in group else "foreach"] = True

    @property
    def actor(self) -> torch.nn.Module:
        return self._models["actor"]

    def stagger_episodes(self) -> None:
        """Give the first episodes random lengths, so that the envs do not all time out together ever after."""
        self.env.episode_length_buf.random_(self.env.max_episode_length)

    @torch.inference_mode()
    def collect(self, tutor: Tutor | None = None) -> Log:
        """Fill the rollout, and return the log of the episodes that ended in it."""
        env, log, finite_horizon = self.env, Log(), self.env.cfg.task.is_finite_horizon
        obs = self._batch(env.get_observations())
        for _ in range(self._steps):
            if tutor:
                tutor.label()
            in_last_step = (
                env.episode_length_buf + 1 >= env.max_episode_length if finite_horizon else None
            )
            groups, reward, terminated, truncated, extras = env.step(self.ppo.act(obs))
            obs, ended = self._batch(groups), terminated | truncated
            self._episode[0] += reward
            self._episode[1] += 1
            log.merge(extras["log"])
            if env.sim.may_be_any(ended):
                log.add((REWARD, EPISODE_LENGTH), self._episode, ended)
                self._episode.masked_fill_(ended, 0.0)
                if tutor:
                    tutor.reset(ended)
                # Nothing comes after a finite horizon, but an episode that a fault cut short still had a future.
                cut_short = truncated if in_last_step is None else truncated & ~in_last_step
                reward = self._bootstrapped(reward, cut_short, extras["final_obs"])
            self.ppo.process_env_step(obs, reward, ended, {})
        env.poll_finite_validation()
        self.ppo.compute_returns(obs)
        return log

    def update(self, tutor: Tutor | None = None) -> dict[str, float]:
        """Learn from the rollout, and return the losses and statistics under rsl_rl's log keys."""
        try:
            losses, statistics = (tutor.teach(self.ppo), {}) if tutor else self.ppo.update()
        except RuntimeError:
            self._require_finite(
                {}
            )  # The sampler is the first to trip over a NaN weight, and says nothing of use.
            raise
        self._require_finite(losses)
        return {f"Loss/{name}": value for name, value in losses.items()} | statistics

    def load_weights(self, saved: Mapping[str, Any]) -> None:
        """Take a checkpoint's networks and normalisers, and nothing else."""
        for name, model in self._models.items():
            load_weights(model, saved[f"{name}_state_dict"], name)

    def rank_state(self) -> dict[str, Any]:
        """What the next iteration depends on, besides what all ranks share, which is `ppo.save()`."""
        on_gpu = self.env.device.type == "cuda"
        return {
            "env": self.env.state_dict(),
            "episode": self._episode.cpu(),
            "random": torch.get_rng_state(),
            "cuda_random": torch.cuda.get_rng_state(self.env.device) if on_gpu else None,
            "lessons": {name: values.cpu() for name, values in self.tutor.lessons.items()}
            if self.tutor
            else {},
            "hidden": {
                name: _moved(model.get_hidden_state(), "cpu")
                for name, model in self._models.items()
            },
        }

    def load_state(self, shared: Mapping[str, Any], own: Mapping[str, Any]) -> None:
        self.load_weights(shared)
        self.ppo.load(shared, None, strict=True)
        self.env.load_state_dict(own["env"])
        self._episode.copy_(own["episode"])
        if self.tutor:
            self.tutor.lessons = dict(own["lessons"])
        torch.set_rng_state(own["random"])
        if own["cuda_random"] is not None and self.env.device.type == "cuda":
            torch.cuda.set_rng_state(own["cuda_random"], self.env.device)
        for name, model in self._models.items():
            model.reset(hidden_state=_moved(own["hidden"][name], self.env.device))

    @torch.no_grad()
    def set_noise(self, std: float) -> None:
        distribution = self.ppo.get_policy().distribution
        for weight in distribution.parameters():
            weight.fill_(math.log(std) if distribution.std_type == "log" else std)

    def set_learning_rate(self, rate: float) -> None:
        self.ppo.learning_rate = rate
        for group in self.ppo.optimizer.param_groups:
            group["lr"] = rate

    def _batch(self, obs: Mapping[str, Tensor]) -> TensorDict:
        return TensorDict(
            {name: obs[name] for name in self._groups}, batch_size=[self.env.num_envs]
        )

    def _bootstrapped(
        self, reward: Tensor, truncated: Tensor, final_obs: Mapping[str, Tensor]
    ) -> Tensor:
        """Add the value of what a truncated episode never got to see. rsl_rl would take it from one step earlier."""
        if not self.env.sim.may_be_any(truncated):
            return reward
        critic = self.ppo.critic
        hidden = critic.get_hidden_state()
        value = critic(self._batch(final_obs)).squeeze(1)
        critic.reset(hidden_state=hidden)
        return torch.where(truncated, reward + self.ppo.gamma * value, reward)

    def _require_finite(self, losses: Mapping[str, float]) -> None:
        weights = [
            tensor for model in self._models.values() for tensor in model.state_dict().values()
        ]
        bad = [f"the {name} loss" for name, value in losses.items() if not math.isfinite(value)]
        if bad or not torch.cat([tensor.flatten() for tensor in weights]).isfinite().all():
            cause = next(
                self._bad_inputs(),
                "Lower agent.algorithm.learning_rate, or the scale of the rewards.",
            )
            raise RunError(
                f"Learning has diverged: {bad[0] if bad else 'a weight'} is not finite. {cause}"
            )

    def _bad_inputs(self) -> Iterator[str]:
        storage = self.ppo.storage
        inputs = {
            f"observation group '{name}'": values for name, values in storage.observations.items()
        }
        for name, values in (inputs | {"reward": storage.rewards}).items():
            for step, env, *_ in (~values.isfinite()).nonzero()[:1].tolist():
                yield f"Nor was the {name} of env {env} at step {step} of the rollout. The guard would name its term."


def _moved(hidden: Any, device: torch.device | str) -> Any:
    """A copy of a recurrent state: None, a tensor, or a pair."""
    if isinstance(hidden, tuple):
        return tuple(_moved(part, device) for part in hidden)
    return None if hidden is None else hidden.to(device, copy=True)
