"""Steps per second of the whole assembly env under the spiral search, against the same scene with MuJoCo's SDF geoms.

    python -m benchmarks.assembly_speed --assets_dir DIR              # 00015 and 00731
    python -m benchmarks.assembly_speed --assets_dir DIR ten          # the tuning ten; or any ids

Both envs have the same robot, terms, time step, solver and seed, and take turns through one whole episode.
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


class SdfParts(Parts):
    """The parts as MuJoCo's own SDF geoms (default octree, no polishing), and the gripper as box geoms."""

    def __init__(self, blueprint, assembly_id, fingers, assets_dir, units, axis, friction, site):
        super().__init__(blueprint, assembly_id, fingers, assets_dir, units, axis, friction, site)
        spec = blueprint.spec
        blueprint.hooks.remove(self.contact)
        for pair in list(spec.pairs):
            geoms = spec.geom(pair.geomname1), spec.geom(pair.geomname2)
            for element in (pair, *geoms):
                spec.delete(element)
        spec.option.sdf_iterations = 0
        # Contacts as stiff as the step allows. Bit 4 keeps them apart from whatever else collides.
        common = {"mass": 0, "friction": [friction, 0, 0], "solref": [2 * spec.option.timestep, 1]}
        held, fixed = (
            {"contype": 16, "conaffinity": 0} | common,
            {"contype": 0, "conaffinity": 16} | common,
        )
        for name, settings in (("plug", held), ("socket", fixed)):
            spec.body(name).add_geom(type=mujoco.mjtGeom.mjGEOM_SDF, meshname=name, **settings)
        for box in self.assemblies[0].grasp.boxes:
            spec.body("plug").add_geom(
                type=mujoco.mjtGeom.mjGEOM_BOX, pos=box[:3], quat=box[3:7], size=box[7:], **held
            )


class Runner:
    def __init__(self, assembly_id, args, *overrides):
        settings = [f"task.assembly_id='{assembly_id}'", "seed=0", *overrides]
        settings += ["task.curriculum.start_height=null"]
        settings += [f"task.assets_dir='{args.assets_dir}'"] if args.assets_dir else []
        settings += [f"sim.threads={args.threads}"] if args.threads else []
        self.env = tenonlab.make("assembly", num_envs=args.num_envs, overrides=settings)
        self._policy = Term(self.env, self.env.cfg.task.evaluation.baselines["scripted"], "spiral")
        self.seconds = self.cpu_seconds = self.seated = 0.0

    def step(self):
        self.seated = float(seated(self.env).float().mean())
        began, cpu_began = time.perf_counter(), time.process_time()
        self.env.step(self._policy())
        self.seconds += time.perf_counter() - began
        self.cpu_seconds += time.process_time() - cpu_began


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ids", nargs="*", default=["00015", "00731"], help="assembly ids, or ten")
    parser.add_argument("--assets_dir")
    parser.add_argument("--num_envs", type=int, default=128)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    columns = [
        "Assembly",
        "Steps/s",
        "With SDF geoms",
        "Ratio",
        "Ratio of CPU time",
        "Seated",
        "Seated with SDF geoms",
    ]
    print("| " + " | ".join(columns) + " |\n|" + " --- |" * len(columns))
    ratios = []
    for assembly_id in TUNING_TEN if args.ids == ["ten"] else args.ids:
        ours = Runner(assembly_id, args)
        peer = Runner(
            assembly_id, args, "task.scene.components.parts.func=benchmarks.assembly_speed.SdfParts"
        )
        with ours.env, peer.env, torch.inference_mode():  # As in training.
            for _ in range(ours.env.max_episode_length):
                ours.step()
                peer.step()
        steps = args.num_envs * ours.env.max_episode_length
        ratios.append(peer.seconds / ours.seconds)
        print(
            f"| {assembly_id} | {steps / ours.seconds:,.0f} | {steps / peer.seconds:,.0f} | {ratios[-1]:.1f} "
            f"| {peer.cpu_seconds / ours.cpu_seconds:.1f} | {ours.seated:.2f} | {peer.seated:.2f} |",
            flush=True,
        )
    print(f"\nMedian ratio: {statistics.median(ratios):.1f}")


if __name__ == "__main__":
    main()
