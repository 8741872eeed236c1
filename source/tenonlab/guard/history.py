"""The recent past of every env, and frozen copies of it for those that faulted.

A step is a function of the env's tensors and the action, so a snapshot of all tensors and the actions since then
reproduce it. Snapshots are taken every `depth` steps, and after any write from outside a step. Each step records only
the action, the physics state and the few tensors that all envs share.
"""

from collections import deque
from collections.abc import Mapping
from operator import attrgetter
from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab.base.state import State
from tenonlab.guard.dump import Recording
from tenonlab.sim.backend import Backend

RECORDED_FIELDS = ("qpos", "qvel", "act", "ctrl", "mocap_pos", "mocap_quat", "qacc_warmstart")
_VERSION = attrgetter("_version")


class _Layout:
    """Named tensors of any type, side by side in rows of bytes, so that one operation moves a row."""

    def __init__(self, tensors: Mapping[str, Tensor], leading: int) -> None:
        self.width, self._places = 0, {}
        for name, tensor in tensors.items():
            size = tensor.shape[leading:].numel() * tensor.element_size()
            self._places[name] = (
                slice(self.width, self.width + size),
                tensor.dtype,
                tensor.shape[leading:],
            )
            self.width += -(-size // 8) * 8

    def views(self, rows: Tensor) -> dict[str, Tensor]:
        return {
            name: rows[..., place].view(dtype).view(rows.shape[:-1] + shape)
            for name, (place, dtype, shape) in self._places.items()
        }


class _Moment(NamedTuple):
    recorded: int
    """Steps recorded in all."""
    since_snapshot: int
    on_host: tuple[dict[str, Tensor], ...]


class History:
    def __init__(self, sim: Backend, state: State, action_dim: int, depth: int, slots: int) -> None:
        self._sim, self._state, self._depth, self._slots = sim, state, depth, slots
        self._fields = {name: getattr(sim, name) for name in RECORDED_FIELDS}
        self.sizes = {name: field[0].numel() for name, field in self._fields.items()} | {
            "action": action_dim
        }
        """The columns of a recorded row."""
        self._flat_fields = [field.flatten(1) for field in self._fields.values()]
        self._shapes = self._present_shapes()
        own, shared = self._bind()
        self._own_layout, self._shared_layout = _Layout(own, leading=1), _Layout(shared, leading=0)

        def zeros(*shape: int, dtype: torch.dtype = torch.uint8) -> Tensor:
            return torch.zeros(*shape, dtype=dtype, device=sim.device)

        self._snapshot = zeros(sim.num_envs, self._own_layout.width)
        self._rows = zeros(depth, sim.num_envs, sum(self.sizes.values()), dtype=torch.float32)
        self._shared_rows = zeros(depth, self._shared_layout.width)
        self._snapshot_views = list(self._own_layout.views(self._snapshot).values())
        self._ring = [
            (rows, list(self._shared_layout.views(shared_row).values()))
            for rows, shared_row in zip(self._rows, self._shared_rows, strict=True)
        ]
        # The last slot takes the writes that have no place.
        self._frozen_snapshots = zeros(slots + 1, self._own_layout.width)
        self._frozen_rows = zeros(depth, slots + 1, self._rows.shape[2], dtype=torch.float32)
        self._frozen_shared = zeros(slots + 1, *self._shared_rows.shape)
        self._frozen_moment = zeros(slots + 1, dtype=torch.long)
        self._moments: list[_Moment] = []
        self._host_past: deque[dict[str, Tensor]] = deque(maxlen=depth)
        self._recorded, self._since_snapshot = 0, 0
        self._versions_at_rest: list[int] = []

    def needs_snapshot(self) -> bool:
        return self._since_snapshot >= self._depth or self._versions() != self._versions_at_rest

    def fits(self) -> bool:
        """False once the env has tensors that it lacked when this was built."""
        return self._present_shapes() == self._shapes

    def snapshot(self) -> None:
        self._bind()  # A term that was built again has new tensors under the old names.
        torch._foreach_copy_(self._snapshot_views, self._own)
        self._since_snapshot = 0

    def record(self, action: Tensor) -> Tensor:
        """Note the start of a step, and return the rows."""
        rows, shared = self._ring[self._recorded % self._depth]
        torch.cat([*self._flat_fields, action], dim=1, out=rows)
        if shared:  # A lone env shares nothing.
            torch._foreach_copy_(shared, self._shared)
        self._host_past.append({name: tensor.clone() for name, tensor in self._on_host.items()})
        self._recorded += 1
        self._since_snapshot += 1
        return rows

    def rest(self) -> None:
        """Note the end of a step. Any write from now until the next is from outside."""
        self._versions_at_rest = self._versions()

    def freeze(self, places: Tensor) -> None:
        """Keep the past of the envs whose `places` in the queue of faults are among the first."""
        places, envs = places.topk(min(self._slots, len(places)), largest=False)
        slots = places.clamp_(max=self._slots)
        self._frozen_snapshots.index_copy_(0, slots, self._snapshot.index_select(0, envs))
        self._frozen_rows.index_copy_(1, slots, self._rows.index_select(1, envs))
        self._frozen_shared.index_copy_(0, slots, self._shared_rows.expand(len(slots), -1, -1))
        self._frozen_moment.index_fill_(0, slots, len(self._moments))
        self._moments.append(_Moment(self._recorded, self._since_snapshot, tuple(self._host_past)))

    def thaw(self, count: int) -> list[Recording]:
        """The pasts of the first of `count` queued faults. Their slots are then free."""
        recordings = [self._recording(slot) for slot in range(min(count, self._slots))]
        self._moments.clear()
        return recordings

    def _recording(self, slot: int) -> Recording:
        recorded, since_snapshot, on_host = self._moments[int(self._frozen_moment[slot])]
        order = [step % self._depth for step in range(max(0, recorded - self._depth), recorded)]
        columns = self._frozen_rows[order, slot].cpu().split(list(self.sizes.values()), dim=1)
        shared = self._shared_layout.views(self._frozen_shared[slot, order].cpu())
        shared |= {
            name: torch.stack([past[name] for past in on_host]) for name in self._on_host if on_host
        }
        return Recording(
            snapshot=self._own_layout.views(self._frozen_snapshots[slot].cpu().clone()),
            recent=dict(zip(self.sizes, columns, strict=True)),
            shared=shared,
            since_snapshot=since_snapshot,
        )

    def _bind(self) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        tensors = env_tensors(self._sim, self._state)
        # Counters that live on the host keep their past there: a copy to a GPU would wait for it.
        self._on_host = {
            name: tensors.pop(name)
            for name in [*tensors]
            if tensors[name].device != self._sim.device
        }
        own = {name: tensor for name, tensor in tensors.items() if self._state.is_per_env(tensor)}
        shared = {name: tensor for name, tensor in tensors.items() if name not in own}
        self._own, self._shared = list(own.values()), list(shared.values())
        self._counted = [tensor for tensor in self._own if not tensor.is_inference()]
        return own, shared

    def _present_shapes(self) -> dict[str, tuple[torch.Size, torch.dtype]]:
        return {
            name: (tensor.shape, tensor.dtype)
            for name, tensor in env_tensors(self._sim, self._state).items()
        }

    def _versions(self) -> list[int]:
        """Torch counts the writes to each tensor, on the host."""
        return [len(self._sim.model_fields), *map(_VERSION, self._counted)]


def env_tensors(sim: Backend, state: State) -> dict[str, Tensor]:
    """Everything that the next step depends on."""
    return {f"sim.{name}": tensor for name, tensor in sim.tensors().items()} | state.tensors
