"""Which device `sim=warp` runs on."""

import re

import torch

from tenonlab.base.errors import BadKeyError
from tenonlab.base.kernels import wp
from tenonlab.base.notices import warn_once


def choose_device(wanted: str | None) -> torch.device:
    """The device for the key `sim.device`.

    Args:
        wanted: cuda, cuda:N or cpu. None takes CUDA, and warns if there is no GPU at all.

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

    if problem := _why_a_gpu_is_unusable(torch_gpus, warp_gpus):
        raise BadKeyError("sim.device", f"{problem}, or use sim=cpu.")
    if wanted is not None:
        raise BadKeyError(
            "sim.device", f"'{wanted}' is absent: no CUDA device was found. Use sim=cpu."
        )
    warn_once(
        "sim=warp runs on Warp's CPU device, because no CUDA device was found. "
        "There, sim=cpu is much faster."
    )
    return torch.device("cpu")


def _cuda_device(wanted: str, gpus: int) -> torch.device:
    _, _, number = wanted.partition(":")
    index = int(number) if number else torch.cuda.current_device()
    if index >= gpus:
        present = ", ".join(f"cuda:{gpu}" for gpu in range(gpus))
        raise BadKeyError("sim.device", f"'{wanted}' is absent. Give one of {present}.")
    return torch.device("cuda", index)


def _why_a_gpu_is_unusable(torch_gpus: int, warp_gpus: int) -> str | None:
    """The cause and its cure, or None if there is no sign of a GPU."""
    if warp_gpus:
        return f"Torch {torch.__version__} cannot use the GPU that is here. Install a CUDA build"
    driver = wp.get_cuda_driver_version()
    toolkit = wp.get_cuda_toolkit_version()
    if driver and toolkit and 0 < driver[0] < toolkit[0]:
        return (
            f"the GPU's driver is for CUDA {driver[0]}.{driver[1]}, and Warp needs one for CUDA "
            f"{toolkit[0]}. Update the driver"
        )
    if torch_gpus:
        return "this build of Warp cannot use the GPU that is here. Install one with CUDA"
    return None
