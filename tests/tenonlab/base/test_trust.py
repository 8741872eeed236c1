"""A stored file runs no code that the user does not keep for Tenon Lab."""

import json
import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf

import tenonlab
from faults import planted, run
from tenonlab.base.errors import BadKeyError, FileError
from tenonlab.base.origin import Origin, refuse_unless_stored
from tenonlab.base.trust import refuse_untrusted_names
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from tenonlab_cli.main import main
from toy import make_toy, toy_config
from toy_runs import run as train_toy

STORED = Origin(stored_in=Path("stranger.pt"))
PLACES = {
    "term": lambda name: {"task": {"rewards": {"one": {"func": name}}}},
    "agent": lambda name: {"agent": {"actor": {"class_name": name}}},
    "symmetry": lambda name: {"agent": {"symmetry_cfg": {"data_augmentation_func": name}}},
    "in a list": lambda name: {"task": {"params": [{"func": name}]}},
}


@pytest.fixture
def site(tmp_path, monkeypatch):
    """Installs a package, or with `requires=None` just writes a module. Importing leaves a mark."""
    folders = {"own": tmp_path / "own", "installed": tmp_path / "site-packages"}
    for folder in folders.values():
        folder.mkdir()
    names = []

    def write(name, requires=None, code=""):
        folder = folders["own" if requires is None else "installed"]
        mark = f"open({str(tmp_path / name)!r}, 'w').close()"
        (folder / f"{name}.py").write_text(f"{mark}\n{code}\ndef term(env): ...\n")
        if requires is not None:
            info = folder / f"{name}-1.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\nRequires-Dist: {requires}\n")
            (info / "RECORD").write_text(f"{name}.py,,\n")
        monkeypatch.syspath_prepend(folder)
        names.append(name)
        return tmp_path / name

    yield write
    for name in names:
        sys.modules.pop(name, None)


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "name",
    [
        "cProfile.run",
        "cProfile:run",
        "builtins.exec",
        "posix.system",
        "os.path.expandvars",
        "test.support.unlink",
        "yaml.unsafe_load",
        "torch.load",
        "torch.hub.load",
        "torch.nn.modules.module.torch.load",
        "torch.nn.init.zeros_",
        "rsl_rl.utils.resolve_callable",
        "rsl_rl.utils.utils:importlib.import_module",
        "tenonlab.base.files.os.system",
        "tenonlab.base.files:Path.unlink",
        "tenonlab.base.names.import_module",
        "tenonlab.base.files.write_text",
        "tenonlab_cli.main.main",
        "tenonlab.mdp:is_alive.__globals__.get",
        "toy_runs.mock.patch",
        "toy_runs.train",
    ],
)
def test_other_code_is_refused_however_it_is_reached(name, place):
    with pytest.raises(FileError, match=r"stranger\.pt names .* add trust=true"):
        refuse_untrusted_names(PLACES[place](name), STORED)


def test_a_bare_name_is_judged_as_rsl_rl_would_find_it():
    refuse_untrusted_names(PLACES["agent"]("MLPModel"), STORED)
    with pytest.raises(FileError, match="no class"):
        refuse_untrusted_names(PLACES["symmetry"]("resolve_callable"), STORED)


@pytest.mark.parametrize(
    "name", ["rsl_rl.models:RNNModel", "torch.nn.ELU", "torch.utils.tensorboard.SummaryWriter"]
)
def test_the_classes_that_make_an_agent_are_allowed_there_alone(name):
    refuse_untrusted_names(PLACES["agent"](name), STORED)
    with pytest.raises(FileError):
        refuse_untrusted_names(PLACES["term"](name), STORED)


@pytest.mark.parametrize("task", ["assembly", "disassembly", "velocity", "navigation", "ant"])
def test_every_shipped_task_is_allowed(task):
    assert refuse_untrusted_names(compose([f"task={task}"]).resolved, STORED) is None


@pytest.mark.parametrize(
    ("requires", "allowed"),
    [(None, True), ("tenonlab[view]>=0.1", True), ("numpy", False), ("tenonlab-lookalike", False)],
)
def test_a_package_is_imported_only_if_it_is_for_tenon_lab(site, requires, allowed):
    imported = site("some_terms", requires)
    if allowed:
        refuse_untrusted_names(PLACES["term"]("some_terms.term"), STORED)
    else:
        with pytest.raises(FileError, match="does not depend on Tenon Lab"):
            refuse_untrusted_names(PLACES["term"]("some_terms.term"), STORED)
    assert imported.exists() == allowed


def test_the_installed_packages_are_listed_once_for_all_names(site):
    site("mine")
    data = {"task": {"params": [{"func": "mine.term"}] * 3}}
    with mock.patch("importlib.metadata.packages_distributions", return_value={}) as listing:
        refuse_untrusted_names(data, STORED)
    assert listing.call_count == 1


def test_a_partial_is_judged_by_what_it_calls(site):
    code = "import functools as f, os, tenonlab.mdp as m\n"
    site("mine", code=code + "good = f.partial(m.is_alive)\nbad = f.partial(os.system)")
    refuse_untrusted_names(PLACES["term"]("mine.good"), STORED)
    with pytest.raises(FileError, match="standard library"):
        refuse_untrusted_names(PLACES["term"]("mine.bad"), STORED)


@pytest.mark.parametrize(
    "reading",
    [
        "${oc.env:SECRET}",
        "${oc.env:SECRET,a default}",
        "${oc.select:absent,${oc.env:SECRET}}",
        "${oc.${word}:SECRET}",
        "${oc.decode:'${dollar}{oc.${word}:SECRET}'}",
    ],
)
def test_the_environment_is_not_read_however_that_is_spelt(reading, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    source = {"word": "env", "dollar": "$", "value": reading}
    with pytest.raises(FileError, match=r"variable SECRET.*trust=true"):
        Config(source, origin=STORED).resolved  # noqa: B018
    assert Config(source, origin=STORED).with_trust(True).resolved["value"] == "hunter2"
    assert Config(source).resolved["value"] == "hunter2"


def test_what_the_user_types_is_the_users_own(monkeypatch):
    monkeypatch.setenv("MY_NAME", "mine")
    stored = Config(toy_config().source, toy_config().settings, STORED)
    config = compose(
        ["run_dir=${oc.env:MY_NAME}", "+task.metrics.m={func:math.floor}"], stored=stored
    )
    assert config.resolved["run_dir"] == "mine"
    refuse_untrusted_names(config.resolved, config.origin)
    with pytest.raises(FileError):
        refuse_untrusted_names(PLACES["term"]("math.ceil"), config.origin)


@pytest.fixture(scope="module")
def honest_run(tmp_path_factory):
    return Path(train_toy(tmp_path_factory.mktemp("run"), "max_iterations=0")["run_dir"])


@pytest.fixture
def forged(honest_run, tmp_path, monkeypatch):
    """A copy of that run, whose checkpoint has these keys merged into its config."""
    monkeypatch.chdir(tmp_path)

    def forge(changes):
        path = shutil.copytree(honest_run, tmp_path / "run") / "checkpoints" / "model_0.pt"
        contents = torch.load(path)
        contents["config"] = OmegaConf.to_container(OmegaConf.merge(contents["config"], changes))
        torch.save(contents, path)
        return tmp_path / "run"

    return forge


METRIC = {"task": {"metrics": {"m": {"func": "unrelated.metric"}}}}
CODE = "import torch\ndef metric(env): return torch.zeros(env.num_envs)"


@pytest.mark.parametrize("command", ["play checkpoint=", "train resume=", "train checkpoint="])
def test_a_command_refuses_with_status_2_until_it_is_told_to_trust(command, forged, site, capsys):
    imported = site("unrelated", "numpy", CODE)
    baseline = {"func": "unrelated.metric", "report": []}
    folder = forged({"task": {"evaluation": {"baselines": {"b": baseline}}}})
    arguments = f"{command}{folder}".split()
    assert main(arguments) == 2
    assert "trust=true" in capsys.readouterr().err and not imported.exists()
    assert main([*arguments, "trust=true"]) == 0 and imported.exists()


@pytest.mark.parametrize(
    "changes",
    [
        METRIC | {"trust": True},
        {"task": {"evaluation": {"overrides": ["+task.metrics.m={func:unrelated.metric}"]}}},
        {"task": METRIC["task"] | {"evaluation": {"overrides": ["trust=true"]}}},
        {"task": {"to": "unrelated", "metrics": {"m": {"func": "${task.to}.metric"}}}},
        {"agent": {"logger": {"class_name": "unrelated:metric"}}},
        {"warm_start": {"iterations": 1, "teacher": {"func": "unrelated.metric"}}},
    ],
)
def test_a_file_can_neither_vouch_for_itself_nor_hide_a_name(changes, forged, site, capsys):
    imported = site("unrelated", "numpy", CODE)
    assert main(["play", f"checkpoint={forged(changes)}"]) == 2
    assert "trust=true" in capsys.readouterr().err and not imported.exists()


def test_a_trusted_run_that_reads_the_environment_plays_and_resumes(forged, monkeypatch, capsys):
    monkeypatch.setenv("LENGTH", "0.25")
    folder = forged({"task": {"episode_length_s": "${oc.decode:${oc.env:LENGTH}}"}})
    for command in (["play", f"checkpoint={folder}"], ["train", f"resume={folder}"]):
        assert main(command) == 2 and "variable LENGTH" in capsys.readouterr().err
        assert main([*command, "trust=true"]) == 0
    assert "trust" not in OmegaConf.load(folder / "config.yaml")


def test_a_dump_is_a_stored_file(tmp_path, site, capsys):
    imported = site("unrelated", "numpy", CODE)
    with make_toy(planted("memory")) as env:
        env.guard.dump_dir = tmp_path
        run(env, 10)
        path = env.poll_finite_validation()[-1].dump
    arrays = dict(np.load(path))
    header = json.loads(arrays["header"].item())
    header["config"]["task"]["metrics"] = METRIC["task"]["metrics"]
    np.savez(path, **arrays | {"header": json.dumps(header)})
    assert main(["replay", str(path)]) == 2
    assert "trust=true" in capsys.readouterr().err and not imported.exists()
    assert main(["replay", str(path), "trust=true"]) == 0


def test_a_saved_config_is_a_stored_file_and_the_users_own_yaml_is_not(tmp_path, site):
    site("unrelated", "numpy", CODE)
    path = tmp_path / "config.yaml"
    OmegaConf.save(METRIC, path)
    tenonlab.make(toy_config().merge_file(path)).close()
    OmegaConf.save(METRIC | {"format_version": 1}, path)
    with pytest.raises(FileError, match=r"config\.yaml names unrelated\.metric"):
        tenonlab.make(toy_config().merge_file(path))


def test_a_new_check_refuses_a_new_config_and_only_warns_of_a_stored_one(caplog):
    error = BadKeyError("clip", "is reversed.")
    with pytest.raises(BadKeyError):
        refuse_unless_stored(error)
    with STORED.in_force():
        refuse_unless_stored(error)
    assert "stranger.pt is opened as it was stored" in caplog.text
