import pytest

from tenonlab.base.errors import FileError
from tenonlab.base.outputs import holds, is_foreign, picture_of_size, refuse_foreign
from tenonlab.base.pictures import SUFFIXES, new_figure, save_figure


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_picture_is_known_by_its_maker_and_its_size(tmp_path, suffix):
    path = tmp_path / f"plot{suffix}"
    save_figure(new_figure(1.3, 0.55), path)
    assert not is_foreign(path, picture_of_size(1.3, 0.55))
    assert not is_foreign(path, picture_of_size(None, 0.55))
    assert is_foreign(path, picture_of_size(1.3, 0.6))
    assert is_foreign(path, picture_of_size(1.2, 0.55))
    path.write_text("a user's")
    assert is_foreign(path, picture_of_size(1.3, 0.55))


def test_a_users_plot_of_the_same_size_is_foreign(tmp_path):
    new_figure(1.3, 0.55).savefig(tmp_path / "plot.png")
    assert is_foreign(tmp_path / "plot.png", picture_of_size(1.3, 0.55))


def test_only_nothing_or_our_own_may_be_replaced(tmp_path):
    for name, text in (("empty", ""), ("ours", "ours"), ("theirs", "theirs")):
        (tmp_path / name).write_text(text)
    (tmp_path / "link").symlink_to("absent")
    for name in ("absent", "empty", "ours"):
        refuse_foreign(tmp_path / name, holds(b"ours"), "--out")
    for name in ("theirs", "link", "."):
        with pytest.raises(FileError, match="another --out"):
            refuse_foreign(tmp_path / name, holds(b"ours"), "--out")
