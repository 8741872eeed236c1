"""STEP files of exact solids, against their dimensions."""

import re
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cad_files import Circle, Prism, Product, assembly, block, pin, pose, rectangle, step
from tenonlab.base.errors import FileError, MissingExtraError
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.parts import formats, sections
from tenonlab_tasks.assembly.parts.catalogue import find
from tenonlab_tasks.assembly.parts.formats import common, part21
from tenonlab_tasks.assembly.parts.formats.common import DamagedError
from tenonlab_tasks.assembly.parts.reading import read_pair

PAIR = step(assembly("pair", pin(), block()))


@pytest.fixture
def read(tmp_path):
    def run(data, deviation=50e-6):
        (tmp_path / "a.STP").write_bytes(data)
        return formats.read(tmp_path / "a.STP", deviation)

    return run


def bounds(polygons):
    """In mm, by each solid's path."""
    found = {}
    for solid in polygons.solids:
        points = polygons.only(solid.start, solid.stop).vertices * 1e3
        path = "/".join(names[0] for names in solid.trail)
        found[path] = pytest.approx([*points.min(axis=0), *points.max(axis=0)], abs=0.05)
    return found


def source_of(folder, data, plug="pin"):
    (folder / "pair.step").write_bytes(data)
    return find(f"{folder}/pair.step:{plug}")[0]


@pytest.mark.parametrize(("unit", "deviation"), [("mm", 50e-6), ("in", 5e-6), ("m", 5e-6)])
def test_the_files_unit_is_used_and_the_deviation_is_kept(read, unit, deviation):
    polygons = read(step(pin(), unit), deviation)
    assert polygons.unit == unit
    assert bounds(polygons) == {"pin": [-5, -5, 5, 5, 5, 45]}
    triangles = polygons.vertices.reshape(-1, 3, 3)
    wall = triangles[np.ptp(triangles[..., 2], axis=1) > 0][..., :2]
    chord_middles = (wall + np.roll(wall, 1, axis=1)) / 2
    assert deviation / 4 < 0.005 - np.linalg.norm(chord_middles, axis=2).min() <= deviation


def test_instances_in_nested_assemblies_of_mixed_units_are_placed(read):
    key = Product("key", [Prism(rectangle(8, 2), 0, 3)], unit="in")
    pair = assembly("pair", (key, pose((10, 0, 0)), "front"), (key, pose((0, 0, 5), 90)))
    polygons = read(step(assembly("top", (pair, pose((0, 100, 0), 90)), pair)))
    assert polygons.unit == "in and mm"
    assert bounds(polygons) == {
        "top/pair@1/key@1": [-1, 106, 0, 1, 114, 3],
        "top/pair@1/key@2": [-4, 99, 5, 4, 101, 8],
        "top/pair@2/key@1": [6, -1, 0, 14, 1, 3],
        "top/pair@2/key@2": [-1, -4, 5, 1, 4, 8],
    }
    assert polygons.solids[0].trail[-1] == ("key@1", "key", "front")


def test_the_bodies_of_one_part_keep_their_names(read, caplog):
    bodies = [Prism(Circle(4), 0, 9, name="Zapfen Ø4; Jo's"), Prism(rectangle(8, 2), -3, 0)]
    part = Product("part", bodies, unit="in")
    assert bounds(read(step(assembly("top", (part, pose((7, 0, 0), 90)))))) == {
        "top/part/Zapfen Ø4; Jo's": [5, -2, 0, 9, 2, 9],
        "top/part/solid": [6, -4, -3, 8, 4, 0],
    }
    assert not caplog.text


@pytest.mark.parametrize(
    ("bore", "deviation"), [(12.4, 50e-6), (10.4, 10e-6), (10.04, 1e-6), (9.6, 10e-6)]
)
def test_the_tessellation_follows_the_clearance(tmp_path, bore, deviation):
    # Turned, so that the plug's corners do not face the bore's.
    data = step(assembly("pair", (pin(), pose(degrees=7)), block(bore=bore)))
    loaded = load(source_of(tmp_path, data))
    assert loaded.provenance.deviation == deviation
    gap = sections.clearance(loaded.plug, loaded.socket).distance
    assert gap == pytest.approx((bore - 10) / 2e3, rel=0.05)
    assert loaded.repairs == {"plug": (), "socket": ()}


def test_the_clearance_is_taken_across_the_axis(tmp_path):
    lying = np.array([[1, 0, 0, 0], [0, 0, -1, 0], [0, 1, 0, 0], [0, 0, 0, 1]])
    source = source_of(tmp_path, step(assembly("pair", (pin(), lying), (block(), lying))))
    assert read_pair(source, "m", "-y").provenance.deviation == 20e-6


def test_a_tessellation_over_the_limit_gives_way_to_a_coarser_aloud(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(common, "MAX_FACES", 300)
    assert read_pair(source_of(tmp_path, PAIR), "m").provenance.deviation == 50e-6
    assert "needs triangles within 0.02 mm" in caplog.text


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "").encode(),
        lambda text: "\n".join(re.findall(".{1,7}", text.replace("\n", ""))).encode(),
        lambda text: text.replace(";\n", "; /* it's; #3 */\n").encode() + b"\x1a",
        lambda text: text.replace("FILE_NAME(''", r"FILE_NAME('C:\Jo's; ü'").encode("cp1252"),
    ],
)
def test_however_it_was_saved(read, resave):
    plain = read(PAIR)
    resaved = read(resave(PAIR.decode()))
    assert resaved.solids == plain.solids
    assert np.array_equal(resaved.vertices, plain.vertices)


@pytest.mark.parametrize(
    ("written", "name"),
    [
        (r"'Geh\X\E4use'", "Gehäuse"),
        (r"'Geh\S\duse'", "Gehäuse"),
        (r"'\X2\8EF853D7\X0\ \X4\0001F529\X0\'", "軸受 🔩"),
        (r"'a\\b''s'", r"a\b's"),
        ("$", ""),
    ],
)
def test_escapes_in_names(written, name):
    assert part21.decode(written) == name


@given(st.lists(st.text("a',;()#/* ", max_size=6), min_size=1, max_size=3))
def test_no_name_confuses_the_parser(names):
    written = ["'" + name.replace("'", "''") + "'" for name in names]
    text = part21.StepText(f"ISO-10303-21;DATA;#1=A({','.join(written)},(#1));END-ISO-10303-21;")
    assert list(map(part21.decode, text.arguments("#1")[:-1])) == names


@given(st.integers(0, len(PAIR) - 3))
def test_a_file_that_is_cut_short_is_refused(length):
    with pytest.raises(DamagedError):
        part21.StepText(PAIR.decode()[:length])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"<html>Sign in</html>", "not a whole STEP file: it does not start with ISO-10303-21"),
        (PAIR[:5000], "ends early"),
        (PAIR.replace(b"#9=", b"#8="), "defines #8 twice"),
        (re.sub(rb"#\d+=CIRCLE.*", b"", PAIR, count=1), r"refers to #\d+, which it does not hold"),
        (re.sub(rb"(\d)\.(\d)", rb"\1,\2", PAIR), "decimal commas"),
        (PAIR.replace(b"LENGTH_UNIT()", b""), "states no unit"),
        (step(assembly("top", Product("pin"), Product("block"))), "holds no solid.*one file"),
        (PAIR.replace(b"CLOSED_SHELL('',(", b"CLOSED_SHELL('',(("), "OpenCASCADE makes no solid"),
        (PAIR + b"ADVANCED_FACE" * 50_000, "over the limit of 50,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_usable_step_is_named_and_nothing_is_printed(read, capfd, data, message):
    with pytest.raises(FileError, match=message):
        read(data)
    assert capfd.readouterr() == ("", "")


def test_a_part_that_the_file_only_names_is_not_left_out_in_silence(read, caplog):
    polygons = read(step(assembly("pair", pin(), block(), Product("cover"))))
    assert list(bounds(polygons)) == ["pair/pin", "pair/block"]
    assert "holds no solid for cover, which is left out" in caplog.text


def test_a_flaw_outside_the_shapes_is_only_warned_of(read, caplog):
    style = b"#9000=STYLED_ITEM('no #1',(#9001),#1);\nENDSEC;\nEND"
    assert read(PAIR.replace(b"ENDSEC;\nEND", style)).solids == read(PAIR).solids
    assert "has a fault (Unresolved Reference" in caplog.text


def test_a_tessellation_is_cached_and_a_damaged_entry_is_made_again(read, tmp_path, monkeypatch):
    monkeypatch.setenv("TENONLAB_CACHE", str(tmp_path / "cache"))
    first = read(PAIR)
    (entry,) = (tmp_path / "cache/step").glob("*-v1")
    entry.write_bytes(entry.read_bytes()[:-8] + bytes(8))
    assert np.array_equal(read(PAIR).vertices, first.vertices)
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("It ran again."))
    assert np.array_equal(read(PAIR).vertices, first.vertices)


def test_without_the_extra_it_says_what_to_install(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "cascadio", None)
    with pytest.raises(MissingExtraError, match="'step' extra"):
        read(PAIR)


@pytest.mark.dataset
@pytest.mark.parametrize("name", ["keyed_pin", "keyed_pin_assembly.step:pin"])
def test_an_export_of_a_cad_program_has_its_clearance(assets_dir, name):
    cases = assets_dir.parent / "cases" / "step"
    if not cases.is_dir():
        pytest.skip("needs cases/step beside TENONLAB_ASSETS")
    loaded = load(*find(f"{cases}/{name}"))
    gap = sections.clearance(loaded.plug, loaded.socket).distance
    assert gap == pytest.approx(0.2e-3, abs=0.01e-3)
