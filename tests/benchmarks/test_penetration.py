"""The audit of penetration, against overlaps that can be worked out by hand."""

import h5py
import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from benchmarks.mesh_crossing import come_apart
from benchmarks.penetration import TOLERANCE, Audit, _matrices, _part, main
from contact_rig import MM, peg, slab, tube


def poses(*positions, turn=(0, 0, 0)):
    quat = Rotation.from_euler("xyz", turn, degrees=True).as_quat()[[3, 0, 1, 2]]
    return np.array([[*np.multiply(position, MM), *quat] for position in positions])


def test_a_peg_in_a_hole():
    audit = Audit(peg(), tube())
    path = poses([0, 0, -5], [0.3, 0, -5], [0.9, 0, -5], [3, 0, 0.2], [3, 0, -0.25], [50, 0, -5])
    np.testing.assert_allclose(
        audit.depths(path) / MM, [0, 0, 0.5, 0, 0.25, 0], atol=2 * TOLERANCE / MM
    )
    assert audit.deepest(path) == pytest.approx(0.5 * MM, abs=2 * TOLERANCE)
    assert audit.within(path, 0.3 * MM).tolist() == [False, True, True, True, True, False]


@pytest.mark.parametrize("pin_is_the_plug", [True, False])
def test_a_pin_in_the_middle_of_a_face_is_found_whichever_part_it_is(pin_is_the_plug):
    pin, plate = slab(0.2, 0.2, 5), slab(40, 40, 5)
    audit, side = (Audit(pin, plate), 1) if pin_is_the_plug else (Audit(plate, pin), -1)
    assert audit.depths(poses([side * 9, side * 2, 4.3]))[0] == pytest.approx(
        0.7 * MM, abs=TOLERANCE
    )


def test_edges_that_cross_far_from_any_vertex():
    bar = slab(30, 4, 4).apply_translation([0, 0, 2 * MM])
    on_edge = bar.copy().apply_transform(
        trimesh.transformations.rotation_matrix(np.pi / 4, [1, 0, 0])
    )
    depth = Audit(bar, on_edge).depths(poses([1.3, 2.7, 4 * 2**0.5 - 0.5], turn=(45, 0, 90)))[0]
    assert depth == pytest.approx(0.5 * MM / 2**0.5, abs=TOLERANCE)


@pytest.mark.parametrize("height", [-5.0, 0.0])
def test_the_shortcut_rules_out_most_shallow_poses_and_no_deep_one(height):
    rng = np.random.default_rng(0)
    positions = rng.uniform([-0.4, -0.4, height - 0.1], [0.4, 0.4, height + 0.1], (150, 3))
    turns = rng.uniform(-2, 2, (150, 3))
    path = np.vstack([poses(at, turn=turn) for at, turn in zip(positions, turns, strict=True)])
    audit = Audit(peg(), tube(), tolerance=2e-6)
    depths = audit.depths(path)
    apart = come_apart(_part(peg()), _part(tube()), _matrices(path)[:, 0], 0.04 * MM)
    assert depths[apart].max() <= 0.04 * MM < depths.max()
    assert apart[(depths > 0) & (depths < 0.01 * MM)].mean() > 0.5
    assert audit.deepest(path) == pytest.approx(depths.max(), abs=2e-6)


def test_a_part_that_lies_wholly_inside_the_other_is_not_taken_for_free():
    audit = Audit(slab(1, 1, 1), slab(40, 40, 10))
    assert audit.deepest(poses([0, 0, -2])) == pytest.approx(3 * MM, abs=TOLERANCE)


def test_the_command_audits_an_evaluation_log(tmp_path, capsys):
    with h5py.File(tmp_path / "log.h5", "w") as log:
        log["held_asset_path"] = np.float32(
            [poses([0, 0, 5], [0, 0, -5]), poses([3, 0, 5], [3, 0, -0.4])]
        )
    peg().export(tmp_path / "plug.obj")
    tube().export(tmp_path / "socket.obj")
    main([str(tmp_path / name) for name in ("log.h5", "plug.obj", "socket.obj")])
    assert "| 2 | 4 | 0.400 | 1 | 0.200 |" in capsys.readouterr().out
