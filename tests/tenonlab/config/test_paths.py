"""Whatever is on disk can be named, as it is spelt."""

import tempfile
from contextlib import chdir
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tenonlab import ConfigError
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from tenonlab_cli._arguments import read_overrides
from tenonlab_cli._multirun import _expand

KEYS = ("run_dir", "checkpoint", "task.assembly_id", "task.demonstrations", "robot.model")
PIECES = [*"'\"[],=\\ é$:{}()*#%a1", "${", "${seed}", "${X}", "${}", "\\${", "${oc.env:HOME}"]
NAMES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join)
BASE = Config({"seed": 7, "run_dir": None, "checkpoint": None, "task": {}, "robot": {}})


def value_of(override, key):
    value = compose(read_overrides([override]), stored=BASE).resolved
    for step in key.split("."):
        value = value[step]
    return value


@settings(max_examples=20)
@given(NAMES.filter(lambda name: not name.isdigit()))
@example("last week's parts")
@example("[a,b]")
@example("'quoted'")
@example("{a:1}")
@example("a,b")
@example("${seed}")
@example("ends\\")
@example(" ")
def test_a_name_on_disk_is_a_path_under_every_key(name):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path(name, "peg").mkdir(parents=True)
        for path in (name, f"{name}/peg", f"{folder}/{name}/new"):
            for key in KEYS:
                assert value_of(f"{key}={path}", key) == path
                assert _expand(f"{key}={path}") == [f"{key}={path}"]
            config = BASE.merge({"run_dir": path})
            config.save(Path("saved.yaml"))
            assert BASE.merge_file(Path("saved.yaml")).resolved["run_dir"] == path
        assert value_of(f"run_dir={name}/${{seed}}", "run_dir") == f"{name}/7"
        both = _expand(f"task.assembly_id={name}/peg,{folder}/{name}/peg")
        assert both == [f"task.assembly_id={start}{name}/peg" for start in ("", f"{folder}/")]


@pytest.mark.parametrize(
    ("override", "value"),
    [
        ("run_dir=runs/${seed}", "runs/7"),
        ("run_dir=runs/\\${seed}", "runs/${seed}"),
        ("run_dir=new ${} it's, [é", "new ${} it's, [é"),
        ("run_dir='a b'", "a b"),
        ("run_dir=1e3", "1e3"),
        ("run_dir=null", None),
        ("task.assembly_id=[a,b]", ["a", "b"]),
        ("task.assembly_id=Jo's peg", "Jo's peg"),
        ("task.assembly_id=[pièce, Jo's/peg, '00015']", ["pièce", "Jo's/peg", "00015"]),
        ("task.assembly_id={plug: é.stl, socket: a'b.stl}", {"plug": "é.stl", "socket": "a'b.stl"}),
    ],
)
def test_what_is_not_on_disk_keeps_its_meaning(override, value, tmp_path):
    with chdir(tmp_path):
        assert value_of(override, override.partition("=")[0]) == value


@pytest.mark.parametrize("values", ["a,b", "é,b"])
def test_a_comma_between_names_sweeps(values, tmp_path):
    with chdir(tmp_path):
        assert len(_expand(f"task.assembly_id={values}")) == 2
        with pytest.raises(ConfigError, match="--multirun"):
            value_of(f"task.assembly_id={values}", "task")
