"""The contact's resolution follows the fit, and is true at 0.05 mm by the meshes' own triangles."""

import h5py
import numpy as np
import pytest
import torch
import trimesh
from manifold3d import Manifold

import tenonlab
from backends import ON_WARP
from benchmarks.penetration import Audit
from contact_rig import MM, Keeping, Rig, pair_of, peg, tube
from part_files import arrays, box, prism
from tenonlab.config.compose import compose
from tenonlab.sim.contact import ContactCfg, PartPair, bake
from tenonlab_rl.evaluation import evaluate
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.cell.resolution import RESOLUTIONS, suitable_resolution, tightness
from tenonlab_tasks.assembly.evaluation.log import EvaluationLog
from tenonlab_tasks.assembly.parts import catalogue

CONTACT = "+task.scene.components.parts.params.contact"


def mesh_of(solid):
    return trimesh.Trimesh(*arrays(solid))


def round_pair(clearance, sides=64, chamfer=0.0):
    """In millimetres: a peg in a through hole of 4, whose rim is at z = 0."""
    radius = 2 - clearance
    plug = prism(sides, 2 * radius, chamfer, 20)
    if chamfer:
        plug += Manifold.cylinder(chamfer, radius - chamfer, radius, sides)
    return plug, box(9, 9, -4, 0) - prism(sides, 4, -5, 1)


def square_pair(clearance):
    side = 4 - 2 * clearance
    return box(side, side, 0, 20), box(9, 9, -4, 0) - box(4, 4, -5, 1)


def saved(folder, plug, socket):
    """The folder of that pair, assembled."""
    folder.mkdir()
    mesh_of(plug.translate((0, 0, -4))).export(folder / "plug.ply")
    mesh_of(socket).export(folder / "socket.ply")
    return str(folder)


def resolved(solids, resolution="finest"):
    cfg = RESOLUTIONS[resolution]
    shapes = [bake(*arrays(solid), cfg) for solid in solids]
    return PartPair(*shapes, cfg=cfg)


def deepest(rig, solids):
    audit = Audit(*map(mesh_of, solids), tolerance=0.002 * MM)
    return audit.deepest(np.concatenate(rig.poses), floor=0.02 * MM)


@pytest.mark.parametrize(
    ("clearance", "sides", "resolution"),
    [
        (0.05, 64, "finest"),
        (-0.025, 64, "finest"),
        (0.25, 64, "fine"),
        (0.4, 64, "coarse"),
        (0.05, 12, "coarse"),
    ],
)
def test_the_resolution_follows_the_clearance_of_true_meshes(
    clearance, sides, resolution, tmp_path
):
    assembly = load(catalogue.find(saved(tmp_path / "pair", *round_pair(clearance, sides)))[0])
    fit = tightness(assembly)
    assert fit.clearance / MM == pytest.approx(abs(clearance) * np.cos(np.pi / sides), abs=0.002)
    assert fit.facet_error / MM == pytest.approx(2 * (1 - np.cos(np.pi / sides)), rel=0.1)
    assert suitable_resolution(assembly) == resolution


@pytest.mark.parametrize(("lip", "resolution"), [(0.2, "coarse"), (2.0, "finest")])
def test_a_lone_tight_spot_does_not_count(lip, resolution, tmp_path):
    plug, socket = square_pair(0.4)
    socket += box(9, 9, -lip, 0) - box(3.3, 3.3, -5, 1)
    assembly = load(catalogue.find(saved(tmp_path / "pair", plug, socket))[0])
    assert suitable_resolution(assembly) == resolution


def test_parts_that_are_far_apart_have_no_clearance_to_follow(tmp_path):
    assembly = load(catalogue.find(saved(tmp_path / "pair", *square_pair(1.2)))[0])
    assert tightness(assembly).clearance == np.inf
    assert suitable_resolution(assembly) == "coarse"


@pytest.mark.dataset
@pytest.mark.parametrize("name", ["00062", "00301", "00444", "00726", "00755"])
def test_automates_narrowest_fits_keep_the_coarse_contact(name, assets_dir):
    assert suitable_resolution(load(catalogue.find(name, str(assets_dir))[0])) == "coarse"


@pytest.mark.parametrize("place", ["cpu", *ON_WARP])
def test_a_peg_that_is_five_hundredths_too_large_stays_out_and_one_that_fits_goes_in(place):
    """Each arrives at 0.15 m/s, at four phases of a substep, and is pushed with 40 N."""
    fitting = [round_pair(0.05), square_pair(0.05)]
    too_large = [round_pair(-0.025), square_pair(-0.025), round_pair(-0.025, chamfer=0.5)]
    pairs = [resolved(solids) for solids in fitting + too_large]
    starts = [[0.0, 0.0, 8.0 + 0.3 * phase] for phase in range(4) for _ in pairs]
    rig = Rig(pairs, starts, place=place, kind=Keeping).arrive_and_push()
    heights = rig.position[:, 2].reshape(4, -1)
    assert heights[:, :2].max() < -10
    assert np.abs(np.array(rig.wrenches)[:, :2]).max() < 0.5
    np.testing.assert_allclose(heights[:, 2:], [[0, 0, -0.475]] * 4, atol=0.02)


@pytest.mark.parametrize("is_round", [True, False])
def test_a_peg_that_rubs_along_a_tight_hole_feels_friction_and_not_the_rim(is_round):
    pair = resolved(round_pair(0.05) if is_round else square_pair(0.05))
    rig = Rig([pair], [[0.0, 0.0, -1.0]], friction=0.5, kind=Keeping)
    rig.target[:, 0] += 5 * MM  # 5 N
    rig.run(20).run(50, target_speed=(0.0, 0.0, -0.03))
    np.testing.assert_allclose(np.array(rig.wrenches)[-30:, 0, 2], 2.5, atol=0.3)


@pytest.mark.parametrize("speed", [0.004, -0.004])
def test_a_peg_whose_ends_are_flush_with_the_sockets_faces_slides_out_freely(speed):
    pairs = []
    for width in (5.3, 7.1, 9.7):  # Whether a point of the end lies near the wall is chance.
        hole = box(width + 0.1, 0.7 * width + 0.1, -5, 5)
        socket = box(width + 3, width + 3, 0, 3) - hole
        pairs.append(resolved((box(width, 0.7 * width, 0, 3), socket)))
    rig = Rig(pairs, [[0.0, 0.0, 0.0]] * 3)
    rig.run(60, target_speed=(0.0, 0.0, speed))
    assert (np.abs(rig.position[:, 2]) > 1.0).all()
    assert np.abs(np.array(rig.wrenches)).max() < 0.01


def test_a_chamfer_that_is_steeper_than_its_friction_leads_a_peg_into_a_tight_hole():
    starts = [[x, y, 0.5] for x, y in ((0.15, 0), (0.2, 0.1), (0.3, 0), (0.1, 0.35), (0.4, 0.1))]
    rig = Rig([resolved(round_pair(0.05, chamfer=0.5))], starts, friction=0.6)
    rig.run(100, target_speed=(0.0, 0.0, -0.01))
    assert (rig.position[:, 2] < -2 * MM).all()


@pytest.mark.parametrize("is_round", [True, False])
def test_random_pushes_overlap_a_tight_pair_by_under_three_hundredths(is_round):
    solids = round_pair(0.05, chamfer=0.5) if is_round else square_pair(0.05)
    starts = [[0.0, 0.0, height] for height in (-3.0, -1.0, 0.5, 1.0)]
    overlaps = []
    for resolution in ("finest", "coarse"):
        rig = Rig([resolved(solids, resolution)], starts, kind=Keeping).jostle(20, vertical=0.005)
        rig.poses = rig.poses[7::8]
        overlaps.append(deepest(rig, solids))
    assert overlaps[0] < 0.03 * MM < overlaps[1]


def test_each_pair_of_a_scene_moves_as_it_does_alone():
    pairs = [pair_of(peg(), tube()), resolved(square_pair(0.05))]
    start = [1.0, 0.5, 2.0]
    together = Rig(pairs, [start] * 4, threads=2).arrive_and_push()
    for index, pair in enumerate(pairs):
        alone = Rig([pair], [start]).arrive_and_push()
        np.testing.assert_array_equal(together.position[index::2], [alone.position[0]] * 2)


def test_the_setting_overrules_the_choice(tmp_path):
    parts = f"task.assembly_id=[round_peg,{saved(tmp_path / 'pair', *square_pair(0.05))}]"

    def cfgs(*overrides):
        with tenonlab.make("disassembly", 2, [parts, *overrides]) as env:
            return [env.scene["parts"].contact.cfg_of(index) for index in range(2)]

    assert cfgs() == [ContactCfg(), RESOLUTIONS["finest"]]
    assert cfgs(f"{CONTACT}=coarse") == [ContactCfg()] * 2
    assert cfgs(f"{CONTACT}.graze_depth=0.00003") == [ContactCfg(graze_depth=0.03 * MM)] * 2
    with pytest.raises(tenonlab.ConfigError, match=r"params\.contact: .*finest"):
        cfgs(f"{CONTACT}=finer")


@pytest.mark.parametrize("overrides", [[], [f"{CONTACT}=coarse"]], ids=["suited", "coarse"])
def test_the_summary_has_the_overlap_that_the_log_shows_and_warns_of_a_large_one(
    overrides, tmp_path, caplog
):
    solids = square_pair(0.05)
    folder = saved(tmp_path / "pair", *solids)
    settings = [
        "task=assembly",
        f"task.assembly_id={folder}",
        "task.rewards=null",
        "task.evaluation.baselines.scripted.report=[]",
        "task.events.reset_parts.params.spread=0.001",
        "task.episode_length_s=2",
        "sim.threads=1",
    ]

    def stumble(env):
        downwards = torch.tensor([0, 0, -0.5, 0, 0, 0])
        return downwards + 0.3 * torch.randn(env.num_envs, 6)

    log = EvaluationLog()
    summary = evaluate(compose(settings + overrides), lambda env: stumble, 8, watchers=[log])
    with h5py.File(log.write(tmp_path)[0]) as file:
        path = file["held_asset_path"][:].reshape(-1, 7).astype(float)
    meshes = [trimesh.load(f"{folder}/{role}.ply") for role in ("plug", "socket")]
    audited = Audit(*meshes, tolerance=0.001 * MM).deepest(path)
    assert 0.7 * audited < summary["overlap"] < audited + 0.002 * MM
    assert (audited > 0.03 * MM) == bool(overrides)
    assert ("large beside their clearance of 0.050 mm" in caplog.text) == bool(overrides)
    assert (f"Set {CONTACT}=finest" in caplog.text) == bool(overrides)
