from dataclasses import dataclass

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from part_files import arrays, box, loaded, peg_and_block, rod, save
from tenonlab.base.errors import ConfigError
from tenonlab_tasks.assembly.cell.assembly import load, load_once
from tenonlab_tasks.assembly.cell.gripper import FRANKA_HAND
from tenonlab_tasks.assembly.cell.mate import Mate, StraightMate, WorkingFrame
from tenonlab_tasks.assembly.parts import fit
from tenonlab_tasks.assembly.parts.catalogue import Source

TURNS = {
    "+z": (0, 0, 0),
    "-z": (180, 0, 0),
    "+y": (-90, 0, 0),
    "-y": (90, 0, 0),
    "+x": (0, 90, 0),
    "-x": (0, -90, 0),
}


@dataclass(frozen=True)
class TurnThenPull(Mate):
    """A mate of the tests' own: the plug turns about the files' axis, and is then pulled out."""

    degrees: float = 90.0

    def working_frame(self, plug, socket):
        frame = super().working_frame(plug, socket)
        return WorkingFrame(frame.rotation, frame.shift * (0, 0, 1))

    def measure(self, plug, socket):
        turn = Rotation.from_euler("z", self.degrees, degrees=True).as_matrix()
        return fit.along_z(plug @ turn.T, socket)

    def check(self, name, plug, socket, measured):
        if measured.obstruction:
            raise ConfigError(f"{name}: a turn of {self.degrees:g} degrees does not free the plug.")


def key_in_lock():
    """A shaft with one lug along +x, under a lid whose slot runs along +y."""
    key = rod(8, 0, 45) + box(12, 6, 0, 4, (6, 0))
    lock = box(40, 40, -5, 15) - rod(28, 0, 6) - rod(8.8, 0, 16) - box(7, 13, 0, 16, (0, 6.5))
    return key, lock


@pytest.mark.parametrize("axis", TURNS)
def test_units_axis_and_a_far_origin_change_only_the_frame(tmp_path, axis):
    clean = loaded(tmp_path / "clean", *peg_and_block())
    moved = [
        arrays(part.rotate(TURNS[axis]).translate((2500, -70000, 900))) for part in peg_and_block()
    ]
    assembly = loaded(
        tmp_path, *((vertices * 1000, faces) for vertices, faces in moved), units="mm", axis=axis
    )
    assert assembly.digest == clean.digest
    assert not assembly.origin.any()
    in_file = trimesh.transform_points(assembly.socket.vertices, assembly.file_from_working)
    assert sorted(in_file.round(7).tolist()) == sorted(moved[1][0].tolist())


@pytest.mark.parametrize("axis", list(TURNS)[1:])
@pytest.mark.parametrize("scale", [0.25, 1])
def test_a_wrong_axis_names_the_right_one(tmp_path, axis, scale):
    with pytest.raises(ConfigError) as error:
        loaded(tmp_path, *(part.scale([scale] * 3).rotate(TURNS[axis]) for part in peg_and_block()))
    assert str(error.value).endswith(f"Set task.axis={axis}.")


@pytest.mark.parametrize("shift", [(0, 0, 16), (100, 0, 0), (8, 8, -10)])
def test_parts_that_are_not_assembled_are_refused(tmp_path, shift):
    plug, socket = peg_and_block()
    with pytest.raises(ConfigError, match="assembled pose"):
        loaded(tmp_path, plug.translate(shift), socket)


def test_a_tight_plug_loads_with_a_warning(tmp_path, caplog):
    assembly = loaded(tmp_path, box(13.8, 8, 5, 50), peg_and_block()[1])
    assert assembly.obstruction == pytest.approx(0.5e-3, abs=0.1e-3)
    assert "may jam" in caplog.text


@pytest.mark.parametrize("axis", ["x", "X", "+X", " +x "])
def test_spellings_of_an_axis_are_one_mate(axis):
    assert StraightMate(axis) == StraightMate("+x")


def test_an_axis_is_short_for_a_straight_mate(tmp_path):
    source = save(tmp_path, *(part.rotate(TURNS["-y"]) for part in peg_and_block()))
    by_axis = load(source, "m", "-y")
    by_mate = load(source, mate=StraightMate("-y"))
    assert (by_axis.mate, by_axis.digest) == (by_mate.mate, by_mate.digest)


@pytest.mark.parametrize("axis", ["+z", "-y"])
def test_an_axis_beside_a_mate_is_refused(axis):
    with pytest.raises(ConfigError, match=r"Both axis.*mate"):
        load(Source("round_peg"), axis=axis, mate=StraightMate("+x"))


@pytest.mark.parametrize("axis", ["+z", "-y"])
def test_another_mate_gives_the_frame_and_the_fit(tmp_path, axis):
    source = save(tmp_path, *(part.rotate(TURNS[axis]) for part in key_in_lock()))
    with pytest.raises(ConfigError, match="type=bayonet"):
        load(source, axis=axis)
    assembly = load(source, mate=TurnThenPull(axis))
    assert assembly.mate == TurnThenPull(axis)
    assert (assembly.obstruction, assembly.disassembly_distance) == pytest.approx((0, 0.015))
    # On the shaft's axis, where the default frame would be at the centre of the bounds.
    np.testing.assert_allclose(assembly.plug.bounds[:, 0], [-0.004, 0.012])


def test_another_mate_gives_the_refusal(tmp_path):
    with pytest.raises(ConfigError, match="a turn of -90 degrees does not free"):
        loaded(tmp_path, *key_in_lock(), mate=TurnThenPull(degrees=-90))


def test_built_in_parts_keep_a_mates_kind_and_ignore_its_axis():
    assembly = load(Source("round_peg"), mate=TurnThenPull("+x", degrees=45))
    assert assembly.mate == TurnThenPull("+z", degrees=45)


def test_the_cache_tells_mates_apart(tmp_path):
    source = save(tmp_path, *key_in_lock())
    first = load_once(source, "m", TurnThenPull(), FRANKA_HAND)
    assert load_once(source, "m", TurnThenPull(), FRANKA_HAND) is first
    for other in (TurnThenPull(degrees=-90), StraightMate()):
        with pytest.raises(ConfigError):
            load_once(source, "m", other, FRANKA_HAND)


@pytest.mark.parametrize(
    ("axis", "cure", "other_way"),
    [("+z", "exchange them.", "-z"), ("+y", "exchange them, and set task.axis=+y.", "-y")],
)
def test_swapped_files_are_named_and_both_cures_work(tmp_path, axis, cure, other_way):
    peg, block = (part.rotate(TURNS[axis]) for part in peg_and_block())
    with pytest.raises(ConfigError, match="look swapped") as error:
        loaded(tmp_path, block, peg)
    assert cure in str(error.value)
    assert str(error.value).endswith(f"set task.axis={other_way}.")
    assert loaded(tmp_path, peg, block, axis=axis).obstruction == 0
    assert loaded(tmp_path, block, peg, axis=other_way).obstruction == 0


def test_a_swap_is_mentioned_though_the_true_plug_is_the_wider_part(tmp_path):
    with pytest.raises(ConfigError, match="unless the two files are swapped"):
        loaded(tmp_path, rod(8, 0, 30), rod(20, 20, 40) - rod(8.8, 19, 30))
