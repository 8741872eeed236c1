"""The files that runs write, and telling them from a user's files of the same names.

They are known by their content, so those of every release are, wherever they have been moved.
Nothing here imports torch.
"""

import os
import re
from pathlib import Path

from tenonlab.base.errors import FileError

CONFIG = "config.yaml"
SUMMARY = "summary.json"
SKILL = "skill.onnx"
EXPORTS = ("policy.pt", "policy.onnx", SKILL)
CURVES = "learning_curves.png"
PROFILE = "profile.txt"

_PICTURE = rb"\A\x89PNG.{0,200}Matplotlib.{0,200}pHYs\x00\x00\x10\xeb"  # at our 110 dpi
# What each file holds if Tenon Lab wrote it. The summary is first, and so the first to be removed:
# it says that all the others are there.
_MARKS = {
    SUMMARY: rb'\A\{\s+"task": .*"train_seconds": .*"run_dir": .*"format_version": \d',
    "policy.pt": rb"/extra/manifest\.json",
    "policy.onnx": rb'manifest\.json.{0,16}"format_version": \d',
    SKILL: rb'tenonlab_skill.{0,16}"format_version": \d',
    CURVES: _PICTURE,
    PROFILE: rb"\AWhere the time of \d+ iteration",
    "evaluation.png": _PICTURE,
    "report.html": rb'\A<!DOCTYPE html>.{0,200}name="generator" content="Tenon Lab report \d',
    "evaluation_*.h5": rb"\A\x89HDF.*held_asset_path",
    CONFIG: rb"\Aformat_version: \d.*\nagent:",
}
# A write that is killed leaves its temporary file.
_PARTIAL = re.compile(r"\.partial-[0-9a-f]+-.+")


def holds_ours(folder: Path, name: str) -> bool:
    """Whether the folder has this file, and Tenon Lab wrote it."""
    return _is_ours(folder / name, name)


def holds_evaluation(folder: Path) -> bool:
    """Whether the folder's summary is one that `play` wrote."""
    return holds_ours(folder, SUMMARY) and b'"checkpoint": ' in (folder / SUMMARY).read_bytes()


def require_replaceable(folder: Path, *names: str) -> None:
    """Refuse a folder in which something that Tenon Lab did not write has one of these names."""
    for name in names:
        for path in _find(folder, name):
            if not _is_ours(path, name):
                raise in_the_way(path)


def in_the_way(path: Path) -> FileError:
    return FileError(
        f"{path} would be replaced, and Tenon Lab did not write it there. "
        "Move it away, or send the results elsewhere."
    )


def remove_results(folder: Path) -> None:
    """Remove all that a run wrote about a policy that it is about to train further."""
    for name in _MARKS:
        for path in _find(folder, name):
            if name != CONFIG and _is_ours(path, name):
                path.unlink()


def remove_partial_files(folder: Path) -> None:
    for path in list(folder.iterdir()):
        if _PARTIAL.fullmatch(path.name) and path.is_file():
            path.unlink()


def _find(folder: Path, name: str) -> list[Path]:
    if "*" in name:
        return sorted(folder.glob(name))
    return [folder / name] if os.path.lexists(folder / name) else []


def _is_ours(path: Path, name: str) -> bool:
    try:
        content = path.read_bytes() if path.is_file() else b""
    except OSError:
        return False
    return re.search(_MARKS[name], content, re.DOTALL) is not None
