"""Meshes of long thin triangles, against shapes whose distances are known in closed form."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from contact_rig import MM
from tenonlab.sim.contact import ContactCfg, bake, slivers, surface
from tenonlab.sim.contact.field import QUANTUM, SIDE, SPLIT

TURN = Rotation.from_euler("xyz", [40, 10, 35], degrees=True)
UPRIGHT = Rotation.identity()


def rod(radius, length, sides):
    return trimesh.creation.cylinder(radius, length, sections=sides).apply_scale(MM)


def to_tube(points, inner, outer, length):
    radii = np.hypot(points[:, 0], points[:, 1])
    beyond = np.stack([np.maximum(radii - outer, inner - radii), np.abs(points[:, 2]) - length / 2])
    return np.linalg.norm(beyond.clip(min=0), axis=0) + beyond.max(axis=0).clip(max=0)


def to_rod(points, radius, length):
    return to_tube(points, -np.inf, radius, length)


def baked_nodes(mesh, turn=UPRIGHT):
    """Every node of the turned mesh's field, in the mesh's own frame, and its value. In mm."""
    field = bake(turn.apply(np.array(mesh.vertices)), mesh.faces).field
    in_brick = np.argwhere(np.ones((SIDE,) * 3)) / SPLIT
    fine = np.argwhere(field.brick_of_cell >= 0)[:, None] + in_brick
    nodes = np.vstack([np.argwhere(np.ones_like(field.coarse)), fine.reshape(-1, 3)])
    values = np.append(field.coarse * field.quantum, field.bricks * QUANTUM)
    return turn.inv().apply(field.origin + nodes * field.cell) / MM, values * field.cell / MM


@pytest.mark.parametrize("turn", [UPRIGHT, TURN], ids=["upright", "turned"])
def test_a_tube_of_slivers_is_measured_to_a_micrometre(turn):
    tube = trimesh.creation.annulus(1.5, 3, 20, sections=1000).apply_scale(MM)
    points, values = baked_nodes(tube, turn)
    np.testing.assert_allclose(values, to_tube(points, 1.5, 3, 20), atol=0.002)


@pytest.mark.parametrize(("radius", "length", "sides"), [(3, 70, 24), (2, 45, 32), (3, 120, 16)])
def test_rounding_on_a_few_long_faces_flips_no_sign(radius, length, sides):
    points, values = baked_nodes(rod(radius, length, sides))
    sag = radius * (1 - np.cos(np.pi / sides))
    np.testing.assert_allclose(values, to_rod(points, radius, length), atol=sag + 0.01)


def test_holes_among_slivers_do_not_let_the_outside_in():
    mesh = rod(3, 12, 400)
    mesh.update_faces(np.arange(len(mesh.faces)) % 97 != 0)
    assert slivers.is_slender(mesh) and not mesh.is_watertight
    points, values = baked_nodes(mesh)
    true = to_rod(points, 3, 12)
    assert (np.sign(values) == np.sign(true))[np.abs(true) > 0.3].mean() > 0.999


def test_slender_bodies_that_overlap_are_solid_where_either_is():
    across = rod(2, 12, 400).apply_transform(trimesh.geometry.align_vectors([0, 0, 1], [1, 0, 0]))
    points, values = baked_nodes(rod(3, 12, 400) + across)
    true = np.minimum(to_rod(points, 3, 12), to_rod(points[:, ::-1], 2, 12))
    assert (values[true < -0.01] <= 0).all()
    np.testing.assert_allclose(values[true > 0.01], true[true > 0.01], atol=0.002)


def test_more_sides_cost_no_more_surface_points_and_leave_no_bare_patch():
    coarse = rod(4, 40, 48)
    fine = rod(4, 40, 600)
    assert len(surface._ridges(fine, 0.1 * MM)[0]) < len(surface._ridges(coarse, 0.1 * MM)[0])
    points, *_ = surface.surface_points(fine, ContactCfg(), stretch=1.0)
    on_wall = trimesh.sample.sample_surface(fine, 2000, seed=0)[0]
    on_wall = on_wall[np.abs(on_wall[:, 2]) < 19 * MM]
    assert KDTree(points).query(on_wall)[0].max() < 2.5 * MM
    # Whichever way a flat wall touches the rod, some point is within the allowed sag of it.
    angles = np.linspace(0, 2 * np.pi, 100)
    middle = points[np.abs(points[:, 2]) < 3 * MM]
    reach = (middle[:, :2] @ np.array([np.cos(angles), np.sin(angles)])).max(axis=0)
    assert reach.min() > 4 * MM - ContactCfg().max_point_sag
