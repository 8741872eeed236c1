"""Whether part contact is true on every assembly, by the meshes' own triangles at every substep.

    python -m benchmarks.contact                                   # the built-in parts
    python -m benchmarks.contact all --assets_dir DIR --csv FILE   # a whole dataset; or a few ids

Three trials run in the assembly task, with the goal known exactly: a centred straight push; a 40 N
push that arrives 3 mm off at the action's top speed; and random 6-D actions. So it takes straight
mates alone.
"""

import argparse
import copy
import csv
import math
import time
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
import torch
import trimesh

import tenonlab
from benchmarks.penetration import Audit
from tenonlab.math.rotation import quat_apply, quat_inv, quat_mul
from tenonlab.sim.component import Component
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.mdp.skill_state import PoseEstimator
from tenonlab_tasks.assembly.mdp.success import seated
from tenonlab_tasks.assembly.parts import catalogue

LIMIT = 0.3e-3  # m of penetration; also the gap beyond which a force counts as one in empty space
FLOOR = 0.1e-3  # m; shallower depths are not told apart, which makes the audit quick
PUSH_FORCE = 40.0  # N
PUSH_OFFSET = 0.003  # m
CONTACT_FORCE = 0.5  # N above which the parts count as in contact
NET_FORCE = 3  # MuJoCo's code for a contact sensor that sums its contacts


class Verdict(NamedTuple):
    deepest: float  # m
    in_contact: int  # substeps
    in_empty_space: int  # substeps with a force although the meshes are apart


class Recorder(Component):
    """Notes the plug's pose in the socket's frame, and the contact force on it, every substep."""

    def __init__(self, blueprint):
        blueprint.spec.add_sensor(
            name="plug_force",
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=mujoco.mjtObj.mjOBJ_BODY,
            objname="plug",
            intprm=[1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), NET_FORCE, 1],
        )

    def bind(self, scene):
        self._sim = scene.sim
        self._parts = scene.get("parts", Parts)
        address = self._sim.model.sensor("plug_force").adr[0]
        self._force = self._sim.sensordata[:, address : address + 3]
        self._model = copy.copy(self._sim.model)
        self._data = mujoco.MjData(self._model)
        self._sim.on_substep = self._note

    def refresh(self, mask):
        self.poses = [self._plug_in_socket()]
        self.forces = []

    def _note(self):
        self.poses.append(self._plug_in_socket())
        self.forces.append(self._force.norm(dim=1).numpy())

    def _plug_in_socket(self):
        pos, quat = self._plug_in_world().split([3, 4], dim=1)
        to_socket = quat_inv(self._parts.socket_quat.double())
        pos = quat_apply(to_socket, pos - self._parts.socket_pos)
        return torch.cat([pos, quat_mul(to_socket, quat)], dim=1).numpy()

    def _plug_in_world(self):
        """(num_envs, 7), from the joints: within a step, the bodies' poses are a substep old."""
        plug = self._model.body("plug")
        pos_in_hand = self._sim.model_fields["body_pos"][:, plug.id].numpy()
        quat_in_hand = self._sim.model_fields["body_quat"][:, plug.id].numpy()
        poses = []
        for env, qpos in enumerate(self._sim.qpos.numpy()):
            self._data.qpos = qpos
            plug.pos = pos_in_hand[env]
            plug.quat = quat_in_hand[env]
            mujoco.mj_kinematics(self._model, self._data)
            poses.append(np.concatenate([self._data.xpos[plug.id], self._data.xquat[plug.id]]))
        return torch.tensor(np.array(poses))


def make_env(assembly_id, assets_dir, num_envs):
    overrides = [
        f"task.assembly_id='{assembly_id}'",
        "task.scene.components.recorder.func=benchmarks.contact.Recorder",
        "task.events.reset_parts.params.protocols.standard.goal_std=0.0",
        "task.events.reset_parts.params.spread=0.0",
        "task.episode_length_s=100.0",
        "task.rewards.imitation=null",
        "task.curriculum.start_height=null",
        "seed=0",
        "sim.threads=1",
    ]
    if assets_dir:
        overrides.append(f"task.assets_dir='{assets_dir}'")
    return tenonlab.make("assembly", num_envs=num_envs, overrides=overrides)


def estimate_of(env):
    return env.scene.get("pose_estimator", PoseEstimator).estimate


def start(env, floor):
    """Begin episodes above the socket (`floor` 1), or anywhere from seated upwards (0)."""
    env.event_manager.get_term("reset_parts").floor[:] = floor
    env.reset(seed=0)


def move(env, aside, down):
    """Step towards the point `aside` of the axis, and by `down` metres."""
    step = torch.zeros(env.num_envs, 6)
    step[:, :2] = aside - estimate_of(env).offset[:, :2]
    step[:, 2] = -down
    scale = env.action_manager.get_term("plug").scale
    env.step((step / scale).clamp(-1.0, 1.0))


def centred_push(env):
    """The share of envs that a straight push seats."""
    start(env, 1.0)
    distance = float(env.scene.get("parts", Parts).plan.disassembly_distance[0])
    for _ in range(30 + round(distance / 0.002)):
        height = estimate_of(env).offset[:, 2]
        move(env, 0.0, (height + 0.001).clamp(max=0.005))
    return float(seated(env).float().mean())


def misaimed_push(env):
    """Each env comes down on another side of the hole, and then pushes hard."""
    start(env, 1.0)
    estimate = estimate_of(env)
    rim_height = env.scene.get("parts", Parts).plan.disassembly_distance
    scale = env.action_manager.get_term("plug").scale
    top_step = float(scale[2])
    angles = torch.arange(env.num_envs) * (2 * math.pi / env.num_envs)
    aside = PUSH_OFFSET * torch.stack([angles.cos(), angles.sin()], dim=1)
    for _ in range(6):
        move(env, aside, -top_step / 2)

    # The task's action cannot ask for 40 N. It gets a longer reach from when the plug arrives.
    scale[2] = PUSH_FORCE / env.config["robot"]["impedance"]["stiffness"][0]
    for _ in range(18):
        next_descent = -estimate.shift[:, 2].clamp(max=-0.001)
        arriving = estimate.offset[:, 2] - rim_height < next_descent
        move(env, aside, torch.where(arriving, scale[2], top_step))
    scale[2] = top_step


def random_actions(env, audit):
    """Each action is held for a random time, and leans down, so that the parts stay in contact."""
    start(env, 0.0)
    # On a jammed pair, some starts inside the socket overlap before any step. Those start above it.
    first_poses = env.scene.get("recorder", Recorder).poses[0]
    overlapping = audit.depths(first_poses, FLOOR) > FLOOR
    start(env, torch.tensor(overlapping).float())

    generator = torch.Generator().manual_seed(0)
    downwards = torch.tensor([0, 0, -0.4, 0, 0, 0])
    action = torch.zeros(env.num_envs, 6)
    for _ in range(40):
        fresh = 1.2 * torch.randn(action.shape, generator=generator) + downwards
        changes = torch.rand(env.num_envs, 1, generator=generator) < 0.5
        action = torch.where(changes, fresh.clamp(-1.0, 1.0), action)
        env.step(action)


def gripper_mesh(assembly):
    meshes = []
    for box in assembly.grasp.boxes:
        rotation = trimesh.transformations.quaternion_matrix(box[3:7])
        meshes.append(trimesh.creation.box(2 * box[7:], rotation).apply_translation(box[:3]))
    return trimesh.util.concatenate(meshes)


def judge(env, audits):
    """The verdict on the trial that has just run."""
    recorder = env.scene.get("recorder", Recorder)
    poses = np.array(recorder.poses)
    deepest = max(audit.deepest(poses.reshape(-1, 7), FLOOR) for audit in audits)

    in_contact = np.array(recorder.forces) > CONTACT_FORCE
    before = poses[:-1][in_contact]
    after = poses[1:][in_contact]
    unexplained = np.ones(len(after), bool)
    for ends in (after, before):
        for audit in audits:
            unexplained[unexplained] = ~audit.within(ends[unexplained], LIMIT)
    return Verdict(deepest, int(in_contact.sum()), int(unexplained.sum()))


def measure(assembly_id, assets_dir, num_envs):
    """One row of the table."""
    began = time.process_time()
    with make_env(assembly_id, assets_dir, num_envs) as env:
        load_seconds = time.process_time() - began
        assembly = env.scene.get("parts", Parts).assemblies[0]
        if assembly.route is not None:
            raise SystemExit(f"{assembly_id} turns. Audit it with `python -m benchmarks.nist`.")
        plug_audit = Audit(assembly.plug, assembly.socket)
        audits = [plug_audit, Audit(gripper_mesh(assembly), assembly.socket)]
        seats = centred_push(env)
        misaimed_push(env)
        pushed = judge(env, audits)
        random_actions(env, plug_audit)
        jostled = judge(env, audits)
    return {
        "Assembly": assembly.name,
        "Jammed": "yes" if assembly.obstruction else "",
        "Centred push seats": round(seats, 2),
        "40 N push (mm)": round(1e3 * pushed.deepest, 3),
        "Random actions (mm)": round(1e3 * jostled.deepest, 3),
        "Substeps in contact": pushed.in_contact + jostled.in_contact,
        "In empty space": pushed.in_empty_space + jostled.in_empty_space,
        "Load and bake (CPU s)": round(load_seconds, 1),
    }


def print_summary(rows):
    deepest = [max(row["40 N push (mm)"], row["Random actions (mm)"]) for row in rows]
    too_deep = sum(depth > 1e3 * LIMIT for depth in deepest)
    unseated = [row["Assembly"] for row in rows if row["Centred push seats"] < 1]
    in_empty_space = sum(row["In empty space"] for row in rows)
    print(
        f"\nDepths under {1e3 * FLOOR} mm are shown as that. Deepest: {max(deepest)} mm. "
        f"Over {1e3 * LIMIT} mm: {too_deep} of {len(rows)}. "
        f"Not always seated: {', '.join(unseated) or 'none'}. "
        f"Substeps with a force in empty space: {in_empty_space}."
    )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "ids", nargs="*", default=catalogue.BUILT_IN_PEGS, help="assembly ids, or all"
    )
    parser.add_argument("--assets_dir")
    parser.add_argument("--num_envs", type=int, default=6)
    parser.add_argument("--csv", type=Path)
    args = parser.parse_args()
    ids = [source.id for source in catalogue.find(args.ids, args.assets_dir)]

    rows = []
    for assembly_id in ids:
        row = measure(assembly_id, args.assets_dir, args.num_envs)
        if not rows:
            print("|", " | ".join(row), "|")
            print("|" + " --- |" * len(row))
        print("|", " | ".join(map(str, row.values())), "|", flush=True)
        rows.append(row)
    if args.csv:
        with args.csv.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
    print_summary(rows)


if __name__ == "__main__":
    # The task finds `Recorder` under this module's own name, and it must be the same class.
    from benchmarks import contact

    contact.main()
