import io
from unittest import mock

from tenonlab_rl.training.curves import draw_curves
from tenonlab_rl.training.reporting import Display


def test_names_are_shown_as_they_are_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")
    with Display("[/]run:smile:", 0, 2) as display:
        display.show(1, 10.0, {"[red]x[/]": 1.0})
    shown = capsys.readouterr().err
    assert "━" in shown and "[/]run:smile:" in shown and "[red]x[/] 1.00" in shown


def test_a_line_that_cannot_be_printed_stops_no_run():
    closed = mock.Mock(io.StringIO(), **{"write.side_effect": BrokenPipeError})
    closed.isatty.return_value = False
    closed.encoding = "utf-8"
    with mock.patch("sys.stderr", closed), Display("run", 0, 2) as display:
        display.show(1, 10.0, {})
    assert closed.write.called


def test_names_are_drawn_as_they_are(tmp_path):
    import matplotlib as mpl

    points = [(1, 1.0, 1.0), (2, 2.0, 1.0)]
    with mpl.rc_context({"svg.fonttype": "none"}):
        draw_curves({"Episode_Metrics/[red]a$b$[/]": points}, r"$\bad$", tmp_path / "curves.svg")
    drawn = (tmp_path / "curves.svg").read_text(encoding="utf-8")
    assert ">[red]a$b$[/]<" in drawn and r">$\bad$: training" in drawn
