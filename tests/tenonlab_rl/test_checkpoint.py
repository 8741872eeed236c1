import io
import os
import zipfile

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tenonlab.base.errors import ConfigError, FileError
from tenonlab_rl.checkpoint import Checkpoint
from toy_runs import run


@pytest.fixture(scope="module")
def good(tmp_path_factory):
    run(folder := tmp_path_factory.mktemp("run"), "max_iterations=1")
    return Checkpoint(folder)


def _saved(value):
    torch.save(value, data := io.BytesIO())
    return data.getvalue()


def _zipped(name):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(name, "text")
    return data.getvalue()


def _flipped(good):
    data = bytearray(good.path.read_bytes())
    data[data.index(good.contents["actor_state_dict"]["mlp.0.weight"].numpy().tobytes())] ^= 1
    return data


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda good: b"", "truncated"),
        (_flipped, "checksum"),
        (lambda good: b"seed: 1\n", "another kind of file"),
        (lambda good: _zipped("notes.txt"), "another kind of archive"),
        (lambda good: _zipped("policy/constants.pkl"), "an exported policy"),
        (
            lambda good: _saved({"actor_state_dict": torch.nn.Linear(1, 1).state_dict()}),
            "another program's",
        ),
        (lambda good: _saved(torch.zeros(3)), "another program's"),
        (lambda good: _saved(good.contents | {"format_version": 2}), "version 2.*Upgrade"),
        (
            lambda good: _saved({k: v for k, v in good.contents.items() if k != "ranks"}),
            "lacks 'ranks'",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(good, tmp_path, make, cause):
    (tmp_path / "model_1.pt").write_bytes(make(good))
    with pytest.raises(FileError, match=cause):
        Checkpoint(tmp_path)


@given(st.floats(0, 1, exclude_max=True))
def test_a_file_cut_anywhere_is_refused_and_the_one_before_it_named(good, fraction):
    data, cut = good.path.read_bytes(), good.path.with_name("model_10.pt")
    cut.write_bytes(data[: int(fraction * (len(data) - 1))])
    with pytest.raises(FileError, match=r"model_10\.pt is damaged: it is truncated.*model_1\.pt"):
        Checkpoint(good.path.parents[1])
    cut.unlink()


def test_loading_runs_no_code_from_the_file(good, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (path := tmp_path / "model_1.pt").write_bytes(_saved(good.contents | {"extra": MakesAFolder()}))
    with pytest.raises(FileError, match="Python objects"):
        _ = Checkpoint(path).contents
    assert not (tmp_path / "made").exists()


def test_a_folder_above_a_run_names_the_run(good, tmp_path):
    (tmp_path / "first" / "checkpoints").mkdir(parents=True)
    (tmp_path / "first" / "checkpoints" / "model_0.pt").touch()
    with pytest.raises(ConfigError, match=r"holds no checkpoint.*first"):
        Checkpoint(tmp_path)


def test_the_stored_config_keeps_its_interpolations(good):
    assert (
        good.config.override("task.reach=0.1").resolved["task"]["events"]["scatter"]["params"][
            "reach"
        ]
        == 0.1
    )
