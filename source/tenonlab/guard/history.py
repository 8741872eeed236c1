"""The recent past of every env, and frozen copies of it for those that faulted.

A step is a function of the env's tensors and the action, so a snapshot of all tensors and the
actions since then reproduce it. Snapshots are taken every `depth` steps, and after any write from
outside a step. Each step records only the action, the physics state and the few tensors that all
envs share.
"""

import math
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab.base.resources import require_memory
from tenonlab.base.state import State
from tenonlab.guard.dump import Recording
from tenonlab.sim.backend import Backend

RECORDED_FIELDS = ("qpos", "qvel", "act", "ctrl", "mocap_pos", "mocap_quat", "qacc_warmstart")
_ALIGNMENT = 8  # bytes: the widest type that a row is viewed as


def env_tensors(sim: Backend, state: State) -> dict[str, Tensor]:
    """Everything that the next step depends on, by name."""
    return {f"sim.{name}": tensor for name, tensor in sim.tensors().items()} | state.tensors


class _Place(NamedTuple):
    columns: slice
    dtype: torch.dtype
    shape: torch.Size


class _ByteLayout:
    """Named tensors of any type, side by side in rows of bytes, so that one operation moves a row.

    Tensors that are `per_env` give each env a row. Any others go into one row whole.
    """

    def __init__(self, tensors: Mapping[str, Tensor], per_env: bool) -> None:
        self.width = 0
        self._places: dict[str, _Place] = {}
        for name, tensor in tensors.items():
            shape = tensor.shape[1:] if per_env else tensor.shape
            size = shape.numel() * tensor.element_size()
            self._places[name] = _Place(slice(self.width, self.width + size), tensor.dtype, shape)
            self.width += math.ceil(size / _ALIGNMENT) * _ALIGNMENT

    def views(self, rows: Tensor) -> dict[str, Tensor]:
        """Each tensor as a view into `rows`, which has shape (..., width)."""
        leading = rows.shape[:-1]
        return {
            name: rows[..., place.columns].view(place.dtype).view(leading + place.shape)
            for name, place in self._places.items()
        }


class _Moment(NamedTuple):
    """What the host knew when some envs were frozen."""

    steps_recorded: int
    steps_since_snapshot: int
    host_past: tuple[dict[str, Tensor], ...]


class History:
    """A snapshot of every env and a ring of its last steps, all on the device.

    Args:
        sim: The physics.
        state: The registered tensors of the env and its terms.
        action_dim: The size of an action.
        depth: The number of steps to keep.
        slots: The number of envs whose past can be frozen between two calls of `thaw`.

    Attributes:
        sizes: The columns of a recorded row: each of `RECORDED_FIELDS`, then the action.
    """

    def __init__(self, sim: Backend, state: State, action_dim: int, depth: int, slots: int) -> None:
        self._sim = sim
        self._state = state
        self._depth = depth
        self._slots = slots
        fields = {name: getattr(sim, name).flatten(1) for name in RECORDED_FIELDS}
        self._fields = list(fields.values())
        self.sizes = {name: field.shape[1] for name, field in fields.items()}
        self.sizes["action"] = action_dim
        row_size = sum(self.sizes.values())
        if sim.device.type == "cpu":
            needed = depth * (sim.num_envs + slots) * row_size * torch.float32.itemsize
            require_memory(needed, "guard.history", f"{depth:,} steps of {sim.num_envs:,} envs")

        self._shapes = self._present_shapes()
        per_env, shared = self._find_tensors()
        self._per_env_layout = _ByteLayout(per_env, per_env=True)
        self._shared_layout = _ByteLayout(shared, per_env=False)

        def zeros(*shape: int, dtype: torch.dtype = torch.uint8) -> Tensor:
            return torch.zeros(*shape, dtype=dtype, device=sim.device)

        self._snapshot = zeros(sim.num_envs, self._per_env_layout.width)
        self._snapshot_views = list(self._per_env_layout.views(self._snapshot).values())
        self._rows = zeros(depth, sim.num_envs, row_size, dtype=torch.float32)
        self._shared_rows = zeros(depth, self._shared_layout.width)
        # The views that a step writes to are made once, since making them costs time.
        self._ring: list[tuple[Tensor, list[Tensor]]] = []
        for rows, shared_row in zip(self._rows, self._shared_rows, strict=True):
            shared_views = self._shared_layout.views(shared_row)
            self._ring.append((rows, list(shared_views.values())))
        self._host_past: deque[dict[str, Tensor]] = deque(maxlen=depth)

        # One more slot takes the writes that have no place.
        self._frozen_snapshots = zeros(slots + 1, self._per_env_layout.width)
        self._frozen_rows = zeros(depth, slots + 1, row_size, dtype=torch.float32)
        self._frozen_shared = zeros(slots + 1, depth, self._shared_layout.width)
        self._frozen_moment = zeros(slots + 1, dtype=torch.long)
        self._moments: list[_Moment] = []
        self._latest_moment = zeros(1, dtype=torch.long)

        self._steps_recorded = 0
        self._steps_since_snapshot = 0
        self._versions_after_step: list[int] = []

    def needs_snapshot(self) -> bool:
        """True if the ring no longer reaches the snapshot, or something wrote between two steps."""
        if self._steps_since_snapshot >= self._depth:
            return True
        return self._versions() != self._versions_after_step

    def fits(self) -> bool:
        """False once the env has tensors that it lacked when this was built."""
        return self._present_shapes() == self._shapes

    def snapshot(self) -> None:
        """Copy every per-env tensor."""
        self._find_tensors()  # A term that was built again has new tensors under the old names.
        torch._foreach_copy_(self._snapshot_views, self._per_env)
        self._steps_since_snapshot = 0

    def record(self, action: Tensor) -> Tensor:
        """Note the start of a step. Returns each env's row, laid out as `sizes` says."""
        rows, shared_views = self._ring[self._steps_recorded % self._depth]
        torch.cat([*self._fields, action], dim=1, out=rows)
        if shared_views:  # A lone env shares nothing.
            torch._foreach_copy_(shared_views, self._shared)
        self._host_past.append({name: tensor.clone() for name, tensor in self._on_host.items()})
        self._steps_recorded += 1
        self._steps_since_snapshot += 1
        return rows

    def end_step(self) -> None:
        """Note the end of a step. Any write from now until the next is from outside."""
        self._versions_after_step = self._versions()

    def note_moment(self) -> None:
        """Keep what the host knows now, for the envs that `freeze` is about to take."""
        self._latest_moment.fill_(len(self._moments))
        moment = _Moment(self._steps_recorded, self._steps_since_snapshot, tuple(self._host_past))
        self._moments.append(moment)

    def freeze(self, places: Tensor) -> None:
        """Keep the past of the envs whose `places` in the queue of faults are among the first."""
        places, envs = places.topk(min(self._slots, len(places)), largest=False)
        slots = places.clamp_(max=self._slots)
        self._frozen_snapshots.index_copy_(0, slots, self._snapshot.index_select(0, envs))
        self._frozen_rows.index_copy_(1, slots, self._rows.index_select(1, envs))
        self._frozen_shared.index_copy_(0, slots, self._shared_rows.expand(len(slots), -1, -1))
        self._frozen_moment.index_copy_(0, slots, self._latest_moment.expand(len(slots)))

    def thaw(self, count: int) -> list[Recording]:
        """The pasts of the first of `count` queued faults. Their slots are then free."""
        recordings = [self._recording(slot) for slot in range(min(count, self._slots))]
        self._moments.clear()
        return recordings

    def _recording(self, slot: int) -> Recording:
        moment = self._moments[int(self._frozen_moment[slot])]
        first_step = max(0, moment.steps_recorded - self._depth)
        oldest_first = [step % self._depth for step in range(first_step, moment.steps_recorded)]
        rows = self._frozen_rows[oldest_first, slot].cpu()
        columns = rows.split(list(self.sizes.values()), dim=1)
        shared = self._shared_layout.views(self._frozen_shared[slot, oldest_first].cpu())
        if moment.host_past:
            for name in self._on_host:
                shared[name] = torch.stack([past[name] for past in moment.host_past])
        return Recording(
            snapshot=self._per_env_layout.views(self._frozen_snapshots[slot].cpu().clone()),
            recent=dict(zip(self.sizes, columns, strict=True)),
            shared=shared,
            since_snapshot=moment.steps_since_snapshot,
        )

    def _find_tensors(self) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Sort the env's tensors by how they are kept. Returns the per-env and the shared ones."""
        per_env = {}
        shared = {}
        self._on_host: dict[str, Tensor] = {}
        for name, tensor in env_tensors(self._sim, self._state).items():
            if tensor.device != self._sim.device:
                # A counter on the host keeps its past there: a copy to a GPU would wait for it.
                self._on_host[name] = tensor
            elif self._state.is_per_env(tensor):
                per_env[name] = tensor
            else:
                shared[name] = tensor
        self._per_env = list(per_env.values())
        self._shared = list(shared.values())
        self._versioned = [tensor for tensor in self._per_env if not tensor.is_inference()]
        return per_env, shared

    def _present_shapes(self) -> dict[str, tuple[torch.Size, torch.dtype]]:
        tensors = env_tensors(self._sim, self._state)
        return {name: (tensor.shape, tensor.dtype) for name, tensor in tensors.items()}

    def _versions(self) -> list[int]:
        """Numbers that change with any write. Torch counts each tensor's writes, on the host."""
        versions = [tensor._version for tensor in self._versioned]
        versions += [len(self._sim.model_fields), self._state.revision]
        return versions
