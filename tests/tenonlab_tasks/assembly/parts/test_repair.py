import numpy as np
import pytest
import trimesh
from hypothesis import assume, given
from hypothesis import strategies as st

from part_files import arrays, box, joined, loaded, rod
from tenonlab_tasks.assembly.parts.repair import repair

BLOCK = arrays(box(30, 30, 0, 20) - rod(8.8, 5, 21))
# Shapes, with the volume in mm³ that their faces enclose when they all point outwards.
SHAPES = {
    "cavity": (arrays(box(10, 10, 0, 10) - box(4, 4, 3, 7)), 936),
    "body in a cavity": (arrays(box(10, 10, 0, 10) - box(6, 6, 2, 8) + box(2, 2, 4, 6)), 792),
    "apart": (joined(arrays(box(10, 10, 0, 10)), arrays(box(2, 2, 12, 14))), 1008),
    "overlapping": (joined(arrays(box(10, 10, 0, 10)), arrays(box(2, 2, 4, 14))), 1040),
    "stacked": (joined(arrays(box(10, 10, 0, 10)), arrays(box(10, 10, 10, 15))), 1500),
    "sharing an edge": (
        joined(arrays(box(10, 10, 0, 10)), arrays(box(10, 10, 0, 10, at=(10, 10)))),
        2000,
    ),
    "pin in a cup": (
        joined(arrays(box(10, 10, 0, 10) - box(6, 6, 2, 11)), arrays(box(2, 2, 4, 6))),
        720,
    ),
}


def mesh_of(surface):
    return trimesh.Trimesh(surface.vertices, surface.faces, process=False)


def flipped(faces, which):
    return np.where(which[:, None], faces[:, ::-1], faces)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.1, 0.5, 1]))
def test_order_welding_and_winding_leave_no_trace(seed, share):
    random = np.random.default_rng(seed)
    vertices, faces = BLOCK
    faces = flipped(
        np.roll(random.permutation(faces), seed, axis=1), random.random(len(faces)) < share
    )
    surface = repair(vertices[faces].reshape(-1, 3), np.arange(faces.size).reshape(-1, 3))
    np.testing.assert_array_equal(surface.triangles, repair(*BLOCK).triangles)
    assert mesh_of(surface).is_volume


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_bodies_point_outwards_and_cavities_inwards(shape, share):
    (vertices, faces), volume = SHAPES[shape]
    surface = repair(vertices, flipped(faces, np.random.default_rng(0).random(len(faces)) < share))
    assert mesh_of(surface).volume * 1e9 == pytest.approx(volume)


def test_a_missing_face_is_put_back_whichever_it_is():
    vertices, faces = BLOCK
    clean = repair(vertices, faces)
    for missing in range(0, len(faces), 3):
        surface = repair(vertices, np.delete(faces, missing, axis=0))
        np.testing.assert_array_equal(surface.triangles, clean.triangles)
        assert surface.notes == ("small holes filled: 1",)


@given(st.integers(0, 10**6))
def test_scattered_holes_are_closed(seed):
    ball = trimesh.creation.icosphere(3, 0.01)
    kept = np.random.default_rng(seed).random(len(ball.faces)) > 0.03
    joins = trimesh.graph.face_adjacency(ball.faces[kept])
    assume(not trimesh.graph.connected_component_labels(joins, kept.sum()).any())  # one piece
    surface = repair(ball.vertices, ball.faces[kept])
    assert mesh_of(surface).is_volume
    assert mesh_of(surface).volume == pytest.approx(ball.volume, rel=2e-3)


@pytest.mark.xfail(strict=True, reason="A hole is judged against the smallest patch on its rim.")
def test_holes_that_cut_a_face_off_are_closed():
    """The case that the test above leaves out."""
    ball = trimesh.creation.icosphere(3, 0.01)
    neighbours = ball.face_adjacency[(ball.face_adjacency == 0).any(axis=1)].max(axis=1)
    assert mesh_of(repair(ball.vertices, np.delete(ball.faces, neighbours, axis=0))).is_volume


def test_seams_repeats_and_empty_faces_are_mended():
    vertices, faces = BLOCK
    loose = vertices[faces].reshape(-1, 3) + np.random.default_rng(0).uniform(
        -1e-6, 1e-6, (faces.size, 3)
    )
    soup = np.arange(faces.size).reshape(-1, 3)
    for mesh in (
        (loose, soup),
        (vertices, np.vstack([faces, faces[:, ::-1], faces[:5], [[0, 0, 1]]])),
    ):
        surface = repair(*mesh)
        assert len(surface.faces) == len(faces)
        assert mesh_of(surface).is_volume


def test_the_rim_of_a_cracked_bore_gets_no_lid():
    vertices, faces = arrays(box(40, 40, 0, 5) - rod(4, -1, 6))
    bore = (np.abs(vertices[faces][..., :2]) < 3e-3).all(axis=(1, 2))
    surface = repair(
        *joined((vertices, faces[~bore]), (vertices + np.array([7e-5, 0, 0]), faces[bore]))
    )
    assert len(surface.faces) == len(faces)


def test_a_lid_never_shuts_the_plug_in(tmp_path):
    vertices, faces = arrays(box(40, 40, 0, 5) - rod(4, -1, 6))
    bore = (np.abs(vertices[faces][..., :2]) < 3e-3).all(axis=(1, 2))
    assembly = loaded(tmp_path, rod(3.2, 0, 40), (vertices, faces[~bore]))
    assert (assembly.obstruction, assembly.repairs["socket"][-1]) == (0, "open edges left: 48")


def test_a_hole_is_filled_aloud(tmp_path, caplog):
    assert loaded(tmp_path, rod(8, 5, 50), (BLOCK[0], BLOCK[1][1:])).socket.is_volume
    assert "socket.obj has holes" in caplog.text


@pytest.mark.parametrize("share", [0, 1])
def test_faces_meshed_apart_still_make_a_solid(tmp_path, caplog, share):
    """As from a CAD tool that meshes each face alone, so that the seams share no vertices."""
    coarse, fine = (arrays(solid) for solid in (box(12, 8, 5, 50), box(12, 8, 5, 50).refine(3)))
    sides = [np.ptp(vertices[faces][..., 1], axis=1) == 0 for vertices, faces in (coarse, fine)]
    vertices, faces = joined((coarse[0], coarse[1][sides[0]]), (fine[0], fine[1][~sides[1]]))
    assembly = loaded(
        tmp_path,
        (vertices, faces[:, ::-1] if share else faces),
        box(30, 30, 0, 20) - box(13, 9, 5, 21),
    )
    assert assembly.mass == pytest.approx(1200 * 12 * 8 * 45e-9, rel=1e-3)
    assert not caplog.text
