import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from part_files import arrays, box, gear, gear_and_base, keyed_pin_and_block, prism, rod
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.parts import symmetry
from tenonlab_tasks.assembly.parts.catalogue import Source, find
from tenonlab_tasks.assembly.parts.symmetry import CONTINUOUS, cached_symmetry, find_symmetry


def block():
    return box(44, 36, 0, 20, at=(3, 1))  # Its own centre is no axis.


def mesh(solid):
    return trimesh.Trimesh(*arrays(solid), process=False)


def found(plug, socket):
    """The order, and the centre in millimetres."""
    result = find_symmetry(plug, socket)
    return result.order, np.array(result.centre) * 1e3


def pins(count, diameter, top):
    pin = rod(diameter, 5, top, at=(8, 0))
    return sum((pin.rotate((0, 0, 360 * i / count)) for i in range(1, count)), pin)


def polygon_peg(sides):
    return prism(sides, 20, 5, 50), block() - prism(sides, 20.2, 5, 21)


def spline(teeth):
    return gear(teeth, 5, 50), box(70, 70, 0, 20) - gear(teeth, 5, 21).scale((1.01, 1.01, 1))


def known_pairs():
    keyed_pin, keyed_block = keyed_pin_and_block()
    round_hole = block() - rod(10.8, 5, 21)
    flat = box(10, 20, 0, 60, at=(8.5, 0))
    pairs = {
        **{f"{sides} sides": (*polygon_peg(sides), sides) for sides in (3, 4, 5, 6, 7, 8)},
        **{f"gear of {teeth}": (*gear_and_base(teeth), teeth) for teeth in (17, 40)},
        "spline": (*spline(23), 23),
        "rectangle": (box(12, 8, 5, 50), block() - box(12.8, 8.8, 5, 21), 2),
        "nearly square": (box(10.2, 10, 5, 50), block() - box(10.3, 10.1, 5, 21), 2),
        "tiny rectangle": (box(2, 1, 5, 50), block() - box(2.1, 1.1, 5, 21), 2),
        "key": (keyed_pin, keyed_block, 1),
        "cut corner": (
            box(10, 10, 5, 50) - prism(4, 3, 0, 60).translate((5, 5, 0)),
            block() - (box(10.2, 10.2, 5, 21) - prism(4, 3, 0, 60).translate((5.1, 5.1, 0))),
            1,
        ),
        "low key": (*keyed_pin_and_block(key_top=5.2), 1),
        "two keys": (
            keyed_pin + keyed_pin.rotate((0, 0, 180)),
            keyed_block ^ keyed_block.rotate((0, 0, 180)),
            2,
        ),
        "key, and two keyways": (keyed_pin, keyed_block ^ keyed_block.rotate((0, 0, 180)), 2),
        "key, and a wider slot opposite": (
            keyed_pin,
            keyed_block - box(5, 6, 5, 21, at=(-5, 0)),
            1,
        ),
        "flat in a flatted hole": (
            rod(10, 5, 50) - flat,
            block() - (rod(10.4, 5, 21) - flat.translate((0.2, 0, 0))),
            1,
        ),
        "spline with a master tooth": (
            spline(23)[0] - box(6, 2.4, 0, 60, at=(13.2, 0)),
            spline(23)[1] + box(6, 2.2, 0, 20, at=(13.4, 0)),
            1,
        ),
        "three pins under a lopsided body": (
            pins(3, 4, 25) + box(30, 24, 22, 40, at=(3, 1)),
            block() - pins(3, 4.4, 21),
            3,
        ),
        "two pins in six holes": (
            pins(2, 4, 25) + box(22, 8, 22, 40),
            block() - pins(6, 4.4, 21),
            6,
        ),
        "square in a hexagon": (prism(4, 18, 5, 50), block() - prism(6, 19.2, 5, 21), 12),
        "round": (rod(10, 5, 50), round_hole, CONTINUOUS),
        "hexagon head": (rod(10, 5, 30) + prism(6, 18, 20, 30), round_hole, CONTINUOUS),
        "hexagon head, let in": (
            rod(10, 5, 30) + prism(6, 18, 17, 30),
            round_hole - prism(6, 18.6, 17, 21),
            6,
        ),
        "lever": (rod(10, 5, 40) + box(40, 6, 30, 40, at=(15, 0)), round_hole, CONTINUOUS),
        "lever between stops": (
            rod(10, 5, 40) + box(25, 6, 22, 40, at=(10, 0)),
            round_hole + box(4, 4, 19, 25, at=(18, 6)),
            1,
        ),
        "flat in a round hole": (rod(10, 5, 50) - flat, round_hole, CONTINUOUS),
        "flat in a slit hole": (
            rod(10, 5, 50) - flat,
            round_hole - box(2, 30, 8, 21, at=(0, 15)),
            CONTINUOUS,
        ),
        "round in a keyway": (rod(10, 5, 50), keyed_block, CONTINUOUS),
        "round in a square": (rod(10, 5, 50), block() - box(10.2, 10.2, 5, 21), CONTINUOUS),
        "gear with no neighbour": (
            gear(30, 5, 15) - rod(8.8, 0, 20),
            block().scale((1, 1, 0.25)) + rod(8, 4, 20),
            CONTINUOUS,
        ),
        "coarse and tight": (prism(12, 10, 5, 50), block() - prism(17, 10.1, 5, 21), CONTINUOUS),
        "press fit": (prism(48, 10.1, 5, 50), block() - prism(40, 10, 5, 21), CONTINUOUS),
    }
    return {name: (mesh(a), mesh(b), order) for name, (a, b, order) in pairs.items()}


PAIRS = known_pairs()


def axis_of(name):
    return (20, 0) if name.startswith("gear of") else (0, 0)


@pytest.mark.parametrize("name", PAIRS)
def test_known_pairs(name):
    plug, socket, expected = PAIRS[name]
    order, centre = found(plug, socket)
    assert order == expected
    if order != 1:
        np.testing.assert_allclose(centre, axis_of(name), atol=0.02)


@settings(max_examples=15)
@given(
    name=st.sampled_from(list(PAIRS)),
    degrees=st.floats(0, 360),
    shift=st.tuples(*[st.floats(-200, 200)] * 3),
    is_mirrored=st.booleans(),
)
def test_moving_a_pair_moves_its_axis_and_keeps_its_order(name, degrees, shift, is_mirrored):
    *parts, expected = PAIRS[name]
    motion = trimesh.transformations.rotation_matrix(np.radians(degrees), (0, 0, 1))
    motion[:3, 3] = np.divide(shift, 1000)
    motion[:, 1] *= -1 if is_mirrored else 1
    order, centre = found(*(part.copy().apply_transform(motion) for part in parts))
    assert order == expected
    if order != 1:
        axis = complex(*axis_of(name)) * np.exp(1j * np.radians(degrees)) + complex(*shift[:2])
        np.testing.assert_allclose(centre, (axis.real, axis.imag), atol=0.03)


@pytest.mark.parametrize("name", ["6 sides", "rectangle", "key", "round", "flat in a round hole"])
def test_finer_triangles_with_noise_change_nothing(name):
    *parts, expected = PAIRS[name]
    meshes = [part.subdivide() for part in parts]
    for each in meshes:
        each.vertices += np.random.default_rng(0).uniform(-3e-6, 3e-6, each.vertices.shape)
    assert find_symmetry(*meshes).order == expected


def test_another_hole_of_the_socket_is_not_the_same_seat():
    hole = (rod(5.4, 5, 21) + box(2.4, 2.4, 5, 21, at=(3, 0))).translate((9, 0, 0))
    socket = rod(40, 0, 20)
    for degrees in range(0, 360, 90):
        socket -= hole.rotate((0, 0, degrees))
    plug = (rod(5, 5, 50) + box(2, 2, 5, 50, at=(3, 0))).translate((9, 0, 0))
    assert found(mesh(plug), mesh(socket))[0] == 1


@pytest.mark.parametrize("name", ["key", "flat in a flatted hole", "cut corner"])
def test_a_user_who_overrules_gets_the_middle_of_the_mating_faces(name):
    np.testing.assert_allclose(found(*PAIRS[name][:2])[1], 0, atol=0.05)


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("round_peg", CONTINUOUS),
        ("rectangular_peg", 2),
        ("d_shaft", 1),
        ("two_pin_plug", 2),
        ("ring_on_shaft", CONTINUOUS),
    ],
)
def test_built_in_parts(name, order):
    assembly = load(Source(name))
    assert find_symmetry(assembly.plug, assembly.socket).order == order


@pytest.mark.dataset
@pytest.mark.parametrize(
    ("name", "order"), [("00015", CONTINUOUS), ("00855", CONTINUOUS), ("01036", 6), ("00755", 12)]
)
def test_pairs_of_the_dataset(name, order, assets_dir):
    assembly = load(*find(name, str(assets_dir)))
    assert find_symmetry(assembly.plug, assembly.socket).order == order


def test_it_is_found_once_and_needs_no_cache(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(symmetry, "find_symmetry", lambda *m: calls.append(m) or find_symmetry(*m))
    monkeypatch.setenv("TENONLAB_CACHE", str(tmp_path))
    hexagon = [mesh(part) for part in polygon_peg(6)]
    assert cached_symmetry(*hexagon) == cached_symmetry(*hexagon) == find_symmetry(*hexagon)
    assert len(calls) == 1
    assert cached_symmetry(hexagon[0], mesh(block() - rod(22, 5, 21))).order == CONTINUOUS

    for entry in tmp_path.glob("symmetry/*.json"):
        entry.write_text('{"order": 6')
    assert cached_symmetry(*hexagon).order == 6
    monkeypatch.setenv("TENONLAB_CACHE", str(entry))
    assert cached_symmetry(*hexagon).order == 6
