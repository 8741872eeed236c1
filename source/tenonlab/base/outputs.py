"""Telling the files that Tenon Lab wrote from a user's, so that only ours are replaced.

A file is known by its content, so it stays ours when it is copied or an earlier release wrote it.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path

from tenonlab.base.errors import FileError
from tenonlab.base.pictures import PICTURE_DPI

Recogniser = Callable[[Path], bool]
"""Whether Tenon Lab wrote this file. It may raise for one that it cannot read."""

_POINTS_PER_INCH = 72


def is_foreign(path: Path, is_ours: Recogniser) -> bool:
    """Whether writing to `path` would replace something that Tenon Lab did not write."""
    if not os.path.lexists(path):
        return False
    try:
        # An empty file, as `mktemp` makes one, holds nothing to lose.
        return not (path.is_file() and (path.stat().st_size == 0 or is_ours(path)))
    except Exception:  # Another program's file shows as any error of any parser.
        return True


def refuse_foreign(path: Path, is_ours: Recogniser, key: str) -> None:
    """Raise a `FileError` if `path` is foreign. `key` is the setting or flag that leads to it."""
    if is_foreign(path, is_ours):
        raise FileError(
            f"{path} was not written by this command, and is left as it is. "
            f"Move it away, or give another {key}."
        )


def holds(pattern: bytes) -> Recogniser:
    """Recognises a file in which this regular expression is found."""
    return lambda path: re.search(pattern, path.read_bytes(), re.DOTALL) is not None


def picture_of_size(width: float | None, height: float) -> Recogniser:
    """Recognises what `save_figure` makes of a figure of this size in inches. None is any width."""

    def is_ours(path: Path) -> bool:
        found_width, found_height = _plot_size(path)
        pixel = 1 / PICTURE_DPI
        is_as_wide = width is None or abs(found_width - width) <= pixel
        return is_as_wide and abs(found_height - height) <= pixel

    return is_ours


def _plot_size(path: Path) -> tuple[float, float]:
    """In inches, or zeros for a picture that Matplotlib did not write as we have it write."""
    data = path.read_bytes()
    # It signs every format but JPEG.
    if b"matplotlib.org" not in data and path.suffix.lower() != ".jpg":
        return 0, 0
    if path.suffix.lower() in (".svg", ".pdf"):
        box = re.search(rb'(?:viewBox="|/MediaBox \[ )0 0 ([\d.]+) ([\d.]+)', data)
        if box is None:
            return 0, 0
        return float(box[1]) / _POINTS_PER_INCH, float(box[2]) / _POINTS_PER_INCH

    from PIL import Image  # Matplotlib brings it.

    with Image.open(path) as image:
        if round(image.info.get("dpi", (0, 0))[0]) != PICTURE_DPI:
            return 0, 0
        return image.width / PICTURE_DPI, image.height / PICTURE_DPI
