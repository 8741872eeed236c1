import subprocess
import sys

import pytest
from omegaconf import OmegaConf

from tenonlab.base.errors import ConfigError
from tenonlab_tasks.assembly.parts.catalogue import BUILT_IN, Source, available, find


def folder_with(folder, *names):
    folder.mkdir(parents=True)
    for name in names:
        (folder / name).touch()
    return folder


@pytest.fixture
def assets(tmp_path, monkeypatch):
    monkeypatch.delenv("TENONLAB_ASSETS", raising=False)
    monkeypatch.setenv("TENONLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    for name in ("00013", "00015", "hinge"):
        folder_with(tmp_path / "assets" / name, "asset_plug.obj", "asset_socket.obj")
    folder_with(tmp_path / "assets" / "notes", "readme.txt")
    return str(tmp_path / "assets")


@pytest.mark.parametrize(
    ("before", "modules"),
    [
        ("tenonlab_tasks", "tenonlab_tasks.assembly.parts.catalogue"),
        ("tenonlab", "tenonlab_cli.inspect, tenonlab_cli.fetch_automate, tenonlab_cli.fetch_nist"),
    ],
)
def test_importing_it_loads_no_library(before, modules):
    code = f"import sys, {before}; old = set(sys.modules); "
    code += f"import {modules}; print(*set(sys.modules) - old)"
    new = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, check=True, text=True
    ).stdout.split()
    assert {
        name.partition(".")[0] for name in new if not name.startswith("tenonlab")
    } <= sys.stdlib_module_names


def test_spellings_of_an_id_are_one_assembly(assets):
    (source,) = find(["00015", "15", "asset_00015", " 015 ", f"{assets}/00015/"], assets)
    assert (source.name, source.plug.name, source.folder.name) == (
        "00015",
        "asset_plug.obj",
        "00015",
    )


def test_all_and_lists_keep_their_order(assets):
    wanted = OmegaConf.create(["d_shaft", "hinge", "all"])
    assert [source.name for source in find(wanted, assets)] == [
        "d_shaft",
        "hinge",
        "00013",
        "00015",
    ]
    assert find("round_peg", None) == [Source("round_peg")]
    assert available(assets) == [*BUILT_IN, "00013", "00015", "hinge"]


def test_the_assets_folder_is_the_setting_then_the_variable_then_the_cache(
    assets, tmp_path, monkeypatch
):
    cached = folder_with(tmp_path / "cache/automate/00015", "asset_plug.obj", "asset_socket.obj")
    other = folder_with(tmp_path / "other/00015", "plug.stl", "socket.stl")
    assert find("15", None)[0].folder == cached
    monkeypatch.setenv("TENONLAB_ASSETS", str(other.parent))
    assert find("15", None)[0].folder == other
    assert find("15", assets)[0].folder == tmp_path / "assets/00015"


def test_folders_and_paths_get_safe_and_distinct_names(assets, tmp_path):
    one = folder_with(tmp_path / "a" / "Pièce n:1", "PLUG.STL", "Asset_Socket.Ply", "._plug.obj")
    two = folder_with(tmp_path / "b" / "piece n 1", "plug.obj", "socket.obj", "pin.stl")
    pair = OmegaConf.create({"plug": "b/piece n 1/pin.stl", "socket": str(two / "socket.obj")})
    sources = find([str(one), two, pair], None)
    assert [source.name for source in sources] == ["Piece_n_1", "piece_n_1-2", "pin"]
    assert (sources[0].plug.name, sources[2].plug) == ("PLUG.STL", two / "pin.stl")


def test_a_choice_between_formats_is_announced(assets, tmp_path, caplog):
    folder = folder_with(tmp_path / "both", "plug.stl", "plug.obj", "socket.ply")
    assert find(str(folder), None)[0].plug.name == "plug.obj"
    assert "plug.obj, plug.stl" in caplog.text


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (13, "Quote it"),
        (["00015", 13], "Quote it"),
        (None, "missing.*round_peg or 00013"),
        ([], "missing"),
        ("ASSEMBLY_ID", "placeholder.*round_peg or 00013"),
        ("", "empty"),
        ("00016", "nearest id is '00015'"),
        ("round_pg", "Did you mean 'round_peg'"),
        ("x" * 5000 + "1", "no known assembly"),
        ("parts/absent", "no folder"),
        ("notes", r"no plug\.obj"),
        ("assets", "Name one assembly in it"),
        ("assets/00015/asset_plug.obj", "one mesh"),
        ({"plug": "a.obj"}, "exactly a plug and a socket"),
        ({"plug": "a.obj", "socket": "b.obj"}, "no file"),
        ({"plug": "PATH", "socket": "PATH"}, "placeholder"),
        (dict.fromkeys(["plug", "socket"], "assets/00015/asset_plug.obj"), "are both"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_id_is_refused_by_its_key(assets, value, message):
    with pytest.raises(ConfigError, match=f"^--assembly_id.*{message}"):
        find(value, assets, "--assembly_id")


@pytest.mark.parametrize("value", ["00015", "all"])
def test_an_id_without_a_dataset_points_to_the_fetch_and_writes_nothing(assets, tmp_path, value):
    with pytest.raises(ConfigError, match="tenonlab fetch-automate"):
        find(value, None)
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("folder", "message"), [("ASSETS_DIR", "placeholder"), ("absent", "no folder")]
)
def test_a_wrong_assets_folder_is_refused(assets, folder, message):
    with pytest.raises(ConfigError, match=f"task.assets_dir.*{message}"):
        find("round_peg", folder)
