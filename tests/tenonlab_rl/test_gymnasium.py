import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import vector as wrappers

import tenonlab
from faults import VICTIM, planted
from tenonlab.base.errors import ConfigError, TenonError
from tenonlab.base.notices import warn_once
from tenonlab.config import registry
from tenonlab.sim.view.opengl import find_backend
from tenonlab_rl.gymnasium import NumpyEnv, NumpyVectorEnv
from toy import make_toy

# With nothing random left, pushes of 2, 1 and 0 leave the bounds after 3 steps, after 4, and never.
PLAIN = (
    "task.reach=0",
    "task.observations.policy.enable_corruption=false",
    "task.episode_length_s=0.3",
    "+task.terminations.out_of_bounds.params.limit=0.1",
)
PUSHES = np.array([[2, 2], [1, 1], [0, 0]], dtype=np.float32)
ADVICE = pytest.mark.filterwarnings(
    "ignore:.*(infinity|symmetric and normalized|not having a spec)"
)


@pytest.mark.parametrize("group", ["policy", None])
@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_it_behaves_as_gymnasium_s_own_vector_env(mode, group):
    ours = NumpyVectorEnv(make_toy("num_envs=3", *PLAIN), mode, group)
    theirs = SyncVectorEnv(
        [lambda: NumpyEnv(make_toy("num_envs=1", *PLAIN), group)] * 3, autoreset_mode=mode
    )
    assert (
        ours.observation_space == theirs.observation_space
        and ours.action_space == theirs.action_space
    )
    np.testing.assert_equal(ours.reset(seed=0), theirs.reset(seed=0))
    ends = np.zeros((2, 3))
    for _ in range(16):
        found, expected = ours.step(PUSHES), theirs.step(PUSHES)
        assert found[0] in ours.observation_space
        np.testing.assert_equal(found[:4], expected[:4])
        assert found[4].keys() == expected[4].keys()
        for key, value in expected[4].items():
            np.testing.assert_equal(list(found[4][key]), list(value))
        ends += found[2:4]
        if mode == AutoresetMode.DISABLED and (ended := found[2] | found[3]).any():
            np.testing.assert_equal(
                *(env.reset(options={"reset_mask": ended}) for env in (ours, theirs))
            )
    assert (ends > 0).tolist() == [[True, True, False], [False, False, True]]


def test_the_action_of_a_reset_step_is_ignored_and_each_episode_is_logged_once():
    env = NumpyVectorEnv(make_toy("num_envs=3", *PLAIN))
    env.reset()
    ended, ends = np.zeros(3, dtype=bool), np.zeros(2)
    for _ in range(14):
        obs, _, terminated, truncated, _ = env.step(np.where(ended[:, None], np.nan, PUSHES))
        assert (obs[ended] == 0).all()
        ended, ends = terminated | truncated, ends + np.sum([terminated, truncated], axis=1)
    assert env.take_log()["Episode_Termination/time_out"] == pytest.approx(ends[1] / ends.sum())


def test_stock_vector_wrappers_work():
    env = wrappers.RecordEpisodeStatistics(NumpyVectorEnv(make_toy("num_envs=3", *PLAIN)))
    env = wrappers.NormalizeReward(wrappers.NormalizeObservation(wrappers.FlattenObservation(env)))
    env = wrappers.DictInfoToList(
        wrappers.ClipAction(wrappers.RescaleAction(env, np.float32(0), np.float32(3)))
    )
    env.reset(seed=0)
    episodes = [env.step(PUSHES + 1)[4][2].get("episode") for _ in range(13)]
    # The third env rests on its goal: 6 steps of 0.05 s, at a reward of 2.
    assert [(step, each["l"]) for step, each in enumerate(episodes) if each] == [(5, 6), (12, 6)]
    assert episodes[-1]["r"] == pytest.approx(0.6)
    env.close()
    assert env.unwrapped.env.closed


@ADVICE
@pytest.mark.parametrize("group", ["policy", None])
def test_a_single_env_passes_check_env(group):
    check_env(NumpyEnv(make_toy("num_envs=1"), group))


@ADVICE
@pytest.mark.parametrize("gym_id", [task.gym_id for task in registry.tasks()])
def test_every_task_passes_check_env(gym_id):
    with NumpyEnv(gym.make(f"tenonlab_tasks:{gym_id}", num_envs=1)) as env:
        check_env(env)


@pytest.mark.parametrize("mode", list(AutoresetMode))
def test_only_the_time_limit_of_a_finite_horizon_is_a_true_end(mode):
    horizon = ("task.episode_length_s=0.15", "task.is_finite_horizon=true", "guard.max_dumps=0")
    env = NumpyVectorEnv(make_toy(*horizon, planted("reward", step=2)), mode)
    steps = [env.step(np.zeros((4, 2))) for _ in range(3)]
    assert not steps[1][2].any() and np.flatnonzero(steps[1][3]).tolist() == [VICTIM]
    assert steps[2][2][:VICTIM].all() and not steps[2][3][:VICTIM].any()

    env = NumpyVectorEnv(make_toy(*horizon, max_episode_steps=1), mode)
    _, _, terminated, truncated, _ = env.step(np.zeros((4, 2)))
    assert truncated.all() and not terminated.any()


@pytest.fixture
def opengl():
    try:
        find_backend()
    except TenonError as error:
        pytest.skip(str(error))


@ADVICE
def test_each_env_is_drawn_as_gymnasium_s_own_vector_env_would_draw_it(opengl):
    def build(num_envs):
        small = "task.view.size=[64,48]"
        return make_toy(f"num_envs={num_envs}", small, *PLAIN, render_mode="rgb_array")

    ours = NumpyVectorEnv(build(3))
    theirs = SyncVectorEnv([lambda: NumpyEnv(build(1))] * 3)
    assert ours.render_mode == "rgb_array" and ours.metadata == theirs.metadata
    assert ours.metadata["render_fps"] == pytest.approx(20)
    films = []
    for env in (ours, theirs):
        env.reset(seed=0)
        film = [env.render()]
        for _ in range(4):
            env.step(PUSHES)
            film.append(env.render())
        films.append(np.array(film))
        env.close()
    np.testing.assert_allclose(*films, atol=2)  # OpenGL may round a pixel either way.
    film = films[0]
    assert film.shape == (5, 3, 48, 64, 3) and film.dtype == np.uint8
    # The first env ends at its third step, and starts again. The last stands still.
    has_moved = abs(film.astype(int) - film[0]).max(axis=(2, 3, 4)) > 2
    assert has_moved[3, 0] and not has_moved[4, 0] and not has_moved[:, 2].any()

    with gym.wrappers.RenderCollection(NumpyEnv(build(1))) as env:
        env.reset()
        env.step(PUSHES[0])
        np.testing.assert_allclose(env.render(), film[:2, 0], atol=2)
        check_env(env.unwrapped)


def test_what_has_no_effect_is_named(caplog):
    warn_once.cache_clear()
    env = NumpyEnv(gym.wrappers.TimeLimit(make_toy("num_envs=1"), 3))
    env.reset(options={"goal": 1})
    assert env.render() is None
    for words in ("TimeLimit has no effect", "option 'goal'", "render_mode='rgb_array'"):
        assert words in caplog.text


def test_mistakes_are_named():
    env = make_toy()
    with pytest.raises(ConfigError, match="this has 4"):
        NumpyEnv(env)
    with pytest.raises(ConfigError, match="Did you mean 'same_step'"):
        NumpyVectorEnv(env, "same-step")
    with pytest.raises(ConfigError, match="Did you mean 'critic'"):
        NumpyVectorEnv(env, group="critc")
    with pytest.raises(tenonlab.ConfigError, match=r"shape \(4, 2\)"):
        NumpyVectorEnv(env).step(np.zeros(2))
