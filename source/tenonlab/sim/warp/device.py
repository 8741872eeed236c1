"""Which device `sim=warp` runs on."""

import re

import torch

from tenonlab.base.errors import BadKeyError
from tenonlab.base.kernels import wp
from tenonlab.base.notices import warn_once


def choose_device(wanted: str | None) -> torch.device:
    """The device for the key `sim.device`.

    Args:
        wanted: cuda, cuda:N or cpu. None takes CUDA if there is any, and else warns.

    Returns:
        The CPU, or a CUDA device with its index. A bare `cuda` might mean one GPU to Torch and
        another to Warp.
    """
    if wanted == "cpu":
        return torch.device("cpu")
    if wanted is not None and not re.fullmatch(r"cuda(:\d+)?", wanted):
        raise BadKeyError(
            "sim.device", f"sim=warp cannot run on '{wanted}'. Give cuda, cuda:N or cpu."
        )

    torch_gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    warp_gpus = wp.get_cuda_device_count()
    gpus = min(torch_gpus, warp_gpus)
    if gpus:
        return _cuda_device(wanted or "cuda", gpus)

    cause = _why_no_gpu(torch_gpus, warp_gpus)
    if wanted is not None:
        raise BadKeyError(
            "sim.device", f"'{wanted}' is absent: {cause}. Mend that, or use sim=cpu."
        )
    warn_once(
        f"sim=warp runs on Warp's CPU device, because {cause}. There, sim=cpu is much faster."
    )
    return torch.device("cpu")


def _cuda_device(wanted: str, gpus: int) -> torch.device:
    _, _, number = wanted.partition(":")
    index = int(number) if number else torch.cuda.current_device()
    if index >= gpus:
        present = ", ".join(f"cuda:{gpu}" for gpu in range(gpus))
        raise BadKeyError("sim.device", f"'{wanted}' is absent. Give one of {present}.")
    return torch.device("cuda", index)


def _why_no_gpu(torch_gpus: int, warp_gpus: int) -> str:
    if warp_gpus:
        return "this build of Torch cannot use the CUDA device that is here"
    if torch_gpus:
        return "Warp cannot use the CUDA device that is here, whose driver may be too old"
    return "no CUDA device was found"
