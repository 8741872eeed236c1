"""Recordings, against what a plain loop saw of the same episodes."""

import json
import shutil
import tracemalloc
from pathlib import Path
from unittest import mock

import h5py
import numpy as np
import pytest
import torch

import tenonlab
from backends import EVERYWHERE, sim_overrides
from tenonlab.base.errors import ConfigError, FileError, RunError
from tenonlab.recorder import record
from tenonlab_cli.main import main
from toy import make_toy
from toy_runs import run

SHORT = "task.episode_length_s=0.25"  # 5 steps
NEAR = "task.metrics.success={func: toy.out_of_bounds, reduce: last, params: {limit: 0.4}}"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data" / "episodes.hdf5"


def read(path):
    """Each episode's attributes and arrays, in one table."""
    episodes = []
    with h5py.File(path) as file:
        for index in range(len(file["data"])):
            group = file[f"data/demo_{index}"]
            names = []
            group.visit(names.append)
            arrays = {n: group[n][()] for n in names if isinstance(group[n], h5py.Dataset)}
            episodes.append(dict(group.attrs) | arrays)
        assert file["data"].attrs["total"] == sum(each["num_samples"] for each in episodes)
    return episodes


def wander(env, steps):
    for _ in range(steps):
        env.step(torch.ones(env.action_space.shape))


@pytest.mark.parametrize("place", EVERYWHERE)
def test_an_episode_holds_what_the_loop_saw(place, path):
    own = "+task.recorders={far: {func: toy.distance}, age: {func: toy.step_count, when: pre_step}}"
    start = "+task.recorders.start={func: toy.distance, when: post_reset}"
    actions = 2 * torch.randn(12, 4, 2, generator=torch.Generator().manual_seed(0))
    seen = []
    ends = []
    with make_toy(*sim_overrides(place)[1:], SHORT, own, start) as env, record(env, path):
        for action in actions:
            seen.append(env.get_observations())
            ends.append(env.step(action)[4]["final_obs"]["critic"].cpu())

    episodes = read(path)
    assert len(episodes) == 8 and [each.name for each in path.parent.iterdir()] == [path.name]
    for number, episode in enumerate(episodes):
        first, index = 5 * (number // 4), number % 4
        steps = slice(first, first + 5)
        after = torch.stack(ends[steps])[:, index].numpy()
        before = seen[first]["critic"][index, None, :2].cpu().numpy()
        expected = {
            "obs": torch.stack([obs["policy"][index].cpu() for obs in seen[steps]]),
            "actions": actions[steps, index],
            "processed_actions": (5 * actions[steps, index]).clamp(-5, 10),
            "states/articulation/robot/joint_position": after[:, :2],
            "states/articulation/robot/joint_velocity": after[:, 2:],
            "initial_state/articulation/robot/joint_position": before,
            "far": np.linalg.norm(after[:, :2], axis=1),
            "age": np.arange(5.0)[:, None],
            "start": np.linalg.norm(before, axis=1),
        }
        for name, value in expected.items():
            np.testing.assert_allclose(episode[name], value, rtol=1e-6, err_msg=name)
        assert episode["num_samples"] == 5 and "success" not in episode


def test_the_layout_is_isaac_labs(path):
    with tenonlab.make("lift", 1, ["task.episode_length_s=0.1"]) as env, record(env, path):
        cube = env.scene["object"].data.root_pos_w[0].tolist()
        wander(env, 2)
    with h5py.File(path) as file:
        arguments = json.loads(file["data"].attrs["env_args"])
        assert (arguments["env_name"], arguments["type"]) == ("Tenon-Lift-Cube-Franka-v0", 2)
        assert "format_version" not in file.attrs
        assert file["data/demo_0/obs"].compression == "gzip"
    (episode,) = read(path)
    pose = episode["initial_state/rigid_object/object/root_pose"]
    assert pose.tolist() == [pytest.approx([*cube, 1, 0, 0, 0])]
    assert episode["states/rigid_object/object/root_velocity"].shape == (2, 6)
    assert episode["processed_actions"][0] == pytest.approx([0.06] * 3 + [0.05] * 3 + [0.04] * 2)
    assert not episode["success"]


def test_only_successes_are_kept_if_asked(path, tmp_path):
    with make_toy(SHORT, NEAR) as env, record(env, path, True), record(env, tmp_path / "all.h5"):
        wander(env, 25)
    every = read(tmp_path / "all.h5")
    far = [np.linalg.norm(e["states/articulation/robot/joint_position"][-1]) > 0.4 for e in every]
    assert [each["success"] for each in every] == far and 0 < sum(far) < 20
    assert [each["obs"].tolist() for each in read(path)] == [
        each["obs"].tolist() for each in every if each["success"]
    ]


def test_a_reset_ends_an_episode_and_partial_or_broken_ones_are_left_out(path):
    with make_toy("task.terminations=null", SHORT, auto_reset=False) as env:
        wander(env, 1)
        env.reset(mask=torch.tensor([False, True, True, True]))
        with record(env, path):
            wander(env, 3)
            env.sim.qvel[1] = torch.nan
            env.reset(mask=torch.tensor([False, False, True, False]))
            wander(env, 9)
            env.reset()
            env.reset()
            wander(env, 2)
        env.guard.dump_dir = path.parent
    episodes = read(path)
    assert [each["num_samples"] for each in episodes] == [3, 9, 12]
    assert all(np.isfinite(each["obs"]).all() and each["actions"].all() for each in episodes)


def test_the_file_is_whole_wherever_a_write_is_cut_off(path, tmp_path):
    counts = []

    def copy_first(real):
        def spy(*args, **keys):
            if path.exists():
                counts.append(len(read(shutil.copy(path, tmp_path / "as_killed.h5"))))
            return real(*args, **keys)

        return spy

    with (
        make_toy(SHORT, "num_envs=1") as env,
        mock.patch.object(h5py.Group, "create_dataset", copy_first(h5py.Group.create_dataset)),
        mock.patch.object(Path, "replace", copy_first(Path.replace)),
        record(env, path),
    ):
        wander(env, 15)
    assert counts == sorted(counts) and set(counts) == {0, 1, 2, 3}


def test_a_full_disk_keeps_the_finished_episodes(path):
    full = mock.patch("os.fsync", side_effect=OSError(28, "No space left on device"))
    with make_toy(SHORT) as env, record(env, path):
        with mock.patch.object(Path, "hardlink_to", side_effect=PermissionError):
            wander(env, 15)
        with full, pytest.raises(RunError, match=r"No space.*first 12 episodes"):
            wander(env, 5)
    assert len(read(path)) == 12


def test_memory_does_not_grow_with_the_episodes(path):
    wide = "+task.observations.policy.history_length=200"  # 16 kB an episode
    with make_toy(SHORT, wide) as env, record(env, path):
        wander(env, 10)
        tracemalloc.start()
        wander(env, 100)
        grown, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert grown < 0.2 * 80 * 16_000


def test_mistakes_are_refused_and_no_file_is_lost(path):
    with make_toy(SHORT) as env:
        with pytest.raises(ConfigError, match=r"task\.metrics\.success"), record(env, path, True):
            pass
        with pytest.raises(ConfigError, match="'distance'"), record(env, path, success="distanc"):
            pass
        for steps in (1, 5):  # A recording of nothing may be replaced.
            env.reset()
            with record(env, path):
                wander(env, steps)
        with pytest.raises(FileError, match="left as it is"), record(env, path):
            pass
    assert len(read(path)) == 4
    with (
        make_toy("+task.recorders.obs={func: toy.distance}") as env,
        pytest.raises(ConfigError, match=r"recorders\.obs.*Rename"),
        record(env, path.with_name("other.h5")),
    ):
        pass


@pytest.mark.parametrize("ending", ["task.terminations.time_out=null", "task.reach=1.9"])
def test_play_records_the_episodes_that_it_scores(ending, path, tmp_path):
    run(tmp_path / "run", "max_iterations=0")
    command = ["play", f"checkpoint={tmp_path / 'run'}", f"run_dir={tmp_path / 'played'}", ending]
    assert main([*command, f"record={path}", "episodes=12", "num_envs=6"]) == 0
    summary = json.loads((tmp_path / "played/summary.json").read_text())
    ends = [each["states/articulation/robot/joint_position"][-1] for each in read(path)]
    assert len(ends) == 12
    assert np.linalg.norm(ends, axis=1).mean() == pytest.approx(summary["distance"], rel=1e-5)
