"""Install the lowest version that pyproject.toml allows of each dependency, and run the main job.

The extras that users install are included. Indirect dependencies follow constraints.txt.

Torch is not downloaded, since pip might choose a CUDA build of several GB. It is borrowed from the
environment that runs this, which must therefore have its lowest version.
"""

import argparse
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import tomllib
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).resolve().parents[1]
_HIDDEN_VARIABLES = ("TENONLAB", "PYTHON", "VIRTUAL_ENV")  # by the start of their names
_PART = ["task.assembly_id=parts/pin", "task.units=mm"]
# One iteration of DAgger, and then two of PPO.
_SHORT = [
    "num_envs=16",
    "warm_start.iterations=1",
    "max_iterations=3",
    "task.evaluation.episodes=4",
]
# In millimetres. The pin has a notch along its side, so that its ends are concave polygons.
_WRITE_MESHES = """
import numpy, trimesh
from manifold3d import Manifold
hole = Manifold.cylinder(20, 5.4, 5.4, 24).translate((0, 0, 5))
block = (Manifold.cube((30, 30, 20)).translate((-15, -15, 0)) - hole).to_mesh()
trimesh.Trimesh(block.vert_properties, block.tri_verts).export("parts/pin/socket.stl")

outline = 5 * numpy.exp(2j * numpy.pi * numpy.arange(24) / 24)
outline[0] = 4
faces = [range(24, 0, -1), range(25, 49)]
faces += [(i, i % 24 + 1, i % 24 + 25, i + 24) for i in range(1, 25)]
with open("parts/pin/plug.obj", "w") as file:
    for z in (5, 50):
        for corner in outline:
            print("v", corner.real, corner.imag, z, file=file)
    for face in faces:
        print("f", *face, file=file)
"""
_WRITE_STEP = f"""
import pathlib, sys
sys.path.append({str(ROOT / "tests" / "support")!r})
from cad_files import assembly, block, pin, pose, step
pair = assembly("pair", pin(), block(), (pin("post"), pose((12, 0, 0))))
pathlib.Path("pair.step").write_bytes(step(pair))
"""
_READ_COLLADA = """
from pathlib import Path
import trimesh
from tenonlab.sim.models import read_model
trimesh.creation.box().export("box.dae")
shape = "<collision><geometry><mesh filename='box.dae'/></geometry></collision>"
Path("box.urdf").write_text(f"<robot name='box'><link name='box'>{shape}</link></robot>")
assert len(read_model("box.urdf").meshes) == 1
"""
# These need neither OpenGL nor a browser.
_USE_EXTRAS = """
from pathlib import Path
import numpy, mjviser, tenonlab, tenonlab_rl.sb3, tenonlab_rl.skrl
from tenonlab.sim.view.video import VideoFile
from tenonlab_rl.torchrl import TorchRLEnv, make_actor
pictures = [numpy.full((16, 16, 3), shade, numpy.uint8) for shade in (0, 100, 200)]
for name in ("film.mp4", "film.gif"):
    VideoFile(Path(name)).write(pictures, (16, 16), 10)
env = TorchRLEnv(tenonlab.make("ant", 2))
env.rollout(2, make_actor(env))
env.close()
"""
_RESULTS = ("run/**/*.onnx", "run/*.png", "again/*.h5", "part.png", "film.mp4", "film.gif")


def require(holds: object, complaint: str) -> None:
    if not holds:
        sys.exit(f"The lowest bounds fail their check: {complaint}")


def lowest(specifiers: SpecifierSet, name: str) -> Version:
    bounds = [each.version for each in specifiers if each.operator in (">=", "==", "~=")]
    require(len(bounds) == 1, f"{name} needs one lower bound in pyproject.toml.")
    return Version(bounds[0])


def lowest_bounds(requirements: list[str]) -> dict[str, Version]:
    """By canonical name. Of a package that is named twice, the higher bound."""
    bounds: dict[str, Version] = {}
    for requirement in map(Requirement, requirements):
        name = canonicalize_name(requirement.name)
        bound = lowest(requirement.specifier, name)
        bounds[name] = max(bound, bounds.get(name, bound))
    return bounds


def constraints(bounds: dict[str, Version], tested: str) -> list[str]:
    """The bounds as pins, and the lines of constraints.txt for every other package."""
    lines = [f"{name}=={version}" for name, version in bounds.items()]
    for line in tested.splitlines():
        name, is_pin, _ = line.partition("==")
        if is_pin and canonicalize_name(name) not in bounds:
            lines.append(line)
    return lines


class Environment:
    """A new virtual environment, and a folder to work in."""

    def __init__(self, scratch: Path) -> None:
        self.folder = scratch / "work"
        self.folder.mkdir(parents=True)
        self._prefix = scratch / "environment"
        venv.create(self._prefix, symlinks=os.name != "nt")
        paths = sysconfig.get_paths("venv", {"base": self._prefix, "platbase": self._prefix})
        self._scripts = Path(paths["scripts"])
        self._packages = Path(paths["purelib"])
        self._variables = {"TENONLAB_CACHE": str(scratch / "cache")}
        for name, value in os.environ.items():
            if not name.startswith(_HIDDEN_VARIABLES):
                self._variables[name] = value

    def borrow(self, name: str, unless_in: dict[str, Version]) -> None:
        """Link to an installed package and to all that it needs, so that pip finds them there."""
        distribution = metadata.distribution(name)
        for file in distribution.files or []:
            top = file.parts[0]
            link = self._packages / top
            if top not in ("..", "__pycache__") and not link.exists():
                link.symlink_to(str(distribution.locate_file(top)))
        for needed in map(Requirement, distribution.requires or []):
            is_needed = needed.marker is None or needed.marker.evaluate({"extra": ""})
            if is_needed and canonicalize_name(needed.name) not in unless_in:
                self.borrow(needed.name, unless_in)

    def install(self, target: str, bounds: dict[str, Version]) -> None:
        pins = self._prefix / "constraints.txt"
        tested = (ROOT / "constraints.txt").read_text(encoding="utf-8")
        pins.write_text("\n".join(constraints(bounds, tested)), encoding="utf-8")
        command = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
        command += ["--python", str(self._prefix), "install", "--no-compile"]
        # A release without a wheel would compile for minutes, or fail to.
        command += ["--only-binary", ",".join(bounds), "--constraint", str(pins), target]
        self._run(command)

    def run(self, program: str, *arguments: str) -> None:
        self._run([str(self._scripts / program), *arguments])

    def _run(self, command: list[str]) -> None:
        result = subprocess.run(
            command, cwd=self.folder, env=self._variables, capture_output=True, text=True
        )
        output = result.stdout + result.stderr
        require(result.returncode == 0, f"`{' '.join(command)}` failed:\n{output}")


def use(user: Environment) -> None:
    """Train on a part from files, evaluate and export the policy, and use each extra."""
    (user.folder / "parts" / "pin").mkdir(parents=True)
    user.run("python", "-c", _WRITE_MESHES)
    user.run("tenonlab", "inspect", "parts/pin", "--units", "mm", "--picture", "part.png")
    user.run("tenonlab", "train", "task=assembly", "run_dir=run", *_PART, *_SHORT)
    flags = "--assembly_id parts/pin --checkpoint run --log_eval --run_dir again"
    user.run("tenonlab", "run_w_id", *flags.split())
    user.run("python", "-c", _WRITE_STEP)
    user.run("tenonlab", "inspect", "pair.step", "--plug", "pin")
    user.run("python", "-c", _READ_COLLADA)
    user.run("python", "-c", _USE_EXTRAS)
    for pattern in _RESULTS:
        require(any(user.folder.glob(pattern)), f"nothing wrote {pattern}.")
    summary = json.loads((user.folder / "run" / "summary.json").read_bytes())
    require(summary["episodes"] == 4, f"the evaluation is incomplete: {summary}")


def check(scratch: Path) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    python = lowest(SpecifierSet(project["requires-python"]), "Python")
    if sys.version_info[:2] != python.release[:2]:
        print(f"Skipped: the lowest bounds have wheels for Python {python}, which this is not.")
        return

    extras = [name for name in project["optional-dependencies"] if name != "dev"]
    requirements = list(project["dependencies"])
    for extra in extras:
        requirements += project["optional-dependencies"][extra]
    bounds = lowest_bounds(requirements)
    torch = Version(Version(metadata.version("torch")).public)
    require(torch == bounds["torch"], f"run it with torch {bounds['torch']}, and not {torch}.")

    user = Environment(scratch)
    user.borrow("torch", unless_in=bounds)
    user.install(f"{ROOT}[{','.join(extras)}]", bounds)
    use(user)
    pins = ", ".join(f"{name} {version}" for name, version in bounds.items())
    print(f"The main job works with {pins}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="a new folder to leave it in")
    kept = parser.parse_args().keep
    with tempfile.TemporaryDirectory() as name:
        check(Path(kept or name).resolve())


if __name__ == "__main__":
    main()
