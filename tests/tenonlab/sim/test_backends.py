"""One suite for every backend, with plain `mujoco` as the oracle."""

import copy

import mujoco
import numpy as np
import pytest
import torch

from backends import EVERYWHERE, PILE, sim_cfg
from tenonlab.base.errors import ClosedError, ConfigError, FileError
from tenonlab.base.kernels import Launch, wp
from tenonlab.sim.backend import DERIVED_FIELDS, INERTIAL_FIELDS, STATE_FIELDS, create_backend

N, SUBSTEPS = 4, 20
FRAMES = ("xpos", "xquat", "xmat", "cvel", "subtree_com", "site_xpos", "site_xmat")
EARLY_SENSORS, LATE_SENSORS = slice(0, 6), slice(6, 12)


@pytest.fixture(params=EVERYWHERE)
def build(request):
    built = []

    def build(hooks=()):
        model = mujoco.MjModel.from_xml_path(str(PILE))
        built.append(create_backend(model, N, sim_cfg(request.param), hooks))
        return built[-1]

    yield build
    for sim in built:
        sim.close()


@pytest.fixture
def sim(build):
    return stirred(build())


def only(sim, *envs):
    return torch.tensor([env in envs for env in range(N)], device=sim.device)


def everyone(sim):
    return only(sim, *range(N))


def stirred(sim):
    """Give every env a state of its own, with the crate and the ball still in contact."""
    random = torch.Generator().manual_seed(0)
    for field, size in (
        *(
            (sim.qpos[:, :2], 0.1),
            (sim.qpos[:, -2:], 0.5),
            (sim.qvel, 0.1),
            (sim.act, 0.3),
            (sim.ctrl, 1.0),
        ),
        *((sim.xfrc_applied[:, 1], 0.2), (sim.mocap_pos, 0.2), (sim.mocap_quat, 0.3)),
    ):
        field += size * (2 * torch.rand(field.shape, generator=random) - 1).to(sim.device)
    sim.mocap_quat /= sim.mocap_quat.norm(dim=-1, keepdim=True)
    sim.forward(everyone(sim))
    return sim


def advance(sim):
    for _ in range(SUBSTEPS // 2):  # A long graph takes long to capture.
        sim.step(2)


def oracle(sim, env):
    """Plain MuJoCo, with one env's model and state."""
    model = copy.copy(sim.model)
    for name, values in sim.model_fields.items():
        getattr(model, name)[:] = values[env].cpu()
    data = mujoco.MjData(model)
    if INERTIAL_FIELDS & sim.model_fields.keys():
        mujoco.mj_setConst(model, data)
    for name in STATE_FIELDS:
        getattr(data, name)[:] = getattr(sim, name)[env].cpu()
    return model, data


def assert_like(sim, env, data, names, tolerance):
    for name in names:
        ours = getattr(sim, name)[env].cpu().numpy()
        np.testing.assert_allclose(
            ours, getattr(data, name).reshape(ours.shape), tolerance, tolerance, err_msg=name
        )


def assert_steps_like_mujoco(sim):
    oracles = [oracle(sim, env) for env in range(N)]
    advance(sim)
    for env, (model, data) in enumerate(oracles):
        mujoco.mj_step(model, data, SUBSTEPS)
        assert_like(sim, env, data, ["qpos", "act"], 1e-4)
        assert_like(sim, env, data, ["qvel"], 1e-3)


def assert_same(first, second, envs=slice(None)):
    assert first.keys() == second.keys()
    for name in first:
        assert torch.equal(first[name][envs], second[name][envs]), name


def test_fields_are_float32_with_mujocos_shapes_and_never_move(sim):
    data, before = (
        mujoco.MjData(sim.model),
        {name: field.data_ptr() for name, field in sim.tensors().items()},
    )
    for name in STATE_FIELDS + DERIVED_FIELDS:
        field, shape = getattr(sim, name), getattr(data, name).shape
        assert (
            field.dtype == torch.float32 and field.device == sim.device and not field.requires_grad
        )
        assert field.shape == ((N, shape[0], 3, 3) if "xmat" in name else (N, *shape))
    sim.step(2)
    sim.reset(everyone(sim))
    sim.model_field("body_mass")
    assert before == {name: getattr(sim, name).data_ptr() for name in before}


def test_forward_gives_mujocos_frames_forces_and_sensors(sim):
    for env in range(N):
        model, data = oracle(sim, env)
        mujoco.mj_forward(model, data)
        assert data.ncon == 5
        assert_like(sim, env, data, [*FRAMES, "qfrc_actuator"], 1e-5)
        assert_like(sim, env, data, ["qacc", "sensordata"], 1e-2)


def test_steps_follow_mujoco(sim):
    assert_steps_like_mujoco(sim)


def test_a_step_leaves_positions_current_and_forces_of_the_last_substep(sim):
    model, data = oracle(sim, 1)
    sim.step(2)
    mujoco.mj_step(model, data, 2)
    assert_like(sim, 1, data, ["qfrc_actuator"], 1e-4)
    readings = sim.sensordata[1].cpu()
    np.testing.assert_allclose(readings[LATE_SENSORS], data.sensordata[LATE_SENSORS], atol=1e-2)
    stale = data.sensordata.copy()
    mujoco.mj_forward(model, data)
    assert_like(sim, 1, data, FRAMES, 1e-4)
    np.testing.assert_allclose(readings[EARLY_SENSORS], data.sensordata[EARLY_SENSORS], atol=1e-5)
    assert np.abs(stale - data.sensordata)[EARLY_SENSORS].max() > 1e-3


def test_a_resting_crate_is_borne_by_its_weight(build):
    sim = build()
    for _ in range(5):
        advance(sim)
    expected = torch.tensor([0.0, 0.0, 2 * 9.81], device=sim.device).expand(N, 3)
    torch.testing.assert_close(sim.sensordata[:, 9:], expected, atol=1e-2, rtol=0)


@pytest.mark.parametrize(
    "name", ["body_mass", "dof_armature", "geom_friction", "actuator_biasprm", "body_pos"]
)
def test_each_env_follows_its_own_model(sim, name):
    advance(sim)  # A field that is asked for after the first step must take effect too.
    sim.qvel[:, 0] = 1.0
    start = sim.state_dict()
    advance(sim)
    plain = sim.qpos.clone(), sim.xpos.clone()
    sim.load_state_dict(start)
    values = sim.model_field(name)
    assert values is sim.model_field(name) and torch.equal(values[3], sim.model_default(name))
    values[1:3] *= 1.5
    sim.update_model(only(sim, 1, 2))
    assert_steps_like_mujoco(sim)
    change = (sim.qpos - plain[0]).abs().amax(1) + (sim.xpos - plain[1]).abs().amax((1, 2))
    assert (change > 1e-3).tolist() == [False, True, True, False]


def test_a_geom_with_priority_decides_the_friction(sim):
    advance(sim)
    crate = sim.model.geom("crate").id
    sim.give_priority([crate])
    sim.qvel[:, :6] = 0.0
    sim.qvel[:, 0], sim.xfrc_applied[:] = 1.0, 0.0
    assert_steps_like_mujoco(sim)
    assert (
        sim.qvel[:, 0] - (1.0 - 0.4 * 9.81 * 0.1)
    ).abs().max() < 0.1  # The floor's own friction would stop it.


def test_an_unknown_model_field_is_refused_with_the_nearest(sim):
    with pytest.raises(ConfigError, match="body_mass"):
        sim.model_field("body_mas")


def test_a_masked_reset_restores_the_defaults_of_its_envs_alone(build):
    sim = build()
    defaults = {name: getattr(sim, name).cpu().clone() for name in STATE_FIELDS}
    np.testing.assert_allclose(defaults["qpos"][0], sim.model.qpos0, atol=1e-7)
    stirred(sim).step(2)
    before = sim.state_dict()
    sim.reset(only(sim, 0, 2))
    after = sim.state_dict()
    assert_same(defaults, {name: after[name] for name in STATE_FIELDS}, [0, 2])
    assert_same(before, after, [1, 3])
    assert not any(torch.equal(before[name][0], after[name][0]) for name in STATE_FIELDS)


def test_a_masked_forward_touches_its_envs_alone(sim):
    sim.step(2)
    sim.qpos[:, -1] += 0.3
    before = sim.state_dict()
    sim.forward(only(sim, 2))
    assert_same(before, sim.state_dict(), [0, 1, 3])
    model, data = oracle(sim, 2)
    mujoco.mj_forward(model, data)
    assert_like(sim, 2, data, FRAMES, 1e-5)


def reset_env_0(sim):
    sim.reset(only(sim, 0))
    sim.forward(only(sim, 0))


def make_env_0_heavy(sim):
    sim.model_field("body_mass")[0] *= 3.0
    sim.update_model(only(sim, 0))


def spoil_env_0(sim):
    sim.qvel[0, 2] = torch.nan


@pytest.mark.parametrize("event", [reset_env_0, make_env_0_heavy, spoil_env_0])
def test_what_befalls_one_env_leaves_the_others_bit_for_bit(build, event):
    calm, troubled = sims = stirred(build()), stirred(build())
    for sim in sims:
        sim.model_field("body_mass")
        advance(sim)
    event(troubled)
    for _ in range(2):
        assert_same(calm.state_dict(), troubled.state_dict(), slice(1, None))
        for sim in sims:
            advance(sim)
    assert not torch.equal(calm.qpos[0], troubled.qpos[0])


@pytest.mark.parametrize("value", [torch.nan, torch.inf, 1e30])
def test_a_blow_up_is_flagged_and_a_reset_leaves_no_trace_of_it(build, value):
    fresh, sim = build(), stirred(build())
    sim.qvel[1] = value
    sim.step(2)
    sim.reset(everyone(sim))
    assert sim.diverged.any(dim=1).tolist() == [False, True, False, False]
    assert not sim.overflow.any()
    for each in (fresh, sim):
        stirred(each).step(2)
    assert_same(fresh.state_dict(), sim.state_dict())


def test_a_saved_state_continues_exactly_in_another_simulation(build):
    first, second = stirred(build()), build()
    for sim in (first, second):
        sim.model_field("body_mass")
    first.model_field("body_mass")[2] *= 2.0
    first.update_model(everyone(first))
    first.step(2)
    second.load_state_dict(saved := first.state_dict())
    assert_same(saved, second.state_dict())
    assert {tensor.device.type for tensor in saved.values()} == {"cpu"}
    for sim in (first, second):
        advance(sim)
    assert_same(first.state_dict(), second.state_dict())
    with pytest.raises(FileError, match="qpos"):
        second.load_state_dict(saved | {"qpos": saved["qpos"][:2]})


def test_it_steps_in_every_grad_mode(build):
    sim = build()
    for mode in (torch.inference_mode, torch.enable_grad, torch.no_grad):
        with mode():
            sim.model_field("body_mass")[:, 1] += 0.1
            sim.update_model(everyone(sim))
            sim.reset(only(sim, 1))
            stirred(sim).step(2)
    assert not any(
        tensor.requires_grad or tensor.is_inference() for tensor in sim.tensors().values()
    )


class Clock:
    """A hook that writes into a site's size: all launches, those continued, and the env's id."""

    model_fields = ("site_size",)

    def __init__(self):
        self.views = {}

    def bind(self, engine):
        self.engine, self.sizes = engine, engine.array("site_size")
        self.views[engine.envs.start] = self.sizes
        self.everyone = wp.ones(len(engine.envs), dtype=wp.bool, device=engine.device)
        self.record(self.everyone, False)  # Warp compiles on one thread only.

    def record(self, mask, continued):
        arguments = [mask, continued, self.engine.envs.start, self.sizes]
        return Launch(_count, len(self.engine.envs), arguments, self.engine.device)

    def read(self):
        return np.concatenate([self.views[start].numpy()[:, :3] for start in sorted(self.views)])

    def update(self, mask=None, continued=False):
        self.launch = self.record(mask or self.everyone, continued)
        self.launch()


@wp.kernel(enable_backward=False)
def _count(
    first: int,
    stride: int,
    mask: wp.array[wp.bool],
    continued: bool,
    start: int,
    sizes: wp.array2d[wp.Float],
):
    world = first + stride * wp.tid()
    if mask[world]:
        sizes[world, 0] += sizes.dtype(1.0)
        sizes[world, 1] += sizes.dtype(wp.where(continued, 1.0, 0.0))
        sizes[world, 2] = sizes.dtype(start + world)


def test_a_continued_step_is_exactly_one_longer_step_and_still_takes_writes(build):
    whole, divided = build(), build()
    whole.step(6)
    for index in range(3):
        divided.step(2, continued=index > 0)
    assert torch.equal(whole.qpos, divided.qpos) and torch.equal(whole.qvel, divided.qvel)
    divided.qvel[1] += 1.0
    whole.step(1, continued=True)
    divided.step(1, continued=True)
    assert (whole.qpos != divided.qpos).any(dim=1).tolist() == [False, True, False, False]


def test_a_hook_runs_before_every_substep_and_for_the_envs_of_a_forward(build):
    sim = build([clock := Clock()])
    start = clock.read()
    sim.step(2)
    sim.model_field("body_mass")
    sim.step(2)
    sim.step(2)
    sim.forward(only(sim, 3))
    np.testing.assert_allclose(
        (clock.read() - start)[:, :2].T, [[6, 6, 6, 7], [3, 3, 3, 3]], atol=1e-5
    )
    np.testing.assert_array_equal(clock.read()[:, 2], range(N))


def test_a_closed_simulation_says_so_and_its_tensors_stay_readable(sim):
    before = sim.qpos.clone()
    sim.close()
    sim.close()
    with pytest.raises(ClosedError):
        sim.step()
    assert torch.equal(sim.qpos, before)
