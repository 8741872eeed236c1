"""Baking, and the cache of bakes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial import KDTree

from contact_rig import MM, slab
from tenonlab.base.errors import ConfigError
from tenonlab.sim.contact import PartPair, bake, measure, shape
from tenonlab.sim.contact.point_tree import point_tree

MESH = slab(6.3, 4.1, 3.0)


@pytest.fixture
def bakes(tmp_path, monkeypatch):
    """An empty cache, and a list that grows with every real bake."""
    monkeypatch.setenv("TENONLAB_CACHE", str(tmp_path))
    done, real = [], shape.bake_field
    monkeypatch.setattr(shape, "bake_field", lambda *args: done.append(1) or real(*args))
    return done


def assert_same(one, other):
    for part in ("field", "points"):
        np.testing.assert_equal(vars(getattr(one, part)), vars(getattr(other, part)))


def test_the_cache_goes_by_content(bakes):
    assert_same(
        bake(MESH.vertices, MESH.faces), bake(MESH.vertices.tolist(), MESH.faces.astype(np.int32))
    )
    assert len(bakes) == 1
    bake(MESH.vertices * 1.001, MESH.faces)
    assert len(bakes) == 2


@pytest.mark.parametrize("damage", ["emptied", "cut short", "one byte changed"])
def test_a_damaged_entry_is_rebuilt(bakes, tmp_path, damage):
    first = bake(MESH.vertices, MESH.faces)
    (entry,) = tmp_path.glob("shapes/*.npz")
    data = bytearray(entry.read_bytes())
    data[len(data) // 2] ^= 0xFF
    entry.write_bytes(
        {"emptied": b"", "cut short": data[: len(data) // 3], "one byte changed": data}[damage]
    )
    assert_same(bake(MESH.vertices, MESH.faces), first)
    assert len(bakes) == 2


def test_bakes_side_by_side_do_the_work_once(bakes):
    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(lambda _: bake(MESH.vertices, MESH.faces), range(4))
    assert len(bakes) == 1
    for other in others:
        assert_same(other, first)


def test_a_bake_does_not_depend_on_the_number_of_cores(tmp_path, monkeypatch):
    shapes = []
    for cores in (1, 3):
        monkeypatch.setenv("TENONLAB_CACHE", str(tmp_path / str(cores)))
        monkeypatch.setattr(measure, "cpu_count", lambda cores=cores: cores)
        shapes.append(bake(MESH.vertices, MESH.faces))
    assert_same(*shapes)


@pytest.mark.parametrize(
    ("vertices", "faces", "message"),
    [
        (MESH.vertices, np.empty((0, 3)), r"\(F, 3\) faces"),
        (MESH.vertices[:, :2], MESH.faces, r"\(V, 3\) vertices"),
        (MESH.vertices * [1, np.nan, 1], MESH.faces, "non-finite"),
        (MESH.vertices, MESH.faces + 1, "names no vertex"),
        (MESH.vertices * 1000, MESH.faces, "in metres"),
        (MESH.vertices * [1, 0, 0], MESH.faces, "any area"),
    ],
)
def test_a_mesh_that_cannot_be_baked_is_refused(vertices, faces, message):
    with pytest.raises(ConfigError, match=message):
        bake(vertices, faces)


@pytest.mark.parametrize(
    "boxes", [np.ones((1, 9)), np.zeros((1, 10)), [[0, 0, 0, 0, 0, 0, 0, 1, 1, 1]]]
)
def test_boxes_that_make_no_sense_are_refused(boxes):
    baked = bake(MESH.vertices, MESH.faces)
    with pytest.raises(ConfigError, match="held_boxes"):
        PartPair(baked, baked, np.array(boxes))


def points_below(tree, block):
    used = tree.radii[block] >= 0
    if not tree.children[block]:
        return tree.centres[block].T[used]
    groups = [
        points_below(tree, block + tree.children[block] + lane) for lane in np.flatnonzero(used)
    ]
    for group, centre, radius in zip(
        groups, tree.centres[block].T, tree.radii[block], strict=False
    ):
        assert np.linalg.norm(group - centre, axis=1).max() <= radius + 1e-6
    return np.vstack(groups)


@pytest.mark.parametrize("count", [1, 8, 9, 64, 65, 700])
def test_a_tree_holds_every_point_once_and_inside_all_its_spheres(count):
    points = np.random.default_rng(count).normal(size=(count, 3)).astype(np.float32)
    found = points_below(point_tree(points, points), 0)
    assert sorted(found.tolist()) == sorted(points.tolist())


def test_points_lie_on_every_corner_and_closely_along_every_sharp_edge():
    points = KDTree(points_below(bake(MESH.vertices, MESH.faces).points, 0))
    ends = MESH.vertices[MESH.face_adjacency_edges[MESH.face_adjacency_angles > 1]]
    assert points.query(MESH.vertices)[0].max() < 1e-8
    assert points.query(np.linspace(ends[:, 0], ends[:, 1], 50))[0].max() < 0.4 * MM
