"""The plug's and the gripper's contact with the fixtures, and how many episodes have any."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
import trimesh
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.observer import Observer
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.contact import ContactCfg, PartContact, PartPair, bake
from tenonlab.sim.contact.overlap import OverlapGauge
from tenonlab.sim.sensors.peak_force import PeakForce
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.fixtures import KEY, Fixtures
from tenonlab_tasks.assembly.parts.polygons import Mesh
from tenonlab_tasks.assembly.parts.union import unite, within_box

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv

BODY = "fixtures"
HIT_FORCE = 0.5  # N

_COARSE = ContactCfg(max_nodes=300_000)  # Fixtures are large, and nothing has to fit into them.
_OVERLAP = 0.2e-3  # m. A plug may rest on a fixture, as on the table under a through-hole.
_BEYOND = 0.005  # m
_WAY_POINTS = 24
_OUTWARDS = np.array([[-1], [1]])  # for the two rows of bounds
# For an assembly that has no fixture near it, when others have.
_FAR_AWAY = trimesh.creation.box(bounds=[(-0.005, -0.005, -1.01), (0.005, 0.005, -1.0)])


def add_fixture_contact(
    blueprint: Blueprint,
    fixtures: Fixtures,
    assemblies: Sequence[Assembly],
    parts_contact: PartContact,
    assembly_of_env: np.ndarray,
    friction: float,
) -> PeakForce:
    """Add the body `fixtures` to the socket's, and return the hook that follows the force on it."""
    pairs = []
    for assembly, with_socket in zip(assemblies, parts_contact.pairs, strict=True):
        near = fixtures.near(assembly)
        mesh = unite(list(near.values())) if near else Mesh(_FAR_AWAY.vertices, _FAR_AWAY.faces)
        pairs.append(PartPair(with_socket.held, bake(*mesh, _COARSE), assembly.grasp.boxes))

    blueprint.spec.body("socket").add_body(name=BODY)
    blueprint.add_force_sensor(BODY)
    peak = PeakForce(BODY)
    contact = PartContact(blueprint.spec, "plug", BODY, pairs, assembly_of_env, friction)
    blueprint.hooks += [contact, peak]
    return peak


class HitCounter(Observer):
    """`hit_fixture`: the share of episodes in which the plug or the gripper met a fixture."""

    def __init__(self, force: Tensor) -> None:
        self._force = force
        self._hit: list[Tensor] = []

    def begin(self, env: ManagerBasedRLEnv) -> None:
        self._running = torch.ones(env.num_envs, dtype=torch.bool, device=env.device)
        self._hit.append(torch.zeros_like(self._running))

    def step(self, env: ManagerBasedRLEnv) -> None:
        self._hit[-1] |= self._running & (self._force > HIT_FORCE)
        self._running &= ~env.termination_manager.dones

    def summary_entries(self) -> dict[str, float]:
        return {"hit_fixture": torch.cat(self._hit).float().mean().item()}


def require_free_way(assembly: Assembly, fixtures: Fixtures) -> None:
    """Refuse a fixture that the plug would be inside, at a start or on its way in."""
    starts = fixtures.start_offsets(assembly)
    highest = max(starts[:, 2].max(), assembly.disassembly_distance)
    offsets = np.vstack([starts, np.linspace((0, 0, 0), (0, 0, highest), _WAY_POINTS)])
    poses = np.tile(np.eye(4), (len(offsets), 1, 1))
    poses[:, :3, 3] = offsets
    swept = assembly.plug.bounds + np.array([offsets.min(axis=0), offsets.max(axis=0)])

    for name, mesh in fixtures.near(assembly).items():
        if not len(within_box(mesh, swept - _OVERLAP * _OUTWARDS).faces):
            continue
        # A little more of it, so that the plug is inside the piece if it is inside the whole.
        piece = within_box(mesh, swept + _BEYOND * _OUTWARDS)
        pair = PartPair(bake(assembly.plug.vertices, assembly.plug.faces), bake(*piece))
        gauge = OverlapGauge(pair, assembly.plug, trimesh.Trimesh(*piece, process=False))
        if gauge.deepest(poses) > _OVERLAP:
            raise BadKeyError(
                f"{KEY}.{name}",
                f"the plug of {assembly.name} would be inside it, at a start or on its way in. "
                "Check `pos` and `frame`: a box's `pos` is its centre, from the plug's seat. "
                "`tenonlab inspect` draws the cell.",
            )
