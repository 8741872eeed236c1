import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tools import changelog

ROOT = Path(__file__).parents[2]


class Repository:
    def __init__(self, root, capsys):
        self.root, self._capsys = root, capsys

    def git(self, *arguments):
        settings = [
            "-c",
            "user.name=Test",
            "-c",
            "user.email=test@example.invalid",
            "-c",
            "commit.gpgsign=false",
        ]
        return subprocess.check_output(
            ["git", *settings, *arguments], cwd=self.root, text=True
        ).strip()

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(
                content if isinstance(content, bytes) else content.encode()
            )

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Change")
        return self.git("rev-parse", "HEAD")

    def clone(self, *options):
        self.git("clone", "--quiet", *options, self.root.as_uri(), "../clone")
        return Repository(self.root.with_name("clone"), self._capsys)

    def run(self, *arguments):
        status = changelog.main(list(arguments), self.root)
        return status, "".join(self._capsys.readouterr())

    def lacking(self, *arguments):
        status, said = self.run("check", *arguments)
        packages = re.findall(r"(?m)^(\w+) changed", said)
        assert status == bool(packages), said
        return packages

    def read(self, name):
        return (self.root / name).read_text(encoding="utf-8")


@pytest.fixture
def repo(tmp_path, capsys, monkeypatch):
    for variable in (
        "GIT_DIR",
        "GIT_INDEX_FILE",
        "GIT_WORK_TREE",
    ):  # Set inside a hook, and meant for another.
        monkeypatch.delenv(variable, raising=False)
    (root := tmp_path / "project").mkdir()
    shutil.copy(ROOT / "pyproject.toml", root)
    repo = Repository(root, capsys)
    repo.git("init", "--quiet", "--initial-branch", "main")
    start = changelog.Project(root).towncrier["start_string"]
    files = {
        "extension.toml": '[package]\nversion = "1.2.3"  # kept\n',
        "CHANGELOG.md": f"# Changelog\n\n{start}\n",
    }
    repo.commit(files | {"source/tenonlab/env.py": "old", "source/tenonlab_rl/train.py": "older"})
    return repo


def test_each_touched_package_needs_its_own_fragment_or_skip(repo):
    repo.commit({"source/tenonlab/env.py": "new", "config/task/ant.yaml": "", "docs/page.md": ""})
    repo.write({"scripts/größe.py": "not even added"})
    assert repo.lacking() == ["tenonlab", "tenonlab_cli", "tenonlab_tasks"]
    repo.write(
        {
            "changelog.d/tenonlab/+env.fixed.md": "Mend it.",
            "changelog.d/tenonlab_cli/+tidy.skip": "",
        }
    )
    assert repo.lacking() == ["tenonlab_tasks"]
    repo.commit(
        {
            "changelog.d/tenonlab_tasks/+ant.added.md": "An ant.",
            "changelog.d/tenonlab/.DS_Store": "",
        }
    )
    assert repo.lacking() == []


def test_a_move_touches_both_packages(repo):
    repo.git("mv", "source/tenonlab/env.py", "source/tenonlab_rl/env.py")
    assert repo.lacking() == ["tenonlab", "tenonlab_rl"]


def test_a_branch_cannot_lean_on_a_fragment_of_main_nor_is_it_blamed_for_main(repo):
    fork = repo.commit(
        {"source/tenonlab/env.py": "1", "changelog.d/tenonlab/+one.fixed.md": "One."}
    )
    repo.commit({"source/tenonlab_rl/train.py": "on main, later"})
    repo.git("switch", "--quiet", "--create", "topic", fork)
    repo.commit({"source/tenonlab/env.py": "2"})
    assert (
        repo.lacking()
        == repo.lacking("--base", "main")
        == repo.clone().lacking("--base", fork)
        == ["tenonlab"]
    )
    assert repo.lacking("--base", f"{fork}~1") == repo.lacking("--base", "HEAD") == []


@pytest.mark.parametrize("options", [(), ("--depth=1",), ("--depth=2",)])
def test_the_default_base_suits_any_clone_of_main(repo, options):
    repo.commit({"source/tenonlab/env.py": "1", "changelog.d/tenonlab/+one.fixed.md": "One."})
    repo.commit({"source/tenonlab/env.py": "2"})
    repo.commit({"source/tenonlab/env.py": "3"})
    clone = repo.clone(*options)
    assert clone.lacking() == []
    clone.git("switch", "--quiet", "--detach")
    clone.write({"source/tenonlab_rl/train.py": "new"})
    assert clone.lacking() == ["tenonlab_rl"]


def test_an_unknown_base_is_refused(repo):
    status, said = repo.run("check", "--base", "v9")
    assert status == 1 and "'v9' is no commit" in said


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("tenonlab/+a.fixd.md", "Text.", "Did you mean 'fixed'?"),
        ("tenonlab_task/+a.fixed.md", "Text.", "Did you mean 'tenonlab_tasks'?"),
        ("+a.fixed.md", "Text.", "no package's folder"),
        ("tenonlab/a.fixed.md", "Text.", "must be named"),
        ("tenonlab/+a.md", "Text.", "must be named"),
        ("tenonlab/+a.fixed.md", " \n", "is empty"),
        ("tenonlab/+a.fixed.md", "- Text.", "without a bullet"),
        ("tenonlab/+a.fixed.md", "One.\n\nTwo.", "one plain paragraph"),
        ("tenonlab/+a.major", "", "the tier of no entry"),
    ],
)
def test_a_malformed_fragment_fails_both_commands_and_nothing_changes(repo, name, text, advice):
    repo.commit({f"changelog.d/{name}": text, "changelog.d/tenonlab_rl/+good.added.md": "Good."})
    for command in ("check", "compile"):
        status, said = repo.run(command)
        assert status == 1 and said.startswith(f"changelog.d/{name}: ") and advice in said
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("tiers", "version"), [([], "1.2.4"), (["minor"], "1.3.0"), (["major", "minor"], "2.0.0")]
)
def test_the_highest_tier_decides_the_version(repo, tiers, version):
    repo.write(
        {"changelog.d/tenonlab/+a.added.md": "A."}
        | {f"changelog.d/tenonlab/+a.{tier}": "" for tier in tiers}
    )
    assert repo.run("compile")[0] == 0
    assert repo.read("extension.toml") == f'[package]\nversion = "{version}"  # kept\n'


def test_releases_pile_up_by_package_and_type(repo):
    first = repo.git("rev-parse", "HEAD")
    fragments = {
        "tenonlab_rl/+b.fixed.md": "Mend γ,\r\nwrapped.\r\n".encode("utf-16"),
        "tenonlab_rl/+c.added.md": "Add C.".encode("utf-8-sig"),
        "tenonlab/+a.removed.md": "Remove A.\n",
        "tenonlab_cli/+quiet.skip": "",
    }
    repo.commit(
        {f"changelog.d/{name}": text for name, text in fragments.items()}
        | {"source/tenonlab/env.py": "1"}
    )
    status, draft = repo.run("compile", "--dry-run")
    assert status == 0 and repo.git("status", "--porcelain") == ""
    assert repo.run("compile")[0] == 0 and draft in repo.read("CHANGELOG.md")
    assert changelog.Project(repo.root).fragments == [] and repo.lacking() == []
    repo.commit()
    assert repo.lacking() == repo.lacking("--base", first) == []
    assert repo.run("compile") == (1, "There is nothing to release: changelog.d/ holds no entry.\n")

    repo.commit({"source/tenonlab/env.py": "2"})
    assert repo.lacking() == ["tenonlab"]
    repo.commit({"changelog.d/tenonlab/+d.changed.md": "Change D."})
    assert repo.run("compile")[0] == 0
    assert re.sub(r" \(\d{4}-\d\d-\d\d\)", "", repo.read("CHANGELOG.md")).rstrip().split("\n\n")[
        2:
    ] == [
        *("## 1.2.5", "### tenonlab", "#### Changed", "- Change D."),
        *("## 1.2.4", "### tenonlab", "#### Removed", "- Remove A."),
        *("### tenonlab_rl", "#### Added", "- Add C.", "#### Fixed", "- Mend γ, wrapped."),
    ]


def test_every_package_has_a_section():
    packages = [path.parent.name for path in ROOT.glob("source/*/__init__.py")]
    assert sorted(changelog.Project(ROOT).packages) == sorted(packages)
