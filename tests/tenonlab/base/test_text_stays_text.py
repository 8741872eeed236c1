from tenonlab.base.pictures import new_figure, save_figure
from tenonlab.base.progress import progress_bar

NAME = r"cost$\nonsense_^$[/red]"


def test_a_name_is_no_formula_in_a_plot_and_a_log_axis_keeps_its_own(tmp_path):
    figure = new_figure(4, 3)
    figure.suptitle(NAME)
    axes = figure.subplots()
    axes.bar([NAME], [1000], label=NAME)
    axes.set(yscale="log", ylabel=NAME, ylim=(1, 1e4))
    axes.legend()
    save_figure(figure, tmp_path / "plot.svg")
    assert (tmp_path / "plot.svg").read_text().count(NAME) == 4
    assert all(label.get_parse_math() for label in axes.get_yticklabels())


def test_a_name_is_no_markup_in_a_progress_bar(monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    with progress_bar(NAME, 1) as advance:
        advance(1)
    assert NAME in capsys.readouterr().err
