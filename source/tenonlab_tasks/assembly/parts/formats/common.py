"""What the readers share: their result, their limits, and numbers from text."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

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

Names = tuple[str, ...]
"""All that a file calls one thing, such as a part and its instance. The first is shown."""


class DamagedError(ValueError):
    """What is wrong with a file, as a clause: "it ends early"."""


class TooManyFacesError(FileError):
    """A mesh over the limit, which a coarser tessellation may meet."""


class Solid(NamedTuple):
    """A run of a file's polygons that has a name."""

    trail: tuple[Names, ...]  # those of the assemblies that hold it, and then its own
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Polygons:
    """A mesh as its file holds it.

    Attributes:
        vertices: (V, 3) in metres if the file states a `unit`, and else as they are written.
        corners: Indices of vertices, one polygon after another.
        sizes: How many corners each polygon has.
        ends_abruptly: Whether the file may be cut short, though it can be read: the text stops
            within a line, or lists many vertices that no face uses.
        solids: The named parts, which together hold every polygon. Empty if it names none.
        unit: The unit of length that the file states, such as "mm". None if its format has none.
    """

    vertices: np.ndarray
    corners: np.ndarray
    sizes: np.ndarray
    ends_abruptly: bool = False
    solids: tuple[Solid, ...] = ()
    unit: str | None = None

    def only(self, start: int, stop: int) -> "Polygons":
        """A run of the polygons, with the vertices that it uses."""
        first = self.sizes[:start].sum()
        sizes = self.sizes[start:stop]
        used, corners = np.unique(self.corners[first : first + sizes.sum()], return_inverse=True)
        ends_abruptly = self.ends_abruptly and stop == len(self.sizes)
        return Polygons(self.vertices[used], corners, sizes, ends_abruptly, unit=self.unit)


def check_face_count(count: int, path: Path) -> None:
    """Refuse too many faces. A reader calls this as soon as it can tell, before the slow work."""
    if count > MAX_FACES:
        raise TooManyFacesError(
            f"{path} has {count:,} faces, over the limit of {MAX_FACES:,}. "
            "Export it with coarser triangles: a deviation of 0.02 mm is fine enough."
        )


def tidy_names(names: Iterable[str]) -> Names:
    """Each name once, on one line that is safe to print, with its accents composed."""
    printable = ("".join(char if char.isprintable() else " " for char in name) for name in names)
    tidy = (unicodedata.normalize("NFC", " ".join(name.split())) for name in printable)
    return tuple(dict.fromkeys(filter(None, tidy)))


def indexed(points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F, 3, 3) the triangles that faces (F, 3) make of points (V, 3)."""
    if len(faces) and (faces.min() < 0 or faces.max() >= len(points)):
        raise DamagedError(f"a face uses a vertex that is not among its {len(points)}")
    return points[faces]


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
