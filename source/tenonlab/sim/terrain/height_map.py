"""A user's height map: an array, a greyscale image or a table, as seen from above."""

import csv
import math
import re
from pathlib import Path

import numpy as np

from tenonlab.base.errors import FileError
from tenonlab.base.files import locate, read_text
from tenonlab.base.inputs import note_input

MOST_VALUES = 4096**2
_MOST_TABLE_BYTES = 64 * 2**20
_IMAGES = (".png", ".tif", ".tiff", ".pgm", ".bmp", ".jpg", ".jpeg")
_TABLES = (".csv", ".tsv", ".txt")
_WHITE = {"I;16": 2**16 - 1, "I;16B": 2**16 - 1, "I": 2**16 - 1, "F": 1}  # by Pillow's mode
_COMMENT = re.compile(r"#(\s.*|$)")  # Without the space, it may be a spreadsheet's #DIV/0!
_MOST_TINT = 8  # of 255, between the channels of a grey pixel


def read_height_map(name: str) -> np.ndarray:
    """The values of a file, indexed [x, y]. Its columns go along +x, and its first row is at +y."""
    path = locate(name)
    suffix = path.suffix.lower()
    readers = {".npy": _array} | dict.fromkeys(_IMAGES, _image) | dict.fromkeys(_TABLES, _table)
    if suffix not in readers:
        known = ", ".join(readers)
        raise FileError(f"{path} is no height map by its ending. Save it as one of {known}.")
    note_input(path)
    try:
        values = readers[suffix](path)
    except FileError:
        raise
    except (OSError, ValueError, EOFError, csv.Error) as error:
        reason = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise FileError(f"Cannot read {path}: {reason}. Check the path and the file.") from None
    if values.ndim != 2 or min(values.shape) < 2:
        raise FileError(f"{path} has the shape {values.shape}. Give 2 rows and 2 columns or more.")
    holes = np.argwhere(~np.isfinite(values))
    if len(holes):
        row, column = holes[0] + 1
        raise FileError(f"{path} has no height in row {row}, column {column}. Fill its holes.")
    return np.ascontiguousarray(values[::-1].T)


def _array(path: Path) -> np.ndarray:
    values = np.load(path, mmap_mode="r", allow_pickle=False)
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
        raise FileError(f"{path} is not one array of real numbers. Write it with numpy.save.")
    _require_small(path, values.size)
    return values.astype(float)


def _image(path: Path) -> np.ndarray:
    from PIL import Image, ImageOps

    try:
        opened = Image.open(path)
    except Image.DecompressionBombError:
        raise _too_large(path) from None
    with opened:
        _require_small(path, opened.width * opened.height)
        image = ImageOps.exif_transpose(opened)
    if image.mode in _WHITE:
        return np.asarray(image, dtype=float) / _WHITE[image.mode]
    pixels = np.asarray(image.convert("RGBA"))
    if np.ptp(pixels[..., :3], axis=2).max() > _MOST_TINT:
        raise FileError(f"{path} is in colour, which says no height. Save it in shades of grey.")
    return np.where(pixels[..., 3] > 0, pixels[..., :3].mean(axis=2) / 255, math.nan)


def _table(path: Path) -> np.ndarray:
    if path.stat().st_size > _MOST_TABLE_BYTES:
        raise FileError(f"{path} is over 64 MiB. Save it with numpy.save, or make it coarser.")
    lines = [_COMMENT.sub("", line).strip() for line in read_text(path).splitlines()]
    lines = [line for line in lines if line.strip(",; \t") and not line.startswith("sep=")]
    if not lines:
        raise FileError(f"{path} is empty. Give it a row of heights on each line.")
    try:
        rows = [np.array(_cells(line, _separator(lines[0])), dtype=float) for line in lines]
    except ValueError as error:
        raise FileError(f"{path} must hold numbers alone, with no headings: {error}") from None
    for number, row in enumerate(rows, start=1):
        if len(row) != len(rows[0]):
            raise FileError(f"{path}: row {number} is not as long as the first. Make them alike.")
    return np.stack(rows)


def _separator(line: str) -> str:
    """A comma may be a decimal one, so it is tried last."""
    found = re.search(r"[;\t]|(?<=\d) (?= *[-\d])", line)
    return found[0] if found else ","


def _cells(line: str, separator: str) -> list[str]:
    (cells,) = csv.reader([line.rstrip(",;")], delimiter=separator, skipinitialspace=True)
    numbers = [cell.strip().replace(",", ".").replace("\N{MINUS SIGN}", "-") for cell in cells]
    return [number or "nan" for number in numbers]


def _require_small(path: Path, count: int) -> None:
    if count > MOST_VALUES:
        raise _too_large(path)


def _too_large(path: Path) -> FileError:
    return FileError(f"{path} has more than 4096 x 4096 values. Crop it, or make it coarser.")
