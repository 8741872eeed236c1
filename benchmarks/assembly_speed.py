"""Steps per second of the whole assembly env, against the same scene with MuJoCo's SDF geoms.

    python -m benchmarks.assembly_speed --assets_dir DIR              # 00015 and 00731
    python -m benchmarks.assembly_speed --assets_dir DIR ten          # the tuning ten; or any ids

Both envs have the same robot, terms, time step, solver and seed. They take turns through one whole
episode of the spiral search.
"""

import argparse
import statistics
import time

import mujoco
import torch

import tenonlab
from tenonlab.managers.term import Term
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.mdp.success import seated

TUNING_TEN = [
    "00015",
    "00062",
    "00117",
    "00141",
    "00301",
    "00346",
    "00444",
    "00486",
    "00731",
    "00863",
]
WITH_SDF_GEOMS = "task.scene.components.parts.func=benchmarks.assembly_speed.SdfParts"
PARTS_BIT = 1 << 4  # a collision type that keeps the parts apart from whatever else collides


class SdfParts(Parts):
    """The parts as MuJoCo's SDF geoms (default octree, no polishing), and the gripper as boxes."""

    def __init__(self, blueprint, friction, **params):
        super().__init__(blueprint, friction=friction, **params)
        spec = blueprint.spec
        blueprint.hooks.remove(self.contact)
        for pair in list(spec.pairs):
            proxies = [spec.geom(pair.geomname1), spec.geom(pair.geomname2)]
            for element in (pair, *proxies):
                spec.delete(element)

        spec.option.sdf_iterations = 0
        stiffest = [2 * spec.option.timestep, 1]  # that the step allows
        common = {"mass": 0, "friction": [friction, 0, 0], "solref": stiffest}
        held = {"contype": PARTS_BIT, "conaffinity": 0, **common}
        fixed = {"contype": 0, "conaffinity": PARTS_BIT, **common}
        plug = spec.body("plug")
        plug.add_geom(type=mujoco.mjtGeom.mjGEOM_SDF, meshname="plug", **held)
        spec.body("socket").add_geom(type=mujoco.mjtGeom.mjGEOM_SDF, meshname="socket", **fixed)
        for box in self.assemblies[0].grasp.boxes:
            plug.add_geom(
                type=mujoco.mjtGeom.mjGEOM_BOX, pos=box[:3], quat=box[3:7], size=box[7:], **held
            )


class Runner:
    """An env under the spiral search, and the time that its steps have taken."""

    def __init__(self, assembly_id, args, *extra_overrides):
        overrides = [
            f"task.assembly_id='{assembly_id}'",
            "task.curriculum.start_height=null",
            "seed=0",
            *extra_overrides,
        ]
        if args.assets_dir:
            overrides.append(f"task.assets_dir='{args.assets_dir}'")
        if args.threads:
            overrides.append(f"sim.threads={args.threads}")
        self.env = tenonlab.make("assembly", num_envs=args.num_envs, overrides=overrides)
        self._policy = Term(self.env, self.env.cfg.task.evaluation.baselines["scripted"], "spiral")
        self.seconds = 0.0
        self.cpu_seconds = 0.0
        self.seated = 0.0

    def step(self):
        self.seated = float(seated(self.env).float().mean())  # The last step resets the envs.
        began = time.perf_counter()
        cpu_began = time.process_time()
        self.env.step(self._policy())
        self.seconds += time.perf_counter() - began
        self.cpu_seconds += time.process_time() - cpu_began


def compare(assembly_id, args):
    """Print one row of the table, and return how many times as fast part contact is."""
    ours = Runner(assembly_id, args)
    peer = Runner(assembly_id, args, WITH_SDF_GEOMS)
    with ours.env, peer.env, torch.inference_mode():  # As in training.
        for _ in range(ours.env.max_episode_length):
            ours.step()
            peer.step()
    steps = args.num_envs * ours.env.max_episode_length
    ratio = peer.seconds / ours.seconds
    print(
        f"| {assembly_id} | {steps / ours.seconds:,.0f} | {steps / peer.seconds:,.0f} "
        f"| {ratio:.1f} | {peer.cpu_seconds / ours.cpu_seconds:.1f} "
        f"| {ours.seated:.2f} | {peer.seated:.2f} |",
        flush=True,
    )
    return ratio


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ids", nargs="*", default=["00015", "00731"], help="assembly ids, or ten")
    parser.add_argument("--assets_dir")
    parser.add_argument("--num_envs", type=int, default=128)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    ids = TUNING_TEN if args.ids == ["ten"] else args.ids

    print(
        "| Assembly | Steps/s | With SDF geoms | Ratio | Ratio of CPU time "
        "| Seated | Seated with SDF geoms |"
    )
    print("| --- | --- | --- | --- | --- | --- | --- |")
    ratios = [compare(assembly_id, args) for assembly_id in ids]
    print(f"\nMedian ratio: {statistics.median(ratios):.1f}")


if __name__ == "__main__":
    main()
