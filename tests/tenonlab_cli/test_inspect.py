import sys

import numpy as np
import pytest

from part_files import arrays, binary_stl, box, peg_and_block, rod, save
from tenonlab.base.errors import ConfigError, FileError, MissingExtraError
from tenonlab_cli.inspect import main


def test_the_report_and_the_picture_of_two_files(tmp_path, capsys):
    parts = [arrays(part.rotate((90, 0, 0))) for part in peg_and_block()]
    source = save(tmp_path, *(binary_stl(v * 1000, f[1:, ::-1]) for v, f in parts), ".stl")
    picture = tmp_path / "new" / "cut.png"
    main(
        [
            str(source.plug),
            "--units",
            "mm",
            str(source.socket),
            "--axis",
            "-y",
            "--picture",
            str(picture),
        ]
    )
    report = capsys.readouterr().out
    for fact in (
        "12.0 x 8.0 x 45.0 mm",
        "0.40 mm sideways",
        "15.0 mm to clear",
        "holes filled: 1",
        "outwards: 11",
    ):
        assert fact in report

    from matplotlib.image import imread

    pixels = imread(picture)[..., :3]
    orange = (pixels[..., 0] - pixels[..., 2] > 0.5).mean()
    blue = (pixels[..., 2] - pixels[..., 0] > 0.1).mean()
    assert orange > 0.03
    assert blue > 0.1


def test_the_picture_leaves_a_hole_empty(tmp_path):
    from matplotlib.image import imread

    save(tmp_path, rod(8, 0, 40) - rod(6, -1, 41), box(12, 12, 0, 20) - rod(8.8, -1, 21))
    main([str(tmp_path), "--picture", str(tmp_path / "cut.png")])
    pixels = imread(tmp_path / "cut.png")[:-60, -430:, :3]  # the level cut, without the legend
    redness = pixels[..., 0] - pixels[..., 2]
    rows, columns = np.nonzero(redness > 0.5)
    ring_share = len(rows) / (np.ptp(rows) * np.ptp(columns))
    assert ring_share == pytest.approx(np.pi / 4 * (1 - 0.75**2), abs=0.03)
    assert (pixels[round(rows.mean()), round(columns.mean())] == 1).all()


def test_the_report_needs_no_matplotlib(monkeypatch, capsys, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    main(["round_peg"])
    report = capsys.readouterr().out
    assert "0.40 mm" in report
    assert "'view' extra" in report
    with pytest.raises(MissingExtraError):
        main(["round_peg", "--picture", str(tmp_path / "cut.png")])


def test_one_bad_assembly_does_not_hide_the_others(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    save(tmp_path / "bad", b"", b"")
    save(tmp_path / "good", *peg_and_block())
    with pytest.raises(FileError, match="empty"):
        main(["all", "--assets_dir", str(tmp_path)])
    assert capsys.readouterr().out.startswith("good\n")


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        ([], "missing.*round_peg"),
        (["ID_OR_FOLDER"], "placeholder"),
        (["round_peg", "--picture", "cut.doc"], r"\.png"),
        (["round_peg", "--units", "feet"], "--units"),
        (["round_peg", "--symmetry", "round"], "--symmetry: .*continuous"),
        (["round_peg", "--density", "nan"], "--density"),
    ],
)
def test_mistakes_are_refused(argv, message):
    with pytest.raises(ConfigError, match=message):
        main(argv)


def test_a_clean_stl_has_no_defects_and_its_units_are_asked_for_by_flag(tmp_path, capsys):
    save(tmp_path, *(binary_stl(v * 1000, f) for v, f in map(arrays, peg_and_block())), ".stl")
    with pytest.raises(ConfigError, match="--units mm"):
        main([str(tmp_path)])
    main([str(tmp_path), "--units", "mm"])
    assert "defects  none" in capsys.readouterr().out


@pytest.fixture
def report(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)

    def run(*argv):
        main([str(word) for word in argv])
        return capsys.readouterr().out

    return run


def test_an_interference_is_negative(tmp_path, report):
    save(tmp_path, box(12.1, 8, 5, 50), box(34, 30, 0, 20) - box(12, 8.8, 5, 21))
    assert "gap      -0.050 mm sideways, at the tightest: an INTERFERENCE" in report(tmp_path)


def test_the_symmetry_is_shown_in_the_files_frame_and_can_be_overruled(tmp_path, report):
    save(tmp_path, *(part.rotate((90, 0, 0)).translate((7, 3, -2)) for part in peg_and_block()))
    (tmp_path / "assembly.yaml").write_text("axis: -y\ntolerances: {yaw_degrees: 4}")
    found = report(tmp_path)
    assert "assembly.yaml (units m, axis -y)" in found
    assert "2-fold: the plug fits alike every 180 deg, about x = 7.00, z = -2.00 mm" in found
    assert "2 mm above, 6 mm below, 3 deg of tilt, 4 deg of yaw" in found

    overruled = report(tmp_path, "--symmetry", "continuous", "--density", "8000")
    for fact in ("continuous: ", "as set; found in the meshes: 2-fold", "any yaw\n", "34.6 g"):
        assert fact in overruled
    assert "4-fold" in report(tmp_path, "--symmetry", "4")
    assert "symmetry none: " in report("d_shaft")
