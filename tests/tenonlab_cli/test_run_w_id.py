import json
from argparse import Namespace
from pathlib import Path
from unittest import mock

import h5py
import pytest
import yaml

from tenonlab.config.compose import compose
from tenonlab_cli.main import main
from tenonlab_cli.run_w_id import _stored_config_for_part
from tenonlab_rl.checkpoint import Checkpoint
from toy_runs import summary_in

QUICK = "task.rewards.imitation=null", "task.episode_length_s=0.2", "task.evaluation.episodes=2"


@pytest.fixture(autouse=True)
def _in_a_folder_with_assets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TENONLAB_ASSETS", raising=False)
    for folder in ("assets/00015", "assets/00346", "hinge"):
        Path(folder).mkdir(parents=True)
        for role in ("plug", "socket"):
            Path(folder, f"asset_{role}.obj").touch()


def configs_for(*arguments):
    """The resolved configs that a command would train with."""
    with mock.patch("tenonlab_rl.train.train", return_value={}) as train:
        assert main(list(arguments)) == 0
    return [call.args[0].resolved for call in train.call_args_list]


@pytest.mark.parametrize("spelling", ["00015", "15", "asset_00015"])
def test_an_id_has_three_spellings(spelling):
    [config] = configs_for(
        "run_w_id", "--assembly_id", spelling, "--assets_dir", "assets", "--train", "--headless"
    )
    assert (config["task"]["assembly_id"], config["task"]["assets_dir"]) == (
        "00015",
        str(Path("assets").absolute()),
    )


def test_ids_stay_strings_in_a_sweep():
    configs = configs_for(
        "train", "--multirun", "task.assembly_id=00015,00346", "seed=1,2", "task.assets_dir=assets"
    )
    pairs = [(config["task"]["assembly_id"], config["seed"]) for config in configs]
    assert pairs == [("00015", 1), ("00015", 2), ("00346", 1), ("00346", 2)]
    assert Path(configs[1]["run_dir"]).name == "1_assembly_id-00015_seed-2"


def test_parts_are_named_so_that_they_are_found_from_anywhere(monkeypatch):
    monkeypatch.setenv("TENONLAB_ASSETS", "assets")
    [config] = configs_for("train", "task.assembly_id=[hinge,00015,round_peg]")
    assert config["task"]["assembly_id"] == [str(Path("hinge").absolute()), "00015", "round_peg"]
    assert config["task"]["assets_dir"] == str(Path("assets").absolute())
    assert configs_for("train")[0]["task"]["assets_dir"] is None


def test_the_file_yields_to_flags_and_flags_to_overrides():
    text = (
        "num_envs: 2\nseed: 2\nmax_iterations: 2\n"
        "task: {assembly_id: 00015, assets_dir: assets, protocol: hard}\n"
    )
    Path("mine.yaml").write_text(text)
    flags = "--cfg_path", "mine.yaml", "--seed", "3", "--max_iterations", "3"
    [config] = configs_for(
        "run_w_id", "max_iterations=4", "--assembly_id", "346", *flags, "--train", "sim=cpu"
    )
    assert [config[key] for key in ("num_envs", "seed", "max_iterations")] == [2, 3, 4]
    assert (config["task"]["assembly_id"], config["task"]["protocol"]) == ("00346", "hard")
    assert Path("mine.yaml").read_text() == text


def test_a_seed_of_minus_one_is_drawn(capsys):
    seeds = [
        configs_for("run_w_id", "--assembly_id", "round_peg", "--seed", "-1", "--train")[0]["seed"]
        for _ in "12"
    ]
    assert (
        seeds[0] != seeds[1] and min(seeds) >= 0 and f"seed {seeds[0]}" in capsys.readouterr().err
    )


def test_a_part_is_trained_then_evaluated_and_its_weights_start_another():
    Path("assets/empty").mkdir()
    assets = "task.assets_dir=assets/empty"
    peg = "run_w_id", "--assembly_id", "round_peg", "--log_eval", "--num_envs", "2"
    with mock.patch("tenonlab_rl.train.export_policy"), mock.patch("tenonlab_rl.train.draw_curves"):
        assert (
            main([*peg, "--train", "--max_iterations", "1", "--run_dir", "first", *QUICK, assets])
            == 0
        )
    trained = summary_in("first")
    Path("assets/empty").rmdir()  # As on another machine.
    assert {
        "seated",
        "engaged",
        "scripted_seated",
        "seconds_to_seat",
        "peak_force",
    } <= trained.keys()

    assert (
        main([*peg, "--checkpoint", "first", "--run_dir", "again", "task.evaluation.episodes=4"])
        == 0
    )
    assert summary_in("again")["episodes"] == 4 and summary_in("first") == trained
    for folder, episodes in (("first", 2), ("again", 4)):
        with h5py.File(f"{folder}/evaluation_round_peg.h5") as log:
            assert log["held_asset_path"].shape == (episodes, 3, 7)

    options = "--cfg_path", "first/config.yaml", "--assets_dir", "assets"
    [config] = configs_for("run_w_id", "--assembly_id", "d_shaft", "--train", *options)
    assert (config["task"]["assembly_id"], config["num_envs"]) == ("d_shaft", 2)

    other = "run_w_id", "--assembly_id", "15", "--assets_dir", "assets", "--checkpoint", "first"
    [config] = configs_for(*other, "--train")
    assert (config["checkpoint"], config["resume"]) == (str(Checkpoint("first").path), None)
    assert (config["task"]["assembly_id"], config["task"]["episode_length_s"]) == ("00015", 0.2)
    with mock.patch("tenonlab_rl.play.play", return_value={}) as play:
        assert main(list(other)) == 0
    assert play.call_args.kwargs["config"].resolved["task"]["assembly_id"] == "00015"


def test_another_part_does_not_keep_the_settings_of_the_first():
    own = ["task.grasp={pos: [0, 0, 0.04]}", "task.mate.pitch=0.002", "task.density=8000"]
    checkpoint = mock.Mock(config=compose(["task=assembly", *own]))

    def settings_for(part):
        args = Namespace(assembly_id=part, assets_dir=None, overrides=[], resume=None)
        task = _stored_config_for_part(checkpoint, args).resolved["task"]
        return task["grasp"], task["mate"]["pitch"], task["density"]

    assert settings_for("round_peg") == ({"pos": [0, 0, 0.04]}, 0.002, 8000)
    assert settings_for("d_shaft") == (None, None, None)


def test_disassembly_goes_to_its_folder_with_a_record_of_the_seed(capsys):
    def write(config, folder):
        (path := folder / "paths.json").write_text(json.dumps(config.resolved))
        return path

    with mock.patch("tenonlab_tasks.assembly.demonstrations.recording.write_disassembly", write):
        flags = (
            "--assets_dir",
            "assets",
            "--disassembly_dir",
            "out/demos",
            "--num_envs",
            "5",
            "--seed",
            "-1",
        )
        assert main(["run_disassembly_w_id", "--assembly_id", "15", *flags]) == 0
    config = json.loads(Path(capsys.readouterr().out.strip()).read_text())
    assert (config["task"]["name"], config["task"]["assembly_id"], config["num_envs"]) == (
        "disassembly",
        "00015",
        5,
    )
    assert yaml.safe_load(Path("out/demos/paths.yaml").read_text())["seed"] == config["seed"] >= 0
