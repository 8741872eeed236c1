import numpy as np
import pytest
import torch
from PIL import Image

from scenes import STAIRS, build, everyone, free_body, one_tile
from tenonlab import ConfigError
from tenonlab.base.inputs import recording_inputs
from tenonlab.base.schema import parse
from tenonlab.sim.terrain.cfg import TerrainCfg
from tenonlab.sim.terrain.height_map import read_height_map
from tenonlab.sim.terrain.layout import lay_out
from tenonlab.sim.terrain.tiles import corner_weights

BOXES = {"type": "random_grid", "grid_height_range": [0.1, 0.1]}
SLOPE = {"type": "pyramid_slope", "slope_range": [0.3, 0.3]}
NOISE = {"type": "random_uniform", "noise_range": [0.02, 0.1]}
WAVES = {"type": "wave", "amplitude_range": [0.2, 0.2]}
BALL = free_body('size="0.05"')
MAP = np.array([[0.0, 0.25, 0.5], [0.125, 0.375, 1.0]])


def layout_of(keys, seed=0):
    return lay_out(parse(TerrainCfg, keys, "task.scene.terrain"), seed)


def heights(layout, x, y=0.01):
    places = (np.stack(np.broadcast_arrays(x, y), axis=-1) - layout.start) / layout.cell
    cells = np.floor(places).astype(int)
    return (layout.corners[cells[..., 0], cells[..., 1]] * corner_weights(places - cells)).sum(-1)


@pytest.mark.parametrize(("kind", "sign"), [("pyramid_stairs", 1), ("pyramid_stairs_inv", -1)])
def test_stairs_rise_by_a_whole_step_within_a_millimetre(kind, sign):
    layout = layout_of(one_tile(STAIRS | {"type": kind}))
    edges = 3.0 - 0.3 * np.arange(7)
    for side in (1, -1):
        assert heights(layout, side * (edges + 5e-4)) == pytest.approx(sign * 0.12 * np.arange(7))
        assert heights(layout, 0.5, side * (edges - 5e-4)) == pytest.approx(
            sign * 0.12 * np.arange(1, 8)
        )
    assert layout.origins[0, 0] == pytest.approx([0, 0, sign * 0.84])


def test_boxes_are_level_and_as_wide_as_asked():
    layout = layout_of(one_tile(BOXES))
    assert np.ptp(layout.corners, axis=2).max() == 0
    row = layout.corners[:, 10, 0]
    assert np.diff(np.flatnonzero(np.diff(row))) * layout.cell == pytest.approx([0.45] * 17)
    assert -0.1 <= layout.corners.min() < -0.09
    assert heights(layout, [-0.99, 0.99], 0.99) == pytest.approx(0.1)


def test_a_slope_is_as_steep_as_asked_along_its_axes():
    layout = layout_of(one_tile(SLOPE))
    assert heights(layout, [2.0, 3.0, 3.9], 0.0) == pytest.approx([0.525, 0.225, 0.0], abs=1e-6)
    assert heights(layout, 0.0, -3.0) == pytest.approx(0.225, abs=1e-6)
    assert np.ptp(heights(layout, [0.0, 0.99, -0.99], [0.0, 0.99, 0.5])) < 1e-6


def test_waves_and_noise_have_their_sizes():
    waves = layout_of(one_tile(WAVES)).corners
    assert (waves.min(), waves.max()) == pytest.approx((-0.2, 0.2), abs=0.003)
    noise = layout_of(one_tile(NOISE, difficulty_range=[1, 1])).corners
    assert np.unique(noise.round(5)) == pytest.approx([0, 0.02, 0.04, 0.06, 0.08, 0.1])


def test_noise_stays_within_a_range_that_is_no_whole_number_of_steps():
    uneven = NOISE | {"noise_range": [-0.02, 0.035]}
    noise = layout_of(one_tile(uneven, difficulty_range=[1, 1])).corners
    assert np.unique(noise.round(5)) == pytest.approx([-0.02, 0, 0.02])


def test_every_kind_gets_a_column():
    shares = {"a": 0.01, "b": 3, "c": 0.01, "d": 1}
    kinds = {name: {"type": "flat", "proportion": share} for name, share in shares.items()}
    layout = layout_of({"sub_terrains": kinds, "num_rows": 1, "num_cols": 8, "size": [1, 1]})
    assert "".join(layout.kinds) == "abbbbcdd"


def test_finer_cells_for_another_kind_leave_a_surface_as_it_is():
    alone = layout_of(one_tile(NOISE, num_cols=2, difficulty_range=[1, 1]))
    keys = one_tile(NOISE, num_cols=2, difficulty_range=[1, 1])
    mixed = layout_of(keys | {"sub_terrains": {"only": NOISE, "boxes": BOXES}})
    x, y = np.random.default_rng(0).uniform([-4, -8], [4, 0], (500, 2)).T
    assert (alone.cell, mixed.cell) == (0.1, 0.05)
    assert heights(mixed, x, y) == pytest.approx(heights(alone, x, y), abs=1e-6)


def test_rows_get_harder_and_columns_follow_the_proportions():
    stairs = STAIRS | {"step_height_range": [0.0, 0.2], "proportion": 3}
    keys = {"num_rows": 4, "num_cols": 4, "sub_terrains": {"a": stairs, "b": {"type": "flat"}}}
    layout = layout_of(keys)
    assert layout.kinds == ["a", "a", "a", "b"]
    assert (np.floor(layout.origins[:, :3, 2] / 7 / 0.05) == np.arange(4)[:, None]).all()
    assert layout.origins[0, 3] == pytest.approx([-12, 12, 0])
    assert np.array_equal(layout.corners, layout_of(keys).corners)
    assert not np.array_equal(layout.corners, layout_of(keys, seed=1).corners)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (one_tile(STAIRS | {"step_height_range": [5, 12]}), "step_height_range.*in metres"),
        (one_tile(SLOPE | {"slope_range": [0, 20]}), "rise over run"),
        (one_tile(SLOPE | {"step_width": 0.3}), "step_width: means nothing for pyramid_slope"),
        (one_tile({"type": "wave"}), "amplitude_range: is missing"),
        (one_tile(STAIRS | {"step_width": 0.313}), "only.step_width.*multiple of 0.01"),
        (one_tile(STAIRS, size=[4, 4]), "only.platform_width.*fill the whole tile"),
        (one_tile(STAIRS, size=[8.03, 8]), "size.*multiples"),
        (one_tile(STAIRS, num_rows=10**6), "the limit is"),
        (one_tile(STAIRS, sub_terrains={"a": STAIRS, "b": SLOPE}), "num_cols.*Give 2 or more"),
        (one_tile(STAIRS, vertical_scale=0.005), "vertical_scale: leave out"),
        (one_tile(STAIRS | {"step_height_range": [-0.1, 0.1]}), r"from 0 to 2, and is .*\]\.$"),
        (one_tile(NOISE | {"noise_range": [0, 0.015]}), "only.noise_step.*Lower it"),
        (one_tile({"type": "height_map", "file": "absent.npy"}), "only.file: Cannot read"),
        ({}, "sub_terrains: is empty"),
    ],
)
def test_a_mistake_is_refused_by_its_key(keys, message):
    with pytest.raises(ConfigError, match=message):
        layout_of(keys)


def test_a_height_map_lies_as_it_looks_from_above(tmp_path):
    np.save(tmp_path / "map.npy", MAP)
    kind = {"type": "height_map", "file": str(tmp_path / "map.npy"), "scale_range": [2, 2]}
    with recording_inputs() as inputs:
        layout = layout_of(one_tile(kind, size=[4, 2]))
    corners = heights(layout, [-2, 1.9999, -2, 1.9999, 0], [0.9999, 0.9999, -1, -1, 0])
    assert corners == pytest.approx([0, 1, 0.25, 2, 0.625], abs=1e-3)
    assert list(inputs) == [str(tmp_path / "map.npy")]


def test_a_steep_place_in_a_height_map_becomes_a_wall(tmp_path):
    np.save(tmp_path / "map.npy", np.tile([0.0] * 6 + [0.2] * 5, (2, 1)))
    kind = {"type": "height_map", "file": str(tmp_path / "map.npy")}
    ramp = layout_of(one_tile(kind, size=[1, 1]))
    wall = layout_of(one_tile(kind, size=[1, 1], slope_threshold=0.75))
    assert heights(ramp, [0.05, 0.1005]) == pytest.approx([0.1, 0.2])
    assert heights(wall, [0.0995, 0.1005]) == pytest.approx([0.0, 0.2])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("0,0.25,0.5\n0.125,0.375,1\n", "utf-8"),
        ("0, 0.25, 0.5\r\n0.125, 0.375, 1\r\n,,\r\n", "utf-8-sig"),
        ("sep=;\n0;0,25;0,5\n0,125;0,375;1\n", "windows-1252"),
        ("0\t0,25\t0,5\n0,125\t0,375\t1", "utf-16"),
        ("# m\n0   2.5e-1 0.5\n\n0.125 0.375 1\n", "utf-8"),
        ('"0","0.25","0.5"\n"0.125","0.375","1"\n', "utf-8"),
        ('0,"0,25","0,5"\n"0,125","0,375",1\n', "utf-8"),
    ],
)
def test_a_table_is_read_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "MAP.CSV").write_bytes(text.encode(encoding))
    assert read_height_map(str(tmp_path / "MAP.CSV")) == pytest.approx(MAP[::-1].T)


@pytest.mark.parametrize("name", ["L.png", "RGB.png", "P.png", "I;16.png", "I;16.tif", "F.tif"])
def test_an_image_goes_from_black_at_0_to_white_at_1(tmp_path, name):
    mode = name.partition(".")[0]
    pixels = {"I;16": (MAP * 65535).astype(np.uint16), "F": MAP.astype(np.float32)}
    image = Image.fromarray(pixels.get(mode, (MAP * 255).round().astype(np.uint8)))
    image.convert(mode).save(tmp_path / name)
    assert read_height_map(str(tmp_path / name)) == pytest.approx(MAP[::-1].T, abs=0.003)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.csv", lambda path: path.write_text("x,y\n1,2\n3,4"), "no headings"),
        ("a.csv", lambda path: path.write_text("Yard\n1,2\n3,4"), "no headings"),
        ("a.csv", lambda path: path.write_text("#DIV/0!,2\n1,2\n3,4"), "DIV/0"),
        ("a.csv", lambda path: path.write_text("1,2,3\n4,,6"), "row 2, column 2"),
        ("a.csv", lambda path: path.write_text("1,2,3\n4,5"), "row 2 is not as long"),
        ("a.csv", lambda path: path.write_text(""), "is empty"),
        ("a.npy", lambda path: np.save(path, np.zeros((2, 2, 3))), "has the shape"),
        ("a.npy", lambda path: np.save(path, np.array([[None] * 2] * 2)), "Cannot read"),
        ("a.npy", lambda path: path.write_bytes(b""), "Cannot read"),
        ("a.png", lambda path: path.write_text("text"), "Cannot read"),
        ("a.png", lambda path: Image.new("RGB", (2, 2), "red").save(path), "in colour"),
        ("a.png", lambda path: Image.new("1", (5000, 5000)).save(path), "more than 4096"),
        ("a.stl", lambda path: path.write_text(""), "by its ending"),
    ],
)
def test_a_file_that_gives_no_heights_is_refused_by_cause(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(ValueError, match=message):
        read_height_map(str(tmp_path / name))


@pytest.fixture(scope="module")
def levels():
    kinds = {"stairs": STAIRS | {"step_height_range": [0.05, 0.2]}, "waves": WAVES}
    terrain = {"num_rows": 3, "num_cols": 2, "max_init_terrain_level": 1, "sub_terrains": kinds}
    return build("cpu", 64, BALL, terrain=terrain)


def test_terms_see_the_same_ground_and_level_ground_round_it(levels):
    points = np.random.default_rng(0).uniform([-12, -8], [12, 8], (2000, 2)).astype(np.float32)
    expected = heights(levels.terrain._layout, *points.T.astype(float))
    assert levels.ground_height(torch.tensor(points)) == pytest.approx(expected, abs=1e-4)
    beyond = torch.tensor([[12.5, 3.0], [-9.0, -8.1], [1e30, 0.0]])
    assert levels.ground_height(beyond).tolist() == [0, 0, 0]


def test_envs_begin_on_their_tiles_and_move_between_levels(levels):
    terrain = levels.terrain
    assert terrain.terrain_types.tolist() == [0] * 32 + [1] * 32
    assert set(terrain.terrain_levels.tolist()) == {0, 1}
    terrain.terrain_levels[:] = torch.tensor([0, 1, 2, 1]).repeat(16)
    up = torch.tensor([False, True, True, True]).repeat(16)
    terrain.update_env_origins(torch.tensor([True, True, True, False]).repeat(16), up, ~up)
    by_case = terrain.terrain_levels.view(16, 4).T.tolist()
    assert [set(case) for case in by_case] == [{0}, {2}, {0, 1, 2}, {1}]

    levels.reset(everyone(levels))
    origins = terrain.terrain_origins[terrain.terrain_levels, terrain.terrain_types]
    assert torch.equal(levels.env_origins, origins)
    assert torch.allclose(levels["robot"].data.root_pos_w, origins + torch.tensor([0, 0, 1.0]))
    assert any(key.endswith("terrain/levels") for key in levels.state.save())


def test_nothing_that_an_env_holds_grows_with_the_terrain(levels):
    def sizes(scene):
        tensors = scene.sim.tensors() | scene.state.tensors
        return scene.sim.model.nbuffer, {name: each.shape for name, each in tensors.items()}

    assert sizes(build("cpu", 64, BALL, terrain=one_tile(BOXES, num_rows=6))) == sizes(levels)
