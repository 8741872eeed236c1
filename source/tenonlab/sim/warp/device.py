"""Which device `sim=warp` runs on."""

import re

import torch

from tenonlab.base.errors import BadKeyError
from tenonlab.base.kernels import wp
from tenonlab.base.notices import warn_once


def choose_device(wanted: str | None) -> torch.device:
    """A CUDA device comes with its index, because a bare `cuda` may mean one GPU to Torch and another to Warp."""
    if wanted == "cpu":
        return torch.device("cpu")
    if wanted is not None and not re.fullmatch(r"cuda(:\d+)?", wanted):
        raise BadKeyError(
            "sim.device", f"sim=warp cannot run on '{wanted}'. Give cuda, cuda:N or cpu."
        )
    in_torch, in_warp = (
        torch.cuda.device_count() if torch.cuda.is_available() else 0,
        wp.get_cuda_device_count(),
    )
    count = min(in_torch, in_warp)
    if not count:
        cause = "no CUDA device was found"
        if in_warp:
            cause = "this build of Torch cannot use the CUDA device that is here"
        elif in_torch:
            cause = "Warp cannot use the CUDA device that is here, whose driver may be too old"
        if wanted is not None:
            raise BadKeyError(
                "sim.device", f"'{wanted}' is absent: {cause}. Mend that, or use sim=cpu."
            )
        warn_once(
            f"sim=warp runs on Warp's CPU device, because {cause}. There, sim=cpu is much faster."
        )
        return torch.device("cpu")
    index = int(wanted[5:]) if wanted and ":" in wanted else torch.cuda.current_device()
    if index >= count:
        present = ", ".join(f"cuda:{each}" for each in range(count))
        raise BadKeyError("sim.device", f"'{wanted}' is absent. Give one of {present}.")
    return torch.device("cuda", index)
