"""Pictures into an MP4 or a GIF, through `imageio_ffmpeg` of the `view` extra."""

import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tenonlab.base.errors import ConfigError, FileError, RunError, TenonError
from tenonlab.base.files import atomic_path
from tenonlab.base.names import import_extra


class _Format(NamedTuple):
    codec: str
    pixel_format: str
    options: list[str]
    """FFmpeg's further options for the output."""
    trailer: bytes = b""
    """What a whole file ends with."""


# One palette for the whole GIF, and no dithering: what stands still then costs nothing.
_GIF_FILTER = "split[a][b];[a]palettegen=128[p];[b][p]paletteuse=dither=none:diff_mode=rectangle"
_MP4_OPTIONS = ["-preset", "veryfast", "-crf", "20", "-movflags", "+faststart"]
_FORMATS = {
    ".mp4": _Format("libx264", "yuv420p", ["-f", "mp4", *_MP4_OPTIONS]),
    ".gif": _Format("gif", "pal8", ["-f", "gif", "-vf", _GIF_FILTER], trailer=b"\0;"),
}


class VideoFile:
    """A video that is yet to be written.

    What would keep it from being written is refused here, before there are pictures to lose.

    Args:
        path: A file that ends in `.mp4` or `.gif`. Its folder need not exist.
    """

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in _FORMATS or path.is_dir():
            suffixes = " or ".join(_FORMATS)
            raise ConfigError(
                f"cannot write a video to '{path}'. Name a file that ends in {suffixes}."
            )
        self.path = path.absolute()  # FFmpeg would take the `a:` of `a:b.mp4` for a protocol.
        self._format = _FORMATS[path.suffix.lower()]
        self._ffmpeg = import_extra("imageio_ffmpeg", "view")
        try:
            self._ffmpeg.get_ffmpeg_exe()
        except RuntimeError:
            raise TenonError(
                "A video needs FFmpeg, and none was found. Install it, so that it is on PATH."
            ) from None
        _check_writable(path)

    def write(self, pictures: Iterable[np.ndarray], size: tuple[int, int], rate: float) -> None:
        """Encode the pictures. An older file of the same name is replaced only by a whole video.

        Args:
            pictures: RGB bytes, each of shape (height, width, 3).
            size: Their width and height, in pixels. An MP4 needs both to be even.
            rate: Pictures a second.
        """
        with atomic_path(self.path) as partial:
            count = self._encode(pictures, size, rate, partial)
            # `write_frames` ignores FFmpeg's exit status, so a late failure shows only in the file.
            if not self._is_whole(partial, count):
                raise self._failure()

    def _encode(
        self, pictures: Iterable[np.ndarray], size: tuple[int, int], rate: float, path: Path
    ) -> int:
        """Returns the number of pictures that FFmpeg was given."""
        encoder = self._ffmpeg.write_frames(
            str(path),
            size,
            fps=rate,
            codec=self._format.codec,
            pix_fmt_out=self._format.pixel_format,
            output_params=self._format.options,
            quality=None,  # The options set it.
            macro_block_size=1,  # Or the pictures would be stretched to a multiple of 16.
            ffmpeg_log_level="error",
        )
        count = 0
        with closing(encoder):
            encoder.send(None)  # Starts FFmpeg.
            for picture in pictures:
                try:
                    encoder.send(picture.tobytes())
                except OSError:  # FFmpeg has given up, and closed the pipe.
                    raise self._failure() from None
                count += 1
        return count

    def _is_whole(self, path: Path, count: int) -> bool:
        try:
            played, _seconds = self._ffmpeg.count_frames_and_secs(str(path))
        except RuntimeError:
            return False
        # A GIF that a full disk cut off within its last picture still plays.
        return played == count and path.read_bytes().endswith(self._format.trailer)

    def _failure(self) -> RunError:
        return RunError(f"FFmpeg could not write {self.path}. Its own message, above, says why.")


def _check_writable(path: Path) -> None:
    try:
        nearest_folder = next(folder for folder in path.absolute().parents if folder.exists())
        tempfile.TemporaryFile(dir=nearest_folder).close()
    except OSError as error:
        raise FileError(
            f"Cannot write {path}: {error.strerror}. Name another place for the video."
        ) from None
