"""The spiral's recorded episodes as the imitation reward's demonstrations."""

import shutil

import h5py
import numpy as np
import pytest
import torch

import tenonlab
from tenonlab.managers.term import Term
from tenonlab.recorder import record
from tenonlab_tasks.assembly.demonstrations.paths import insertion_paths

N = 4


def record_the_spiral(path, part):
    with tenonlab.make("assembly", N, [f"task.assembly_id={part}", "task.curriculum=null"]) as env:
        spiral = Term(env, env.cfg.task.evaluation.baselines["scripted"], "spiral")
        env.reset()
        spiral.reset(torch.ones(N, dtype=torch.bool))
        starts = env.scene["parts"].offset.clone()
        with record(env, path):
            for _ in range(env.max_episode_length):
                env.step(spiral())
    return starts


def paths_from(path, part):
    overrides = [f"task.assembly_id={part}", f"task.demonstrations={path}"]
    with tenonlab.make("assembly", 1, overrides) as env:
        env.step(torch.zeros(env.action_space.shape))
        return insertion_paths(env.scene["parts"], str(path), 1)[0], env.scene["parts"].assemblies[
            0
        ]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("recording") / "peg.hdf5"
    return path, record_the_spiral(path, "round_peg")


def test_each_path_leads_from_its_episodes_start_to_the_seat(recording):
    path, starts = recording
    paths, _ = paths_from(path, "round_peg")
    assert paths.shape == (N, 100, 3) and not paths[:, -1].any()
    assert paths[:, 0, 2] == pytest.approx(starts[:, 2], abs=0.002)


def test_a_turning_plugs_paths_turn(tmp_path):
    record_the_spiral(tmp_path / "bayonet.h5", "bayonet")
    paths, assembly = paths_from(tmp_path / "bayonet.h5", "bayonet")
    route = assembly.route
    turns = paths[:, -1, 5] - paths[:, 0, 5]
    assert turns == pytest.approx([route.seat_yaw - route.catch_yaw] * len(paths), abs=0.25)


def test_failed_and_straying_episodes_are_passed_over(recording, tmp_path):
    path = shutil.copy(recording[0], tmp_path / "edited.h5")
    with h5py.File(path, "r+") as file:
        file["data/demo_0"].attrs["success"] = False
        points = file["data/demo_1/states/component/parts/tool_pos"]
        points[-1] = points[-1] + np.array([0.03, 0, 0])
    assert len(paths_from(path, "round_peg")[0]) == N - 2


def test_another_parts_recording_or_a_cut_one_is_refused(recording, tmp_path):
    with pytest.raises(ValueError, match=r"no seated episode of d_shaft.*episodes of round_peg"):
        paths_from(recording[0], "d_shaft")
    (tmp_path / "cut.h5").write_bytes(recording[0].read_bytes()[:5000])
    with pytest.raises(ValueError, match="not a whole recording"):
        paths_from(tmp_path / "cut.h5", "round_peg")
