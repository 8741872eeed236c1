"""What `gym.make` and `gym.make_vec` do with a task's id.

    gym.make                       the batch on torch tensors
    gym.make_vec                   the same, as a VectorEnv
    gym.make_vec, sync or async    Gymnasium's own batch of single envs on NumPy arrays

Importing this must not import torch.
"""

from collections.abc import Mapping
from dataclasses import fields

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, WrapperSpec

import tenonlab

_BATCH = "tenonlab:make"
_VECTOR = "tenonlab.config.build:make_vector"
_SINGLE = "tenonlab_rl.gymnasium:make_single"
_LIMIT_EACH_ENV = WrapperSpec("limit_each_env", f"{__name__}:limit_each_env", {})


class _TaskSpec(EnvSpec):
    """A spec that knows which of Gymnasium's two functions is reading it.

    Gymnasium has one entry point for both `make` and the members of a sync or async batch, and
    `make_vec` refuses a spec with wrappers. But `make_vec` first empties the `kwargs` of its own
    copy of the spec, which otherwise always name the task. That tells the two apart.
    """

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        if name != "kwargs" or self.entry_point not in (_BATCH, _SINGLE):
            return
        wrappers = getattr(self, "additional_wrappers", ())
        others = tuple(each for each in wrappers if each != _LIMIT_EACH_ENV)
        self.entry_point = _BATCH if value else _SINGLE
        self.additional_wrappers = (_LIMIT_EACH_ENV, *others) if value else others


def register(tasks: Mapping[str, str]) -> None:
    """Register each gym id that is still free, for the name of its task."""
    for gym_id, task in tasks.items():
        if gym_id in gym.registry:
            continue
        gym.register(
            gym_id,
            entry_point=_BATCH,
            vector_entry_point=_VECTOR,
            kwargs={"task": task},
            # These wrappers would hide `num_envs`, refuse `reset(mask=...)` and warn of tensors.
            order_enforce=False,
            disable_env_checker=True,
        )
        gym.registry[gym_id] = _as_task_spec(gym.registry[gym_id])


def limit_each_env(env: gym.Env) -> gym.Env:
    """The last step of `gym.make`: exchange its `TimeLimit`, which has one count for the batch.

    An entry point is not told `max_episode_steps`, so the env is built again with it. The limit is
    then a termination term like any other, which is logged, dumped and replayed.
    """
    spec = env.unwrapped.spec
    assert spec is not None
    if isinstance(env, gym.wrappers.TimeLimit):
        spec = env.spec or spec
        env.close()
        arguments = dict(spec.kwargs)
        arguments["max_episode_steps"] = spec.max_episode_steps
        env = tenonlab.make(**arguments)
    env.unwrapped.spec = _as_task_spec(spec)
    return env


def _as_task_spec(spec: EnvSpec) -> EnvSpec:
    values = {field.name: getattr(spec, field.name) for field in fields(spec) if field.init}
    values["additional_wrappers"] = (_LIMIT_EACH_ENV,)
    return _TaskSpec(**values)
