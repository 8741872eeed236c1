"""The contact config: what it refuses, and that each of its fields takes effect."""

import re
from dataclasses import FrozenInstanceError, fields

import numpy as np
import pytest
import torch
import trimesh
import yaml

from contact_rig import MM, Keeping, Rig, new_spec, pair_of, peg, slab, stepped_tube, tube
from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.kernels import wp
from tenonlab.base.schema import parse
from tenonlab.sim.contact import ContactCfg, PartContact, PartPair, bake
from tenonlab.sim.contact.cfg import BAKE_FIELDS

FIELDS = [field.name for field in fields(ContactCfg)]
CONTACT_FIELDS = [name for name in FIELDS if name not in BAKE_FIELDS]


def changed(name):
    """The default config with one field halved, or moved further where half would not bind."""
    further = {"max_nodes": 1000, "flatness": 0.04, "glide_distance": 2 * MM, "turn_margin": 0.05}
    further |= {"max_rounding": 0.01, "max_candidates": 8}
    return ContactCfg(**{name: further.get(name, getattr(ContactCfg(), name) / 2)})


def test_it_is_read_from_yaml_and_frozen():
    cfg = parse(ContactCfg, yaml.safe_load("{cell_size: 0.0005, max_nodes: 4000000}"))
    assert cfg == ContactCfg(cell_size=0.5 * MM, max_nodes=4_000_000)
    assert parse(ContactCfg, {}) == ContactCfg()
    with pytest.raises(FrozenInstanceError):
        cfg.cell_size = MM


@pytest.mark.parametrize("name", FIELDS)
@pytest.mark.parametrize("value", [0, -1, np.inf, np.nan, None])
def test_a_value_that_is_not_positive_and_finite_is_named(name, value):
    with pytest.raises(BadKeyError, match=f"^contact.{name}: "):
        parse(ContactCfg, {name: value}, "contact")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"cell_size": 0.5}, "cell_size: .* Give it in metres"),
        ({"min_point_spacing": 4 * MM}, "min_point_spacing: must be below max_point_spacing"),
        ({"max_candidates": 10**6}, "max_candidates: must be at most 65536"),
        ({"merge_depth": MM}, "merge_depth: must be below search_margin"),
        ({"prune_depth": MM}, "prune_depth: must be below search_margin"),
        ({"search_margin": 0.08 * MM}, "reuse_distance: must be below search_margin"),
    ],
)
def test_values_that_make_no_sense_are_refused(given, message):
    with pytest.raises(BadKeyError, match=message):
        ContactCfg(**given)


def bake_into(cache, monkeypatch, cfg):
    """The name of the entry that a bake leaves in an empty cache, and its arrays."""
    monkeypatch.setenv("TENONLAB_CACHE", str(cache))
    mesh = trimesh.creation.cone(4 * MM, 5 * MM, sections=24)  # Its rim has 0.43 rad corners.
    shape = bake(mesh.vertices, mesh.faces, cfg)
    (entry,) = cache.glob("shapes/*.npz")
    arrays = [*vars(shape.field).values(), *vars(shape.points).values()]
    return entry.name, [array.tobytes() for array in arrays]


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_is_in_the_cache_key_exactly_if_it_shapes_the_bake(name, tmp_path, monkeypatch):
    usual_key, usual_arrays = bake_into(tmp_path / "usual", monkeypatch, ContactCfg())
    key, arrays = bake_into(tmp_path / "changed", monkeypatch, changed(name))
    assert (arrays != usual_arrays) == (name in BAKE_FIELDS)
    assert (key != usual_key) == (name in BAKE_FIELDS)


def test_a_finer_resolution_has_its_own_entry_and_a_truer_field(tmp_path, monkeypatch):
    monkeypatch.setenv("TENONLAB_CACHE", str(tmp_path))
    half = np.array([2.1, 1.6, 1.2]) * MM
    mesh = trimesh.creation.box(2 * half)
    points = np.random.default_rng(0).uniform(-2.5 * MM, 2.5 * MM, (20_000, 3))
    beyond = np.abs(points) - half
    true = np.linalg.norm(beyond.clip(min=0), axis=1) + beyond.max(axis=1).clip(max=0)
    near = np.abs(true) < 0.05 * MM

    errors = []
    for cfg in (ContactCfg(), ContactCfg(cell_size=0.25 * MM), ContactCfg()):
        shape = bake(mesh.vertices, mesh.faces, cfg)
        pairs = [PartPair(shape, shape)]
        contact = PartContact(new_spec(), "held", "fixed", pairs, np.zeros(1, int), 0.5, cfg)
        found = torch.zeros(1, len(points))
        contact.distance_query(torch.tensor(points[None], dtype=torch.float32), found)()
        errors.append(np.abs(found[0].numpy() - true)[near].max())
    usual, fine, usual_again = errors
    assert fine < 0.03 * MM < usual == usual_again
    assert fine < usual / 3
    assert len(list(tmp_path.glob("shapes/*.npz"))) == 2


@pytest.mark.parametrize("max_rounding", [0.006, 0.02])
def test_refining_again_keeps_edges_and_corners_sharp(max_rounding):
    """Against a turned box's exact distances. The sharp field is packed behind a usual one."""
    half = np.array([2.1, 1.6, 1.2]) * MM
    turn = trimesh.transformations.euler_matrix(0.3, 0.5, 0.2)
    mesh = trimesh.creation.box(2 * half, turn)
    points = np.random.default_rng(0).uniform(-2.2 * MM, 2.2 * MM, (200_000, 3))
    beyond = np.abs(points) - half
    true = np.linalg.norm(beyond.clip(min=0), axis=1) + beyond.max(axis=1).clip(max=0)
    near = np.abs(true) < 0.03 * MM
    queries = torch.tensor(points[near] @ turn[:3, :3].T, dtype=torch.float32).repeat(2, 1, 1)

    cfgs = ContactCfg(), ContactCfg(max_rounding=max_rounding)
    shapes = [bake(mesh.vertices, mesh.faces, cfg) for cfg in cfgs]
    pairs = [PartPair(shape, shape) for shape in shapes]
    contact = PartContact(new_spec(), "held", "fixed", pairs, np.arange(2), 0.5)
    found = torch.zeros(queries.shape[:2])
    contact.distance_query(queries, found)()
    usual, sharp = np.abs(found.numpy() - true[near]).max(axis=1)
    assert sharp < (0.02 + max_rounding) * MM < 0.06 * MM < usual


def test_asking_for_finer_cells_than_fit_does_not_thin_the_points_out():
    mesh = slab(6, 4, 3)
    usual = bake(mesh.vertices, mesh.faces)
    capped = bake(mesh.vertices, mesh.faces, ContactCfg(cell_size=0.05 * MM, max_nodes=2000))
    assert 0.3 * MM < capped.field.cell < MM
    np.testing.assert_array_equal(capped.points.centres, usual.points.centres)


def rough_ride(cfg):
    """The poses of pegs that are jostled about, meet a ledge at speed, or start in an overlap."""
    finger = np.r_[0.008, 0, 0.004, 1, 0, 0, 0, 0.002, 0.015, 0.003]
    pairs = [pair_of(peg(), tube(4.4, 5.0)), pair_of(peg(), tube(), finger)]
    starts = [[0.0, 0.0, height] for height in np.linspace(-1.5, 3, 8).tolist()]
    jostled = Rig(pairs, starts, kind=Keeping, cfg=cfg).jostle(10, vertical=0.02)
    pairs = [pair_of(peg(), stepped_tube()), pair_of(peg(), slab(12, 12, 3))]
    starts = [[0.0, 0.0, height] for height in (4.0, -0.5, 4.5, 1.0)]
    pushed = Rig(pairs, starts, kind=Keeping, cfg=cfg).run(20, down=18.0)
    return np.concatenate([np.ravel(jostled.poses), np.ravel(pushed.poses)])


@pytest.fixture(scope="module")
def usual_ride():
    poses = rough_ride(ContactCfg())
    np.testing.assert_array_equal(rough_ride(ContactCfg()), poses)
    return poses


@pytest.mark.parametrize("name", CONTACT_FIELDS)
def test_every_other_field_changes_the_motion_and_compiles_nothing(name, usual_ride, monkeypatch):
    def refuse(*args, **kwargs):
        raise AssertionError("A kernel was built or loaded anew.")

    monkeypatch.setattr(wp._src.context.ModuleExec, "__init__", refuse)
    assert np.abs(rough_ride(changed(name)) - usual_ride).max() > 1e-6


def test_a_chosen_cell_size_that_is_capped_is_told_with_a_cure_that_works(caplog):
    mesh = slab(6, 5, 3)
    bake(mesh.vertices, mesh.faces, ContactCfg(max_nodes=500))
    assert not caplog.text
    bake(mesh.vertices, mesh.faces, ContactCfg(cell_size=0.5 * MM, max_nodes=500))
    cure = re.search(r"not the contact's cell_size=0.0005.*Set max_nodes=(\d+)", caplog.text)
    caplog.clear()
    cfg = ContactCfg(cell_size=0.5 * MM, max_nodes=int(cure[1]))
    assert bake(mesh.vertices, mesh.faces, cfg).field.cell == 0.5 * MM
    assert not caplog.text


def test_a_grid_too_large_for_memory_is_refused():
    mesh = slab(60, 50, 30)
    with pytest.raises(ConfigError, match="limit of 50,000,000 nodes"):
        bake(mesh.vertices, mesh.faces, ContactCfg(cell_size=0.01 * MM, max_nodes=10**12))
