"""Build the wheel, install it read-only outside the checkout, and use it as a new user would.

The environment borrows its third-party packages from the one that runs this, and only those that
the wheel's base requirements lead to. So nothing large is downloaded, and an import that only an
extra satisfies fails.
"""

import json
import os
import re
import stat
import subprocess
import sys
import sysconfig
import tempfile
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
_SMALL = ["num_envs=16", "max_iterations=1", "task.evaluation.episodes=4"]
_COMPLAINT = re.compile(r"(?im)^.*(warning|\bwarn\b|deprecat|traceback).*$")
_HIDDEN_VARIABLES = ("TENONLAB", "PYTHON", "MUJOCO", "VIRTUAL_ENV")  # by the start of their names
_IMPORTS = """
import tenonlab, tenonlab_tasks, tenonlab_deploy, tenonlab_cli.main
import tenonlab_rl.train, tenonlab_rl.viewing, tenonlab.mdp
"""
_SKILL = """
import sys, numpy as np, tenonlab_deploy
skill = tenonlab_deploy.Skill("assembly")
start = skill.start_pose(np.eye(4))
skill.reset(np.eye(4), start, np.zeros(6))
print(skill.step(start, np.zeros(6)).status, *{"torch", "tenonlab"} & sys.modules.keys())
"""
_GYM_IDS = """
import sys, gymnasium, tenonlab_tasks
assert tenonlab_tasks.__file__.startswith(sys.prefix), tenonlab_tasks.__file__
for name in [name for name in gymnasium.registry if name.startswith("Tenon-")]:
    with gymnasium.make(f"tenonlab_tasks:{name}", num_envs=2) as env:
        env.reset()
        assert env.step(env.action_space.sample())[1].isfinite().all()
    print(name)
"""


def require(holds: object, complaint: str) -> None:
    if not holds:
        sys.exit(f"The wheel fails its check: {complaint}")


def base_requirements(project: metadata.Distribution) -> list[metadata.Distribution]:
    """All that installing `project` without extras would bring."""
    found: dict[str, metadata.Distribution] = {}
    seen: set[tuple[str, str]] = set()
    waiting = [(project, "")]
    while waiting:
        distribution, extra = waiting.pop()
        for needed in map(Requirement, distribution.requires or []):
            if needed.marker is not None and not needed.marker.evaluate({"extra": extra}):
                continue
            name = canonicalize_name(needed.name)
            installed = metadata.distribution(name)
            require(
                needed.specifier.contains(installed.version, prereleases=True),
                f"{distribution.name} needs {needed}, and {installed.version} is installed.",
            )
            found[name] = installed
            for wanted in ("", *needed.extras):
                if (name, wanted) not in seen:
                    seen.add((name, wanted))
                    waiting.append((installed, wanted))
    return list(found.values())


def contents(folder: Path) -> dict[Path, int]:
    """When each file and folder inside was last written. Links are not followed."""
    paths = [folder]
    for parent, folders, files in os.walk(folder):
        paths += [Path(parent, name) for name in folders + files]
    return {path: path.stat().st_mtime_ns for path in paths if not path.is_symlink()}


class Installation:
    """A new user's virtual environment, and the empty folder that they work in."""

    def __init__(self, scratch: Path) -> None:
        self.prefix = scratch / "environment"
        self.folder = scratch / "empty földer"
        self.folder.mkdir()
        paths = sysconfig.get_paths("venv", {"base": self.prefix, "platbase": self.prefix})
        self._scripts = Path(paths["scripts"])
        self._packages = Path(paths["purelib"])
        self._variables = {"TENONLAB_CACHE": str(scratch / "cache")}
        for name, value in os.environ.items():
            if not name.startswith(_HIDDEN_VARIABLES):
                self._variables[name] = value

    def install(self, wheel: Path) -> None:
        venv.create(self.prefix, symlinks=os.name != "nt")
        command = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
        command += ["--python", str(self.prefix)]
        command += ["install", "--quiet", "--no-deps", "--no-index", str(wheel)]
        subprocess.run(command, check=True)
        self._borrow_requirements()

    def set_writable(self, writable: bool) -> None:
        for path in contents(self.prefix):
            mode = path.stat().st_mode
            path.chmod(mode | stat.S_IWUSR if writable else mode & ~0o222)

    def run(self, program: str, *arguments: str, status: int = 0) -> str:
        """All that a command prints, in which there must be no warning."""
        command = [str(self._scripts / program), *arguments]
        result = subprocess.run(
            command, cwd=self.folder, env=self._variables, capture_output=True, text=True
        )
        output = result.stdout + result.stderr
        shown = " ".join([program, *arguments])
        require(
            result.returncode == status,
            f"`{shown}` ended with {result.returncode}, not {status}:\n{output}",
        )
        require(not _COMPLAINT.search(output), f"`{shown}` printed a warning:\n{output}")
        return output

    def summary(self, run: str) -> dict[str, object]:
        return dict(json.loads((self.folder / run / "summary.json").read_bytes()))

    def _borrow_requirements(self) -> None:
        borrowed = self.prefix.with_name("borrowed")
        borrowed.mkdir()
        (self._packages / "borrowed.pth").write_bytes(os.fsencode(borrowed))
        (project,) = metadata.distributions(name="tenonlab", path=[str(self._packages)])
        for distribution in base_requirements(project):
            top_level = {file.parts[0] for file in distribution.files or []}
            for name in top_level - {"..", "__pycache__"}:
                link = borrowed / name
                if not link.is_symlink():
                    link.symlink_to(str(distribution.locate_file(name)))


def use(user: Installation) -> None:
    """Do what a new user does first."""
    output = user.run("python", "-c", _IMPORTS)
    require(not output, f"importing prints:\n{output}")
    read_the_help(user)
    train_and_evaluate(user)
    make_every_gym_id(user)
    ask_for_a_missing_extra(user)
    left = {path.name for path in user.folder.iterdir()} - {"assembly", "again", "navigation"}
    require(not left, f"the commands left {sorted(left)} in the working folder.")


def read_the_help(user: Installation) -> None:
    commands = re.findall(r"(?m)^  ([\w-]+)  ", user.run("tenonlab", "--help"))
    require(
        {"train", "play", "run_w_id"} <= set(commands), f"`tenonlab --help` lists only {commands}."
    )
    for command in commands:
        output = user.run("tenonlab", command, "--help")
        require("example" in output.lower(), f"{command} --help shows no example.")


def train_and_evaluate(user: Installation) -> None:
    user.run("tenonlab", "train", "task=assembly", "run_dir=assembly", *_SMALL)
    require(user.run("python", "-c", _SKILL) == "running\n", "the run's skill does not step.")
    flags = "--assembly_id round_peg --checkpoint assembly --log_eval --run_dir again"
    user.run("tenonlab", "run_w_id", *flags.split())
    is_repeated = user.summary("again")["seated"] == user.summary("assembly")["seated"]
    require(is_repeated, "run_w_id scores differently.")
    log = user.folder / "again" / "evaluation_round_peg.h5"
    require(log.is_file(), "run_w_id --log_eval wrote no log.")

    user.run("tenonlab", "train", "task=navigation", "run_dir=navigation", *_SMALL)
    require(user.summary("navigation")["fall_rate"] == 0, "the shipped walker falls.")


def make_every_gym_id(user: Installation) -> None:
    wanted = set()
    for path in ROOT.glob("config/task/*.yaml"):
        wanted.update(re.findall(r"gym_id: (\S+)", path.read_text(encoding="utf-8")))
    made = set(user.run("python", "-c", _GYM_IDS).split())
    require(wanted and made == wanted, f"the gym ids are {sorted(made)}, not {sorted(wanted)}.")


def ask_for_a_missing_extra(user: Installation) -> None:
    output = user.run("tenonlab", "play", "checkpoint=assembly", "video=out.mp4", status=2)
    require(
        "[view]" in output and 'pip install "imageio-ffmpeg' in output,
        f"a missing extra is not named with its command:\n{output}",
    )


def build_wheel(folder: Path) -> Path:
    """Build by way of the source distribution, so that it is checked too."""
    command = [sys.executable, "-m", "build", "-o", str(folder), str(ROOT)]
    result = subprocess.run(command, capture_output=True, text=True)
    require(result.returncode == 0, f"it does not build:\n{result.stdout}{result.stderr}")
    (wheel,) = folder.glob("*.whl")
    return wheel


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        wheel = build_wheel(scratch)
        user = Installation(scratch)
        user.install(wheel)
        user.set_writable(False)
        try:
            before = contents(user.prefix)
            use(user)
            # Root ignores permissions, so a write would have gone through.
            differences = before.items() ^ contents(user.prefix).items()
            changed = sorted({str(path) for path, _ in differences})
            require(not changed, f"using it changed the installation: {changed}")
        finally:
            user.set_writable(True)
        megabytes = wheel.stat().st_size / 1e6
        print(f"{wheel.name} ({megabytes:.1f} MB) works from a read-only base install.")


if __name__ == "__main__":
    main()
