"""Tessellation by OpenCASCADE, through `cascadio`. Each result is cached.

It runs in a process of its own: on a damaged file it prints to standard output, and may crash.
"""

import hashlib
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from tenonlab.base.files import cached
from tenonlab.base.names import import_extra
from tenonlab_tasks.assembly.parts.formats.common import DamagedError

_CACHE_VERSION = 1
# cascadio would import trimesh, which takes a second and is not needed.
_PROGRAM = """
import pathlib, sys
sys.modules["trimesh"] = None
import cascadio
glb = cascadio.load(sys.stdin.buffer.read(), tol_linear=float(sys.argv[1]), use_parallel=False)
pathlib.Path("result.glb").write_bytes(glb)
"""
_COMPLAINT = re.compile(rb"\*+ *ERR \w+ *: *(.*?) *\*{3}")
_DIGEST_SIZE = 32


def tessellate(step: bytes, deviation: float) -> tuple[bytes, str]:
    """Turn STEP into triangles.

    Args:
        step: The file's content.
        deviation: How far a triangle may lie from its surface, in m.

    Returns:
        A GLB file in metres and in the same axes, and the first complaint about the STEP, if any.
    """
    version = import_extra("cascadio", "step").__version__
    key = f"{hashlib.sha256(step).hexdigest()[:32]}-{deviation:g}-{version}"
    return cached(f"step/{key}-v{_CACHE_VERSION}", partial(_write, step, deviation), _read)


def _write(step: bytes, deviation: float, entry: Path) -> None:
    # OpenCASCADE works in millimetres, whatever the file's unit.
    command = [sys.executable, "-c", _PROGRAM, f"{deviation * 1e3:g}"]
    with tempfile.TemporaryDirectory() as folder:
        run = subprocess.run(command, input=step, capture_output=True, cwd=folder)
        glb = Path(folder, "result.glb").read_bytes() if run.returncode == 0 else b""
    found = _COMPLAINT.search(run.stdout)
    complaint = found[1].decode("ascii", errors="replace") if found else ""
    if not glb:
        last_words = run.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        cause = complaint or last_words or f"it stopped with status {run.returncode}"
        raise DamagedError(f"OpenCASCADE makes no solid of it ({cause[:120]})")
    content = complaint.encode() + b"\n" + glb
    entry.write_bytes(hashlib.sha256(content).digest() + content)


def _read(entry: Path) -> tuple[bytes, str]:
    data = entry.read_bytes()
    content = data[_DIGEST_SIZE:]
    if hashlib.sha256(content).digest() != data[:_DIGEST_SIZE]:
        raise ValueError(f"{entry} is damaged.")
    complaint, _, glb = content.partition(b"\n")
    return glb, complaint.decode()
