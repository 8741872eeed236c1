"""Build the wheel, install it read-only outside the checkout, and use it as a new user would from an empty folder.

The environment borrows its third-party packages from the one that runs this, and only those that the wheel's base
requirements lead to. So nothing large is downloaded, and an import that only an extra satisfies fails.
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
_IMPORTS = "import tenonlab, tenonlab_tasks, tenonlab_cli.main, tenonlab_rl.train, tenonlab_rl.viewing, tenonlab.mdp"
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
            if needed.marker is None or needed.marker.evaluate({"extra": extra}):
                name = canonicalize_name(needed.name)
                found[name] = metadata.distribution(name)
                fits = needed.specifier.contains(found[name].version, prereleases=True)
                require(
                    fits,
                    f"{distribution.name} needs {needed}, and {found[name].version} is installed.",
                )
                new = {(name, wanted) for wanted in ("", *needed.extras)} - seen
                seen |= new
                waiting += [(found[name], wanted) for _, wanted in new]
    return list(found.values())


def contents(folder: Path) -> dict[Path, int]:
    """When each file and folder inside was last written. Links are not followed."""
    paths = [
        Path(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files
    ]
    return {path: path.stat().st_mtime_ns for path in [folder, *paths] if not path.is_symlink()}


class Installation:
    def __init__(self, scratch: Path) -> None:
        self.prefix, self.folder = scratch / "environment", scratch / "empty földer"
        paths = sysconfig.get_paths("venv", {"base": self.prefix, "platbase": self.prefix})
        self._scripts, self._packages = Path(paths["scripts"]), Path(paths["purelib"])
        ours = ("TENONLAB", "PYTHON", "MUJOCO", "VIRTUAL_ENV")
        self._variables = {
            name: value for name, value in os.environ.items() if not name.startswith(ours)
        }
        self._variables |= {"TENONLAB_CACHE": str(scratch / "cache")}
        self.folder.mkdir()

    def install(self, wheel: Path) -> None:
        venv.create(self.prefix, symlinks=os.name != "nt")
        pip = [
            sys.executable,
            "-m",
            "pip",
            "--python",
            str(self.prefix),
            "--disable-pip-version-check",
        ]
        subprocess.run(
            [*pip, "install", "--quiet", "--no-deps", "--no-index", str(wheel)], check=True
        )
        (project,) = metadata.distributions(name="tenonlab", path=[str(self._packages)])
        (borrowed := self.prefix.with_name("borrowed")).mkdir()
        (self._packages / "borrowed.pth").write_bytes(os.fsencode(borrowed))
        for distribution in base_requirements(project):
            for top in {file.parts[0] for file in distribution.files or []} - {"..", "__pycache__"}:
                if not (link := borrowed / top).is_symlink():
                    link.symlink_to(str(distribution.locate_file(top)))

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
        said, shown = result.stdout + result.stderr, " ".join([program, *arguments])
        require(
            result.returncode == status,
            f"`{shown}` ended with {result.returncode}, not {status}:\n{said}",
        )
        require(not _COMPLAINT.search(said), f"`{shown}` printed a warning:\n{said}")
        return said

    def summary(self, run: str) -> dict[str, object]:
        return dict(json.loads((self.folder / run / "summary.json").read_bytes()))


def use(user: Installation) -> None:
    require(not (said := user.run("python", "-c", _IMPORTS)), f"importing prints:\n{said}")
    commands = re.findall(r"(?m)^  ([\w-]+)  ", user.run("tenonlab", "--help"))
    require(
        {"train", "play", "run_w_id"} <= set(commands), f"`tenonlab --help` lists only {commands}."
    )
    for command in commands:
        require(
            "example" in user.run("tenonlab", command, "--help").lower(),
            f"{command} --help shows no example.",
        )

    user.run("tenonlab", "train", "task=assembly", "run_dir=assembly", *_SMALL)
    evaluation = [
        "--assembly_id",
        "round_peg",
        "--checkpoint",
        "assembly",
        "--log_eval",
        "--run_dir",
        "again",
    ]
    user.run("tenonlab", "run_w_id", *evaluation)
    require(
        user.summary("again")["seated"] == user.summary("assembly")["seated"],
        "run_w_id scores differently.",
    )
    require(
        (user.folder / "again" / "evaluation_round_peg.h5").is_file(),
        "run_w_id --log_eval wrote no log.",
    )
    user.run("tenonlab", "train", "task=navigation", "run_dir=navigation", *_SMALL)
    require(user.summary("navigation")["fall_rate"] == 0, "the shipped walker falls.")

    tasks = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("config/task/*.yaml"))
    wanted, made = (
        set(re.findall(r"gym_id: (\S+)", tasks)),
        set(user.run("python", "-c", _GYM_IDS).split()),
    )
    require(wanted and made == wanted, f"the gym ids are {sorted(made)}, not {sorted(wanted)}.")

    said = user.run("tenonlab", "play", "checkpoint=assembly", "video=out.mp4", status=2)
    require(
        "[view]" in said and 'pip install "imageio-ffmpeg' in said,
        f"a missing extra is not named with its command:\n{said}",
    )
    left = {path.name for path in user.folder.iterdir()} - {"assembly", "again", "navigation"}
    require(not left, f"the commands left {sorted(left)} in the working folder.")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        # By way of the source distribution, so that it is checked too.
        built = subprocess.run(
            [sys.executable, "-m", "build", "-o", name, str(ROOT)], capture_output=True, text=True
        )
        require(built.returncode == 0, f"it does not build:\n{built.stdout}{built.stderr}")
        (wheel,), user = scratch.glob("*.whl"), Installation(scratch)
        user.install(wheel)
        user.set_writable(False)
        try:
            before = contents(user.prefix)
            use(user)
            # Root ignores permissions, so a write would have gone through.
            changed = {str(path) for path, _ in before.items() ^ contents(user.prefix).items()}
            require(not changed, f"using it changed the installation: {sorted(changed)}")
        finally:
            user.set_writable(True)
        print(
            f"{wheel.name} ({wheel.stat().st_size / 1e6:.1f} MB) works from a read-only base install."
        )


if __name__ == "__main__":
    main()
