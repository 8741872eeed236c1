"""The processes that `torchrun` starts to train one policy. A lone process is a group of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Self, TypeVar

import torch
import torch.distributed as dist

from tenonlab.base.errors import ConfigError, RunError, TenonError
from tenonlab.base.kernels import cpu_count
from tenonlab.base.schema import ConfigData
from tenonlab.config.tree import Config
from tenonlab_rl.seeds import derive_seed

T = TypeVar("T")
TIMEOUT = timedelta(minutes=10)  # How long a rank waits for the others.


@dataclass(frozen=True)
class Ranks:
    """This process's place among all ranks, and among the `local` ones of its machine."""

    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1

    @classmethod
    def from_environment(cls) -> Self:
        """Read the variables that `torchrun` sets."""
        size = int(os.environ.get("WORLD_SIZE", "1"))
        if size == 1:
            return cls()
        for name in ("RANK", "MASTER_ADDR", "MASTER_PORT"):
            if name not in os.environ:
                raise ConfigError(
                    f"WORLD_SIZE is {size}, but {name} is not set. Start the ranks with torchrun."
                )
        return cls(
            rank=int(os.environ["RANK"]),
            size=size,
            local_rank=int(os.environ.get("LOCAL_RANK", "0")),
            local_size=int(os.environ.get("LOCAL_WORLD_SIZE", "1")),
        )

    @property
    def is_main(self) -> bool:
        """Whether this is the rank that writes the run folder."""
        return self.rank == 0

    @property
    def multi_gpu(self) -> dict[str, int] | None:
        """The ranks as rsl_rl wants them described, on CPUs too."""
        if self.size == 1:
            return None
        return {"global_rank": self.rank, "local_rank": self.local_rank, "world_size": self.size}

    def own_config(self, config: Config) -> Config:
        """The config of this rank's env: its own seed, its share of the cores, and its own GPU."""
        if self.size == 1:
            return config
        seed = config.resolved["seed"]
        sim = config.resolved["sim"]
        own: ConfigData = {
            "seed": seed if self.is_main else derive_seed(seed, "rank", self.rank),
            "sim.threads": sim.get("threads") or max(1, cpu_count() // self.local_size),
        }
        wants_gpu = sim.get("backend") == "warp" and sim.get("device") != "cpu"
        if wants_gpu and torch.cuda.is_available():
            own["sim.device"] = self._own_gpu(sim.get("device"))
        return config.merge(own)

    def claim_gpu(self, own_config: Config) -> None:
        """Make this rank's GPU the current one, before anything opens a context on GPU 0."""
        device = own_config.resolved["sim"].get("device") or ""
        if self.size > 1 and device.startswith("cuda:") and torch.cuda.is_available():
            torch.cuda.set_device(device)

    @contextmanager
    def joined(self, device: torch.device) -> Iterator[None]:
        """Inside, the ranks can talk, and the loss of one is an error in the others."""
        if self.size == 1:
            yield
            return
        backend = "nccl" if device.type == "cuda" and dist.is_nccl_available() else "gloo"
        try:
            dist.init_process_group(backend, rank=self.rank, world_size=self.size, timeout=TIMEOUT)
            yield
        except RuntimeError as error:
            if not _is_lost_connection(error):
                raise
            raise RunError(
                f"Rank {self.rank} of {self.size} has lost another rank, "
                "which died or cannot be reached. See that rank's output for the cause, "
                "then continue from the newest checkpoint with resume=RUN_FOLDER."
            ) from error
        finally:
            if dist.is_initialized():
                dist.destroy_process_group()

    def gather(self, value: T | TenonError) -> list[T]:
        """Every rank's value, on every rank. If any rank gives an error instead, all raise it."""
        gathered = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(gathered, value)
        values = []
        for found in gathered:
            if isinstance(found, TenonError):
                raise found
            values.append(found)
        return values

    def _own_gpu(self, device: str | None) -> str:
        if device not in (None, "cuda") and self.local_size > 1:
            raise ConfigError(
                "sim.device: ranks cannot share a GPU. Leave it out, and set CUDA_VISIBLE_DEVICES."
            )
        gpus = torch.cuda.device_count()
        if self.local_size > gpus:
            raise ConfigError(
                f"{self.local_size} ranks need a GPU each. Give torchrun --nproc-per-node {gpus}."
            )
        if device is None or device == "cuda":
            return f"cuda:{self.local_rank}"
        return device


def _is_lost_connection(error: RuntimeError) -> bool:
    if isinstance(error, TenonError):
        return False
    # Gloo raises plain RuntimeErrors, which only their text tells from a bug of ours.
    return isinstance(error, dist.DistError) or "gloo" in str(error).lower()
