"""Distance fields against shapes whose distances are known in closed form."""

import numpy as np
import pytest
import torch
import trimesh

from contact_rig import MM, new_spec, pair_of, slab
from tenonlab.base.errors import ConfigError
from tenonlab.sim.contact import PartContact

HALF = np.array([5.2, 3.3, 2.1]) * MM


def distances(meshes, points):
    """(len(meshes), len(points))"""
    pairs = [pair_of(mesh, slab(2, 2, 2)) for mesh in meshes]
    contact = PartContact(new_spec(), "held", "fixed", pairs, np.arange(len(pairs)), 0.5)
    given, out = torch.zeros(len(pairs), len(points), 3), torch.zeros(len(pairs), len(points))
    query = contact.distance_query(given, out)
    given[:] = torch.tensor(points)
    query()
    return out.numpy()


def to_box(points, half):
    beyond = np.abs(points) - half
    return np.linalg.norm(beyond.clip(min=0), axis=1) + beyond.max(axis=1).clip(max=0)


def to_ring(points):
    return to_box(
        np.column_stack([np.hypot(*points[:, :2].T) - 4 * MM, points[:, 2]]), np.array([1, 2]) * MM
    )


def box():
    return trimesh.creation.box(2 * HALF)


SHAPES = {
    "box": (box, lambda points: to_box(points, HALF)),
    "ball": (
        lambda: trimesh.creation.icosphere(4, 4 * MM),
        lambda points: np.linalg.norm(points, axis=1) - 4 * MM,
    ),
    "ring": (lambda: trimesh.creation.annulus(3 * MM, 5 * MM, 4 * MM, sections=96), to_ring),
}
AROUND = np.random.default_rng(0).uniform(-7 * MM, 7 * MM, (20_003, 3))


@pytest.mark.parametrize("name", SHAPES)
def test_the_field_is_close_to_the_true_distance_and_closest_at_the_surface(name):
    make, exact = SHAPES[name]
    true = exact(AROUND)
    error, near = np.abs(distances([make()], AROUND)[0] - true), np.abs(true) < 0.25 * MM
    assert np.median(error[near]) < 0.01 * MM
    assert error[near].max() < 0.12 * MM  # Edges are rounded.
    assert error.max() < 0.7 * MM  # So is the ridge in the middle of the solid, in the coarse grid.


def test_each_world_is_measured_against_its_own_held_mesh():
    found = distances(
        [SHAPES["ball"][0](), SHAPES["ring"][0]()], [[0.0, 0.0, 0.0], [0.0, 0.0, 5 * MM]]
    )
    np.testing.assert_allclose(found / MM, [[-4.0, 1.0], [3.0, 3 * 2**0.5]], atol=0.02)


def test_far_distances_are_continuous_and_within_a_few_millimetres():
    along = np.linspace(8 * MM, 0.2, 2000)[:, None]
    for direction in np.random.default_rng(1).normal(size=(8, 3)):
        points = along * direction / np.linalg.norm(direction)
        found = distances([box()], points)[0]
        assert np.abs(found - to_box(points, HALF)).max() < 2 * MM
        assert 0 < np.diff(found).min() < np.diff(found).max() < 0.15 * MM


def test_an_inside_out_or_unmerged_mesh_gives_the_same_field():
    flipped = trimesh.Trimesh(box().vertices, box().faces[:, ::-1], process=False)
    soup = trimesh.Trimesh(
        box().triangles.reshape(-1, 3), np.arange(36).reshape(-1, 3), process=False
    )
    clean, *others = distances([box(), flipped, soup], AROUND)
    np.testing.assert_allclose(others, [clean, clean], atol=0.002 * MM)


def test_a_hole_in_the_surface_does_not_let_the_outside_in():
    holed = box().subdivide().subdivide()
    holed.update_faces(np.arange(len(holed.faces)) != 0)
    true = to_box(AROUND, HALF)
    clear = np.abs(true) > 0.5 * MM
    assert not holed.is_watertight
    assert (np.sign(distances([holed], AROUND)[0]) == np.sign(true))[clear].all()


def test_points_that_are_huge_or_not_numbers_harm_no_others():
    found = distances(
        [box()], [[np.nan] * 3, [1e30, -1e30, 0.0], [np.inf, 0.0, -np.inf], [0.0, 0.0, 3.1 * MM]]
    )[0]
    assert found[3] == pytest.approx(1 * MM, abs=0.01 * MM)


def test_tensors_that_do_not_match_are_refused():
    contact = PartContact(
        new_spec(), "held", "fixed", [pair_of(box(), box())], np.zeros(2, int), 0.5
    )
    with pytest.raises(ConfigError, match=r"\(2, 5, 3\) and \(2, 4\)"):
        contact.distance_query(torch.zeros(2, 5, 3), torch.zeros(2, 4))
