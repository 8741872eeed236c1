"""Parts of a wrong size, and surfaces that are no solid, are refused."""

import numpy as np
import pytest

from part_files import arrays, loaded, peg_and_block, rod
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
