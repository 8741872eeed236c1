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
