"""The socket's measured pose, from the words of a command line or from a file."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tenonlab_deploy.arguments import as_path
from tenonlab_deploy.driver import Array, SetupError
from tenonlab_deploy.geometry import make_pose, rotation_from_quat, rotation_from_rpy

FORMS = (
    "X Y Z ROLL PITCH YAW (m and degrees), X Y Z QW QX QY QZ (m and a quaternion), "
    "or a 4 x 4 matrix row by row, or a text or .npy file that holds one of these"
)
FARTHEST = 2.0  # m from the base: beyond any arm's reach, and less than any pose in mm or cm
ROUNDING = 0.01  # what typing two decimals may cost a rotation

# The socket's line of `--read` or of a plan, however much of its ends was copied.
_PRINTED = re.compile(r"(?:socket:)?\s*xyz (.+) m, rpy ([-\d. ]+)(?:degrees(?:, if the plug .*)?)?")
# A spreadsheet's #N/A, #REF! or #DIV/0! stands where a number should, and is no comment.
_COMMENT = re.compile(r"(?m)(^|\s)#(?!N/A|[A-Z/0]+[!?]).*")


class _NoNumberError(Exception):
    """Its argument is the word."""


def parse_socket_pose(words: Sequence[str], grasp: Array) -> Array:
    """(4, 4) from one of `FORMS`. Anything else raises a `SetupError` that names the cure.

    Args:
        words: As the shell split them.
        grasp: (4, 4) the skill's. A file's origin may be far from its part, but the tool is not.
    """
    try:
        pose = _parse([word.strip() for word in words])
    except ValueError as error:
        raise SetupError(f"--socket_pose: {error}") from None
    distance = np.linalg.norm((pose @ grasp)[:3, 3])
    if distance > FARTHEST:
        raise SetupError(
            f"--socket_pose puts the part {distance:.4g} m from the robot's base. "
            "Give metres, not millimetres."
        )
    return pose


def _parse(words: list[str]) -> Array:
    try:
        numbers = _numbers(" ".join(words))
    except _NoNumberError as error:
        if len(words) > 1:
            raise ValueError(f"'{error}' is no number. Give {FORMS}.") from None
        numbers = _read(as_path(words[0]))

    if not np.isfinite(numbers).all():
        raise ValueError("it holds a number that is not finite. Measure the socket again.")
    return _pose(numbers)


def _numbers(text: str) -> Array:
    text = _COMMENT.sub("", text)
    if printed := _PRINTED.fullmatch(text.strip()):
        text = " ".join(printed.groups())
    numbers = [_number(word) for word in re.findall(r'[^\s,;"\[\]]+', text)]
    # Either would change the count, and so might pass for another of the forms.
    for line in text.splitlines():
        if "." not in line and re.search(r"\d,\d", line) and re.search(r"\d[\s;]+-?\d", line):
            raise ValueError(f"'{line}' may have decimal commas. Write 0.5, not 0,5.")
        if re.search(r"(^|[,;])\s*[,;].*\d", line):
            raise ValueError(f"'{line}' has an empty place. Fill it, with 0 if need be.")
    return np.array(numbers)


def _number(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise _NoNumberError(word) from None


def _read(path: Path) -> Array:
    try:
        if path.suffix == ".npy":
            return np.asarray(np.load(path), dtype=float).ravel()
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}. Give {FORMS}.") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as that, or as .npy.") from None
    except (ValueError, TypeError, EOFError):
        raise ValueError(f"{path} holds more than numbers. Give {FORMS}.") from None
    try:
        return _numbers(text)
    except _NoNumberError as error:
        found = f"{path} holds more than numbers, such as {str(error)[:40]!r}"
        raise ValueError(f"{found}. Put # before a title or a header. Give {FORMS}.") from None


def _pose(numbers: Array) -> Array:
    if len(numbers) == 6:
        return make_pose(numbers[:3], rotation_from_rpy(np.radians(numbers[3:])))
    if len(numbers) == 7:
        return make_pose(numbers[:3], _rotation_of_unit_quat(numbers[3:]))
    if len(numbers) == 16:
        return _rigid(numbers.reshape(4, 4))
    raise ValueError(f"a pose is 6, 7 or 16 numbers, and this is {len(numbers)}. Give {FORMS}.")


def _rotation_of_unit_quat(quat: Array) -> Array:
    length = np.linalg.norm(quat)
    if abs(length - 1) > ROUNDING:
        raise ValueError(
            f"its quaternion has length {length:.4g}, not 1. Give X Y Z first, then QW QX QY QZ."
        )
    return rotation_from_quat(quat)


def _rigid(matrix: Array) -> Array:
    if not np.allclose(matrix[3], [0, 0, 0, 1]):
        raise ValueError(
            "the matrix's last row is not 0 0 0 1. Give it row by row: "
            "one in libfranka's column-major order must be transposed."
        )
    left, scales, right = np.linalg.svd(matrix[:3, :3])
    if np.abs(scales - 1).max() > ROUNDING or np.linalg.det(matrix[:3, :3]) < 0:
        raise ValueError(
            "the matrix scales, shears or mirrors. Its first three columns must be the socket's "
            "x, y and z axes, of length 1 and right-handed."
        )
    return make_pose(matrix[:3, 3], left @ right)
