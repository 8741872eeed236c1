"""Parts of a wrong size, and surfaces that are no solid, are refused."""

import numpy as np
import pytest

from part_files import arrays, box, loaded, peg_and_block, rod
from tenonlab.base.errors import ConfigError, FileError


@pytest.mark.parametrize(
    ("scale", "settings", "message"),
    [
        (1000, {}, r"45 m across.*millimetres: set task.units=mm \(45 mm\)"),
        (1 / 0.0254, {}, r"task.units=in \(45 mm\)"),
        (1, {"units": "mm"}, r"task.units=m \(45 mm\)"),
        (1e12, {}, "2 to 300 mm. Check its scale"),
        (1, {"units": "feet"}, "task.units cannot be 'feet'.*mm"),
        (1, {"axis": "up"}, "task.axis cannot be 'up'"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, scale, settings, message):
    with pytest.raises(ConfigError, match=message):
        loaded(tmp_path, *(part.scale([scale] * 3) for part in peg_and_block()), **settings)


def test_a_flat_part_is_refused(tmp_path):
    with pytest.raises(FileError, match="encloses no solid"):
        loaded(tmp_path, (np.eye(3) * 0.02, [[0, 1, 2], [2, 1, 0]]), peg_and_block()[1])


def test_a_tube_without_its_end_faces_is_refused(tmp_path):
    vertices, faces = arrays(rod(30, 0, 20) - rod(8.8, -1, 21))
    with pytest.raises(FileError, match="encloses no solid"):
        loaded(
            tmp_path, rod(8, 0, 40), (vertices, faces[np.ptp(vertices[faces][..., 2], axis=1) > 0])
        )


def test_a_tangle_is_refused(tmp_path):
    random = np.random.default_rng(0)
    with pytest.raises(FileError, match="tangle"):
        loaded(
            tmp_path,
            rod(8, 0, 40),
            (random.uniform(-0.02, 0.02, (500, 3)), random.integers(0, 500, (5000, 3))),
        )


def test_only_units_that_suit_both_parts_are_offered(tmp_path):
    # In inches the plug could pass, and the socket could not.
    parts = [part.scale([1000] * 3) for part in (rod(3, 5, 10), box(60, 60, 0, 8) - rod(4, 5, 9))]
    with pytest.raises(ConfigError, match=r"task.units=mm \(5 mm\) or task.units=cm \(50 mm\)\.$"):
        loaded(tmp_path, *parts)
    for units in ("mm", "cm"):
        loaded(tmp_path, *parts, units=units)


@pytest.mark.parametrize("units", ["m", "mm"])
def test_parts_in_two_units_are_not_sent_from_one_to_the_other(tmp_path, units):
    plug, socket = peg_and_block()
    with pytest.raises(ConfigError, match=r"plug looks like mm, and the socket like m\b"):
        loaded(tmp_path, plug.scale([1000] * 3), socket, units=units)


def test_a_plug_that_is_large_enough_only_for_a_socket_looks_swapped(tmp_path):
    with pytest.raises(ConfigError, match="look swapped: exchange them"):
        loaded(tmp_path, box(400, 40, 0, 20) - rod(8.8, 5, 21), rod(8, 5, 50))
