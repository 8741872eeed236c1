"""Check the changelog's fragments, or compile them into a release. CONTRIBUTING.md gives the rules."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path, PurePosixPath

from tenonlab.base.errors import TenonError
from tenonlab.base.files import read_text, write_text
from tenonlab.base.names import suggest

ROOT = Path(__file__).resolve().parents[1]
FRAGMENTS, CHANGELOG, MANIFEST = "changelog.d", "CHANGELOG.md", "extension.toml"
MARKERS = ("skip", "minor", "major")
OWNERS = {  # Of what lies outside source/. The first that fits counts.
    "config/task": "tenonlab_tasks",
    "config/robot": "tenonlab_tasks",
    "config/term/plug_and_socket.yaml": "tenonlab_tasks",
    "config/term/soft_dtw.yaml": "tenonlab_tasks",
    "config/agent": "tenonlab_rl",
    "config/play.yaml": "tenonlab_cli",
    "config": "tenonlab",
    "scripts": "tenonlab_cli",
}
_NAME = re.compile(r"\+(?P<slug>[a-z0-9][a-z0-9_-]*)\.(?:(?P<type>\w+)\.md|(?P<marker>\w+))")
_VERSION = re.compile(r'(?m)^version = "(\d+)\.(\d+)\.(\d+)"')
_EXAMPLES = """examples:
  python tools/changelog.py check
  python tools/changelog.py check --base v0.2.0
  python tools/changelog.py compile --dry-run"""


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.towncrier = tomllib.loads(read_text(root / "pyproject.toml"))["tool"]["towncrier"]
        self.packages = [section["path"] for section in self.towncrier["section"]]
        self.types = [kind["directory"] for kind in self.towncrier["type"]]
        found = sorted((root / FRAGMENTS).rglob("*"))
        # Editors and file browsers leave hidden files and backups about.
        self.fragments = [
            path for path in found if path.is_file() and not re.search(r"^[.#]|~$", path.name)
        ]

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def git(self, *arguments: str) -> str | None:
        """Git's output, or None if it fails."""
        result = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True)
        return None if result.returncode else os.fsdecode(result.stdout).strip()

    def last_release(self) -> str | None:
        """The commit that last set the version. In a shallow clone it may be the oldest that there is."""
        return self.git("log", "-1", "--format=%H", "-G^version = ", "--", MANIFEST)

    def changed_since(self, commit: str) -> set[str]:
        """Files that differ from a commit, whether or not the difference is committed."""
        tracked = self.git("diff", "--name-only", "--no-renames", "--relative", "-z", commit, "--")
        untracked = self.git("ls-files", "--others", "--exclude-standard", "-z")
        if tracked is None or untracked is None:
            raise TenonError(
                f"Git cannot compare the working tree with {commit}. See what `git diff {commit}` says."
            )
        return {*tracked.split("\0"), *untracked.split("\0")} - {""}


def check(project: Project, base: str | None) -> str:
    """Every fragment is well formed, and each package that changed has one."""
    problems = _malformed(project)
    since, all_count = _starting_point(project, base)
    changed = project.changed_since(since) if since else set()
    touched = {package: path for path in sorted(changed, reverse=True) if (package := _owner(path))}
    told = {
        path.parent.name
        for path in project.fragments
        if all_count or project.relative(path) in changed
    }
    for package in sorted(touched.keys() - told):
        problems.append(
            f"{package} changed ({touched[package]}) and has no new fragment. Write one line in "
            f"{FRAGMENTS}/{package}/+SLUG.TYPE.md, where TYPE is one of {', '.join(project.types)}. "
            f"If no user can see the change, add an empty {FRAGMENTS}/{package}/+SLUG.skip."
        )
    if problems:
        raise TenonError("\n".join(problems))
    covered = (
        f"They cover the {len(touched)} packages changed since {since[:10]}"
        if since
        else "No change to cover"
    )
    return f"{len(project.fragments)} fragments are well formed. {covered}."


def compile_release(project: Project, dry_run: bool) -> str:
    """Move the fragments into the changelog, under a version raised by the highest tier among them."""
    if problems := _malformed(project):
        raise TenonError("\n".join(problems))
    if not (entries := [path for path in project.fragments if path.suffix == ".md"]):
        raise TenonError(f"There is nothing to release: {FRAGMENTS}/ holds no entry.")
    manifest = read_text(project.root / MANIFEST).replace("\r\n", "\n")
    version = _next_version(manifest, {path.suffix[1:] for path in project.fragments})
    notes = _notes(project, entries, version)
    head, start, earlier = read_text(project.root / CHANGELOG).partition(
        project.towncrier["start_string"]
    )
    if not start:
        raise TenonError(
            f"{CHANGELOG} has lost the line {project.towncrier['start_string']}. Put it back."
        )
    if dry_run:
        return notes
    text = f"{head}{start}\n\n{notes}\n\n{earlier.strip()}".replace("\r\n", "\n")
    write_text(project.root / CHANGELOG, text.rstrip() + "\n")
    write_text(project.root / MANIFEST, _VERSION.sub(f'version = "{version}"', manifest, count=1))
    for path in project.fragments:
        path.unlink()
    return f"Version {version}, with {len(entries)} entries. Review `git diff`, commit it, and tag it v{version}."


def _starting_point(project: Project, base: str | None) -> tuple[str | None, bool]:
    """The commit to compare with, if any, and whether fragments that are older than it count too."""
    if (head := project.git("rev-parse", "--verify", "HEAD")) is None and base is None:
        return None, True  # An export without history.
    if base is None:
        forks = [project.git("merge-base", "HEAD", main) for main in ("origin/main", "main")]
        since = next(filter(None, forks), head)
    elif (since := project.git("merge-base", "HEAD", "--end-of-options", base)) is None:
        raise TenonError(
            f"--base: '{base}' is no commit that shares history with this one. Check it, or fetch it."
        )
    released = _VERSION.findall(project.git("show", f"HEAD:./{MANIFEST}") or "")
    if not project.fragments and released != _VERSION.findall(read_text(project.root / MANIFEST)):
        return None, True  # A release is compiled, and not yet committed.
    release = project.last_release()
    if (base is None and since == head) or (
        release and project.git("rev-list", f"{since}..{release}")
    ):
        return release, True
    return since, False


def _owner(path: str) -> str | None:
    parts = PurePosixPath(path).parts
    if parts[0] == "source" and len(parts) > 2:
        return parts[1]
    return next(
        (
            package
            for folder, package in OWNERS.items()
            if PurePosixPath(path).is_relative_to(folder)
        ),
        None,
    )


def _malformed(project: Project) -> list[str]:
    return [
        f"{project.relative(path)}: {fault}"
        for path in project.fragments
        if (fault := _fault(project, path))
    ]


def _fault(project: Project, path: Path) -> str | None:
    folder = path.parent.relative_to(project.root / FRAGMENTS).as_posix()
    if folder not in project.packages:
        return f"is in no package's folder. {suggest(folder, project.packages)}"
    if (name := _NAME.fullmatch(path.name)) is None or name["marker"] not in (None, *MARKERS):
        return "must be named +SLUG.TYPE.md, +SLUG.minor, +SLUG.major or +SLUG.skip, in lower case."
    if name["marker"] == "skip":
        return None
    if name["marker"]:
        has_entry = any(path.parent.glob(f"+{name['slug']}.*.md"))
        return (
            None
            if has_entry
            else f"gives the tier of no entry. Write +{name['slug']}.TYPE.md beside it."
        )
    if name["type"] not in project.types:
        return f"there is no type '{name['type']}'. {suggest(name['type'], project.types)}"
    if not (text := read_text(path).strip()):
        return "is empty. Write one line for users, or rename it to +SLUG.skip."
    if re.search(r"(?m)^\s*([-*+]\s|#+\s|<{7}|>{7}|$)", text):
        return "must be one plain paragraph, without a bullet or a heading. Give each change a file of its own."
    return None


def _next_version(manifest: str, tiers: set[str]) -> str:
    if (found := _VERSION.search(manifest)) is None:
        raise TenonError(f'{MANIFEST} needs a line such as version = "1.2.3".')
    major, minor, patch = map(int, found.groups())
    if "major" in tiers:
        return f"{major + 1}.0.0"
    return f"{major}.{minor + 1}.0" if "minor" in tiers else f"{major}.{minor}.{patch + 1}"


def _notes(project: Project, entries: list[Path], version: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        for path in entries:  # Towncrier reads plain UTF-8 alone.
            write_text(Path(scratch, project.relative(path)), " ".join(read_text(path).split()))
        command = [
            sys.executable,
            "-X",
            "utf8",
            "-m",
            "towncrier",
            "build",
            "--draft",
            "--version",
            version,
        ]
        command += ["--config", str(project.root / "pyproject.toml"), "--dir", scratch]
        result = subprocess.run(command, capture_output=True, encoding="utf-8")
    if result.returncode:
        raise TenonError(f"towncrier failed, and nothing was changed: {result.stderr.strip()}")
    # It gives a heading to each package without entries too.
    notes = re.sub(r"### \S+\s+No significant changes\.\s*", "", result.stdout)
    return re.sub(r"\n{3,}", "\n\n", notes).strip()


def main(argv: list[str] | None = None, root: Path = ROOT) -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=_EXAMPLES, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("check", help=check.__doc__).add_argument(
        "--base",
        metavar="COMMIT",
        help="default: where this branch left main; on main, the last release",
    )
    commands.add_parser("compile", help=compile_release.__doc__).add_argument(
        "--dry-run", action="store_true", help="print the release's notes, and change nothing"
    )
    args = parser.parse_args(argv)
    try:
        project = Project(root)
        print(
            check(project, args.base or None)
            if args.command == "check"
            else compile_release(project, args.dry_run)
        )
    except TenonError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
