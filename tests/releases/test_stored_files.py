"""What a release stored still opens, and gives what it gave then."""

import io
import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
import yaml

from tenonlab.base.manifest import read_manifest
from tenonlab.guard.dump import Dump
from tenonlab_rl.checkpoint import Checkpoint
from tools.release import uses

RECORDED = sorted(Path(__file__).parent.glob("*/expected/*.npz"))

# Errors are relative to 1 + |value|, and an update's to its norm.
TOLERANCE = 1e-5
# Where parts touch, rounding changes which points become contacts. So a machine that rounds in
# another way is held to the median env, and less tightly.
TOLERANCE_ELSEWHERE = {"env": 0.02, "update": 0.5, "mean": 0.25}
TOO_ERRATIC_ELSEWHERE = ("mean/peak_force",)
# Release 2c07e26 took this from one substep in eight. Over all of them it can only be greater.
UNDERSTATED = ("mean/peak_force",)

ABSOLUTE_PATH = re.compile(
    rb"/(home|root|tmp|work|usr|opt|var|mnt|Users|private)/|site-packages|/checkout/"
)


def rounds_alike(release):
    path = release / "expected" / "arithmetic.txt"
    return path.exists() and path.read_text().strip() == uses.arithmetic()


def error_of(kind, new, old, strictly):
    if kind == "update":
        return np.linalg.norm(new - old) / np.linalg.norm(old)
    errors = np.abs(new.astype(float) - old) / (1 + np.abs(old.astype(float)))
    errors = np.where(np.isnan(new) & np.isnan(old), 0, errors)
    if kind == "env" and not strictly:
        errors = np.median(errors, axis=0)
    return errors.max()


def differences(actual, expected, strictly):
    for name, old in expected.items():
        kind = name.partition("/")[0]
        new = actual.get(name)
        if new is None or new.shape != old.shape:
            yield f"{name}: had the shape {old.shape}, and has {getattr(new, 'shape', None)}"
        elif kind == "exact":
            if not np.array_equal(new, old):
                yield f"{name}: was {old}, and is {new}"
        elif strictly and name in UNDERSTATED:
            if not new >= old * (1 - TOLERANCE):
                yield f"{name}: was {old}, and has fallen to {new}"
        elif strictly or name not in TOO_ERRATIC_ELSEWHERE:
            error = error_of(kind, new, old, strictly)
            tolerance = TOLERANCE if strictly else TOLERANCE_ELSEWHERE[kind]
            if not error <= tolerance:
                yield f"{name}: differs by {error:.3g}, where {tolerance} is allowed"


def expected_of(release, use):
    path = release / "expected" / f"{use.__name__}.npz"
    with np.load(path) as stored:
        return dict(stored)


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: f"{path.parents[1].name}-{path.stem}")
def test_a_use_gives_what_it_gave_in_the_release(path, tmp_path):
    release = path.parents[1]
    use = getattr(uses, path.stem)
    with uses.in_copy_of(release, tmp_path):
        actual = use()
    problems = list(differences(actual, expected_of(release, use), rounds_alike(release)))
    assert not problems, "\n".join(problems)


def test_the_stored_summary_and_log_are_those_that_evaluating_again_is_held_to(release):
    stored = uses.read_evaluation(release / "assembly")
    expected = expected_of(release, uses.log_evaluation)
    assert list(differences(stored, expected, strictly=True)) == []
    assert stored["mean/seated"] >= 0.9  # or "acts as it did" would say little


def test_the_checkpoints_lie_on_both_sides_of_the_warm_start(release):
    for run, within in [("warm_start", True), ("assembly", False)]:
        (path,) = release.glob(f"{run}/checkpoints/*.pt")
        saved = torch.load(path, weights_only=True)
        left = saved["config"]["warm_start"]["iterations"] - saved["progress"]["iterations"]
        assert left > 0 if within else left < 0


@pytest.mark.parametrize("work", [["--log_eval"], ["--train", "--max_iterations", "1"]])
def test_a_stored_policy_is_given_another_part(release, tmp_path, work):
    flags = "--assembly_id d_shaft --checkpoint assembly --run_dir other --num_envs 4"
    briefly = "task.evaluation={episodes: 1, watchers: null, baselines: null}"
    with uses.in_copy_of(release, tmp_path):
        uses.command("run_w_id", *flags.split(), *work, briefly, "task.episode_length_s=0.4")
        assert "seated" in json.loads(Path("other/summary.json").read_text())
        assert "assembly_id: d_shaft" in Path("other/config.yaml").read_text()


def play_briefly(*overrides):
    briefly = "task.evaluation={episodes: 1, watchers: null, baselines: null}"
    keys = "checkpoint=assembly run_dir=other num_envs=4 task.episode_length_s=0.4"
    uses.command("play", *keys.split(), briefly, *overrides)
    return json.loads(Path("other/summary.json").read_text())


def test_a_stored_policy_is_given_another_cell(release, tmp_path):
    table = "task.fixtures.table={size: [0.6, 0.6, 0.02], pos: [0, 0, -0.03]}"
    socket = "task.socket={pos: [0.55, 0, 0.2], rpy_degrees: [20, 0, 0]}"
    with uses.in_copy_of(release, tmp_path):
        assert play_briefly(table, socket, "task.grasp.pos=[0,0,0.03]")["hit_fixture"] == 0
        task = yaml.safe_load(Path("other/config.yaml").read_text())["task"]
    reset = task["events"]["reset_parts"]["params"]
    assert (reset["socket_pos"], reset["socket_rpy_degrees"]) == ([0.55, 0, 0.2], [20, 0, 0])
    parts = task["scene"]["components"]["parts"]["params"]
    assert parts["grasp"]["pos"] == [0, 0, 0.03]
    assert parts["reset"] == reset  # So the arm's reach was checked.


def test_a_stored_policy_is_not_played_beyond_the_arms_reach_in_silence(release, tmp_path, capfd):
    with uses.in_copy_of(release, tmp_path), pytest.raises(RuntimeError, match="status 2"):
        play_briefly("task.socket.pos=[1.5,0,0.2]")
    assert "task.socket: the arm reaches" in capfd.readouterr().err


def test_a_stored_runs_metrics_have_their_directions(release):
    task = Checkpoint(release / "assembly").config.resolved["task"]
    directions = {name: metric.get("lower_is_better") for name, metric in task["metrics"].items()}
    assert directions.items() >= {"engaged": False, "peak_force": True}.items()


def test_the_dump_replays(release, tmp_path):
    (stored,) = release.glob("faults/*.npz")
    path = Path(shutil.copy(stored, tmp_path))  # The replay saves a plot beside it.
    fault = Dump.load(path).fault
    printed = uses.command("replay", str(path))
    assert "Not loaded" not in printed
    assert f"Recorded: {fault}" in printed
    exact = "Reproduced exactly" in printed
    if rounds_alike(release):
        assert exact, printed
    else:
        assert exact or f"Not exactly reproduced: {fault}" in printed, printed


def test_both_exports_act_as_they_did_and_their_manifest_is_read(release):
    expected = expected_of(release, uses.continue_walker)
    obs = expected["env/policy"][:, 0]
    session = onnxruntime.InferenceSession(release / "walker" / "policy.onnx")
    (actions,) = session.run(None, {"obs": obs})
    np.testing.assert_allclose(actions, expected["env/action"][:, 1], atol=1e-4)

    stored = json.loads(session.get_modelmeta().custom_metadata_map["manifest.json"])
    manifest = read_manifest(release / "walker" / "policy.pt")
    assert manifest.control_rate == stored["control_rate"]
    assert sum(term.size for term in manifest.observations) == obs.shape[1]
    assert read_manifest(release / "assembly" / "policy.pt").task == "assembly"


def unpacked(name, content):
    """A file's bytes, and those of all that is packed in it."""
    yield name, content.replace(b"\0", b"")  # NumPy stores text with four bytes a character.
    if content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for member in archive.namelist():
                yield from unpacked(f"{name}:{member}", archive.read(member))


def paths_in(name, content):
    return [part for part, data in unpacked(name, content) if ABSOLUTE_PATH.search(data)]


def files_of(release):
    return [path for path in release.rglob("*") if path.is_file()]


def test_no_file_holds_a_path_of_the_machine_that_wrote_it(release):
    for path in files_of(release):
        assert paths_in(path.name, path.read_bytes()) == []


def test_a_path_would_be_found_inside_a_checkpoint_or_a_dump():
    checkpoint = io.BytesIO()
    torch.save({"config": {"model": "/home/ada/" + "long/" * 8 + "arm.xml"}}, checkpoint)
    assert paths_in("checkpoint", checkpoint.getvalue())
    dump = io.BytesIO()
    np.savez_compressed(dump, header=json.dumps({"run_dir": "/tmp/run"}))
    assert paths_in("dump", dump.getvalue())


def test_the_files_are_small(release):
    assert sum(path.stat().st_size for path in files_of(release)) < 3.5e6


def test_git_ignores_none_of_the_files(release):
    if not (shutil.which("git") and (release.parents[2] / ".git").exists()):
        pytest.skip("needs a git checkout")
    command = ["git", "check-ignore", "--no-index", *files_of(release)]
    result = subprocess.run(command, cwd=release, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
