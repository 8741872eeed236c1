import sys

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image

from tenonlab.base.errors import RunError
from tenonlab.sim.view.video import VideoFile

SIZE = (50, 22)  # No multiple of 16.
COLORS = [(200, 30, 30), (30, 200, 30), (30, 30, 200)]
PICTURES = [np.full((22, 50, 3), color, np.uint8) for color in COLORS]


@pytest.mark.parametrize("suffix", [".mp4", ".gif"])
@pytest.mark.parametrize("name", ["plain", "-y größe 100%", "clip%03d", "pipe:1 {a}*"])
def test_a_video_keeps_its_name_size_and_colours(tmp_path, monkeypatch, capfd, name, suffix):
    if sys.platform == "win32" and ":" in name:
        pytest.skip("no such file name here")
    monkeypatch.chdir(tmp_path)
    path = tmp_path / (name + suffix)
    VideoFile(path.relative_to(tmp_path)).write(PICTURES, SIZE, 25)
    assert list(tmp_path.iterdir()) == [path] and capfd.readouterr() == ("", "")

    about, *frames = imageio_ffmpeg.read_frames(path.rename(tmp_path / f"read{suffix}"))
    assert (about["size"], about["fps"]) == (SIZE, 25)
    pictures = [np.frombuffer(frame, np.uint8).reshape(22, 50, 3).astype(int) for frame in frames]
    np.testing.assert_allclose(pictures, PICTURES, atol=10 if suffix == ".mp4" else 0)


@pytest.mark.parametrize("rate", [0.5, 1 / 0.035, 30])
@pytest.mark.parametrize("count", [1, 40])
def test_a_still_gif_is_written_at_any_rate(tmp_path, rate, count):
    VideoFile(tmp_path / "out.gif").write(PICTURES[:1] * count, SIZE, rate)
    with Image.open(tmp_path / "out.gif") as gif:
        assert gif.n_frames == count


@pytest.mark.parametrize("count", [1, 500], ids=["after the last picture", "before it"])
def test_a_failure_of_ffmpeg_is_told_and_leaves_the_old_file(tmp_path, capfd, count):
    path = tmp_path / "out.mp4"
    path.write_text("old")
    with pytest.raises(RunError, match="FFmpeg could not write"):
        VideoFile(path).write([np.zeros((15, 15, 3), np.uint8)] * count, (15, 15), 10)
    assert "not divisible by 2" in capfd.readouterr().err
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize("name", ["out.mp4", "out.gif"])
def test_a_video_that_a_full_disk_cuts_short_leaves_the_old_file(tmp_path, name):
    resource = pytest.importorskip("resource")
    video = VideoFile(tmp_path / name)
    video.write(PICTURES, SIZE, 10)
    whole = video.path.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) - 3, limits[1]))
    try:
        with pytest.raises(RunError, match="FFmpeg could not write"):
            video.write(PICTURES, SIZE, 10)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert video.path.read_bytes() == whole


def test_an_error_in_drawing_is_not_blamed_on_ffmpeg(tmp_path):
    def pictures():
        yield PICTURES[0]
        raise OSError("the renderer's own")

    with pytest.raises(OSError, match="the renderer's own"):
        VideoFile(tmp_path / "out.mp4").write(pictures(), SIZE, 10)
    assert not list(tmp_path.iterdir())
