"""The tests for host syncs and wrong devices can fail: a real step catches each of these terms."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

from backends import make_pile
from pretend_gpu import HostSyncError, PretendGpu, WrongDeviceError
from tenonlab.base.kernels import wp

ON_HOST = torch.ones(4)
SYNCS = {
    "item": lambda x: x.sum().item(),
    "bool": lambda x: bool(x.any()),
    "float": lambda x: float(x[0]),
    "tolist": lambda x: x.tolist(),
    "cpu": lambda x: x.cpu(),
    "nonzero": lambda x: x.nonzero(),
    "where": lambda x: torch.where(x > 0),
    "mask read": lambda x: x[x > 0],
    "mask write": lambda x: x.clone().__setitem__(x > 0, x[0]),
    "masked_select": lambda x: x.masked_select(x > 0),
    "masked_fill": lambda x: x.masked_fill(x > 0, x[0]),
    "unique": lambda x: x.unique(),
    "equal": lambda x: torch.equal(x, x),
    "repeat_interleave": lambda x: x.repeat_interleave(x.long().abs()),
    "tensor as index": lambda x: x[: x.argmax()],
    "list as index": lambda x: x[[0, 2]],
    "scalar at ids": lambda x: x.clone().__setitem__(x.argsort(), 1.0),
    "inverse": lambda x: torch.linalg.inv(torch.eye(2, device=x.device)),
    "tensor": lambda x: torch.tensor([1.0], device=x.device),
    "as_tensor": lambda x: torch.as_tensor(np.ones(4), device=x.device),
    "new_tensor": lambda x: x.new_tensor([1.0]),
    "to": lambda x: ON_HOST.to(x.device),
    "copy_": lambda x: x.clone().copy_(ON_HOST, non_blocking=True),
    "warp numpy": lambda x: wp.from_torch(x).numpy(),
    "warp upload": lambda x: wp.array([1.0], dtype=float, device=str(x.device)),
    "warp synchronize": lambda x: wp.synchronize_device(str(x.device)),
    "warp loop": lambda x: wp.capture_while(wp.zeros(1, dtype=int, device=str(x.device)), print),
}
WRONG_DEVICES = {
    "numpy": lambda x: x.numpy(),
    "asarray": lambda x: np.asarray(x),
    "no device": lambda x: x + torch.zeros(4),
    "constant": lambda x: torch.stack([x, ON_HOST]),
    "from_numpy": lambda x: x * torch.from_numpy(np.ones(4)),
    "host table": lambda x: ON_HOST[x.argsort()],
    "host tensor in a kernel": lambda x: wp.from_torch(ON_HOST),
    "warp's default device": lambda x: wp.zeros(4),
}


def clean(x):
    return (
        torch.where(x > 0, 1.0, x[x.argsort()]).masked_fill(x < 0, 0.0)
        + torch.ones(4, device=x.device) * ON_HOST[0]
    )


def probe(env):
    speeds = env.sim.qvel[:, 0]
    getattr(env, "mistake", clean)(speeds)
    return speeds


@pytest.mark.parametrize("mode", [nullcontext, torch.inference_mode])
def test_every_mistake_is_caught_and_clean_code_is_not(mode):
    term = f"task.rewards.probe={{func: '{__name__}.probe', weight: 1.0}}"
    with PretendGpu() as gpu, make_pile("warp", term) as env, mode():
        action = torch.zeros(4, 2, device=env.device)
        env.step(action)
        with gpu.no_sync():
            env.step(action)
            for mistakes, error in ((SYNCS, HostSyncError), (WRONG_DEVICES, WrongDeviceError)):
                for name, env.mistake in mistakes.items():
                    with pytest.raises(error):
                        env.step(action)
                        pytest.fail(f"'{name}' was not caught")
