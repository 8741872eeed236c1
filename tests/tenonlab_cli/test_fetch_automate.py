"""Against a local repository only."""

import shlex
import shutil
from pathlib import Path

import pytest

from repositories import git
from tenonlab.base.errors import ConfigError, FileError
from tenonlab_cli.fetch_automate import main
from tenonlab_tasks.assembly.parts import automate
from tenonlab_tasks.assembly.parts.catalogue import find

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
MESHES = [f"{name}/asset_{role}.obj" for name in ("00004", "00015") for role in ("plug", "socket")]


def commit(repository, text):
    others = [
        "assets/automate/mesh/00004/big.usd",
        "isaacgymenvs/tasks/automate/data/plug_grasps.json",
        "train.py",
    ]
    for name in [*(f"assets/automate/mesh/{mesh}" for mesh in MESHES), *others, "LICENSE.txt"]:
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(text)
    git(repository, "add", ".")
    git(repository, "commit", "-m", text)
    return git(repository, "rev-parse", "HEAD")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """A repository whose tip is one commit past the pinned one."""
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("TENONLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("TENONLAB_ASSETS", raising=False)
    folder = tmp_path / "my mirror"
    folder.mkdir()
    git(folder, "init")
    git(folder, "config", "uploadpack.allowFilter", "true")
    monkeypatch.setattr(automate, "COMMIT", commit(folder, "pinned"))
    commit(folder, "later")
    return folder


@pytest.fixture
def dataset(tmp_path):
    return tmp_path / "cache" / "automate"


def test_it_brings_only_the_dataset_at_the_pinned_commit(repository, dataset, capsys):
    main(["--url", repository.as_uri()])
    files = {path.relative_to(dataset).as_posix() for path in dataset.rglob("*") if path.is_file()}
    assert files == {*MESHES, "plug_grasps.json", "LICENSE.txt", "CREDIT.txt", "fetched.json"}
    assert find("15", None)[0].plug.read_text() == "pinned"
    assert "Tang et al." in capsys.readouterr().out


def test_a_repeat_needs_no_source(repository, capsys, monkeypatch):
    monkeypatch.chdir(repository.parent)
    main(["--url", repository.name])
    repository.rename(repository.with_name("gone"))
    main(["--url", str(repository)])
    assert "Already there: 2 assemblies" in capsys.readouterr().out


def test_damage_is_mended_and_the_users_own_parts_stay(repository, dataset):
    main(["--url", str(repository)])
    (dataset / MESHES[0]).write_text("")
    (dataset / "00004" / "mine.json").write_text("mine")
    main(["--url", str(repository)])
    assert (dataset / MESHES[0]).read_text() == "pinned"
    assert (dataset / "00004" / "mine.json").read_text() == "mine"


def test_an_interrupted_fetch_leaves_no_dataset_and_the_next_one_works(
    repository, dataset, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", interrupt)
        main(["--url", str(repository)])
    assert not dataset.exists()
    (dataset.parent / ".fetching-killed" / "clone").mkdir(parents=True)
    main(["--url", str(repository)])
    assert [path.name for path in dataset.parent.iterdir() if path.is_dir()] == ["automate"]


def test_a_copy_without_the_pinned_commit_is_announced(repository, dataset, monkeypatch, capsys):
    monkeypatch.setattr(automate, "COMMIT", "1" * 40)
    main(["--url", str(repository)])
    assert (dataset / MESHES[0]).read_text() == "later"
    assert "not the pinned 1111" in capsys.readouterr().out


def test_failures_name_their_cause_and_leave_no_dataset(repository, dataset, monkeypatch):
    git(repository, "rm", "-r", "assets")
    git(repository, "commit", "-m", "No meshes")
    for argv, message in (
        (["--url", str(repository / "absent")], "git fetch failed.*--url"),
        (["--url", str(repository), "--revision", "absent"], "--revision"),
        (["--url", str(repository), "--revision", "HEAD"], "has no assembly"),
        (["--url", "<url>"], "placeholder"),
    ):
        with pytest.raises(ConfigError, match=message):
            main(argv)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ConfigError, match="needs git"):
        main(["--url", str(repository)])
    assert not dataset.exists()


@pytest.mark.parametrize("fetched_before", [False, True])
def test_a_mesh_of_the_users_is_never_replaced(repository, dataset, fetched_before):
    if fetched_before:
        main(["--url", str(repository)])
    (dataset / "00004").mkdir(parents=True, exist_ok=True)
    (dataset / MESHES[0]).write_text("my own mesh")
    with pytest.raises(FileError, match=f"{MESHES[0]}. Move"):
        main(["--url", str(repository)])
    assert (dataset / MESHES[0]).read_text() == "my own mesh"
    (dataset / MESHES[0]).unlink()
    main(["--url", str(repository)])


def test_another_revision_replaces_what_was_fetched(repository, dataset):
    main(["--url", str(repository)])
    main(["--url", str(repository), "--revision", "HEAD"])
    assert (dataset / MESHES[0]).read_text() == "later"


def test_the_next_step_finds_the_dataset(repository, dataset, monkeypatch, capsys):
    monkeypatch.setenv("TENONLAB_ASSETS", str(repository))
    main(["--url", str(repository)])
    words = shlex.split(capsys.readouterr().out.partition("Next:")[2])
    assert words[-2:] == ["--assets_dir", str(dataset)]
