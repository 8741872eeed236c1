"""What the commands that save a picture share. `flag` is the one that names its file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.pictures import SUFFIXES


def require_picture_suffix(name: str, flag: str, example: str) -> None:
    if Path(name).suffix.lower() not in SUFFIXES:
        suffixes = ", ".join(SUFFIXES)
        raise ConfigError(f"{flag} names a file that ends in {suffixes}, such as {example}")


@contextmanager
def writing_picture(path: Path, flag: str) -> Iterator[None]:
    """Turn a failure to write into an error that names the cure."""
    try:
        yield
    except OSError as error:
        raise FileError(
            f"Cannot write {path}: {error.strerror}. Name another file with {flag}."
        ) from None
