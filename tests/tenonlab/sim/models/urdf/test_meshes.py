"""The size and the place of meshes, against vertices that are worked out here."""

import mujoco
import numpy as np
import pytest
import trimesh

from tenonlab.base.errors import FileError

CORNERS = np.array([[0, 0, 0], [100, 0, 0], [0, 200, 0], [0, 0, 300]], dtype=float)
FACES = [[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]]
INSTANCE = """<instance_geometry url="#wedge"><bind_material><technique_common>
  <instance_material symbol="paint" target="#missing"/>
</technique_common></bind_material></instance_geometry>"""
MILLIMETRES = '<unit name="millimeter" meter="0.001"/>'


def collada(asset=MILLIMETRES, nodes=f"<node>{INSTANCE}</node>"):
    return f"""<?xml version="1.0" encoding="utf-8"?>
<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
  <asset>{asset}</asset>
  <library_geometries><geometry id="wedge"><mesh>
    <source id="points">
      <float_array id="numbers" count="12">{" ".join(map(str, CORNERS.ravel()))}</float_array>
      <technique_common><accessor source="#numbers" count="4" stride="3">
        <param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
      </accessor></technique_common>
    </source>
    <vertices id="corners"><input semantic="POSITION" source="#points"/></vertices>
    <triangles count="4" material="paint">
      <input semantic="VERTEX" source="#corners" offset="0"/>
      <p>{" ".join(map(str, np.ravel(FACES)))}</p>
    </triangles>
  </mesh></geometry></library_geometries>
  <library_nodes><node id="part"><translate>0 0 50</translate>{INSTANCE}</node></library_nodes>
  <library_visual_scenes><visual_scene id="all">{nodes}</visual_scene></library_visual_scenes>
  <scene><instance_visual_scene url="#all"/></scene>
</COLLADA>"""


def robot(filename="wedge.dae", scale="1 1 1"):
    mesh = f'<geometry><mesh filename="{filename}" scale="{scale}"/></geometry>'
    return f'<robot><link name="base"><collision>{mesh}</collision></link></robot>'


def assert_corners(model, expected):
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    vertices = model.mesh_vert @ data.geom_xmat[0].reshape(3, 3).T + data.geom_xpos[0]
    distances = np.linalg.norm(vertices[:, None] - expected, axis=-1)
    assert distances.min(0).max() < 1e-5
    assert distances.min(1).max() < 1e-5


@pytest.mark.parametrize(
    ("text", "unit"),
    [
        (collada(), 0.001),
        (collada(""), 1.0),
        (collada('<unit name="inch" meter="0.0254"/>'), 0.0254),
        (collada().replace("0.0", "0,0"), 0.001),
        *((collada(f"{MILLIMETRES}<up_axis>{axis}_UP</up_axis>"), 0.001) for axis in "XYZ"),
    ],
    ids=["mm", "no unit", "inch", "commas", "x up", "y up", "z up"],
)
def test_collada_has_its_unit_and_is_never_turned_upright(load, tmp_path, text, unit):
    (tmp_path / "wedge.dae").write_text(text)
    assert_corners(load(robot(scale=f"{0.001 / unit} " * 3)), CORNERS * 0.001)


def test_collada_s_nodes_place_each_instance(load, tmp_path):
    nodes = f"""
    <node><translate>500 0 0</translate><rotate>0 0 1 90</rotate>
      <node><scale>2 2 2</scale>{INSTANCE}</node>
    </node>
    <node><matrix>-1 0 0 -40  0 1 0 0  0 0 1 0  0 0 0 1</matrix><instance_node url="#part"/></node>
    """
    (tmp_path / "wedge.dae").write_text(collada(nodes=nodes))
    turned = 2 * CORNERS[:, [1, 0, 2]] * [-1, 1, 1] + [500, 0, 0]
    mirrored = CORNERS * [-1, 1, 1] + [-40, 0, 50]
    assert_corners(load(robot()), np.vstack([turned, mirrored]) * 0.001)


@pytest.mark.parametrize(
    ("text", "unit_of_copy", "told"),
    [
        (collada(), 0.001, False),
        (collada(), 1.0, False),
        (collada().replace('url="#wedge"', 'url="#gone"'), 0.001, True),
        ("version https://git-lfs", 1.0, True),
        (None, 1.0, True),
    ],
    ids=["raw copy", "converted copy", "damaged", "no xml", "missing"],
)
def test_a_copy_beside_a_collada_file_leaves_its_size_right(
    load, tmp_path, caplog, text, unit_of_copy, told
):
    trimesh.Trimesh(CORNERS * 0.001 / unit_of_copy, FACES).export(tmp_path / "wedge.stl")
    if text:
        (tmp_path / "wedge.dae").write_text(text)
    assert_corners(load(robot()), CORNERS * 0.001)
    assert ("used a copy in another format for 'wedge.dae'" in caplog.text) == told


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (collada('<unit meter="0"/>'), 'has the unit meter="0"'),
        (collada(nodes=f'<node>{INSTANCE}<instance_geometry url="#gone"/></node>'), "is damaged"),
        (collada(nodes=f"<node>{INSTANCE}<instance_controller/></node>"), "holds a skinned mesh"),
    ],
    ids=["unit", "missing part", "skin"],
)
def test_collada_is_not_read_in_part(load, tmp_path, text, why):
    (tmp_path / "wedge.dae").write_text(text)
    with pytest.raises(FileError, match=f"'wedge.dae', which {why}"):
        load(robot())


@pytest.mark.parametrize("scale", [(1, 2, 3), (1, -1, 1), (-1, -2, 1), (-1, -1, -1)])
def test_a_scale_stretches_and_mirrors(load, tmp_path, scale):
    trimesh.Trimesh(CORNERS * 0.001, FACES).export(tmp_path / "wedge.stl")
    model = load(robot("wedge.stl", " ".join(map(str, scale))))
    assert_corners(model, CORNERS * 0.001 * scale)
    outward_volume = trimesh.Trimesh(model.mesh_vert, model.mesh_face).volume
    assert outward_volume == pytest.approx(0.001 * abs(np.prod(scale)), rel=1e-4)


def test_a_visual_mesh_needs_no_volume(load, tmp_path):
    (tmp_path / "wedge.dae").write_text(collada())
    assert load(robot(scale="1e-5 1e-5 1e-5").replace("collision", "visual")).ngeom == 1


def test_a_state_from_before_collada_was_read_keeps_its_friction(make, tmp_path):
    (tmp_path / "wedge.dae").write_text(collada())
    ball = '<collision><geometry><sphere radius="0.1"/></geometry></collision>'
    visual = '<visual><geometry><mesh filename="wedge.dae"/></geometry></visual>'
    joint = '<joint name="j" type="continuous"><parent link="a"/><child link="b"/></joint>'

    def friction_of(visual):
        links = f'<link name="a">{visual}{ball}</link><link name="b">{visual}{ball}</link>'
        env = make(f"<robot>{links}{joint}</robot>")
        return env, env.sim.model_field("geom_friction")[0, :, 0]

    old, old_friction = friction_of("")  # That release left the visuals out.
    old_friction += old_friction.new_tensor([0.25, 0.5])
    new, friction = friction_of(visual)
    new.load_state_dict(old.state_dict())
    is_ball = new.sim.model.geom_type == mujoco.mjtGeom.mjGEOM_SPHERE
    assert friction[is_ball].tolist() == [1.25, 1.5] and friction[~is_ball].tolist() == [1, 1]
