"""Each error's hint is followed as a shell would read it."""

import re
import shlex
import shutil
from pathlib import Path
from unittest import mock

import pytest

from commands import config_of
from part_files import peg_and_block, save
from tenonlab.guard.cfg import GuardCfg
from tenonlab.guard.report import Reporter

RELEASED = Path(__file__).parents[1] / "releases" / "2c07e26"
RUN = "Jo's ${run}, [1]"
PEG = "run_w_id", "--assembly_id", "round_peg"


@pytest.fixture(autouse=True)
def _beside_a_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RELEASED / "assembly", RUN)


def words_after(start, said):
    return shlex.split(said.rpartition(start)[2])


@pytest.mark.parametrize("mode", [["--train"], ["--checkpoint", RUN]])
def test_run_w_id_takes_episodes(mode, refusal):
    assert config_of(*PEG, *mode, "episodes=7")["task"]["evaluation"]["episodes"] == 7
    assert "Did you mean 'episodes'" in refusal(*PEG, *mode, "episods=7")
    assert "episodes: must be above 0" in refusal(*PEG, *mode, "episodes=0")
    assert "episodes: expected a whole number" in refusal(*PEG, *mode, "episodes=x")
    assert "Write episodes=" in refusal(*PEG, *mode, "--episodes", "7")


def test_run_w_id_takes_the_resume_that_its_errors_name(refusal):
    command = *PEG, "--train", "--run_dir", RUN
    assert "resume=" in refusal(*command)
    config = config_of(*command, f"resume={RUN}")
    assert (config["resume"], config["checkpoint"], config["num_envs"]) == (RUN, None, 40)

    other = "run_w_id", "--assembly_id", "d_shaft"
    said = refusal(*other, f"resume={RUN}")
    config = config_of(*other, *words_after("give", said)[:3])
    assert Path(config["checkpoint"]).is_file() and config["task"]["assembly_id"] == "d_shaft"


@pytest.mark.parametrize("setting", ["record=a.hdf5", "record_successful_only=true", "port=1"])
def test_run_w_id_knows_each_key_of_play(setting, refusal):
    assert "is a key of `play`" in refusal(*PEG, "--checkpoint", RUN, setting)


def test_run_w_id_leads_to_play_for_what_only_play_does(refusal):
    said = refusal(*PEG, "--checkpoint", RUN, "video=a.mp4")
    assert config_of(*words_after("tenonlab ", said))["num_envs"] == 40
    shutil.copytree(RELEASED / "walker", "it's a walker")
    said = refusal(*PEG, "--checkpoint", "it's a walker")
    assert config_of(*words_after("tenonlab ", said))["task"]["name"] == "velocity"


@pytest.mark.parametrize(
    "flag", [["--num-envs", "8"], ["--assembly_id", "d_shaft"], [f"--assets_dir={RUN}"]]
)
def test_a_flag_for_train_is_answered_with_its_key(flag, refusal):
    hint = re.search("Write (.*), without dashes", refusal("train", *flag))
    assert config_of("train", *shlex.split(hint[1]))


def test_no_key_is_made_up_for_a_flag_that_has_none(refusal):
    assert "Leave it out" in refusal("play", f"checkpoint={RUN}", "--multirun")
    assert "Leave it out" in refusal("train", "--log_eval")


def test_two_files_are_offered_as_each_command_takes_them(refusal):
    source = save(Path("Jo's parts/a"), *peg_and_block())
    shutil.copy(source.plug, "peg.stl")
    shutil.copy(source.socket, "hole.stl")
    said = refusal("train", "task.assembly_id=peg.stl")
    assert "plug" in config_of("train", *words_after("files:", said))["task"]["assembly_id"]
    assert words_after("tenonlab ", refusal("inspect", "peg.stl"))[1:] == ["peg.stl", "hole.stl"]
    assert "both" not in refusal("run_w_id", "--train", "--assembly_id", "peg.stl")

    said = refusal("run_w_id", "--train", "--assembly_id", "Jo's parts")
    assert config_of("run_w_id", "--train", "--assembly_id", *words_after("such as", said))
    assert "task.assets_dir" not in refusal("list", "--assets_dir", "absent")


def test_replay_takes_a_setting_of_the_task_though_its_config_is_resolved(refusal):
    said = refusal("replay", RELEASED / "faults", "task.assets_dir=absent")
    assert "there is no folder" in said


def test_a_faults_hint_names_its_dump_whatever_the_path():
    dump = Path('a "b" $HOME', "Jo's.npz")
    advice = Reporter(GuardCfg(), {}, True).advice(mock.Mock(dump=dump))
    assert words_after("tenonlab ", advice) == ["replay", str(dump)]
