"""Against a local repository only."""

import shlex
import shutil

import numpy as np
import pytest
import trimesh

from part_files import arrays, box, gear, obj, prism, rod
from repositories import git
from tenonlab.base.errors import ConfigError, FileError
from tenonlab_cli.fetch_nist import main
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.parts import nist
from tenonlab_tasks.assembly.parts.catalogue import find

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")
PEGS = "assets/factory/mesh/factory_insertion/factory"
FASTENERS = "assets/factory/mesh/factory_nut_bolt/factory"
GEARS = "assets/industreal/mesh/industreal_gears/industreal_gear"
IDS = ["gear_large", "gear_medium", "gear_small", "nut_m16_loose", "rect_12_loose", "round_8"]


def parts():
    def wheel(teeth, x, phase):
        return (gear(teeth, 5, 15, phase) + rod(14, 5, 25) - rod(10, 0, 26)).translate((x, 0, 0))

    base = box(150, 75, 0, 5)
    for x in (50.75, 20.25, -30.25):
        base += rod(9, 4, 25, at=(x, 0))
    return {
        f"{PEGS}_round_peg_8mm_tight": rod(8, -25, 25),
        f"{PEGS}_round_hole_8mm": box(25, 25, 0, 9) - rod(8.1, -1, 10),
        f"{PEGS}_round_hole_8mm_subdiv_3x": box(30, 30, 0, 9) - rod(8.1, -1, 10),
        f"{PEGS}_rectangular_peg_12mm_loose": box(12, 8, 0, 50),
        f"{PEGS}_rectangular_hole_12mm_subdiv_3x": box(25, 25, 0, 9) - box(12.2, 8.2, -1, 10),
        f"{PEGS}_round_peg_4mm_tight": rod(4, 0, 50),  # It has no hole.
        f"{FASTENERS}_nut_m16_loose": prism(6, 27, 16, 29) - rod(16.5, 0, 30),
        f"{FASTENERS}_bolt_m16_loose": rod(24, 0, 16) + rod(16, 15, 41),
        f"{GEARS}_base": base,
        f"{GEARS}_small": wheel(20, 50.75, 0.0),
        f"{GEARS}_medium": wheel(40, 20.25, 0.5),
        f"{GEARS}_large": wheel(60, -30.25, 0.0),
    }


def commit(repository):
    git(repository, "add", "--all")
    git(repository, "commit", "-m", "Parts")
    return git(repository, "rev-parse", "HEAD")


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    monkeypatch.setenv("TENONLAB_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "my mirror"
    for stem, solid in parts().items():
        (folder / stem).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{stem}.obj").write_bytes(b"mtllib absent.mtl\n" + obj(*arrays(solid)))
    for name in ("LICENSE.txt", "train.py"):
        (folder / name).write_text(name)
    git(folder, "init")
    git(folder, "config", "uploadpack.allowFilter", "true")
    monkeypatch.setattr(nist, "COMMIT", commit(folder))
    return folder


@pytest.fixture
def dataset(tmp_path):
    return tmp_path / "cache" / "nist"


def test_it_pairs_the_parts_and_places_them(repository, dataset, capsys, caplog):
    with pytest.raises(ConfigError, match="tenonlab fetch-nist"):
        find("round_8")
    main(["--url", repository.as_uri()])
    assert {path.name for path in dataset.iterdir()} == {
        *IDS,
        "LICENSE.txt",
        "CREDIT.txt",
        "fetched.json",
    }
    said = capsys.readouterr().out
    assert "Narang et al." in said
    assert shlex.split(said.partition("Next:")[2])[2:4] == ["--assembly_id", "round_8"]
    assert "lacks the meshes of round_4, " in caplog.text

    def bounds(name):
        return trimesh.load(dataset / f"{name}.ply").bounds * 1e3

    np.testing.assert_allclose(bounds("round_8/plug"), [[-4, -4, 0], [4, 4, 50]], atol=1e-4)
    assert bounds("round_8/socket")[1] == pytest.approx((12.5, 12.5, 9))
    assert bounds("nut_m16_loose/plug")[:, 2] == pytest.approx((41 - 1.5 * 2, 51))
    assert bounds("gear_large/plug").mean(axis=0) == pytest.approx((-30.25, 0, 15), abs=1e-4)

    for name, order in [
        ("gear_small", 20),
        ("gear_medium", 40),
        ("gear_large", 60),
        ("rect_12_loose", 2),
    ]:
        assembly = load(*find(name))
        assert (assembly.symmetry.order, assembly.obstruction) == (order, 0)


def test_a_repeat_needs_no_source_and_damage_is_mended(repository, dataset, capsys):
    main(["--url", str(repository)])
    plug = dataset / "round_8/plug.ply"
    whole = plug.read_bytes()
    plug.write_bytes(whole[:500])
    (dataset / "round_8/assembly.yaml").write_text("density: 8000")
    main(["--url", str(repository)])
    assert plug.read_bytes() == whole
    assert load(*find("round_8")).density == 8000

    repository.rename(repository.with_name("gone"))
    main(["--url", str(repository)])
    assert "Already there: 6 assemblies" in capsys.readouterr().out


def test_a_mesh_of_the_users_is_never_replaced(repository, dataset):
    main(["--url", str(repository)])
    (dataset / "round_8/plug.ply").write_text("my own mesh")
    with pytest.raises(FileError, match=r"round_8/plug\.ply\. Move"):
        main(["--url", str(repository)])
    assert (dataset / "round_8/plug.ply").read_text() == "my own mesh"


def test_a_bad_source_leaves_no_dataset(repository, dataset):
    (repository / f"{GEARS}_base.obj").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(FileError, match=r"industreal_gear_base\.obj is a Git LFS pointer"):
        main(["--url", str(repository), "--revision", commit(repository)])
    shutil.rmtree(repository / "assets")
    with pytest.raises(ConfigError, match="has no assembly under assets/factory/mesh"):
        main(["--url", str(repository), "--revision", commit(repository)])
    assert not dataset.exists()
