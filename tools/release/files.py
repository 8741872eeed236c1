"""Have a release write one small file of each kind into the working folder.

Files are left out afterwards, to save room, but none is edited except to drop demonstrations
and the path of the checkout.
"""

import json
import re
import shutil
from pathlib import Path

import torch
import trimesh

import tenonlab
from tools.release.uses import EXTENSION, SWEEP, USERS_EXTENSION, command, load_export

# A summary holds its run's absolute path. Linux has one for the working folder that is the same
# on every machine.
HERE = "/proc/self/cwd"
FAULT_STEP = 12  # by then the plug is on the socket
DEMONSTRATIONS_KEPT = 2
_TINY = """num_envs=4 max_iterations=2 agent.num_steps_per_env=4 task.evaluation.episodes=2
    agent.actor.hidden_dims=[8] agent.critic.hidden_dims=[8]"""
_PART_SETTINGS = """format_version: 1
units: mm
axis: +y
mate: straight
mass: 0.02
symmetry: none
tolerances: {sideways: 0.0005, depth: [-0.001, 0.001], tilt_degrees: 2, yaw_degrees: 5}
"""


def write_all(checkout: Path) -> None:
    _assembly()
    _assembly_in_warm_start()
    _assembly_on_a_real_arm()
    _turning_skill()
    _walker()
    _rough_walker()
    _student()
    _recording()
    _deployment_log()
    _own_part()
    _fault_dump()
    _demonstrations()
    _sweep()
    command("new", f"extensions/{EXTENSION}")
    _users_extension(checkout)
    for path in Path().glob("**/checkpoints/*.pt"):
        _forget_checkout(path, checkout)


def _assembly() -> None:
    """A run that is past its warm start, and seats nearly every plug."""
    flags = f"""--assembly_id round_peg --train --log_eval --run_dir {HERE}/assembly
        --num_envs 40 --max_iterations 32 warm_start.iterations=30 task.evaluation.episodes=16
        agent.actor.hidden_dims=[48,24] agent.critic.hidden_dims=[8]"""
    command("run_w_id", *flags.split())
    kept = ["config.yaml", "summary.json", "policy.pt", "skill.onnx", "evaluation_round_peg.h5"]
    _keep_only(Path("assembly"), "checkpoints/model_32.pt", *kept)


def _assembly_in_warm_start() -> None:
    keys = f"""task=assembly task.protocol=hard run_dir={HERE}/warm_start
        num_envs=8 max_iterations=2 agent.num_steps_per_env=8 task.evaluation.episodes=2
        agent.actor.hidden_dims=[8] agent.critic.hidden_dims=[8]"""
    command("train", *keys.split())
    _keep_only(Path("warm_start"), "checkpoints/model_2.pt")


def _assembly_on_a_real_arm() -> None:
    _train_tiny("realistic", "task=assembly task.protocol=realistic task.skill_exporter=null")
    _keep_only(Path("realistic"), "checkpoints/model_2.pt")


def _turning_skill() -> None:
    _train_tiny("bayonet", "task=assembly task.assembly_id=bayonet")
    _keep_only(Path("bayonet"), "checkpoints/model_2.pt", "skill.onnx")


def _walker() -> None:
    keys = f"""task=velocity run_dir={HERE}/walker num_envs=12 max_iterations=10
        task.evaluation.episodes=8 task.episode_length_s=1.0
        agent.actor.hidden_dims=[16] agent.critic.hidden_dims=[8]"""
    command("train", *keys.split())
    kept = ["config.yaml", "summary.json", "policy.pt", "policy.onnx"]
    _keep_only(Path("walker"), "checkpoints/model_10.pt", *kept)


def _rough_walker() -> None:
    _train_tiny("rough", "task=velocity_rough task.episode_length_s=0.2")
    _keep_only(Path("rough"), "checkpoints/model_2.pt")


def _student() -> None:
    """Its checkpoint holds the teacher, whose own run is not kept."""
    lift = "task=lift task.episode_length_s=0.2"
    _train_tiny("lift", lift)
    camera = "task.scene.components.camera.params"
    student = f"""recipe=lift_depth distillation.teacher={HERE}/lift
        {camera}.width=12 {camera}.height=12 agent.actor.cnn_cfg.output_channels=[2,2]"""
    _train_tiny("student", f"{lift} {student}")
    shutil.rmtree("lift")
    _keep_only(Path("student"), "checkpoints/model_2.pt")


def _recording() -> None:
    keys = "checkpoint=assembly episodes=2 record=recording/peg.hdf5 run_dir=recording"
    command("play", *keys.split())
    _keep_only(Path("recording"), "peg.hdf5")


def _deployment_log() -> None:
    """Of two episodes, because the status of a single one is its outcome."""
    command("deploy", f"{HERE}/assembly", "--robot", "sim", "--episodes", "2")
    min(Path("assembly/deployments").iterdir()).rename("deployment.jsonl")
    shutil.rmtree("assembly/deployments")


def _own_part() -> None:
    """A square pin in a ring, in millimetres and along y."""
    folder = Path("parts/pin")
    folder.mkdir(parents=True)
    trimesh.creation.box([6, 30, 6]).apply_translation([0, 10, 0]).export(folder / "plug.stl")
    ring = trimesh.creation.annulus(4.6, 12, segment=[[0, -5, 0], [0, 5, 0]], sections=16)
    ring.export(folder / "socket.stl")
    (folder / "assembly.yaml").write_text(_PART_SETTINGS)


def _fault_dump() -> None:
    """The trained policy searches for the hole, and then gives one env a NaN."""
    policy = load_export("assembly")
    with tenonlab.make("assembly", 4, ["task.curriculum=null", "guard.history=6"]) as env:
        obs, _ = env.reset()
        for step in range(1, FAULT_STEP + 1):
            action = policy(obs["policy"])
            if step == FAULT_STEP:
                action[2, 0] = torch.nan
            obs, *_ = env.step(action)
        (fault,) = env.poll_finite_validation()
    Path("faults").mkdir()
    shutil.move(fault.dump, "faults")


def _demonstrations() -> None:
    flags = "--assembly_id round_peg --disassembly_dir demonstrations"
    command("run_disassembly_w_id", *flags.split())
    path = Path("demonstrations/round_peg_disassemble_traj.json")
    _keep_only(path.parent, path.name)
    path.write_text(json.dumps(json.loads(path.read_text())[:DEMONSTRATIONS_KEPT]))


def _sweep() -> None:
    """A sweep with one part finished, and the other as if it had been stopped halfway."""
    command("benchmark-assemblies", *SWEEP, "--out", f"{HERE}/sweep")
    finished = ["d_shaft/config.yaml", "d_shaft/summary.json", "d_shaft/checkpoints/model_2.pt"]
    stopped = ["round_peg/config.yaml", "round_peg/checkpoints/model_1.pt"]
    _keep_only(Path("sweep"), "sweep.json", "results.csv", *finished, *stopped)


def _users_extension(checkout: Path) -> None:
    """Copies of the shipped task files under other names, and a task with terms of its own."""
    root = Path("extensions", USERS_EXTENSION)
    folder = root / "config" / "task"
    folder.mkdir(parents=True)
    own = Path(__file__).with_name("own_terms")
    shutil.copy(own / "extension.toml", root)
    shutil.copy(own / "my_terms.py", root)
    shutil.copy(own / "own_terms.yaml", folder)
    for path in (checkout / "config" / "task").glob("*.yaml"):
        text = path.read_text(encoding="utf-8")
        text = re.sub(r"(?m)^  name: ", "  name: my_", text)
        text = re.sub(r"(?m)^  gym_id: Tenon-", "  gym_id: My-", text)
        (folder / f"my_{path.name}").write_text(text, encoding="utf-8")


def _forget_checkout(path: Path, checkout: Path) -> None:
    """A checkpoint lists the files of its env, and the shipped robots are among them."""
    contents = torch.load(path, weights_only=True)
    if "inputs" in contents:
        contents["inputs"] = {
            name.replace(str(checkout), f"{HERE}/installed"): digest
            for name, digest in contents["inputs"].items()
        }
        torch.save(contents, path)


def _train_tiny(run: str, keys: str) -> None:
    command("train", *keys.split(), *_TINY.split(), f"run_dir={HERE}/{run}")


def _keep_only(folder: Path, *names: str) -> None:
    kept = {name: (folder / name).read_bytes() for name in names}
    shutil.rmtree(folder)
    for name, content in kept.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
