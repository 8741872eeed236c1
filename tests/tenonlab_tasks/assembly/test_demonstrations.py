import json

import numpy as np
import pytest
import torch
import trimesh
from scipy.spatial.transform import Rotation

import tenonlab
from tenonlab.base.errors import FileError
from tenonlab.config.compose import compose
from tenonlab.sim.contact import ContactCfg
from tenonlab_tasks.assembly.cell import assembly as scene
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.demonstrations import paths as demonstrations
from tenonlab_tasks.assembly.demonstrations.recording import write_disassembly
from tenonlab_tasks.assembly.parts import catalogue

SHAPES = {
    **dict.fromkeys(["fingertip_centered_pos", "plug_pos"], (128, 3)),
    **dict.fromkeys(["fingertip_centered_quat", "plug_quat"], (128, 4)),
    **dict.fromkeys(["plug_grasp_pos", "init_plug_pos"], (3,)),
    **dict.fromkeys(["plug_grasp_quat", "init_plug_quat"], (4,)),
    "arm_dof_pos": (128, 7),
}


@pytest.fixture(scope="module")
def peg():
    return load(catalogue.find("round_peg")[0])


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    config = compose(["task=disassembly", "num_envs=60"])
    return write_disassembly(config, tmp_path_factory.mktemp("paths"))


@pytest.fixture(scope="module")
def parts():
    return tenonlab.make("disassembly", 1).scene["parts"]


def test_the_file_is_isaac_labs_and_the_plug_comes_out_along_varied_paths(recorded, peg):
    entries = json.loads(recorded.read_text())
    assert recorded.name == "round_peg_disassemble_traj.json" and len(entries) == 100
    assert all(
        {key: np.shape(value) for key, value in entry.items()} == SHAPES for entry in entries
    )
    way = np.array([np.subtract(entry["plug_pos"], entry["init_plug_pos"]) for entry in entries])
    assert not way[:, 0].any() and (way[:, -1, 2] >= peg.lift).all()
    assert np.linalg.norm(way[way[..., 2] < peg.lift][:, :2], axis=1).max() < 0.0005
    assert (way[:, -1].std(0) > 0.003).all() and len(np.unique(way[:, -1, 0])) == 100
    hand = Rotation.from_quat(
        [entry["plug_grasp_quat"] for entry in entries]
    )  # SciPy's order is xyzw too.
    np.testing.assert_allclose(hand.apply([0, 0, 1]), np.tile([0, 0, -1], (100, 1)), atol=1e-4)


def test_demonstrations_are_made_once_and_lead_inwards(parts, peg, tmp_path, monkeypatch):
    monkeypatch.setenv("TENONLAB_CACHE", str(tmp_path))
    paths = demonstrations.insertion_paths(parts, None, threads=1)
    assert paths.shape == (1, 100, 100, 3)
    assert paths[0, :, -1].abs().max() < 1e-6 and (paths[0, :, 0, 2] > peg.lift).all()
    monkeypatch.delattr(demonstrations, "make")
    assert torch.equal(demonstrations.insertion_paths(parts, None, threads=1), paths)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_isaac_labs_file_beside_the_meshes_is_read_and_reversed(peg, tmp_path, encoding):
    for role in ("plug", "socket"):
        trimesh.Trimesh.export(getattr(peg, role), tmp_path / f"{role}.obj")
    line = [[0.6 + 0.01 * t, 0.1, 0.3 + 0.05 * t] for t in np.linspace(0, 1, 128) ** 2]
    entries = [{"fingertip_centered_pos": line}, {"fingertip_centered_pos": line[::127]}]
    (tmp_path / "disassemble_traj.json").write_text(
        json.dumps(entries, indent=6), encoding=encoding
    )
    parts = tenonlab.make("disassembly", 1, [f"task.assembly_id={tmp_path}"]).scene["parts"]
    expected = np.linspace([0.01, 0, 0.05], [0, 0, 0], 100)
    np.testing.assert_allclose(
        demonstrations.insertion_paths(parts, None, 1)[0], [expected] * 2, atol=1e-7
    )


def test_our_own_file_is_found_in_a_named_folder(parts, recorded):
    first = np.array(json.loads(recorded.read_text())[0]["fingertip_centered_pos"])
    paths = demonstrations.insertion_paths(parts, str(recorded.parent), 1)
    np.testing.assert_allclose(paths[0, 0, 0], first[-1] - first[0], atol=1e-6)


@pytest.mark.parametrize(
    "text",
    ["", '[{"fingertip_centered_pos": [[0, 0', "{}", "[]", "[1]", '[{"plug_pos": []}]']
    + [
        f'[{{"fingertip_centered_pos": {points}}}]'
        for points in ("[[0,0,0]]", "[[0,0,0],[0,0,NaN]]", "[[0,0],[1]]")
    ],
)
def test_a_damaged_file_is_refused_with_the_cure(parts, tmp_path, text):
    (path := tmp_path / "paths.json").write_text(text)
    with pytest.raises(FileError, match=r"paths\.json.*Record it again"):
        demonstrations.insertion_paths(parts, str(path), 1)


def test_a_named_file_that_is_missing_is_not_ignored(parts, tmp_path):
    with pytest.raises(FileError, match=r"task\.demonstrations"):
        demonstrations.insertion_paths(parts, str(tmp_path / "absent.json"), 1)


def test_a_folder_is_read_once_though_its_demonstrations_need_an_env_of_their_own(
    peg, tmp_path, monkeypatch
):
    for role in ("plug", "socket"):
        getattr(peg, role).export(tmp_path / f"{role}.obj")
    read = []
    monkeypatch.setattr(
        scene, "load", lambda *given, **named: read.append(given) or load(*given, **named)
    )
    with tenonlab.make("disassembly", 1, [f"task.assembly_id='{tmp_path}'"]) as env:
        parts = env.scene["parts"]
        demonstrations._simulate(parts, parts.sources[0], 1, tmp_path / "made.npz")
    assert len(read) == 1


def test_the_simulation_has_the_tasks_contact_settings_and_an_entry_for_each(
    peg, tmp_path, monkeypatch
):
    monkeypatch.setenv("TENONLAB_CACHE", str(tmp_path))
    simulated = []
    record = demonstrations.record

    def spy(env, count):
        simulated.append(env.scene["parts"].contact.cfg_of(0))
        return record(env, count)

    monkeypatch.setattr(demonstrations, "record", spy)
    cfg = ContactCfg(graze_depth=0.03e-3)
    override = "task.scene.components.parts.params.contact={graze_depth: 0.00003}"
    with tenonlab.make("disassembly", 1, [override]) as env:
        demonstrations.insertion_paths(env.scene["parts"], None, 1)
    assert simulated == [cfg]
    with tenonlab.make("disassembly", 1) as env:
        demonstrations.insertion_paths(env.scene["parts"], None, 1)
    assert simulated == [cfg, ContactCfg()]
    assert len(list(tmp_path.glob(f"demonstrations/{peg.digest}-*.npz"))) == 2
