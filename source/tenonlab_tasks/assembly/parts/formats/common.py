"""What the readers share: their result, their limits, and numbers from text."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tenonlab.base.errors import FileError
from tenonlab.base.files import read_text

MAX_BYTES = 200_000_000
MAX_FACES = 500_000

_PLAIN_CHARACTERS = {
    "\r\n": "\n",
    "\r": "\n",
    "\t": " ",
    "\N{NO-BREAK SPACE}": " ",
    "\N{ZERO WIDTH NO-BREAK SPACE}": "",  # left where files were joined
    "\x1a": "",  # the end-of-file mark of DOS
}


class DamagedError(ValueError):
    """What is wrong with a file, as a clause: "it ends early"."""


@dataclass(frozen=True, eq=False)
class Polygons:
    """A mesh as its file holds it.

    Attributes:
        vertices: (V, 3) in the file's units.
        corners: Indices of vertices, one polygon after another.
        sizes: How many corners each polygon has.
        ends_abruptly: Whether the file may be cut short, though it can be read: the text stops
            within a line, or lists many vertices that no face uses.
    """

    vertices: np.ndarray
    corners: np.ndarray
    sizes: np.ndarray
    ends_abruptly: bool = False


def check_face_count(count: int, path: Path) -> None:
    """Refuse too many faces. A reader calls this as soon as it can tell, before the slow work."""
    if count > MAX_FACES:
        raise FileError(
            f"{path} has {count:,} faces, over the limit of {MAX_FACES:,}. "
            "Export it with coarser triangles: a deviation of 0.02 mm is fine enough."
        )


def plain_text(path: Path) -> str:
    """The file's text in lower case, with plain line ends and blanks."""
    text = read_text(path).lower()
    for odd, plain in _PLAIN_CHARACTERS.items():
        text = text.replace(odd, plain)
    return text


def split_numbers(text: str) -> list[str]:
    """The words of a text of numbers, with a point for each decimal comma."""
    # Exporters that follow the system's locale write those. No format here separates by commas.
    return text.replace(",", ".").split()


def parse_numbers(words: list[str], dtype: type) -> np.ndarray:
    """An array of the words' values."""
    try:
        return np.array(words, dtype=dtype)
    except (ValueError, OverflowError) as error:
        raise DamagedError(f"a number cannot be read ({str(error)[:80]})") from None


def parse_points(rows: list[str]) -> np.ndarray:
    """(N, 3) the first three numbers of each row."""
    words = []
    for row in rows:
        coordinates = split_numbers(row)[:3]
        if len(coordinates) < 3:
            raise DamagedError(f"the vertex '{row.strip()[:60]}' does not have three numbers")
        words += coordinates
    return parse_numbers(words, float).reshape(-1, 3)
