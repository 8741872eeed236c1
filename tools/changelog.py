"""Check the changelog's fragments, or compile them into a release, as CONTRIBUTING.md describes."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tenonlab.base.errors import TenonError
from tenonlab.base.files import read_text, write_text
from tenonlab.base.names import suggest

ROOT = Path(__file__).resolve().parents[1]
FRAGMENTS = "changelog.d"
CHANGELOG = "CHANGELOG.md"
MANIFEST = "extension.toml"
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
_STRAY_FILE = re.compile(r"^[.#]|~$")  # Editors and file browsers leave these about.
# A line that is a bullet, a heading, a merge conflict's marker, or blank.
_NOT_PROSE = re.compile(r"(?m)^\s*([-*+]\s|#+\s|<{7}|>{7}|$)")
_EXAMPLES = """examples:
  python tools/changelog.py check
  python tools/changelog.py check --base v0.2.0
  python tools/changelog.py compile --dry-run"""


class Baseline(NamedTuple):
    """What the working tree is compared with."""

    commit: str | None
    """None if there is nothing to compare with."""
    counts_older_fragments: bool
    """Whether a fragment that the commit already had covers a change too."""


class Project:
    """A checkout: its packages, its fragments and its history."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.towncrier = tomllib.loads(read_text(root / "pyproject.toml"))["tool"]["towncrier"]
        self.packages = [section["path"] for section in self.towncrier["section"]]
        self.types = [kind["directory"] for kind in self.towncrier["type"]]
        files = [path for path in (root / FRAGMENTS).rglob("*") if path.is_file()]
        self.fragments = sorted(path for path in files if not _STRAY_FILE.search(path.name))

    def relative(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def git(self, *arguments: str) -> str | None:
        """Git's output, or None if it fails."""
        result = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True)
        return None if result.returncode else os.fsdecode(result.stdout).strip()

    def last_release(self) -> str | None:
        """The commit that last set the version. A shallow clone may give its oldest instead."""
        return self.git("log", "-1", "--format=%H", "-G^version = ", "--", MANIFEST)

    def changed_since(self, commit: str) -> set[str]:
        """Files that differ from a commit, whether or not the difference is committed."""
        tracked = self.git("diff", "--name-only", "--no-renames", "--relative", "-z", commit, "--")
        untracked = self.git("ls-files", "--others", "--exclude-standard", "-z")
        if tracked is None or untracked is None:
            raise TenonError(
                f"Git cannot compare the working tree with {commit}. "
                f"See what `git diff {commit}` says."
            )
        return {*tracked.split("\0"), *untracked.split("\0")} - {""}


def check(project: Project, base: str | None) -> str:
    """Every fragment is well formed, and each package that changed has one."""
    problems = _malformed(project)
    baseline = _baseline(project, base)
    changed = project.changed_since(baseline.commit) if baseline.commit else set()

    first_change: dict[str, str] = {}  # by package
    for path in sorted(changed):
        package = _owner(path)
        if package is not None:
            first_change.setdefault(package, path)
    covered = set()
    for fragment in project.fragments:
        if baseline.counts_older_fragments or project.relative(fragment) in changed:
            covered.add(fragment.parent.name)

    for package in sorted(first_change.keys() - covered):
        problems.append(
            f"{package} changed ({first_change[package]}) and has no new fragment. "
            f"Write one line in {FRAGMENTS}/{package}/+SLUG.TYPE.md, "
            f"where TYPE is one of {', '.join(project.types)}. "
            f"If no user can see the change, add an empty {FRAGMENTS}/{package}/+SLUG.skip."
        )
    if problems:
        raise TenonError("\n".join(problems))
    verdict = f"{len(project.fragments)} fragments are well formed."
    if baseline.commit is None:
        return f"{verdict} No change to cover."
    since = baseline.commit[:10]
    return f"{verdict} They cover the {len(first_change)} packages changed since {since}."


def compile_release(project: Project, dry_run: bool) -> str:
    """Move the fragments into the changelog, and raise the version by their highest tier."""
    problems = _malformed(project)
    if problems:
        raise TenonError("\n".join(problems))
    entries = [path for path in project.fragments if path.suffix == ".md"]
    if not entries:
        raise TenonError(f"There is nothing to release: {FRAGMENTS}/ holds no entry.")

    manifest = read_text(project.root / MANIFEST).replace("\r\n", "\n")
    tiers = {path.suffix.removeprefix(".") for path in project.fragments}
    version = _next_version(manifest, tiers)
    notes = _notes(project, entries, version)
    changelog = _changelog_with(project, notes)
    if dry_run:
        return notes

    write_text(project.root / CHANGELOG, changelog)
    write_text(project.root / MANIFEST, _VERSION.sub(f'version = "{version}"', manifest, count=1))
    for path in project.fragments:
        path.unlink()
    return (
        f"Version {version}, with {len(entries)} entries. "
        f"Review `git diff`, commit it, and tag it v{version}."
    )


def _baseline(project: Project, base: str | None) -> Baseline:
    head = project.git("rev-parse", "--verify", "HEAD")
    if head is None and base is None:  # An export without history.
        return Baseline(None, counts_older_fragments=True)
    fork = _fork_point(project, base) or head
    if _has_uncommitted_release(project):
        return Baseline(None, counts_older_fragments=True)

    release = project.last_release()
    is_on_main = base is None and fork == head
    has_released_since = release and project.git("rev-list", f"{fork}..{release}")
    if is_on_main or has_released_since:
        return Baseline(release, counts_older_fragments=True)
    return Baseline(fork, counts_older_fragments=False)


def _fork_point(project: Project, base: str | None) -> str | None:
    """Where this branch left `base`, or else main, if there is one."""
    if base is None:
        from_origin = project.git("merge-base", "HEAD", "origin/main")
        return from_origin or project.git("merge-base", "HEAD", "main")
    fork = project.git("merge-base", "HEAD", "--end-of-options", base)
    if fork is None:
        raise TenonError(
            f"--base: '{base}' is no commit that shares history with this one. "
            "Check it, or fetch it."
        )
    return fork


def _has_uncommitted_release(project: Project) -> bool:
    if project.fragments:
        return False
    committed = project.git("show", f"HEAD:./{MANIFEST}") or ""
    current = read_text(project.root / MANIFEST)
    return _VERSION.findall(committed) != _VERSION.findall(current)


def _owner(name: str) -> str | None:
    """The package whose changelog must tell of a change to this file, if any."""
    path = PurePosixPath(name)
    if path.parts[0] == "source" and len(path.parts) > 2:
        return path.parts[1]
    for folder, package in OWNERS.items():
        if path.is_relative_to(folder):
            return package
    return None


def _malformed(project: Project) -> list[str]:
    problems = []
    for path in project.fragments:
        fault = _fault(project, path)
        if fault is not None:
            problems.append(f"{project.relative(path)}: {fault}")
    return problems


def _fault(project: Project, path: Path) -> str | None:
    folder = path.parent.relative_to(project.root / FRAGMENTS).as_posix()
    if folder not in project.packages:
        return f"is in no package's folder. {suggest(folder, project.packages)}"
    name = _NAME.fullmatch(path.name)
    if name is None or name["marker"] not in (None, *MARKERS):
        return "must be named +SLUG.TYPE.md, +SLUG.minor, +SLUG.major or +SLUG.skip, in lower case."
    if name["marker"] == "skip":
        return None
    if name["marker"]:
        if any(path.parent.glob(f"+{name['slug']}.*.md")):
            return None
        return f"gives the tier of no entry. Write +{name['slug']}.TYPE.md beside it."
    if name["type"] not in project.types:
        return f"there is no type '{name['type']}'. {suggest(name['type'], project.types)}"
    text = read_text(path).strip()
    if not text:
        return "is empty. Write one line for users, or rename it to +SLUG.skip."
    if _NOT_PROSE.search(text):
        return (
            "must be one plain paragraph, without a bullet or a heading. "
            "Give each change a file of its own."
        )
    return None


def _next_version(manifest: str, tiers: set[str]) -> str:
    found = _VERSION.search(manifest)
    if found is None:
        raise TenonError(f'{MANIFEST} needs a line such as version = "1.2.3".')
    major, minor, patch = map(int, found.groups())
    if "major" in tiers:
        return f"{major + 1}.0.0"
    if "minor" in tiers:
        return f"{major}.{minor + 1}.0"
    return f"{major}.{minor}.{patch + 1}"


def _notes(project: Project, entries: list[Path], version: str) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        for path in entries:  # Towncrier reads only plain UTF-8.
            one_line = " ".join(read_text(path).split())
            write_text(Path(scratch, project.relative(path)), one_line)
        command = [sys.executable, "-X", "utf8", "-m", "towncrier", "build", "--draft"]
        command += ["--version", version]
        command += ["--config", str(project.root / "pyproject.toml")]
        command += ["--dir", scratch]
        result = subprocess.run(command, capture_output=True, encoding="utf-8")
    if result.returncode:
        raise TenonError(f"towncrier failed, and nothing was changed: {result.stderr.strip()}")
    # It gives a heading to each package without entries too.
    notes = re.sub(r"### \S+\s+No significant changes\.\s*", "", result.stdout)
    return re.sub(r"\n{3,}", "\n\n", notes).strip()


def _changelog_with(project: Project, notes: str) -> str:
    """The changelog's text, with `notes` above the earlier releases."""
    start = project.towncrier["start_string"]
    text = read_text(project.root / CHANGELOG).replace("\r\n", "\n")
    if start not in text:
        raise TenonError(f"{CHANGELOG} has lost the line {start}. Put it back.")
    head, _, earlier = text.partition(start)
    return f"{head}{start}\n\n{notes}\n\n{earlier.strip()}".rstrip() + "\n"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=_EXAMPLES, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(dest="command", required=True)
    check_parser = commands.add_parser("check", help=check.__doc__)
    check_parser.add_argument(
        "--base",
        metavar="COMMIT",
        help="default: where this branch left main; on main, the last release",
    )
    compile_parser = commands.add_parser("compile", help=compile_release.__doc__)
    compile_parser.add_argument(
        "--dry-run", action="store_true", help="print the release's notes, and change nothing"
    )
    return parser


def main(argv: list[str] | None = None, root: Path = ROOT) -> int:
    args = _parser().parse_args(argv)
    try:
        project = Project(root)
        if args.command == "check":
            print(check(project, args.base or None))
        else:
            print(compile_release(project, args.dry_run))
    except TenonError as error:
        print(error, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
