"""No command replaces a file that it did not write, and each runs again over its own."""

import json
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import h5py
import imageio_ffmpeg
import numpy as np
import pytest

from tenonlab.sim.view.video import VideoFile
from tenonlab_cli._video import is_our_video
from tenonlab_cli.main import main
from tenonlab_tasks.assembly.evaluation.log import log_path
from tenonlab_tasks.assembly.evaluation.plot import EvaluationPlot

RELEASED = Path(__file__).parents[1] / "releases" / "2c07e26"
PEG = "--assembly_id", "round_peg"
EVALUATE = "run_w_id", *PEG, "--checkpoint", RELEASED / "assembly"
RECORD = "run_disassembly_w_id", *PEG, "--disassembly_dir", "."
PATHS = "round_peg_disassemble_traj.json"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("photo.png", ["inspect", "round_peg", "--picture", "photo.png"]),
        ("paper.pdf", ["replay", RELEASED / "faults", "--plot", "paper.pdf"]),
        ("a.mp4", ["play", f"checkpoint={RELEASED / 'assembly'}", "video=a.mp4"]),
        ("evaluation_round_peg.h5", [*EVALUATE, "--log_eval", "--run_dir", "."]),
        (PATHS, RECORD),
        ("round_peg_disassemble_traj.yaml", RECORD),
        ("profile.json", ["profile-collector", "--output-dir", "."]),
        ("trace.json", ["profile-collector", "--output-dir", "."]),
        ("multirun.yaml", ["train", "-m", "seed=1,2", "run_dir=."]),
    ],
)
def test_a_users_file_is_refused_before_anything_is_written(name, command, refusal):
    Path(name).write_text("[1]")
    with mock.patch("tenonlab_rl.viewing.find_backend"):
        assert f"{name} was not written by this command" in refusal(*command)
    assert [path.read_text() for path in Path().iterdir()] == ["[1]"]


def test_a_released_log_is_ours_and_isaac_labs_is_not():
    path = Path(shutil.copy(RELEASED / "assembly/evaluation_round_peg.h5", "."))
    assert log_path(Path(), "round_peg") == path
    with h5py.File(path, "w") as file:
        file["success"] = np.ones((2, 1))
    with pytest.raises(ValueError, match="left as it is"):
        log_path(Path(), "round_peg")


def test_released_demonstrations_are_ours_and_isaac_labs_are_not(refusal):
    path = Path(shutil.copy(RELEASED / "demonstrations" / PATHS, "."))
    writer = "tenonlab_tasks.assembly.demonstrations.recording.write_disassembly"
    with mock.patch(writer, return_value=path):
        assert main(RECORD) == main(RECORD) == 0
    entries = json.loads(path.read_text())
    entries[0]["plug_pos"] = np.float32(entries[0]["plug_pos"]).tolist()
    path.write_text(json.dumps(entries))
    assert "left as it is" in refusal(*RECORD)


def test_an_evaluation_draws_no_plot_over_a_users(caplog):
    Path("evaluation.png").write_text("mine")
    EvaluationPlot(None).write(None, Path().absolute())
    assert Path("evaluation.png").read_text() == "mine" and "No plot" in caplog.text


@pytest.mark.parametrize("suffix", [".mp4", ".gif"])
def test_our_video_is_told_from_another_of_ffmpegs(suffix):
    ours = Path(f"ours{suffix}")
    pictures = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8)
    VideoFile(ours).write(pictures, (32, 32), 10)
    subprocess.run(
        [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-i", ours, f"theirs{suffix}"], check=True
    )
    assert is_our_video(ours) and not is_our_video(Path(f"theirs{suffix}"))


def test_a_profile_is_valid_json_in_any_folder_and_is_written_again():
    folder = Path('a "b" \\c')
    command = ["profile-collector", "--num-envs", "1", "--frames-per-batch", "1", "--batches", "1"]
    for _ in range(2):
        assert main([*command, "--output-dir", str(folder)]) == 0
    assert json.loads((folder / "trace.json").read_text())["traceEvents"]
