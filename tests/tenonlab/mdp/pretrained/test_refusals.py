"""Files and layouts that cannot work are refused when the env is built, with the cure."""

import json
import shutil
import sys
import zipfile

import pytest
import torch
from torch import nn

import toy
from policies import export_low_level, inner_term, layout, make_high_level
from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.manifest import read_manifest
from tenonlab.base.origin import Origin
from tenonlab.mdp.pretrained.layout import observations_cfg

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit:DeprecationWarning")
SEEN = "task.observations.policy.terms"


@pytest.fixture(scope="module")
def run_folder(tmp_path_factory):
    export_low_level(folder := tmp_path_factory.mktemp("run"))
    return folder


def plain(module, folder):
    torch.jit.script(module).save(path := folder / "plain.pt")
    return path


def with_manifest(run_folder, folder, edit):
    """A copy of the export, whose manifest `edit` has changed."""
    with (
        zipfile.ZipFile(run_folder / "policy.pt") as source,
        zipfile.ZipFile(folder / "policy.pt", "w") as target,
    ):
        for name in source.namelist():
            content = source.read(name)
            if name.endswith("manifest.json"):
                edit(manifest := json.loads(content))
                content = json.dumps(manifest)
            target.writestr(name, content)
    return folder


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (f"{SEEN}.clock=null", r"observes \[.*clock \(clock\)\], in that order"),
        (
            f"{SEEN}.joint_vel={{func: tenonlab.mdp.joint_pos}}",
            r"joint_vel \(joint_vel\).*joint_vel \(joint_pos\)",
        ),
        (
            f"{SEEN}.joint_pos.history_length=2",
            "'joint_pos' had history_length 3 in training, and has 2",
        ),
        (f"{SEEN}.joint_vel.scale=1", "'joint_vel' had scale 0.5"),
        (
            f"{SEEN}.joint_vel.params.asset_cfg={{joint_names: x}}",
            "'joint_vel' had size 2 in training, and has 1",
        ),
        (
            f"{SEEN}.joint_vel.params.asset_cfg={{joint_names: [y, x], preserve_order: true}}",
            r"joints \['x', 'y'\]",
        ),
        (f"{SEEN}.clock.params.frequency=2", "'clock' had frequency 0.7"),
        ("task.actions.wheel=null", "gives 2 actions, and its action terms take 1"),
        ("task.actions.leg.params.joint_names=y", "action 0 had joint x in training, and has y"),
        ("task.actions.wheel.params.scale=1", "action 1 had scale 0.25"),
        ("task.decimation=15", "low_level_decimation: .* trained at 20 Hz. Set this to 5"),
    ],
)
def test_a_layout_that_differs_from_the_manifest(run_folder, override, message):
    with pytest.raises(ConfigError, match=message):
        make_high_level(run_folder, **layout(override))


def test_terms_of_equal_size_in_another_order(run_folder):
    params = layout()
    terms = params["low_level_observations"]["terms"]
    order = ["joint_pos", "actions", "command", "joint_vel", "clock"]
    params["low_level_observations"]["terms"] = {name: terms[name] for name in order}
    with pytest.raises(ConfigError, match="in that order"):
        make_high_level(run_folder, **params)


def test_a_layout_that_means_the_same_is_accepted(run_folder):
    params = layout(
        "task.actions.leg.params.delay_substeps=[0,2]", f"{SEEN}.clock={{func: toy.step_count}}"
    )
    terms = params["low_level_observations"]["terms"]
    params["low_level_observations"]["terms"] = {
        name.replace("joint", "dof"): term for name, term in terms.items()
    }
    with make_high_level(run_folder, "task.physics.timestep=0.005", "task.decimation=20") as finer:
        assert inner_term(finer).decimation == 10
    with make_high_level(run_folder, **params) as env:
        assert inner_term(env).observations.active_terms[0] == "dof_pos"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "task.physics.timestep=0.015",
            "task.physics.timestep: .* 20 Hz. Use a timestep that divides its 0.05 s",
        ),
        ("task.decimation=12", "task.decimation: must be a multiple of 5"),
        ("robot.joint_pos={x: 0.3}", "action 0 had offset 0.0 in training"),
        ("robot.joint_pos={y: 0.3}", "default position of y was 0 in training, and is 0.3"),
    ],
)
def test_an_env_that_differs_from_training(run_folder, override, message):
    with pytest.raises(ConfigError, match=message):
        make_high_level(run_folder, override)


def test_a_robot_whose_joints_come_in_another_order(run_folder, tmp_path):
    text = toy.MODEL.read_text().replace('"x"', '"_"').replace('"y"', '"x"').replace('"_"', '"y"')
    (model := tmp_path / "swapped.xml").write_text(text)
    with pytest.raises(
        ConfigError, match=r"had the joints \['x', 'y'\] in training, and has \['y', 'x'\]"
    ):
        make_high_level(run_folder, f"robot.model='{model}'")


def test_other_servo_gains_give_a_warning(run_folder):
    with pytest.warns(UserWarning, match=r"other servos: x had .*damping=2.0.*damping=3.0"):
        make_high_level(run_folder, "robot.actuators.slides.damping=3").close()


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ({"base_velocity": [[-3, 3]] * 3}, "within the trained ones"),
        ({"base_velocity": [[0, 0]]}, "give 3 ranges"),
        ({"base_velocity": [[0.1, 0]] * 3}, "low <= high"),
        ({"velocity": [[0, 0]] * 3}, "Did you mean 'base_velocity'"),
    ],
)
def test_commands_beyond_the_trained_ones(run_folder, commands, message):
    with pytest.raises(ConfigError, match=message):
        make_high_level(run_folder, low_level_commands=commands)


class Smoother(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("average", torch.zeros(1, 2))

    def forward(self, obs):
        self.average[:] = 0.5 * (self.average + obs[:1, :2])
        return obs[:, :2] + self.average


def test_a_plain_file_takes_its_layout_from_the_config(tmp_path):
    path = plain(nn.Linear(14, 2), tmp_path)
    with pytest.raises(
        ConfigError, match=r"no manifest.*Give low_level_decimation, low_level_actions and"
    ):
        make_high_level(path)
    one_term = {"func": "tenonlab.mdp.JointEffortAction"}
    with make_high_level(path, **layout() | {"low_level_actions": one_term}) as env:
        assert env.single_action_space.high.tolist() == [1, 1, 1]
    with pytest.raises(ConfigError, match="observes no command"):
        make_high_level(path, **layout(f"{SEEN}.command=null"))
    with pytest.raises(ConfigError, match=r"no command 'unseen'.*low_level_commands"):
        make_high_level(path, **layout(f"{SEEN}.command.params.command_name=unseen"))
    with pytest.raises(ConfigError, match="low_level_decimation: must be above 0"):
        make_high_level(path, **layout() | {"low_level_decimation": 0})


def test_a_plain_file_that_does_not_fit(tmp_path):
    with pytest.raises(ConfigError, match=r"cannot take 4 rows of 14 \(joint_pos 6, .*16x2"):
        make_high_level(plain(nn.Linear(16, 2), tmp_path), **layout())
    with pytest.raises(
        ConfigError, match=r"returns shape \(4, 1\).* need 2 \(leg 1, wheel 1\) actions"
    ):
        make_high_level(plain(nn.Linear(14, 1), tmp_path), **layout())
    with pytest.raises(FileError, match="keeps state in 'average'"):
        make_high_level(plain(Smoother(), tmp_path), **layout())
    nn.init.constant_((diverged := nn.Linear(14, 2)).bias, torch.nan)
    with pytest.raises(FileError, match="NaN"):
        make_high_level(plain(diverged, tmp_path), **layout())


def test_missing_files(tmp_path):
    with pytest.raises(ConfigError, match=r"There is no policy at .*absent"):
        make_high_level(tmp_path / "absent")
    with pytest.raises(ConfigError, match=r"holds no policy.pt"):
        make_high_level(tmp_path)


@pytest.mark.parametrize("damage", ["empty", "cut", "text", "one bit of a weight"])
def test_damaged_files(run_folder, tmp_path, damage):
    content = bytearray((run_folder / "policy.pt").read_bytes())
    weights = (
        max(torch.jit.load(run_folder / "policy.pt").parameters(), key=torch.numel)
        .numpy()
        .tobytes()
    )
    content[content.index(weights)] ^= 1
    spoilt = {"empty": b"", "cut": content[: len(content) // 2], "text": b"<html>404</html>"}.get(
        damage, content
    )
    (tmp_path / "policy.pt").write_bytes(spoilt)
    with pytest.raises(ConfigError, match=r"is damaged.*Copy or export it again"):
        make_high_level(tmp_path)


def test_a_checkpoint_or_an_onnx_file_gets_the_exact_cure(run_folder, tmp_path):
    (tmp_path / "checkpoints").mkdir()
    torch.save({"actor_state_dict": {}}, checkpoint := tmp_path / "checkpoints" / "model_50.pt")
    for path in (checkpoint, checkpoint.parent, tmp_path):
        with pytest.raises(ConfigError) as error:
            make_high_level(path)
        assert f"`tenonlab train resume={tmp_path}`, then set this key to {tmp_path}" in str(
            error.value
        )
    shutil.copytree(run_folder, tmp_path, dirs_exist_ok=True)
    for path, kind in (
        (checkpoint, "a training checkpoint"),
        (tmp_path / "policy.onnx", "an ONNX file"),
    ):
        with pytest.raises(ConfigError, match=kind) as error:
            make_high_level(path)
        make_high_level(str(error.value).partition("Set this key to ")[2]).close()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "format version 2.*Upgrade"),
        ({"control_rate": 0}, "damaged at control_rate"),
        ({"observations": [{}]}, r"damaged at observations\[0\].name"),
    ],
)
def test_manifests_of_a_newer_release_or_with_wrong_entries(run_folder, tmp_path, change, message):
    with pytest.raises(ConfigError, match=message):
        make_high_level(
            with_manifest(run_folder, tmp_path, lambda manifest: manifest.update(change))
        )


@pytest.mark.parametrize("section", ["observations", "actions"])
def test_a_manifest_cannot_have_code_imported_that_the_config_does_not_trust(
    run_folder, tmp_path, monkeypatch, section
):
    (tmp_path / "unasked.py").write_text("def term(env): ...\n")
    monkeypatch.syspath_prepend(tmp_path)
    for func in ("unasked.term", "unasked:term", "tenonlab.mdp.observations.Tensor"):
        with_manifest(
            run_folder, tmp_path, lambda manifest, func=func: manifest[section][0].update(func=func)
        )
        with pytest.raises(
            ConfigError, match=r"not a stock term. If you trust that code, set trusted_modules=\["
        ):
            make_high_level(tmp_path)
    assert "unasked" not in sys.modules


def test_a_stored_config_cannot_vouch_for_a_manifest(run_folder, tmp_path):
    with_manifest(
        run_folder,
        tmp_path,
        lambda manifest: manifest["observations"][0].update(func="cProfile.run"),
    )
    manifest = read_manifest(tmp_path / "policy.pt")
    assert observations_cfg(manifest, ["cProfile", "policies"])
    with Origin(stored_in=tmp_path).in_force(), pytest.raises(FileError, match="trust=true"):
        observations_cfg(manifest, ["cProfile", "policies"])


def test_a_manifest_cannot_have_another_policy_loaded(run_folder, tmp_path):
    nested = {
        "func": "tenonlab.mdp.PreTrainedPolicyAction",
        "params": {"policy_path": str(tmp_path)},
    }
    with pytest.raises(ConfigError, match="Give low_level_actions"):
        make_high_level(
            with_manifest(
                run_folder, tmp_path, lambda manifest: manifest["actions"][0].update(nested)
            )
        )
