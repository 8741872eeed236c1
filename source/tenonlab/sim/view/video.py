"""Pictures into an MP4 or a GIF, through the FFmpeg that the `view` extra brings."""

import os
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from tenonlab.base.errors import ConfigError, FileError, RunError, TenonError
from tenonlab.base.files import atomic_path
from tenonlab.base.names import import_extra

_FORMATS = {
    ".mp4": "-f mp4 -c:v libx264 -preset veryfast -crf 20 -pix_fmt yuv420p -movflags +faststart",
    # One palette and no dithering: what stands still then costs nothing.
    ".gif": "-f gif -vf split[a][b];[a]palettegen=128[p];[b][p]paletteuse=dither=none:diff_mode=rectangle",
}


class VideoFile:
    """What would keep it from being written is refused when it is named, before there are pictures to lose."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in _FORMATS or path.is_dir():
            raise ConfigError(
                f"cannot write a video to '{path}'. Name a file that ends in {' or '.join(_FORMATS)}."
            )
        self.path, finder = path.absolute(), import_extra("imageio_ffmpeg", "view")
        try:
            self._ffmpeg = finder.get_ffmpeg_exe()
        except RuntimeError:
            raise TenonError(
                "A video needs FFmpeg, and none was found. Install it, so that it is on PATH."
            ) from None
        try:
            tempfile.TemporaryFile(
                dir=next(folder for folder in self.path.parents if folder.exists())
            ).close()
        except OSError as error:
            raise FileError(
                f"Cannot write {path}: {error.strerror}. Name another place for the video."
            ) from None

    def write(self, pictures: Iterable[np.ndarray], size: tuple[int, int], rate: float) -> None:
        source = f"-v error -f rawvideo -pix_fmt rgb24 -s {size[0]}x{size[1]} -r {rate:.6f} -i -"
        command = [self._ffmpeg, *source.split(), *_FORMATS[self.path.suffix.lower()].split()]
        with atomic_path(self.path) as partial, tempfile.TemporaryFile() as complaints:
            # An encoder that gives up closes the pipe, and says why in its complaints.
            encoder = subprocess.Popen(
                [*command, f"file:{partial}"], stdin=subprocess.PIPE, stderr=complaints
            )
            with suppress(BrokenPipeError if os.name == "posix" else OSError), encoder:
                assert encoder.stdin is not None
                for picture in pictures:
                    encoder.stdin.write(picture.tobytes())
            if encoder.wait():
                complaints.seek(0)
                raise RunError(
                    f"FFmpeg could not write {self.path}: {complaints.read().decode(errors='replace')}"
                )
