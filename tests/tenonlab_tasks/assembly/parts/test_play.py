"""The angular play of fits whose answer is known."""

import numpy as np
import pytest
import trimesh
from manifold3d import Manifold

from tenonlab_tasks.assembly.parts.play import angular_play


def box(x, y, bottom, top, aside=0.0):
    return Manifold.cube((x, y, top - bottom)).translate((aside - x / 2, -y / 2, bottom))


def play(plug, socket, sunk=0.0):
    meshes = [solid.to_mesh() for solid in (plug, socket)]
    pair = [trimesh.Trimesh(mesh.vert_properties / 1000, mesh.tri_verts) for mesh in meshes]
    return angular_play(*pair, sunk)


@pytest.mark.parametrize("aside", [0.0, 0.3])
def test_it_is_the_gap_along_x_over_the_depth_wherever_the_plug_stands(aside):
    socket = box(20, 20, -5, 10) - box(9, 8.1, 0, 11)
    assert play(box(8, 8, 0, 40, aside), socket) == pytest.approx(1 / 10, rel=0.01)


def test_a_ring_over_a_shaft():
    ring = Manifold.cylinder(20, 8, quality=64)
    ring -= Manifold.cylinder(20, 4.25, quality=64)
    shaft = Manifold.cylinder(30, 4, quality=64)
    assert play(ring, shaft) == pytest.approx(0.5 / 20, rel=0.02)


def test_only_the_close_part_of_a_stepped_hole_guides_until_the_plug_sinks_into_more():
    socket = box(20, 20, -6, 10) - box(8.5, 9, -7, 4) - box(16, 16, 4, 11)
    plug = box(8, 8, 0, 40)
    assert play(plug, socket) == pytest.approx(0.5 / 4, rel=0.15)
    assert play(plug, socket, sunk=0.006) == pytest.approx(0.5 / 10, rel=0.15)


def test_a_channel_along_x_and_a_plug_that_only_stands_on_its_socket_have_no_bound():
    plug = box(8, 8, 0, 40)
    assert play(plug, box(20, 20, -5, 10) - box(30, 8.2, 0, 11)) == np.inf
    assert play(plug, box(20, 20, -5, 0)) == np.inf
