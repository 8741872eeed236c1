"""Lock a release: run a commit's own code, and keep what it writes in tests/releases/NAME/.

The tests there then hold every later version to those files. See CONTRIBUTING.md. Linux only.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="the release's tag or hash")
    parser.add_argument("--name", help="of its folder (default: the commit as it is given)")
    args = parser.parse_args()
    target = ROOT / "tests" / "releases" / (args.name or args.commit)
    if target.exists():
        parser.error(f"{target} exists, and a locked release stays as it is. Give another --name.")

    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary).resolve()
        _unpack(args.commit, scratch / "checkout")
        _record(scratch / "checkout", scratch / "stored", scratch / "cache")
        shutil.copytree(scratch / "stored", target)
    size = sum(path.stat().st_size for path in target.rglob("*") if path.is_file())
    print(f"Wrote {target.relative_to(ROOT)}, {size / 1e6:.2f} MB.")


def _unpack(commit: str, checkout: Path) -> None:
    archive = checkout.with_suffix(".zip")
    subprocess.run(["git", "archive", "--output", archive, commit], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, checkout)


def _record(checkout: Path, stored: Path, cache: Path) -> None:
    """Run the recorder with the release first on the path, and none of this user's settings."""
    variables = {key: value for key, value in os.environ.items() if "TENONLAB" not in key}
    variables["PYTHONPATH"] = os.pathsep.join([str(checkout / "source"), str(ROOT)])
    variables["PYTHONDONTWRITEBYTECODE"] = "1"
    variables["TENONLAB_CACHE"] = str(cache)
    variables["OMP_NUM_THREADS"] = "1"
    stored.mkdir()
    command = [sys.executable, "-m", "tools.release.record", str(checkout)]
    subprocess.run(command, cwd=stored, env=variables, check=True)


if __name__ == "__main__":
    main()
