"""Terms that make a run of the toy go wrong, for the tests of what it then keeps and reports."""

import os
from contextlib import suppress

import torch

RAISES = "TOY_TERM_RAISES"


def raises_at(env, step: int, rank: int = 0, evaluating: bool = False):
    """A reward of nothing. While the variable `RAISES` is set, it raises in mid-step."""
    is_due = env.common_step_counter == step and env.auto_reset != evaluating
    if is_due and os.environ.get(RAISES) and int(os.environ.get("RANK", "0")) == rank:
        raise FileNotFoundError(2, "No such file or directory", "my_table.csv")
    return torch.zeros(env.num_envs)


def waits_at(env, step: int):
    """A reward of nothing, which says that it has come to this step and waits for input."""
    if env.common_step_counter == step and env.auto_reset:
        print("waiting", flush=True)
        with suppress(OSError):  # The terminal has gone.
            os.read(0, 1)
    return torch.zeros(env.num_envs)


def faults_first(env, envs: int):
    """A reward of nothing, but NaN for the first envs at the third step of an evaluation."""
    value = torch.zeros(env.num_envs)
    if not env.auto_reset and env.common_step_counter % env.max_episode_length == 3:
        value[:envs] = torch.nan
    return value


def index(env):
    return torch.arange(env.num_envs).float()


def from_index(env, first: int):
    return index(env) >= first


def nan_in_first(env):
    return index(env) / index(env)


def reward(func, **params):
    """The override that adds one of these as a reward."""
    listed = ",".join(f"{name}:{value}" for name, value in params.items())
    return f"+task.rewards.extra={{func:run_terms.{func},weight:1.0,params:{{{listed}}}}}"
