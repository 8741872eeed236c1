"""Images reach rsl_rl's CNN models, the export and the other libraries."""

import numpy as np
import onnxruntime
import pytest
import torch
from skrl.utils.spaces.torch import unflatten_tensorized_space
from stable_baselines3 import PPO
from torchrl.envs.utils import check_env_specs

import tenonlab
from tenonlab.base.errors import ConfigError
from tenonlab.base.manifest import read_manifest
from tenonlab_rl.cfg import check_run
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.export import export_policy
from tenonlab_rl.gymnasium import NumpyVectorEnv
from tenonlab_rl.policy import ActorPolicy
from tenonlab_rl.sb3 import Sb3VecEnv
from tenonlab_rl.skrl import SkrlEnv
from tenonlab_rl.torchrl import TorchRLEnv, make_actor
from toy import make_toy
from toy_images import CAMERA, PAINTED, cnn
from toy_runs import learnt, logged, resume, run, small_config

SHARED = (*cnn("critic"), "+agent.algorithm.share_cnn_encoders=true")


def test_a_run_with_a_camera_resumes_exactly(tmp_path):
    keys = (*CAMERA, *cnn("actor"), *SHARED, "agent.average_iterations=2")
    run(tmp_path / "whole", *keys, "max_iterations=4", "agent.save_interval=2")
    run(tmp_path / "halves", *keys)
    first = learnt(tmp_path / "halves")
    resume(tmp_path / "halves", "max_iterations=4")
    whole = learnt(tmp_path / "whole")
    assert learnt(tmp_path / "halves") == whole
    kernel = "/actor_state_dict/cnns.sight.0.weight"
    assert first[kernel] != whole[kernel]
    contents = Checkpoint(tmp_path / "whole").contents
    shared = [contents[f"{name}_state_dict"] for name in ("learning_actor", "critic")]
    assert torch.equal(*(weights["cnns.sight.0.weight"] for weights in shared))


def test_a_warm_start_learns_from_images(tmp_path):
    warm_start = (
        "warm_start.teacher={func:toy_runs.Push,params:{force:1}}",
        "warm_start.iterations=3",
    )
    run(tmp_path, PAINTED, *cnn("actor"), *warm_start)
    dataset = Checkpoint(tmp_path).contents["ranks"][0]["lessons"]
    assert dataset["sight"].shape == (2 * 6 * 8, 2, 6, 8)


def test_ppo_finds_a_batch_normalised_policy_as_its_rollout_left_it(tmp_path):
    frozen = ("agent.algorithm.learning_rate=1e-12", "agent.algorithm.schedule=fixed")
    run(tmp_path, PAINTED, *cnn("actor"), "+agent.actor.cnn_cfg.norm=batch", *frozen)
    # With a ratio of 1, the loss is the mean of the advantages, which are normalised.
    assert [*logged(tmp_path)["Loss/surrogate"].values()] == pytest.approx([0, 0], abs=1e-5)
    weights = Checkpoint(tmp_path).contents["actor_state_dict"]
    assert weights["cnns.sight.1.num_batches_tracked"] == 2
    assert weights["cnns.sight.1.running_mean"].all()


def test_noise_that_is_not_switched_on_gets_a_warning(caplog):
    noise = "task.observations.sight.terms.spot.noise={n_max: 0.1}"
    check_run(small_config(PAINTED, noise, "task.observations.sight.enable_corruption=false"))
    assert not caplog.text
    check_run(small_config(PAINTED, noise))
    assert "needs task.observations.sight.enable_corruption=true" in caplog.text


@pytest.mark.parametrize("groups", [["sight", "policy", "wide"], ["wide"]])
def test_both_exports_act_as_the_actor_does(tmp_path, groups):
    wide = "task.observations.wide={terms: {spot: {func: toy_images.spot, params: {width: 9}}}}"
    run(tmp_path, PAINTED, wide, *cnn("actor"), f"agent.obs_groups.actor=[{','.join(groups)}]")
    checkpoint = Checkpoint(tmp_path)
    cfg, _ = check_run(checkpoint.config)
    with tenonlab.make(checkpoint.config) as env, torch.no_grad():
        policy = ActorPolicy(env, cfg.agent, checkpoint.contents["actor_state_dict"])
        export_policy(policy.actor, env, groups, tmp_path)
        expected = policy(env)
        obs = env.get_observations()
    images = {name: obs[name] for name in groups if name != "policy"}
    rows = obs["policy"][:, : 4 * ("policy" in groups)]

    script = torch.jit.load(tmp_path / "policy.pt")
    torch.testing.assert_close(script(rows, list(images.values())), expected)
    feed = {name: each.numpy() for name, each in ({"obs": rows} | images).items()}
    (actions,) = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(None, feed)
    assert actions == pytest.approx(expected.numpy(), abs=1e-5)
    last = read_manifest(tmp_path / "policy.pt").observations[-1]
    assert (last.group, last.shape, last.size) == ("wide", [2, 6, 9], 108)

    inner = f"{{func: tenonlab.mdp.PreTrainedPolicyAction, params: {{policy_path: '{tmp_path}'}}}}"
    with pytest.raises(ConfigError, match="reads images"):
        make_toy(f"task.actions.push={inner}")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["agent.obs_groups.critic=[sight]"], "critic.class_name: MLPModel cannot read"),
        (["agent.obs_groups.actor=[policy]"], "obs_groups.actor: CNNModel needs a group"),
        (["agent.actor.class_name=RNNModel"], "cnn_cfg: only CNNModel reads images"),
        (["agent.critic.class_name=RNNModel"], "beside a recurrent network"),
        (["agent.actor.cnn_cfg=null"], "cnn_cfg: CNNModel needs one"),
        (["agent.actor.cnn_cfg.kernel_size=7"], "cnn_cfg: it cannot encode the group 'sight'"),
        (["+agent.actor.cnn_cfg.strid=2"], "Did you mean 'stride'"),
        (["+agent.actor.cnn_cfg.padding=same"], "padding: there is no 'same'"),
        (
            [
                "agent.actor.cnn_cfg=null",
                "+agent.actor.cnn_cfg.eye={output_channels: [4], kernel_size: 3}",
            ],
            "a key for each",
        ),
        (["+agent.algorithm.share_cnn_encoders=true"], "must then read the same"),
    ],
)
def test_a_network_that_does_not_fit_is_refused_by_its_key(tmp_path, overrides, message):
    with pytest.raises(ConfigError, match=message):
        run(tmp_path, PAINTED, *cnn("actor"), *overrides)


def test_gymnasium_gives_the_last_image_and_then_the_first():
    envs = NumpyVectorEnv(make_toy(PAINTED, "task.episode_length_s=0.1"), group="sight")
    envs.reset()
    images = [envs.step(np.zeros((4, 2)))[0] for _ in range(3)]
    assert all(each in envs.observation_space for each in images)
    assert [set(each[:, 1].ravel()) for each in images] == [{1}, {2}, {0}]


def test_torchrl_has_their_specs():
    env = TorchRLEnv(make_toy(PAINTED))
    check_env_specs(env)
    assert env.rollout(3)["next", "sight"].shape == (4, 3, 2, 6, 8)
    with pytest.raises(ConfigError, match="holds images"):
        make_actor(env, group="sight")


def test_stable_baselines3_learns_with_its_cnn():
    large = "task.scene.components.camera.params={width: 36, height: 36}"
    envs = Sb3VecEnv(make_toy(*CAMERA, large, "task.episode_length_s=0.1"), group=None)
    model = PPO(
        "MultiInputPolicy",
        envs,
        n_steps=4,
        batch_size=16,
        n_epochs=1,
        policy_kwargs={"normalize_images": False},
    )
    kernel = model.policy.features_extractor.extractors["sight"].cnn[0].weight
    before = kernel.clone()
    model.learn(16)
    assert not torch.equal(kernel, before)


def test_skrl_gets_them_flat():
    env = SkrlEnv(make_toy(PAINTED), group=None)
    flat, *_, info = env.step(torch.ones(4, 2))
    groups = env.env.get_observations()
    del groups["critic"]
    torch.testing.assert_close(unflatten_tensorized_space(env.observation_space, flat), groups)
    assert torch.equal(info["final_observations"], flat)
