import os
import shutil
import sys

import gymnasium as gym
import pytest
import torch

import tenonlab
from extensions import replace, write_extension  # noqa: F401
from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.extension import PATH_VARIABLE
from tenonlab.base.files import locate
from tenonlab.config import registry
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from toy import make_toy


@pytest.fixture
def write(write_extension):  # noqa: F811
    return write_extension


def task_names():
    return [task.name for task in registry.tasks()]


def test_a_folder_adds_a_task_a_gym_id_a_robot_and_terms(write):
    write("balance")
    registry.register_tasks()
    env = gym.make(
        "tenonlab_tasks:Balance-v0", num_envs=3, overrides=["task.events.reset_joints=null"]
    )
    assert env.step(torch.zeros(3, 1))[1].tolist() == pytest.approx([(1 + 1 + 0.5) * 0.04] * 3)
    assert (
        compose(["task=ant", "robot=balance_cartpole"])
        .resolved["robot"]["model"]
        .endswith("cartpole.xml")
    )
    params = "{asset_cfg: {name: robot}, std: 1}"
    term = f"{{func: balance.terms.joints_near_zero, weight: 1, params: {params}}}"
    assert "mine" in make_toy(f"+task.rewards.mine={term}").reward_manager.active_terms


def test_a_stored_config_finds_its_modules_without_being_composed(write):
    write("stored")
    source, before = compose(["task=stored"]).source, sys.path.pop()
    del sys.modules["stored"]
    assert tenonlab.make(Config(source), 2).num_envs == 2 and sys.path[-1] == before


@pytest.mark.parametrize("editable", [False, True])
def test_an_installed_package_announces_itself(write, tmp_path, editable):
    folder, site = write("packaged", announce=False), tmp_path / "site"
    metadata = site / "packaged-0.1.0.dist-info"
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: packaged\nVersion: 0.1.0\n")
    (metadata / "entry_points.txt").write_text(
        "[tenonlab.extensions]\npackaged = packaged\ngone = uninstalled\n"
    )
    if not editable:
        shutil.move(folder / "src/packaged", site)
        shutil.move(folder, site / "packaged/_bundle")
    assert "packaged" not in task_names()
    sys.path += [str(site), str(folder / "src")]
    assert gym.make("packaged:Packaged-v0", num_envs=2).num_envs == 2


def test_the_variable_takes_a_parent_or_a_manifest_and_finds_each_extension_once(
    write, monkeypatch
):
    first, _ = write("first", announce=False), write("second", announce=False)
    monkeypatch.chdir(first)
    with pytest.raises(ConfigError, match=f"set {PATH_VARIABLE}="):
        registry.find_task("first")
    monkeypatch.setenv(
        PATH_VARIABLE, os.pathsep.join([".", str(first.parent), str(first / "extension.toml")])
    )
    assert [extension.name for extension in registry.extensions()] == [
        "tenonlab",
        "first",
        "second",
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_are_read(write, encoding):
    folder = write("windows")
    expected = compose(["task=windows"]).resolved
    for path in (folder / "extension.toml", *folder.glob("config/*/*.yaml")):
        path.write_text(path.read_text(), encoding, newline="\r\n")
    (folder / "config/task/._windows.yaml").write_bytes(b"\0\5")
    assert compose(["task=windows"]).resolved == expected


@pytest.mark.parametrize(
    ("file", "old", "new", "problem"),
    [
        ("extension.toml", "[config]", "[config", "not a valid manifest"),
        ("extension.toml", "[config]", "[configs]", "Did you mean 'config'"),
        ("extension.toml", 'version = "0.1.0"', "", "package.version: is missing"),
        ("extension.toml", '["config"]', '"config"', "config.folders: expected a list"),
        ("extension.toml", '["config"]', '["cfg"]', "cfg, which does not exist"),
        ("src/faulty/__init__.py", "register_tasks()", "1 / 0", "__init__.py, line 5"),
        ("src/faulty/__init__.py", "register_tasks()", "def (", "SyntaxError"),
        ("src/faulty/__init__.py", "register_tasks()", "import no_such_thing", "no_such_thing"),
        ("src/faulty/__init__.py", "register_tasks()", "raise SystemExit(0)", "SystemExit"),
        ("config/task/faulty.yaml", "task:", "task: [", "not valid YAML"),
        (
            "config/task/faulty.yaml",
            "# @package _global_",
            "",
            "must begin with `# @package _global_`",
        ),
        ("config/task/faulty.yaml", "Faulty-v0", "my task", "gym_id 'my task'"),
    ],
)
def test_a_broken_extension_is_named_and_the_others_work(write, caplog, file, old, new, problem):
    folder, _ = write("faulty"), write("sound")
    replace(folder / file, old, new)
    assert compose(["task=sound"]).resolved["task"]["name"] == "sound"
    registry.load_extensions("sound")
    assert caplog.text.count(problem) == 1 and str(folder) in caplog.text
    with pytest.raises(ConfigError, match=r"no task 'faulty'|'faulty' in .* is broken"):
        tenonlab.make("faulty")


def test_a_missing_folder_and_a_hidden_module_are_named(write, monkeypatch, caplog):
    folder = write("shadowed")
    replace(
        folder / "extension.toml",
        '[[python.module]]\nname = "shadowed"',
        '[[python.module]]\nname = "json"',
    )
    (folder / "json.py").touch()
    monkeypatch.setenv(PATH_VARIABLE, f"{folder}{os.pathsep}{folder}-typo")
    assert "'json' is hidden by" in registry.load_extensions()["shadowed"]
    assert "shadowed-typo" in caplog.text


@pytest.mark.parametrize(
    ("file", "old", "new", "claim"),
    [
        ("config/task/two.yaml", "Two-v0", "One-v0", "id 'One-v0'"),
        ("config/task/two.yaml", "Two-v0", "Tenon-Ant-v0", "id 'Tenon-Ant-v0'"),
        (
            "extension.toml",
            '[package]\nname = "two"',
            '[package]\nname = "one"',
            "extension name 'one'",
        ),
        ("extension.toml", ']]\nname = "two"', ']]\nname = "one"', "module 'one'"),
        ("config/task/one.yaml", "", "", "config 'task=one'"),
        ("config/robot/anymal_c.yaml", "", "", "config 'robot=anymal_c'"),
    ],
)
def test_two_that_claim_one_id_are_an_error(write, file, old, new, claim):
    _, folder = write("one"), write("two")
    (folder / file).touch()
    replace(folder / file, old, new)
    with pytest.raises(ConfigError, match=f"Both .* and .*two.* claim the {claim}"):
        tenonlab.make("one")


def test_an_extension_names_its_own_files(write):
    folder = write("filed")
    assert locate("extension://filed/models/cartpole.xml") == folder / "models/cartpole.xml"
    with pytest.raises(FileError, match="Did you mean 'filed'"):
        locate("extension://field/models/cartpole.xml")
