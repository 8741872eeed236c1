"""The processes that `torchrun` starts, which train one policy together. A lone process is a group of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from tenonlab.base.errors import ConfigError, RunError, TenonError
from tenonlab.base.kernels import cpu_count
from tenonlab.config.tree import Config
from tenonlab_rl.seeds import derive_seed

T = TypeVar("T")
_PATIENCE = timedelta(minutes=10)


@dataclass(frozen=True)
class Ranks:
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1

    @classmethod
    def from_environment(cls) -> "Ranks":
        if (size := int(os.environ.get("WORLD_SIZE", "1"))) == 1:
            return cls()
        if missing := [
            name for name in ("RANK", "MASTER_ADDR", "MASTER_PORT") if name not in os.environ
        ]:
            raise ConfigError(
                f"WORLD_SIZE is {size}, but {missing[0]} is not set. Start the ranks with torchrun."
            )
        local = int(os.environ.get("LOCAL_RANK", "0")), int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        return cls(int(os.environ["RANK"]), size, *local)

    @property
    def leads(self) -> bool:
        """Whether this is the rank that writes the run folder."""
        return self.rank == 0

    @property
    def multi_gpu(self) -> dict[str, int] | None:
        """The ranks as rsl_rl wants them described, on CPUs too."""
        described = {
            "global_rank": self.rank,
            "local_rank": self.local_rank,
            "world_size": self.size,
        }
        return described if self.size > 1 else None

    def own_config(self, config: Config) -> Config:
        """The config of this rank's env: its own seed, its share of the cores, and its own GPU."""
        if self.size == 1:
            return config
        sim, seed = config.resolved["sim"], config.resolved["seed"]
        own: dict[str, Any] = {"seed": seed if self.leads else derive_seed(seed, "rank", self.rank)}
        own["sim.threads"] = sim.get("threads") or max(1, cpu_count() // self.local_size)
        if (
            sim.get("backend") == "warp"
            and sim.get("device") != "cpu"
            and torch.cuda.is_available()
        ):
            if sim.get("device") not in (None, "cuda") and self.local_size > 1:
                raise ConfigError(
                    "sim.device: ranks cannot share a GPU. Leave it out, and set CUDA_VISIBLE_DEVICES."
                )
            if self.local_size > (gpus := torch.cuda.device_count()):
                raise ConfigError(
                    f"{self.local_size} ranks need a GPU each. Give torchrun --nproc-per-node {gpus}."
                )
            own["sim.device"] = (
                f"cuda:{self.local_rank}" if sim.get("device") in (None, "cuda") else sim["device"]
            )
        return config.merge(own)

    @contextmanager
    def joined(self, device: torch.device) -> Iterator[None]:
        """Inside, the ranks can talk, and the loss of one is an error in the others."""
        if self.size == 1:
            yield
            return
        if device.type == "cuda":
            torch.cuda.set_device(device)
        try:
            backend = "nccl" if device.type == "cuda" and dist.is_nccl_available() else "gloo"
            dist.init_process_group(
                backend, rank=self.rank, world_size=self.size, timeout=_PATIENCE
            )
            yield
        except RuntimeError as error:
            # Gloo raises plain RuntimeErrors, which only their text tells from a bug of ours.
            if isinstance(error, TenonError) or not (
                isinstance(error, dist.DistError) or "gloo" in str(error).lower()
            ):
                raise
            raise RunError(
                f"Rank {self.rank} of {self.size} has lost another rank, which died or cannot be reached. "
                "See that rank's output for the cause, then continue from the newest checkpoint with resume=RUN_FOLDER."
            ) from error
        finally:
            if dist.is_initialized():
                dist.destroy_process_group()

    def gather(self, value: T) -> list[T]:
        """Every rank's value, on every rank. If any rank gives an error, all raise it."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        for found in values:
            if isinstance(found, TenonError):
                raise found
        return values
