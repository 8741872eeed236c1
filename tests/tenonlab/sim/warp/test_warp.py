"""What only the Warp backend has: devices, graphs, and buffers of a fixed size."""

import logging
import re

import mujoco
import pytest
import torch

from backends import ON_WARP, PILE, make_pile, sim_cfg
from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.kernels import wp
from tenonlab.config.compose import compose
from tenonlab.guard import CapacityError
from tenonlab.sim.backend import create_backend
from tenonlab.sim.cfg import SimCfg
from tenonlab.sim.warp import device, graphs
from tenonlab.sim.warp.capacity import choose_capacity, worst_case


@pytest.fixture
def gpus(monkeypatch):
    def pretend(in_torch, in_warp, current=0, driver=None):
        monkeypatch.setattr(wp, "get_cuda_driver_version", lambda: driver)
        monkeypatch.setattr(wp, "get_cuda_toolkit_version", lambda: (13, 0))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: in_torch > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: in_torch)
        monkeypatch.setattr(torch.cuda, "current_device", lambda: current)
        monkeypatch.setattr(wp, "get_cuda_device_count", lambda: in_warp)
        device.warn_once.cache_clear()

    return pretend


@pytest.fixture
def model():
    return mujoco.MjModel.from_xml_path(str(PILE))


@pytest.mark.parametrize(
    ("wanted", "chosen"), [(None, "cuda:1"), ("cuda", "cuda:1"), ("cuda:0",) * 2, ("cpu",) * 2]
)
def test_a_cuda_device_is_the_default_and_has_its_index(gpus, caplog, wanted, chosen):
    gpus(2, 2, current=1)
    assert str(device.choose_device(wanted)) == chosen and not caplog.text


@pytest.mark.parametrize(
    ("counts", "driver", "cause"),
    [
        ((0, 1), (99, 0), "Torch .* CUDA build"),
        ((1, 0), (12, 4), r"driver is for CUDA 12\.4.*Update"),
        ((0, 0), (11, 8), r"driver is for CUDA 11\.8.*Update"),
        ((1, 0), (99, 0), "build of Warp"),
    ],
)
def test_a_gpu_that_cannot_be_used_is_an_error_that_says_why(gpus, counts, driver, cause):
    gpus(*counts, driver=driver)
    for wanted in (None, "cuda"):
        with pytest.raises(BadKeyError, match=rf"sim\.device: .*{cause}.*sim=cpu"):
            device.choose_device(wanted)
    assert device.choose_device("cpu").type == "cpu"


def test_without_a_gpu_the_default_is_the_cpu_and_cuda_is_refused(gpus, caplog):
    cause = "no CUDA device"
    gpus(0, 0)
    with caplog.at_level(logging.WARNING, "tenonlab"):
        assert [device.choose_device(None).type for _ in range(2)] == ["cpu", "cpu"]
    (message,) = caplog.messages
    assert "Warp's CPU device" in message and cause in message
    with pytest.raises(BadKeyError, match=rf"sim\.device: 'cuda' is absent.*{cause}"):
        device.choose_device("cuda")


@pytest.mark.parametrize(
    ("wanted", "cure"), [("cuda:2", "cuda:0, cuda:1"), ("mps", "cuda:N"), ("cuda:-1", "cuda:N")]
)
def test_a_device_that_is_not_there_is_refused(gpus, wanted, cure):
    gpus(2, 2)
    with pytest.raises(BadKeyError, match=cure):
        device.choose_device(wanted)


def test_both_backends_get_the_same_solver():
    cpu, warp = (compose([f"sim={name}"]).resolved["sim"] for name in ("cpu", "warp"))
    assert {key for key in cpu if cpu[key] != warp[key]} == {"backend"}
    assert warp.keys() == vars(SimCfg()).keys()


def test_what_the_engine_lacks_is_refused_by_name(model):
    with pytest.raises(BadKeyError, match=r"sim\.solver.*newton"):
        make_pile("warp", "sim.solver=pgs")
    with pytest.raises(ConfigError, match="one 'mesh_quat' for all envs"):
        create_backend(model, 4, sim_cfg("warp")).model_field("mesh_quat")
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)
    with pytest.raises(ConfigError, match=r"sim=cpu.*AUTORESET"):
        create_backend(model, 4, sim_cfg("warp"))


@pytest.mark.parametrize("place", ON_WARP)
def test_fields_are_the_engines_own_and_a_step_is_one_graph(model, place, monkeypatch):
    sim = create_backend(model, 4, sim_cfg(place))
    assert (sim.qpos.data_ptr(), sim.xpos.data_ptr()) == (sim._d.qpos.ptr, sim._d.xpos.ptr)
    assert sim.model_field("body_mass").data_ptr() == sim._m.body_mass.ptr
    sim.step(5)
    replays, replay = [], wp.capture_launch
    monkeypatch.setattr(wp, "launch", None)
    monkeypatch.setattr(wp, "capture_launch", lambda graph: replays.append(replay(graph)))
    sim.step(5)
    assert len(replays) == 1 and sim._d.time.numpy() == pytest.approx(10 * model.opt.timestep)


@pytest.mark.parametrize("place", ON_WARP)
def test_a_device_that_cannot_capture_gives_the_same_steps(model, place, monkeypatch):
    captured = create_backend(model, 4, sim_cfg(place))
    captured.step(2)
    monkeypatch.setattr(graphs, "_can_capture", lambda device: False)
    monkeypatch.setattr(wp, "capture_while", None)  # It would wait for the device at every turn.
    launched = create_backend(model, 4, sim_cfg(place))
    launched.step(2)
    torch.testing.assert_close(launched.qvel, captured.qvel)


@pytest.mark.gpu
def test_a_side_stream_gives_the_same_steps():
    def run():
        with make_pile("cuda in order") as env:
            for step in range(30):
                env.step(torch.full((4, 2), step / 30, device=env.device))
            return env.sim.qpos.cpu()

    expected = run()
    with torch.cuda.stream(torch.cuda.Stream()):
        assert torch.equal(run(), expected)


def test_buffers_follow_the_scene_and_the_number_of_envs(model):
    few, many = (choose_capacity(model, envs, SimCfg()) for envs in (4, 1024))
    assert few == worst_case(model, 4)
    assert (many.naconmax, many.naccdmax, many.njmax) == (
        256 * few.naconmax,
        256 * few.naccdmax,
        few.njmax,
    )
    balls = "".join(f"<body pos='{i} 0 0'><freejoint/><geom size='0.1'/></body>" for i in range(40))
    crowd = mujoco.MjModel.from_xml_string(f"<mujoco><worldbody>{balls}</worldbody></mujoco>")
    assert (
        3 * 40 <= choose_capacity(crowd, 1, SimCfg()).naconmax < worst_case(crowd, 1).naconmax / 4
    )


@pytest.mark.parametrize("place", ON_WARP)
def test_the_default_buffers_hold_a_scene_that_is_sunk_in_the_ground(model, place):
    sim = create_backend(model, 4, sim_cfg(place))
    sim.qpos[:, 2], sim.qpos[:, 9], sim.qpos[:, 14] = -1.0, 0.02, 1.0
    sim.step(2)
    assert sim.demand[0].tolist() == [4 * 10 + 1, 4 * 10] and not sim.overflow.any()


TOO_SMALL = {
    "naconmax": 12,
    "naccdmax": 1,
    "njmax": 16,
    "njmax_nnz": 40,
    "contact_sensor_maxmatch": 2,
}


@pytest.mark.parametrize("place", ON_WARP)
@pytest.mark.parametrize("key", TOO_SMALL)
def test_each_undersized_buffer_is_reported_with_a_size_that_suffices(place, key, capfd):
    def run(size):
        with make_pile(place, f"sim.{key}={size}") as env:
            env.sim.qpos[:, 9] = (
                0.07  # So deep in the mound that the contact takes the convex solver.
            )
            env.step(torch.zeros(4, 2))
            env.sim.qpos[:, [2, 9]] += 5.0  # Nothing touches any more.
            env.step(torch.zeros(4, 2))
            env.sim.reset(torch.ones(4, dtype=torch.bool, device=env.device))
            env.poll_finite_validation()

    with pytest.raises(
        CapacityError, match=rf"sim\.{key}: {TOO_SMALL[key]} was too small"
    ) as caught:
        run(TOO_SMALL[key])
    run(re.search(rf"Set sim\.{key}=(\d+)", str(caught.value))[1])
    assert capfd.readouterr().out == ""


def test_too_many_pairs_for_the_pool_are_reported_too():
    with (
        pytest.raises(CapacityError, match=r"Set sim\.naconmax=64\."),
        make_pile("warp", "sim.naconmax=2") as env,
    ):
        env.step(torch.zeros(4, 2))


@pytest.mark.parametrize("place", ON_WARP)
def test_the_guard_contains_a_blow_up_inside_a_step(place, tmp_path):
    with make_pile(place) as env:
        env.guard.dump_dir = tmp_path
        env.sim.model_field("body_mass")[2, 1] = torch.nan
        env.sim.update_model(torch.ones(4, dtype=torch.bool, device=env.device))
        obs, reward, _, truncated, _ = env.step(torch.zeros(4, 2))
        assert truncated.tolist() == [False, False, True, False]
        assert obs["policy"].isfinite().all() and reward.isfinite().all()
        first, *_ = env.poll_finite_validation()
        assert (first.env, first.source) == (2, "sim.qacc")
