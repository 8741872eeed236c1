"""The log of a deployment: one JSON object a line, with no buffer that a crash could lose.

docs/formats.md gives the format.
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tenonlab_deploy.approach import way_out_of
from tenonlab_deploy.driver import Array, SetupError

FORMAT = "tenonlab deployment"
FORMAT_VERSION = 1


class LogWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, **fields: object) -> None:
        line = (json.dumps(fields, default=_as_json) + "\n").encode()
        while line:  # A disk that is nearly full takes a part of it.
            line = line[self._file.write(line) :]


@contextmanager
def new_log(path: Path, header: Mapping[str, object]) -> Iterator[LogWriter]:
    """Begin a log. A path that is taken, or cannot be written, raises a `SetupError`."""
    refuse_taken(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("xb", buffering=0)
        log = LogWriter(file)
        log.write(format=FORMAT, format_version=FORMAT_VERSION, **header)
    except OSError as error:
        raise SetupError(
            f"Cannot write the log {path}: {error.strerror}. Name another with --log."
        ) from None
    with file:
        yield log
        os.fsync(file.fileno())


def refuse_taken(path: Path) -> None:
    if os.path.lexists(path):
        raise SetupError(f"{path} exists, and no log replaces a file. Name another with --log.")


def _as_json(array: Array) -> object:
    """JSON has no NaN, so a value that is not finite is null."""
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()


@dataclass(frozen=True)
class Log:
    """A deployment as it was logged, with one row for each of its N readings.

    Attributes:
        robot: What the skill ran on.
        part: The id of the part.
        status: "seated", "failed" or "interrupted", or "unfinished" if the log breaks off.
        reason: Why.
        seat: (4, 4) the tool's pose with a seated plug, if the socket is where it was measured.
        seat_depth: m by which a seated plug has entered the socket.
        tare: (6,) the wrench at rest at the start pose. Short of there, the first reading's.
        phase: (N,) "approach", "settle" or "skill".
        time: (N,) s, by the arm's clock.
        tool_pose: (N, 4, 4).
        wrench: (N, 6) N and Nm, as read, with the bias.
        target: (N, 4, 4) what was sent in answer. NaN if nothing was.
    """

    robot: str
    part: str
    status: str
    reason: str
    seat: Array
    seat_depth: float
    tare: Array
    phase: NDArray[np.str_]
    time: Array
    tool_pose: Array
    wrench: Array
    target: Array

    @property
    def depth(self) -> Array:
        """(N,) m by which the plug has entered the socket, if both are where they were planned."""
        height = (self.tool_pose[:, :3, 3] - self.seat[:3, 3]) @ way_out_of(self.seat)
        return self.seat_depth - height

    @property
    def force(self) -> Array:
        """(N,) N: the size of the tared force."""
        return np.linalg.norm((self.wrench - self.tare)[:, :3], axis=1)


def read_log(path: str | Path) -> Log:
    """Read a log, even one that a crash cut short. Any other file raises a `SetupError`."""
    try:
        *lines, last = Path(path).read_bytes().split(b"\n")
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    with suppress(ValueError):  # It is empty, or was being written.
        json.loads(last)
        lines.append(last)
    numbered = {number: line for number, line in enumerate(lines, 1) if line.strip()}
    _check_format(path, next(iter(numbered.values()), b""))
    header, *entries = (_entry(path, number, line) for number, line in numbered.items())

    try:
        if any("format" in entry for entry in entries):
            raise ValueError("it holds several logs, one after another")
        rows = [entry for entry in entries if "phase" in entry]
        first_wrench = rows[0]["wrench"] if rows else np.zeros(6)
        facts = {"status": "unfinished", "reason": "the log breaks off", "tare": first_wrench}
        for entry in entries:
            facts |= {key: entry[key] for key in facts if key in entry}
        seat = _array(header["seat"], 4, 4)
        seat_depth = float(_array(header["seat_depth"]))
        if not np.isfinite([seat_depth, *seat.flat]).all():
            raise ValueError("the seat is not finite")
        no_target = np.full((4, 4), np.nan)
        return Log(
            robot=str(header["robot"]),
            part=str(header["part"]),
            status=str(facts["status"]),
            reason=str(facts["reason"]),
            seat=seat,
            seat_depth=seat_depth,
            tare=_array(facts["tare"], 6),
            phase=np.array([row["phase"] for row in rows], dtype=str),
            time=_array([row["time"] for row in rows], len(rows)),
            tool_pose=_array([row["tool_pose"] for row in rows], len(rows), 4, 4),
            wrench=_array([row["wrench"] for row in rows], len(rows), 6),
            target=_array([row["target"] or no_target for row in rows], len(rows), 4, 4),
        )
    except KeyError as key:
        raise _damaged(path, f"a line lacks {key}") from None
    except (ValueError, TypeError) as error:
        raise _damaged(path, str(error)) from None


def _entry(path: str | Path, number: int, line: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        entry = json.loads(line)
        if isinstance(entry, dict):
            return entry
    raise _damaged(path, f"line {number} is no object of JSON")


def _damaged(path: str | Path, cause: str) -> SetupError:
    return SetupError(f"{path} is damaged: {cause}. Copy it again from the robot.")


def _check_format(path: str | Path, first_line: bytes) -> None:
    try:
        header = json.loads(first_line)
        version = int(header["format_version"]) if header["format"] == FORMAT else 0
    except (ValueError, KeyError, TypeError):
        version = 0
    if version < 1:
        raise SetupError(f"{path} is no log of a deployment. Name one that `deploy` wrote.")
    if version > FORMAT_VERSION:
        raise SetupError(
            f"{path} has format version {version}, and this release reads {FORMAT_VERSION}. "
            "Upgrade Tenon Lab."
        )


def _array(values: object, *shape: int) -> Array:
    return np.array(values, dtype=float).reshape(shape)
