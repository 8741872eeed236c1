"""The AutoMate dataset, whose pairs come in the assembled pose."""

from pathlib import Path

from tenonlab_tasks.assembly.parts import datasets
from tenonlab_tasks.assembly.parts.datasets import Dataset

COMMIT = datasets.COMMIT
CREDIT = (
    'The AutoMate dataset is by Tang et al., "AutoMate: Specialist and Generalist Assembly '
    'Policies over Diverse Geometries" (RSS 2024). It derives from Assemble Them All, and is '
    "published under BSD-3-Clause in isaac-sim/IsaacGymEnvs. Please cite the authors when you "
    "use it."
)

_MESHES = "assets/automate/mesh"
_TABLES = "isaacgymenvs/tasks/automate/data"
_WANTED = (
    f"{_MESHES}/*/*.obj",
    f"{_TABLES}/plug_grasps.json",
    f"{_TABLES}/disassembly_dist.json",
    "LICENSE*",
    "assets/automate/*.txt",
    f"{_MESHES}/*.txt",
)


def dataset() -> Dataset:
    return Dataset("automate", COMMIT, CREDIT, _MESHES, _WANTED, _stage)


def _stage(clone: Path, staged: Path) -> None:
    for pattern in _WANTED:
        for path in sorted(clone.glob(pattern)):
            if path.is_file():
                name = f"{path.parent.name}/{path.name}" if path.suffix == ".obj" else path.name
                datasets.move(path, staged / name)
