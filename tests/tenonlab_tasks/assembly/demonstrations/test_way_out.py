"""A user's demonstrations are read as they are meant, or refused by cause."""

import json
from pathlib import Path

import numpy as np
import pytest

import tenonlab
from tenonlab.base.errors import FileError
from tenonlab.base.origin import Origin
from tenonlab_tasks.assembly.demonstrations import trajectory_file
from tenonlab_tasks.assembly.demonstrations.paths import insertion_paths
from tenonlab_tasks.assembly.demonstrations.way_out import fault_of

START = np.array([0.6, 0.02, 0.25])


def like_isaac_labs(lift, seed=0):
    """Up by three times the disassembly distance, then to a far pose that is still out."""
    random = np.random.default_rng(seed)
    top = np.array([0, 0, 3 * lift])
    end = np.append(random.uniform(-0.05, 0.05, 2), random.uniform(lift, 0.1 + lift))
    way = np.vstack([np.linspace(np.zeros(3), top, 64), np.linspace(top, end, 64)])
    return START + way + random.normal(0, 2e-4, way.shape)


GOOD = [like_isaac_labs(0.015, seed) for seed in range(5)]


@pytest.fixture(scope="module")
def parts():
    with tenonlab.make("disassembly", 1) as env:
        yield env.scene["parts"]


def written(folder, paths):
    entries = [{trajectory_file.TOOL_POS: path.tolist()} for path in paths]
    file = folder / "paths.json"
    file.write_text(json.dumps(entries))
    return str(file)


@pytest.mark.parametrize("lift", [0.003, 0.015, 0.06, 0.11])
def test_paths_like_isaac_labs_pass_for_any_depth_and_fail_in_other_units(lift):
    paths = [like_isaac_labs(lift + 0.0015, seed) for seed in range(100)]
    assert fault_of(paths, lift, may_jam=False) is None
    assert "backwards" in fault_of([path[::-1] for path in paths], lift, may_jam=False)
    for name, metres in {"millimetres": 0.001, "centimetres": 0.01, "inches": 0.0254}.items():
        cure = f"{name} (multiply by {metres})"
        assert cure in fault_of([path / metres for path in paths], lift, may_jam=False)


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        ([path * 1000 for path in GOOD], r"5 of 5 paths.*like millimetres \(multiply by 0.001\)\."),
        ([*GOOD, GOOD[0] * 1000], "path 5 goes.*millimetres"),
        ([GOOD[0] * 1e308], "in metres"),
        ([*GOOD[:3], GOOD[3][::-1], GOOD[4][::-1]], "2 of 5 paths, first path 3.*backwards"),
        ([np.tile(START, (9, 1))], "never move"),
        ([path[:10] for path in GOOD], "15.0 mm.*never leaves the socket"),
        ([path / 1000 for path in GOOD], "never"),
        ([np.roll(path, 1, axis=1) for path in GOOD], "another axis"),
        ([path[:, [0, 2, 1]] for path in GOOD], "another axis"),
        ([like_isaac_labs(0.002, seed) for seed in range(20)], "another part"),
        ([np.vstack([GOOD[0], GOOD[0][::-1]])], "down again"),
        ([GOOD[0], GOOD[1] * [1, np.nan, 1]], "point 0 of path 1 holds NaN"),
    ],
)
def test_a_wrong_file_is_refused_by_cause(parts, tmp_path, paths, cause):
    with pytest.raises(FileError, match=rf"paths\.json.*{cause}"):
        insertion_paths(parts, written(tmp_path, paths), 1)


def test_paths_may_stop_short_only_where_the_plug_may_jam():
    stuck = [GOOD[0][:8], np.tile(START, (9, 1))]
    assert fault_of(stuck, 0.015, may_jam=True) is None
    assert "backwards" in fault_of([GOOD[0][::-1]], 0.015, may_jam=True)


def test_one_path_needs_no_list_round_it(parts, tmp_path):
    file = tmp_path / "one.json"
    file.write_text(json.dumps({trajectory_file.TOOL_POS: [[1, 2, 0], [1, 2, 0.03]]}))
    expected = np.linspace([0, 0, 0.03], [0, 0, 0], 100)
    np.testing.assert_allclose(insertion_paths(parts, str(file), 1), [[expected]], atol=1e-8)


def test_files_past_the_limits_are_refused(parts, tmp_path):
    file = tmp_path / "paths.json"
    for text, cause in [("[" * 10**5, "too deeply"), (str([0] * 10_001), "limit of 10,000")]:
        file.write_text(text)
        with pytest.raises(FileError, match=cause):
            insertion_paths(parts, str(file), 1)
    with file.open("wb") as sparse:
        sparse.truncate(trajectory_file.MAX_BYTES + 1)
    with pytest.raises(FileError, match="limit of 100 MB"):
        insertion_paths(parts, str(file), 1)


def test_a_stored_run_keeps_its_wrong_file_and_can_plot_it(parts, tmp_path, caplog):
    file = written(tmp_path, [GOOD[0] * 1000])
    with Origin(stored_in=Path("model_1.pt")).in_force():
        paths = insertion_paths(parts, file, 1)
    assert "millimetres" in caplog.text
    np.testing.assert_allclose(paths[0, 0, 0], (GOOD[0][-1] - GOOD[0][0]) * 1000, rtol=1e-6)
    assert insertion_paths(parts, file, 1).equal(paths)
