import pytest

from tenonlab.base.errors import ConfigError
from tenonlab.base.placeholders import refuse_placeholder

PLACEHOLDERS = [
    *(
        "ASSEMBLY_ID",
        "assembly_id",
        "<assembly_id>",
        "$ASSEMBLY_ID",
        "${ID}",
        "$(id)",
        "{id}",
        "{{ id }}",
        "%X%",
    ),
    *(
        "",
        "  ",
        '""',
        "None",
        "null",
        "???",
        "...",
        "…",
        "XXXXX",
        "[id]",
        "asset_ID",
        "asset_<id>",
        "TODO",
        "ID",
    ),
    *(
        "/path/to/checkpoint.pt",
        "path/to/run",
        r"C:\path\to\parts",
        "runs/<run>/model.pt",
        "runs/.../model.pt",
    ),
    *(
        "CHECKPOINT",
        "DIR",
        "DIR_OR_FILE",
        "ASSETS_DIR",
        "RUN_DIR/checkpoints",
        "YOUR_PART",
        "your-id",
        "$HOME/parts",
    ),
]
ORDINARY = [
    *(
        "00015",
        "15",
        "asset_00015",
        "round_peg",
        "all",
        "M8_BOLT",
        "GRID",
        "USB",
        "checkpoint",
        "dir",
        "assets",
    ),
    *(
        "runs/2026-01-01_12.00/model_50.pt",
        "../parts",
        "..",
        ".",
        "~/my parts/pièce",
        r"C:\Users\me\parts",
    ),
    *(
        "50%_infill_20%",
        "part (copy) [v2]",
        "yours",
        "sphere",
        "cost$",
        "path_tools/run",
        "runs/none",
    ),
]


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("value", PLACEHOLDERS)
def test_a_placeholder_is_refused_with_the_key_and_an_example(value):
    with pytest.raises(ConfigError, match=r"^--flag.*such as 00015"):
        refuse_placeholder(value, "--flag", "00015")


@pytest.mark.parametrize("value", ORDINARY)
def test_an_ordinary_name_passes(value):
    assert refuse_placeholder(value, "--flag", "00015") is None


@pytest.mark.parametrize("folder", ["DIR", "{draft}", "path/to/parts", "YOUR_PARTS"])
def test_what_exists_passes_and_so_does_a_new_name_inside_it(tmp_path, folder):
    (tmp_path / folder).mkdir(parents=True)
    assert refuse_placeholder(folder, "--flag", "00015") is None
    assert refuse_placeholder(f"{folder}/new_run", "--flag", "00015") is None
    with pytest.raises(ConfigError):
        refuse_placeholder(f"{folder}/<run>", "--flag", "00015")
