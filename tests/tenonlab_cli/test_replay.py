"""A dump alone reproduces its fault, and the replay says where the first bad value arose."""

import json
import math
import sys

import numpy as np
import pytest
import torch

import tenonlab
from faults import STEP, VICTIM, planted, run, writes
from tenonlab_cli.main import main
from toy import MODEL, make_toy

MASSES = (
    "task.events.mass={func: tenonlab.mdp.randomize_rigid_body_mass, mode: reset, "
    "params: {asset_cfg: {name: robot}, mass_distribution_params: [0.5, 2.0], operation: scale}}"
)


@pytest.fixture(autouse=True)
def _no_plots(request, monkeypatch):
    if "plot" not in request.node.name:
        monkeypatch.setitem(sys.modules, "matplotlib.figure", None)


@pytest.fixture
def dump_of(tmp_path):
    def record(env, steps, before=None):
        with env:
            env.guard.dump_dir = tmp_path / "faults"
            run(env, steps, before)
            return env.poll_finite_validation()[-1].dump

    return record


@pytest.fixture
def replayed(capsys):
    def replay(*arguments):
        capsys.readouterr()
        assert main(["replay", *map(str, arguments)]) == 0
        printed = capsys.readouterr()
        assert printed.err == ""
        return printed.out

    return replay


@pytest.mark.parametrize(
    ("term", "origin"),
    [
        (("reward", "nan"), "as returned: task.rewards.bad[0] is NaN"),
        (("policy", "inf"), "as returned: task.observations.policy.terms.bad[1] is inf"),
        (("memory", "nan"), "in task.rewards.bad: task.rewards.bad/mean[0] is NaN"),
        (("push", "nan"), "in task.events.bad: sim.qvel[1] is NaN (joint robot/y)"),
        (("force", "1e30"), "in task.actions.bad: sim.xfrc_applied[6] is 1e+30"),
    ],
)
def test_the_replay_is_exact_and_finds_the_origin(dump_of, replayed, term, origin):
    """The replayed steps hold a reset, which draws a new mass."""
    env = make_toy(planted(*term, step=27), MASSES, "seed=5", "guard.history=16")
    text = replayed(dump_of(env, 60))
    assert "Reproduced exactly, over 11 steps." in text
    assert f"First bad value: step 27, {origin}" in text


def test_a_blow_up_is_placed_in_its_substep_and_joint(dump_of, replayed):
    text = replayed(dump_of(make_toy(planted("force", "1e30")), 10))
    assert "in physics substep 3 of 5: sim.qacc[0] diverged (joint robot/x)" in text


@pytest.mark.parametrize(
    ("field", "origin"),
    [
        ("qvel", "before it began: sim.qvel[1] is NaN"),
        ("action", "from the policy: action[1] is NaN"),
    ],
)
def test_what_came_from_outside_is_told_apart(dump_of, replayed, field, origin):
    text = replayed(dump_of(make_toy(), 10, writes(field, math.nan)))
    assert "Reproduced exactly" in text and f"First bad value: step 7, {origin}" in text


def test_a_model_field_written_between_steps_is_in_the_dump(dump_of, replayed):
    def soften(env, step, action):
        if step == STEP:
            env.sim.model_field("body_mass")[VICTIM] = 1e-14
            env.sim.model_field("actuator_biasprm")[VICTIM] = 0
            env.sim.update_model(torch.ones(4, dtype=torch.bool))

    text = replayed(dump_of(make_toy(), STEP, soften))
    assert (
        "Reproduced exactly" in text
        and "First bad value: step 7, in physics substep 1 of 5: sim.qacc" in text
    )


def test_resets_by_hand_are_replayed(dump_of, replayed):
    def reset(env, step, action):
        if step == 4:
            env.reset(seed=9, mask=torch.arange(4) == VICTIM)

    assert "Reproduced exactly, over 4 steps" in replayed(
        dump_of(make_toy(planted("reward"), auto_reset=False), 9, reset)
    )


def test_a_fault_of_the_first_reset_is_replayed(dump_of, replayed):
    text = replayed(dump_of(make_toy(planted("critic", step=0)), 3))
    assert "Reproduced exactly" in text and "critic.terms.bad[1] is NaN" in text


def test_a_bad_reset_event_is_traced(dump_of, replayed):
    text = replayed(dump_of(make_toy(planted("start", step=0)), 3))
    assert (
        "Reproduced exactly" in text
        and "First bad value: step 0, in task.events.bad: sim.qvel[1] is NaN" in text
    )


def test_a_replay_that_differs_says_so(dump_of, replayed):
    dump = dump_of(make_toy(planted("reward")), STEP)
    assert "Not exactly reproduced" in replayed(dump, "task.physics.timestep=0.02")
    assert "The fault did not recur" in replayed(dump, "task.rewards.bad=null")


def test_part_contact_is_replayed_with_each_envs_own_parts(dump_of, replayed):
    def press(env, step, action):
        action[:, 2] = -1.0

    overrides = ["task.assembly_id=[round_peg,d_shaft]", "sim.threads=2"]
    env = tenonlab.make("assembly", 4, [*overrides, planted("reward", step=14)])
    results = []
    rows = [share.batch.bind("nefc") for share in env.sim._shares]
    env.sim.on_substep = lambda: results.append(int(np.concatenate(rows)[VICTIM]))
    text = replayed(dump_of(env, 14, press))
    assert max(results) > min(results), "the parts never touched"
    assert "Reproduced exactly, over 14 steps" in text


def test_a_fault_inside_a_pre_trained_policy_is_traced_through_it(dump_of, replayed, tmp_path):
    from policies import export_low_level, make_high_level

    export_low_level(tmp_path, "gru")
    env = make_high_level(tmp_path / "policy.pt", "num_envs=4")
    memory = next(tensor for name, tensor in env.state.tensors.items() if "hidden" in name)

    def spoil(env, step, action):
        if step == 3:
            memory[VICTIM] = math.nan

    text = replayed(dump_of(env, 8, spoil))
    assert "Recorded: sim.ctrl diverged in env 3 at step 3" in text and "Reproduced exactly" in text
    assert "hidden" in text.partition("First bad value")[2].splitlines()[0]


def test_a_path_that_looks_like_a_reference_is_replayed_as_it_is(dump_of, replayed, tmp_path):
    model = tmp_path / "last week's ${seed}.xml"
    model.write_bytes(MODEL.read_bytes())
    env = make_toy(f"robot.model={model}", planted("reward"))
    assert "Reproduced exactly" in replayed(dump_of(env, STEP))


def test_the_plot_goes_beside_the_dump_or_where_asked(dump_of, replayed, tmp_path):
    dump = dump_of(make_toy(), STEP, writes("qvel", math.inf))
    replayed(tmp_path)
    replayed(dump, "--plot", tmp_path / "lead-up.svg")
    assert dump.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert "sim.qvel[1] is inf in env 3" in (tmp_path / "lead-up.svg").read_text(encoding="utf-8")


def test_the_text_needs_no_matplotlib(dump_of, replayed, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    text = replayed(dump_of(make_toy(planted("reward")), STEP))
    assert "Largest magnitudes" in text and "No plot." in text and "'view' extra" in text


def test_a_file_that_is_no_dump_is_refused_with_the_cause(dump_of, tmp_path, capsys):
    dump = dump_of(make_toy(planted("reward")), STEP)
    with np.load(dump, allow_pickle=False) as file:
        arrays = dict(file)
    newer = json.loads(arrays["header"].item()) | {"format_version": 99}
    np.savez(tmp_path / "newer.npz", **arrays | {"header": json.dumps(newer)})
    np.savez(tmp_path / "pickled.npz", header=np.array({"format_version": 1}))
    np.savez(tmp_path / "foreign.npz", weights=np.zeros(3))
    np.save(tmp_path / "array.npy", np.zeros(3))
    (tmp_path / "cut.npz").write_bytes(dump.read_bytes()[:-200])
    (tmp_path / "empty.npz").touch()
    (tmp_path / "run").mkdir()
    causes = {"newer.npz": "Upgrade", "absent.npz": "no file", "run": "holds no fault dump"}
    for name in (*causes, "pickled.npz", "foreign.npz", "array.npy", "cut.npz", "empty.npz"):
        assert main(["replay", str(tmp_path / name)]) == 2
        assert causes.get(name, "is no fault dump") in capsys.readouterr().err
