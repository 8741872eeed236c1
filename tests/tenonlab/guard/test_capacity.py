"""The engine never drops a contact, or meets an error, in silence."""

import re

import mujoco
import pytest
import torch
from mujoco.batch import SimulationError

import tenonlab
from faults import VICTIM, run
from tenonlab.guard import CapacityError
from tenonlab.sim.arena import worst_case_memory

BOXES = 6


def pile(count, spacing, height, shape="box", condim=3):
    geom = f'<geom type="{shape}" size=".1 .1 .1" condim="{condim}"/>'
    return "".join(
        f'<body pos="{spacing * i} 0 {height}" euler="0 0 {7 * i}"><freejoint/>{geom}</body>'
        for i in range(count)
    )


@pytest.fixture
def falling(tmp_path, monkeypatch):
    """Overrides for boxes that touch nothing at first, and land after some steps."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    (model := tmp_path / "boxes.xml").write_text(
        f"<mujoco><worldbody>{pile(BOXES, 0.3, 0.3)}</worldbody></mujoco>"
    )
    return (
        "task.scene.ground={}",
        f"task.scene.entities.boxes={{model: '{model.as_posix()}'}}",
        "robot.pos=[0,3,1]",
    )


def heights(env):
    return env.scene["boxes"].data.body_pos_w[..., 2]


@pytest.mark.parametrize(
    ("memory", "mode"), [(12_000, "contain"), (20_000, "contain"), (20_000, "off")]
)
def test_an_overflow_is_an_error_that_names_a_size_that_suffices(
    guarded, falling, tmp_path, capfd, memory, mode
):
    env = guarded(*falling, f"sim.memory={memory}", f"guard.mode={mode}")
    run(env, 15)
    env.reset()  # It does not hide what went before.
    with pytest.raises(CapacityError, match=r"sim\.memory") as caught:
        env.poll_finite_validation()
    assert env.poll_finite_validation() == []
    assert capfd.readouterr() == ("", "") and not list((tmp_path / "work").iterdir())

    cured = guarded(*falling, re.search(r"sim\.memory=\d+", str(caught.value))[0])
    run(cured, 15)
    assert cured.poll_finite_validation() == [] and (heights(cured) > 0.09).all()


def test_a_quiet_first_frame_does_not_hide_a_later_overflow(guarded, falling):
    env = guarded(*falling, "sim.memory=20000", "guard.poll_interval=2")
    run(env, 2)
    with pytest.raises(CapacityError):
        run(env, 15)


def test_close_raises_an_overflow_once_and_still_closes(guarded, falling):
    run(env := guarded(*falling, "sim.memory=20000"), 15)
    with pytest.raises(CapacityError):
        env.close()
    assert env.closed
    env.close()


def test_an_overflow_at_close_does_not_bury_another_error(guarded, falling, caplog):
    with pytest.raises(ZeroDivisionError), guarded(*falling, "sim.memory=20000") as env:
        run(env, 15)
        raise ZeroDivisionError
    assert "sim.memory" in caplog.text


def test_memory_too_small_to_compile_in_is_refused_by_its_key(guarded):
    with pytest.raises(tenonlab.ConfigError, match=r"sim\.memory: .* Set it to \d+"):
        guarded("sim.memory=64")


@pytest.mark.parametrize("solver", ["Newton", "CG", "PGS"])
@pytest.mark.parametrize(
    ("shape", "cone", "condim", "count"),
    [("box", "pyramidal", 3, 12), ("cylinder", "elliptic", 6, 8), ("sphere", "pyramidal", 6, 14)],
)
def test_the_worst_case_bounds_a_scene_in_which_everything_touches(
    solver, shape, cone, condim, count
):
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><size memory="1G"/><option solver="{solver}" cone="{cone}" iterations="2"/>'
        '<worldbody><geom type="plane" size="0 0 1"/>'
        f"{pile(count, 0.002, 0.05, shape, condim)}</worldbody></mujoco>"
    )
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data)
    assert data.ncon >= count * (count + 1) // 2
    assert data.maxuse_arena < worst_case_memory(model)


def test_the_default_holds_a_heap_that_mujocos_own_does_not(guarded, tmp_path):
    (model := tmp_path / "heap.xml").write_text(
        f"<mujoco><worldbody>{pile(110, 0.001, 1)}</worldbody></mujoco>"
    )
    heap = (
        f"task.scene.entities.heap={{model: '{model.as_posix()}'}}",
        "num_envs=1",
        "sim.solver=cg",
        "sim.iterations=1",
    )
    with pytest.raises(CapacityError):
        guarded(
            *heap, f"sim.memory={mujoco.MjModel.from_xml_path(str(model)).narena}"
        ).poll_finite_validation()
    assert guarded(*heap).poll_finite_validation() == []


def test_the_defaults_survive_fallen_robots():
    with tenonlab.make("velocity", 8, ["task.terminations.base_contact=null"]) as env:
        env.sim.qpos[:, 2], env.sim.qpos[:, 3:7] = 0.1, torch.eye(4).repeat(2, 1) + 0.2
        for action in 3 * torch.randn(30, 8, 12, generator=torch.Generator().manual_seed(0)):
            env.step(action)
        assert env.poll_finite_validation() == []


def test_an_engine_error_in_one_world_is_a_fault_of_that_world(guarded, monkeypatch):
    env, twin = guarded(), guarded()
    step = env.sim._shares[0].batch.step

    def fail_in_one(**arguments):
        step(ids=range(VICTIM), **arguments)
        raise SimulationError([VICTIM], "rank-deficient Hessian")

    monkeypatch.setattr(env.sim._shares[0].batch, "step", fail_in_one)
    (result,), (expected,) = run(env, 1), run(twin, 1)
    assert result[3].tolist() == [False, False, False, True]
    assert torch.equal(result[0]["policy"][:VICTIM], expected[0]["policy"][:VICTIM])
    assert [str(fault) for fault in env.poll_finite_validation()] == [
        "sim.engine diverged in env 3 at step 1"
    ]
