import io
import json
import os
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from policies import make_actor, random_obs
from tenonlab.base.manifest import read_manifest
from tenonlab_rl import export
from tenonlab_rl.export import export_policy
from toy import MODEL, make_toy

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit:DeprecationWarning")
KINDS = ["mlp", "gru", "lstm"]
GROUPS = ["critic", "policy"]


def labelled(env, table: str, notes_path: str, mark=object()):  # noqa: B008
    return torch.zeros(env.num_envs, 1)


@pytest.fixture(scope="module")
def env():
    with make_toy("task.observations.policy.history_length=2") as env:
        yield env


def session(folder):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(folder / "policy.onnx", options)


def joined(obs):
    return torch.cat([obs[name] for name in GROUPS], dim=1)


@pytest.mark.parametrize(
    ("kind", "distribution"),
    [
        *[(kind, "GaussianDistribution") for kind in KINDS],
        ("mlp", "HeteroscedasticGaussianDistribution"),
    ],
)
@torch.no_grad()
def test_both_files_match_the_live_policy_at_any_batch_size_across_resets(
    env, tmp_path, kind, distribution
):
    actor = make_actor(env, kind, GROUPS, distribution)
    export_policy(actor, env, GROUPS, tmp_path)
    script, runtime = torch.jit.load(tmp_path / "policy.pt"), session(tmp_path)
    for batch in (1, 7, 300):
        actor.reset()
        states = {
            item.name: np.zeros((2, batch, 8), np.float32) for item in runtime.get_inputs()[1:]
        }
        for step in range(6):
            obs = random_obs(env, batch)
            live = actor(obs)
            actions, *after = runtime.run(None, {"obs": joined(obs).numpy(), **states})
            torch.testing.assert_close(script(joined(obs)), live, atol=1e-5, rtol=0)
            np.testing.assert_allclose(actions, live, atol=1e-5, rtol=0)
            ended = (torch.arange(batch) + step) % 4 == 0
            actor.reset(ended)
            script.reset(ended)
            states = {
                name: state * ~ended.numpy()[:, None]
                for name, state in zip(states, after, strict=True)
            }


def test_a_recurrent_export_resets_and_steps_in_any_grad_mode(env, tmp_path):
    export_policy(make_actor(env, "lstm"), env, ["policy"], tmp_path)
    script, obs = torch.jit.load(tmp_path / "policy.pt"), torch.randn(3, 8)
    script.reset(torch.ones(3, dtype=torch.bool))
    with torch.inference_mode():
        first = script(obs)
    assert not torch.allclose(script(obs), first)
    script(obs.clone().requires_grad_())
    assert not script.hidden_state.requires_grad
    script.reset()
    torch.testing.assert_close(script(obs), first)


@pytest.mark.parametrize("kind", KINDS)
def test_exporting_is_silent_and_leaves_two_files_and_the_actor_as_it_was(
    env, tmp_path, capfd, kind
):
    actor = make_actor(env, kind)
    capfd.readouterr()
    with warnings.catch_warnings(record=True, action="always") as caught, torch.inference_mode():
        export_policy(actor, env, ["policy"], tmp_path / "new")
    assert (caught, *capfd.readouterr()) == ([], "", "")
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == [
        "policy.onnx",
        "policy.pt",
    ]
    assert actor.training
    assert all(weight.requires_grad for weight in actor.parameters())


def test_a_failed_export_keeps_the_earlier_pair(env, tmp_path, monkeypatch):
    export_policy(make_actor(env), env, ["policy"], tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(export, "_ONNX_OPSET", -1)
    with pytest.raises((ValueError, RuntimeError)):
        export_policy(make_actor(env, "gru"), env, ["policy"], tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_no_path_of_this_machine_is_stored(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "own_terms", sys.modules[__name__])
    params = f"{{table: '{tmp_path / 'table.csv'}', notes_path: 'private/notes.txt'}}"
    with make_toy(
        f"task.observations.policy.terms.own={{func: own_terms.labelled, params: {params}}}"
    ) as env:
        export_policy(make_actor(env, "lstm"), env, ["policy"], tmp_path)
    with zipfile.ZipFile(tmp_path / "policy.pt") as archive:
        stored = b"".join(name.encode() + archive.read(name) for name in archive.namelist())
    stored += (tmp_path / "policy.onnx").read_bytes()
    for place in (
        tmp_path,
        Path(export.__file__).parent,
        Path(torch.__file__).parent.parent,
        "private",
    ):
        assert os.fsencode(place) not in stored
    assert read_manifest(tmp_path / "policy.pt").observations[-1].params == {
        "table": "table.csv",
        "notes_path": "notes.txt",
    }


def test_the_manifest_alone_gives_the_joint_targets(tmp_path):
    action = (
        "{joint_names: [y, x], preserve_order: true, scale: {x: 0.5, y: 2}, clip: {y: [-0.2, 0.4]}}"
    )
    with make_toy(
        f"task.actions.push={{func: tenonlab.mdp.JointPositionAction, params: {action}}}",
        "robot.joint_pos={x: 0.1, y: -0.1}",
        "robot.actuators.slides={stiffness: 30, effort_limit: 9}",
    ) as env:
        env.scene["robot"].data.joint_stiffness.mul_(3)  # As a randomisation of the gains would.
        export_policy(make_actor(env), env, ["policy"], tmp_path)
        output = torch.linspace(-2, 2, 8).view(4, 2)
        env.step(output)
        targets = env.scene["robot"].data.joint_pos_target

    extra = {"manifest.json": ""}
    torch.jit.load(io.BytesIO((tmp_path / "policy.pt").read_bytes()), _extra_files=extra)
    text = session(tmp_path).get_modelmeta().custom_metadata_map["manifest.json"]
    assert extra["manifest.json"].decode() == text
    manifest = json.loads(text, parse_constant=pytest.fail)

    mapping = manifest["actions"][0]["mapping"]
    wanted = np.clip(
        np.add(mapping["offset"], output.numpy() * mapping["scale"]), *np.transpose(mapping["clip"])
    )
    assert (mapping["target"], mapping["joint_names"]) == ("pos", ["y", "x"])
    np.testing.assert_allclose(wanted[:, ::-1], targets, atol=1e-6)
    assert manifest["control_rate"] == 20
    assert manifest["joints"]["robot"]["y"] == pytest.approx(
        {"default_pos": -0.1, "stiffness": 30, "damping": 2, "effort_limit": 9}
    )


def test_the_manifest_lists_the_input_column_by_column(env, tmp_path):
    export_policy(make_actor(env, "gru", GROUPS), env, GROUPS, tmp_path)
    manifest = read_manifest(tmp_path / "policy.pt")
    assert [
        (term.group, term.name, term.size, term.history_length) for term in manifest.observations
    ] == [
        ("critic", "joint_pos", 2, 1),
        ("critic", "joint_vel", 2, 1),
        ("policy", "joint_pos", 2, 2),
        ("policy", "joint_vel", 2, 2),
    ]
    clean, _, noisy, _ = manifest.observations
    assert (clean.noise, noisy.noise["n_max"], noisy.joint_names) == (None, 0.01, ["x", "y"])
    assert (manifest.recurrent.type, manifest.recurrent.layers, manifest.recurrent.size) == (
        "gru",
        2,
        8,
    )


@pytest.mark.parametrize(
    ("stated", "keys", "limit", "uneven"),
    [
        ("-0.4 0.4", [], 0.4, None),
        ("-0.4 0.4", ["robot.actuators.slides.effort_limit=3"], 3.0, None),
        ("-1 2", [], 2.0, (-1.0, 2.0)),
    ],
)
def test_the_manifest_gives_the_effort_limit_that_is_applied(tmp_path, stated, keys, limit, uneven):
    model = tmp_path / "puck.xml"
    model.write_text(MODEL.read_text().replace('name="x"', f'name="x" actuatorfrcrange="{stated}"'))
    with make_toy(f"robot.model='{model}'", *keys) as env:
        export_policy(make_actor(env), env, ["policy"], tmp_path)
    joint = read_manifest(tmp_path / "policy.pt").joints["robot"]["x"]
    assert (joint.effort_limit, joint.effort_range) == (limit, uneven)
