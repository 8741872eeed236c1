"""A heavy, floating hand on springs, which holds one part above another."""

from functools import cache

import mujoco
import numpy as np
import torch
import trimesh

from backends import sim_cfg
from tenonlab.sim.backend import create_backend
from tenonlab.sim.contact import ContactCfg, PartContact, PartPair, bake

MM = 1e-3
STIFFNESS = 1000.0
SOCKET_AT = (0.5, -0.1, 0.2)
_SPRINGS = "".join(
    f'<position site="hand" refsite="target" gear="{" ".join(map(str, gear))}" '
    f'kp="{kp}" kv="{kv}"/>'
    for gear, (kp, kv) in zip(np.eye(6), [(STIFFNESS, 120)] * 3 + [(50, 4)] * 3, strict=True)
)
_MODEL = f"""
<mujoco>
  <option timestep="{1 / 120}" integrator="discrete" gravity="0 0 0"/>
  <worldbody>
    <body name="target" mocap="true"><site name="target"/></body>
    <body name="fixed" mocap="true"/>
    <body>
      <freejoint/>
      <inertial pos="0 0 0.05" mass="4" diaginertia="0.05 0.05 0.05"/>
      <site name="hand"/>
      <body name="held">
        <inertial pos="0 0 0" mass="1e-6" diaginertia="1e-9 1e-9 1e-9"/>
        <site name="held"/>
      </body>
    </body>
  </worldbody>
  <actuator>{_SPRINGS}</actuator>
  <sensor><force site="held"/><torque site="held"/></sensor>
</mujoco>"""


def new_spec():
    return mujoco.MjSpec.from_string(_MODEL)


@cache
def peg(radius=4.0):
    """20 mm long, standing on the origin. Sizes are in millimetres."""
    return trimesh.creation.cylinder(radius * MM, 20 * MM, sections=48).apply_translation(
        [0, 0, 10 * MM]
    )


@cache
def tube(inner=4.4, outer=12.0):
    """10 mm deep, with its rim at z = 0."""
    return trimesh.creation.annulus(inner * MM, outer * MM, 10 * MM, sections=48).apply_translation(
        [0, 0, -5 * MM]
    )


@cache
def stepped_tube():
    """4.1 mm in radius from its rim at z = 0, and 3.5 mm below a ledge at z = -7 mm."""
    outline = [[3.5, -9], [7, -9], [7, 0], [4.1, 0], [4.1, -7], [3.5, -7], [3.5, -9]]
    return trimesh.creation.revolve(np.array(outline) * MM, sections=48)


def slab(x, y, z):
    """With the middle of its top at the origin."""
    return trimesh.creation.box(np.array([x, y, z]) * MM).apply_translation([0, 0, -z * MM / 2])


def pair_of(held, fixed, *boxes):
    return PartPair(
        *(bake(mesh.vertices, mesh.faces) for mesh in (held, fixed)), np.reshape(boxes, (-1, 10))
    )


class Keeping(PartContact):
    """Keeps its contacts while they hold, as within a step, though the rig takes substeps."""

    def update(self, mask=None, continued=False):
        super().update(mask, continued=mask is None)


class Rig:
    """World `i` starts at `starts[i]` (mm, in the fixed part's frame). They take pairs in turn."""

    def __init__(
        self, pairs, starts, friction=0.5, place="cpu", threads=1, kind=PartContact, cfg=None
    ):
        spec, count = new_spec(), len(starts)
        pair_of_world = np.arange(count) % len(pairs)
        cfg = cfg or ContactCfg()
        self.contact = kind(spec, "held", "fixed", pairs, pair_of_world, friction, cfg)
        self.sim = sim = create_backend(
            spec.compile(), count, sim_cfg(place, threads=threads), [self.contact]
        )
        self.target = sim.mocap_pos[:, 0]
        sim.mocap_pos[:, 1] = self._socket = torch.tensor(SOCKET_AT, device=sim.device)
        self.target[:] = sim.qpos[:, :3] = (
            self._socket + torch.tensor(starts, device=sim.device) * MM
        )
        self.everyone = torch.ones(count, dtype=torch.bool, device=sim.device)
        sim.forward(self.everyone)
        self.poses, self.wrenches = [], []

    @property
    def position(self):
        """In millimetres."""
        return (self.sim.qpos[:, :3] - self._socket).cpu().numpy() / MM

    def run(self, substeps, target_speed=(0.0, 0.0, 0.0), down=None):
        """Step. The target moves at `target_speed` (m/s), and pulls with `down` N if given."""
        for _ in range(substeps):
            self.target += torch.tensor(target_speed, device=self.sim.device) / 120
            if down is not None:
                self.target[:, 2] = self.sim.qpos[:, 2] - down / STIFFNESS
            self.sim.step(1)
            self.poses.append(
                np.column_stack([self.position * MM, self.sim.qpos[:, 3:].cpu().numpy()])
            )
            # The sensors give the hand's push on the part.
            self.wrenches.append(-self.sim.sensordata.cpu().numpy())
        return self

    def jostle(self, pushes, vertical=0.01):
        """Push and turn at random, for 8 substeps each. The target is up to `vertical` m off."""
        generator = torch.Generator().manual_seed(0)
        reach = torch.tensor([0.004, 0.004, vertical])
        for _ in range(pushes):
            action = torch.randn(len(self.target), 6, generator=generator).clamp(-1, 1)
            self.target[:] = self.sim.qpos[:, :3] + action[:, :3] * reach
            self.sim.mocap_quat[:, 0, 1:] = 0.5 * self.sim.qpos[:, 4:] + 0.0175 * action[:, 3:]
            self.run(8)
        return self

    def arrive_and_push(self):
        """Come down at 0.15 m/s, then push with 40 N."""
        return self.run(16, down=18.0).run(40, down=40.0)
