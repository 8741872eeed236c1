"""Whether part contact is true on every assembly, by the meshes' own triangles at every substep.

    python -m benchmarks.contact                                       # the built-in parts
    python -m benchmarks.contact all --assets_dir DIR --csv FILE       # a whole dataset; or a few ids

Three trials run in the assembly task, with the goal known exactly:
a centred straight push; a 40 N push that arrives 3 mm off at the action's top speed; and random 6-D actions.
"""

import argparse
import copy
import csv
import math
import time
from pathlib import Path

import mujoco
import numpy as np
import torch
import trimesh

import tenonlab
from benchmarks.penetration import Audit
from tenonlab.math.rotation import quat_apply, quat_inv, quat_mul
from tenonlab.sim.scene import Component
from tenonlab_tasks.assembly.mdp.success import seated
from tenonlab_tasks.assembly.parts import catalogue

LIMIT = 0.3e-3  # m of penetration; also the gap beyond which a force counts as one in empty space
FLOOR = 0.1e-3  # m; shallower depths are not told apart, which makes the audit quick
PUSH, OFF = 40.0, 0.003  # N, m
FELT = 0.5  # N


class Recorder(Component):
    """Notes the plug's pose in the socket's frame, and the contact force on it, at every substep."""

    def __init__(self, blueprint):
        body, net_force = (
            mujoco.mjtObj.mjOBJ_BODY,
            [1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE), 3, 1],
        )
        kind = mujoco.mjtSensor.mjSENS_CONTACT
        blueprint.spec.add_sensor(
            name="felt", type=kind, objtype=body, objname="plug", intprm=net_force
        )

    def bind(self, scene):
        self._sim, self._parts = scene.sim, scene["parts"]
        self._felt = self._sim.sensordata[:, self._sim.model.sensor("felt").adr[0] :][:, :3]
        self._model = copy.copy(self._sim.model)
        self._data = mujoco.MjData(self._model)
        self._sim.on_substep = self._note

    def refresh(self, mask):
        self.poses, self.forces = [self._poses()], []

    def _note(self):
        self.poses.append(self._poses())
        self.forces.append(self._felt.norm(dim=1).numpy())

    def _poses(self):
        """From the joints, since within a step the bodies' poses are a substep old."""
        plug, rows = self._model.body("plug"), []
        in_hand = (
            self._sim.model_fields[name][:, plug.id].numpy() for name in ("body_pos", "body_quat")
        )
        for state in zip(self._sim.qpos.numpy(), *in_hand, strict=True):
            self._data.qpos, plug.pos, plug.quat = state
            mujoco.mj_kinematics(self._model, self._data)
            rows.append(np.concatenate([self._data.xpos[plug.id], self._data.xquat[plug.id]]))
        pos, quat = torch.tensor(np.array(rows)).split([3, 4], dim=1)
        back = quat_inv(self._parts.socket_quat.double())
        return torch.cat(
            [quat_apply(back, pos - self._parts.socket_pos), quat_mul(back, quat)], dim=1
        ).numpy()


def make_env(assembly_id, assets_dir, num_envs, *overrides):
    settings = [
        f"task.assembly_id='{assembly_id}'",
        *([f"task.assets_dir='{assets_dir}'"] if assets_dir else []),
        "task.scene.components.recorder.func=benchmarks.contact.Recorder",
        "task.events.reset_parts.params.protocols.standard.goal_std=0.0",
        "task.events.reset_parts.params.spread=0.0",
        "task.episode_length_s=100.0",
        "task.rewards.imitation=null",
        "task.curriculum.start_height=null",
        "seed=0",
        "sim.threads=1",
    ]
    return tenonlab.make("assembly", num_envs=num_envs, overrides=[*settings, *overrides])


def start(env, floor):
    """Begin episodes above the socket (`floor` 1), or anywhere from seated upwards (0)."""
    env.event_manager.get_term("reset_parts").floor[:] = floor
    env.reset(seed=0)


def move(env, aside, down):
    """Step towards the point `aside` of the axis, and by `down` metres."""
    parts, action = env.scene["parts"], env.action_manager.get_term("plug")
    step = torch.zeros(env.num_envs, 6)
    step[:, :2], step[:, 2] = aside - parts.seen_offset[:, :2], -down
    env.step((step / action.scale).clamp(-1.0, 1.0))


def centred_push(env):
    """The share of envs that a straight push seats."""
    start(env, 1.0)
    parts = env.scene["parts"]
    for _ in range(30 + round(float(parts.lift[0]) / 0.002)):
        move(env, 0.0, (parts.seen_offset[:, 2] + 0.001).clamp(max=0.005))
    return float(seated(env).float().mean())


def misaimed_push(env):
    start(env, 1.0)
    parts, scale = env.scene["parts"], env.action_manager.get_term("plug").scale
    angles = torch.arange(env.num_envs) * (2 * math.pi / env.num_envs)
    aside, top_step = OFF * torch.stack([angles.cos(), angles.sin()], dim=1), float(scale[2])
    for _ in range(6):
        move(env, aside, -top_step / 2)
    # The task's action cannot ask for 40 N, so it is given a longer reach from the step in which the plug arrives.
    scale[2] = PUSH / env.config["robot"]["impedance"]["stiffness"][0]
    for _ in range(18):
        arriving = parts.seen_offset[:, 2] - parts.lift < -parts.seen_shift[:, 2].clamp(max=-0.001)
        move(env, aside, torch.where(arriving, scale[2], top_step))
    scale[2] = top_step


def random_actions(env, audit):
    """Each action is held for a random time, and leans downwards, so that the parts spend the trial in contact."""
    start(env, 0.0)
    # On a jammed pair, some starts inside the socket overlap before any step. Those envs start above it.
    start(env, torch.tensor(audit.depths(env.scene["recorder"].poses[0], FLOOR) > FLOOR).float())
    generator, action = torch.Generator().manual_seed(0), torch.zeros(env.num_envs, 6)
    for _ in range(40):
        fresh = 1.2 * torch.randn(action.shape, generator=generator) - torch.tensor(
            [0, 0, 0.4, 0, 0, 0]
        )
        action = torch.where(
            torch.rand(env.num_envs, 1, generator=generator) < 0.5, fresh.clamp(-1.0, 1.0), action
        )
        env.step(action)


def audits_of(assembly):
    """One audit for the plug, and one for the gripper."""
    boxes = [
        trimesh.creation.box(
            2 * box[7:], trimesh.transformations.quaternion_matrix(box[3:7])
        ).apply_translation(box[:3])
        for box in assembly.grasp.boxes
    ]
    return [
        Audit(mesh, assembly.socket) for mesh in (assembly.plug, trimesh.util.concatenate(boxes))
    ]


def verdict(env, audits):
    """The deepest penetration of the trial, and the number of its substeps with a force in empty space."""
    recorder = env.scene["recorder"]
    poses, felt = np.array(recorder.poses), np.array(recorder.forces) > FELT
    deepest = max(audit.deepest(poses.reshape(-1, 7), FLOOR) for audit in audits)
    before, after = poses[:-1][felt], poses[1:][felt]
    unexplained = np.ones(len(after), bool)
    for ends in (after, before):
        for audit in audits:
            unexplained[unexplained] = ~audit.within(ends[unexplained], LIMIT)
    return deepest, int(unexplained.sum()), int(felt.sum())


def measure(assembly_id, assets_dir, num_envs):
    began = time.process_time()
    with make_env(assembly_id, assets_dir, num_envs) as env:
        ready = time.process_time() - began
        assembly = env.scene["parts"].assemblies[0]
        audits = audits_of(assembly)
        seats = centred_push(env)
        misaimed_push(env)
        verdicts = [verdict(env, audits)]
        random_actions(env, audits[0])
        verdicts.append(verdict(env, audits))
    return {
        "Assembly": assembly_id,
        "Jammed": "yes" if assembly.obstruction else "",
        "Centred push seats": round(seats, 2),
        "40 N push (mm)": round(1e3 * verdicts[0][0], 3),
        "Random actions (mm)": round(1e3 * verdicts[1][0], 3),
        "Substeps in contact": verdicts[0][2] + verdicts[1][2],
        "In empty space": verdicts[0][1] + verdicts[1][1],
        "Load and bake (CPU s)": round(ready, 1),
    }


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ids", nargs="*", default=catalogue.BUILT_IN, help="assembly ids, or all")
    parser.add_argument("--assets_dir")
    parser.add_argument("--num_envs", type=int, default=6)
    parser.add_argument("--csv", type=Path)
    args = parser.parse_args()
    rows = []
    for assembly_id in catalogue.available(args.assets_dir) if args.ids == ["all"] else args.ids:
        rows.append(measure(assembly_id, args.assets_dir, args.num_envs))
        if len(rows) == 1:
            print("| " + " | ".join(rows[0]) + " |\n|" + " --- |" * len(rows[0]))
        print("| " + " | ".join(map(str, rows[-1].values())) + " |", flush=True)
    if args.csv:
        with args.csv.open("w", newline="") as file:
            csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    deepest = [max(row["40 N push (mm)"], row["Random actions (mm)"]) for row in rows]
    unseated = [row["Assembly"] for row in rows if row["Centred push seats"] < 1]
    print(
        f"\nDepths under {1e3 * FLOOR} mm are shown as that. Deepest: {max(deepest)} mm.", end=" "
    )
    print(
        f"Over {1e3 * LIMIT} mm: {sum(depth > 1e3 * LIMIT for depth in deepest)} of {len(rows)}.",
        end=" ",
    )
    print(f"Not always seated: {', '.join(unseated) or 'none'}.", end=" ")
    print(f"Substeps with a force in empty space: {sum(row['In empty space'] for row in rows)}.")


if __name__ == "__main__":
    main()
