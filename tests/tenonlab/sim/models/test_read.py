import re

import mujoco
import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

import tenonlab
from tenonlab.base.errors import FileError
from tenonlab.sim.models import read_model
from tenonlab.sim.models.urdf.inertia import realizable
from toy import MODEL, toy_config

ARM = MODEL.with_name("arm.urdf").read_text("utf-8").replace(' velocity="3"', "")
ARM_INERTIA = 'ixx="0.001" ixy="0" ixz="0" iyy="0.002" iyz="0" izz="0.0025"'
SPHERE, BOX = '<sphere radius="0.05"/>', '<box size="0.4 0.4 0.2"/>'


@pytest.fixture
def load(tmp_path):
    def load(text, name="robot.urdf", encoding="utf-8", **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return read_model(str(path), **options).compile()

    return load


def save_box(path, size, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box([size] * 3).export(path, **options)


def with_visual(filename):
    before, _, after = ARM.rpartition(BOX)
    return f'{before}<mesh filename="{filename}"/>{after}'


def extent(model, geom):
    return 2 * model.geom_aabb[geom, 3:].max()


@pytest.mark.parametrize(
    ("text", "name", "encoding"),
    [
        (ARM, "robot.urdf", "utf-8"),
        (ARM.replace("\n", "\r\n"), "my robot (2).URDF", "utf-8-sig"),
        (ARM, "bräs/robot.xml", "utf-16"),
        (ARM, "robot.urdf.txt", "latin-1"),
        ("\n<!-- -- Made by a tool -- -->\n" + ARM, "robot.urdf", "utf-8"),
        (
            ARM.replace("<robot ", '<robot xsi:schemaLocation="urdf.xsd" '),
            "robot.urdf",
            "utf-8",
        ),
        (ARM.replace(' ixy="0" ixz="0"', ""), "robot.urdf", "utf-8"),
    ],
    ids=["plain", "windows", "utf-16", "latin-1", "banner", "prefix", "terse"],
)
def test_a_sound_urdf_is_read_in_silence_however_it_was_saved(
    load, caplog, capfd, text, name, encoding
):
    model = load(text, name, encoding)
    # The base has a shape and no <inertial>, so it weighs nothing.
    assert [model.body(name).mass[0] for name in ("base", "lid", "épaule")] == [0.0, 2.5, 0.5]
    assert model.body("épaule").pos.tolist() == [0.1, 0, 0.25] and model.joint(
        "elbow"
    ).range.tolist() == [-1.5, 0.5]
    assert model.geom("shell").contype == 1
    assert not caplog.text and capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("inertia", "moments", "notice"),
    [
        (
            " ".join(f'i{axes}="0.001"' for axes in ("xx", "xy", "xz", "yy", "yz", "zz")),
            [15, 15, 30],
            "impossible",
        ),
        ('ixx="0.001" iyy="0.001" izz="0.004"', [20, 20, 40], "impossible"),
        ('ixx="0" iyy="0" izz="0"', [0.2] * 3, "no inertia"),
        ('ixx="0.001" iyy="0.002" izz="0.003"', [10, 20, 30], None),
    ],
)
def test_an_impossible_inertia_is_repaired_and_told(load, caplog, inertia, moments, notice):
    body = load(ARM.replace(ARM_INERTIA, inertia)).body("épaule")
    assert sorted(body.inertia * 1e4) == pytest.approx(moments, rel=1e-4) and body.mass == 0.5
    assert re.search(f"link 'épaule' has .*{notice}", caplog.text) if notice else not caplog.text


@given(st.lists(st.integers(-1000, 1000), min_size=6, max_size=6).filter(any))
def test_mujoco_accepts_any_repaired_inertia(entries):
    xx, yy, zz, xy, xz, yz = np.array(entries) * 1e-3
    inertia = np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    if (repaired := realizable(inertia)) is not None:
        inertia = repaired
    spec = mujoco.MjSpec()
    spec.worldbody.add_body(
        mass=1, fullinertia=inertia[[0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]], ipos=[0, 0, 0]
    )
    assert spec.compile().body_inertia[1].min() > 0


def test_a_moving_link_without_mass_gets_one(load, caplog):
    massless = ARM.replace('<mass value="0.5"/>', '<mass value="0"/>')
    assert load(massless).body("épaule").mass == pytest.approx(1000 * 4 / 3 * np.pi * 0.05**3)
    assert (
        load(re.sub(r"<collision>.*?</collision>", "", massless, flags=re.S)).body("épaule").mass
        == 1e-3
    )
    assert "from its collision shapes" in caplog.text and "gave it 1 g" in caplog.text


def test_an_exporter_s_commas_and_empty_limits_are_repaired_and_told_once(load, caplog):
    text = re.sub(
        r"(\d)\.(\d)", r"\1,\2", ARM.replace('lower="-1.5" upper="0.5"', 'lower="0" upper="0"')
    )
    for _ in range(2):
        model = load(text)
    assert model.body("épaule").pos.tolist() == [0.1, 0, 0.25] and model.body("lid").mass == 2.5
    assert not model.joint("elbow").limited
    assert caplog.text.count("decimal commas") == caplog.text.count("'elbow' without limits") == 1


@pytest.mark.parametrize(
    ("written", "saved"),
    [
        ("../meshes/hand.stl", "arm/meshes/hand.stl"),
        ("package://arm/meshes/hand.obj", "arm/meshes/hand.obj"),
        ("package://renamed/meshes/hand.ply", "arm/meshes/hand.ply"),
        ("package://parts/hand.stl", "parts/hand.stl"),
        ("package://elsewhere/hand.stl", "ros/share/elsewhere/hand.stl"),
        ("file:///home/someone/arm/meshes/my%20hand.stl", "arm/meshes/my hand.stl"),
        ("C:\\Robots\\meshes\\Hand.STL", "arm/meshes/hand.stl"),
    ],
)
def test_meshes_are_found(load, tmp_path, monkeypatch, caplog, written, saved):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "ros"))
    save_box(tmp_path / saved, 0.1)
    model = load(
        ARM.replace(SPHERE, f'<mesh filename="{written}" scale="3 3 3"/>'), "arm/urdf/arm.urdf"
    )
    assert extent(model, -1) == pytest.approx(0.3) and not caplog.text


def test_meshes_that_share_a_stem_stay_apart(load, tmp_path):
    save_box(tmp_path / "visual/part.stl", 0.2, file_type="stl_ascii")
    save_box(tmp_path / "collision/part.stl", 0.1)
    model = load(
        with_visual("visual/part.stl").replace(SPHERE, '<mesh filename="collision/part.stl"/>')
    )
    assert [extent(model, geom) for geom in (1, 2)] == pytest.approx([0.2, 0.1])
    assert model.geom_contype.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("name", "why"), [("gone.stl", "cannot be found"), ("a.fbx", r"is a \.fbx"), ("b.stl", "is ")]
)
def test_an_unusable_mesh_is_left_out_only_if_it_is_visual(load, tmp_path, caplog, name, why):
    for junk in ("a.fbx", "b.stl"):
        (tmp_path / junk).write_text("version https://git-lfs")
    assert load(with_visual(name)).ngeom == 2 and re.search(
        f"left out each visual mesh that {why}.*{name}", caplog.text
    )
    with pytest.raises(
        FileError, match=f"link 'épaule' collides as the mesh '{name}', which {why}"
    ):
        load(ARM.replace(SPHERE, f'<mesh filename="{name}"/>'))


@pytest.mark.parametrize(("wanted", "contacts"), [(None, False), (False, False), (True, True)])
def test_a_urdf_s_links_pass_through_each_other_unless_told(load, wanted, contacts):
    twin = (
        ARM[ARM.index('<joint name="elbow"') :].replace("elbow", "other").replace("épaule", "twin")
    )
    model = load(
        ARM.replace("</robot>", twin.replace("0.1 0 0.25", "0.12 0 0.25")), self_collisions=wanted
    )
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    assert bool(data.ncon) == contacts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid XML"),
        (ARM.replace("</geometry>", "", 1), "mismatched tag: line 7"),
        ("<sdf/>", "begins with <sdf>"),
        ("<robot/>", "no <link>"),
        (ARM.replace("</robot>", "<xacro:leg/></robot>"), "xacro template"),
        (ARM.replace("2.5", "${mass}"), "xacro template"),
        (ARM.replace("2.5", "heavy"), "link 'lid' has <mass value=\"heavy\">"),
        (ARM.replace("2.5", "-2.5"), "link 'lid' has the mass -2.5"),
        (ARM.replace('<child link="lid"/>', '<child link="lod"/>'), "parent or child"),
        ("<mujoco>\n<worldbdy/></mujoco>", "worldbdy"),
    ],
    ids=lambda value: value[-20:],
)
def test_what_cannot_be_repaired_is_named(load, text, message):
    with pytest.raises(FileError, match=f"(?s)robot.urdf.*{message}"):
        load(text)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [("a.xml", "utf-8-sig"), ("a.mjcf", "utf-8"), ("a.XML", "utf-8"), ("a.xml", "utf-16")],
)
def test_mjcf_finds_its_companions_however_it_was_saved(load, tmp_path, name, encoding):
    save_box(tmp_path / "é & co/assets/hand.stl", 0.1)
    (tmp_path / "é & co/mesh.xml").write_text(
        '<mujoco><asset><mesh file="hand.stl"/></asset></mujoco>'
    )
    body = '<body><geom type="mesh" mesh="hand"/></body>'
    (tmp_path / "é & co/body.xml").write_text(
        f'<mujoco><include file="mesh.xml"/><worldbody>{body}</worldbody></mujoco>'
    )
    model = load(
        '<mujoco><compiler meshdir="assets"/><include file="body.xml"/></mujoco>',
        f"é & co/{name}",
        encoding,
    )
    assert model.body_mass[1] == pytest.approx(1.0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_includes_that_share_a_name_each_find_their_own_mesh(load, tmp_path, encoding):
    for side, size in (("left", 0.1), ("right", 0.2)):
        save_box(tmp_path / side / "hand.stl", size)
        asset = f'<asset><mesh name="{side}" file="hand.stl"/></asset>'
        body = f'<worldbody><body><geom type="mesh" mesh="{side}"/></body></worldbody>'
        arm = f'<mujoco>{asset}<include file="body.xml"/></mujoco>'
        (tmp_path / side / "arm.xml").write_text(arm, encoding)
        (tmp_path / side / "body.xml").write_text(f"<mujoco>{body}</mujoco>", encoding)
    text = '<mujoco><include file="left/arm.xml"/><include file="right/arm.xml"/></mujoco>'
    assert load(text, "arm.xml").body_mass[1:] == pytest.approx([1.0, 8.0])


def test_an_mjcf_s_entities_are_expanded(load):
    body = '<worldbody><body><geom size="&radius;"/></body></worldbody>'
    model = load(f'<!DOCTYPE mujoco [<!ENTITY radius "0.25">]><mujoco>{body}</mujoco>', "a.mjcf")
    assert model.geom_size[0, 0] == 0.25


def test_markup_in_a_comment_or_in_plain_text_is_not_followed(load):
    note = '<!-- a --> <include file="gone.xml"/>'
    custom = f'<custom><text name="note"><![CDATA[{note}]]></text></custom>'
    model = load(f'<mujoco><!-- <include file="gone.xml"/> -->{custom}</mujoco>', "a.xml")
    assert model.text_data.rstrip(b"\0").decode() == note


@pytest.mark.parametrize(
    ("inside", "message"),
    [
        ('<include file="a.mjcf"/>', "a.mjcf includes itself"),
        ('<include file="gone.xml"/>', "Cannot read .*gone.xml"),
        ("<!-- one\ntwo -->\n<worldbdy/>", "'worldbdy', line 3"),
    ],
)
def test_a_fault_in_an_mjcf_is_named_with_its_place(load, inside, message):
    with pytest.raises(FileError, match=message):
        load(f"<mujoco>{inside}</mujoco>", "a.mjcf")


def test_a_urdf_with_meshes_becomes_an_entity(load, tmp_path):
    save_box(tmp_path / "hand.stl", 0.1)
    load(ARM.replace(SPHERE, '<mesh filename="hand.stl"/>'))
    config = toy_config("task.events.scatter=null").merge(
        {"robot.model": str(tmp_path / "robot.urdf")}
    )
    env = tenonlab.make(config, overrides=["robot.floating=true"])
    assert env.scene["robot"].joint_names == ["elbow"] and env.sim.model.body_subtreemass[0] == 3.0
    assert extent(env.sim.model, -1) == pytest.approx(0.1)


def test_a_model_s_own_floor_gives_way_to_the_task_s_ground():
    alone, both = (
        tenonlab.make("ant", 1, overrides).sim.model for overrides in ([], ["task.scene.ground={}"])
    )
    assert alone.geom("robot/floor").conaffinity == 1 and both.geom("ground").conaffinity == 1
    assert both.geom("robot/floor").conaffinity == both.geom("robot/floor").contype == 0


def test_the_published_anymal_keeps_its_mass(reference_urdf, caplog):
    path = reference_urdf("anymal_c")
    masses = re.findall(
        r'<mass value="(.*?)"', re.sub(r"<!--.*?-->", "", path.read_text(), flags=re.S)
    )
    assert read_model(str(path)).compile().body_mass.sum() == pytest.approx(sum(map(float, masses)))


def test_an_unnamed_body_is_excluded_under_a_name_that_is_free(load):
    ball = '<freejoint/><geom size="0.1"/>'
    bodies = f'<body>{ball}</body><body name="body1">{ball}</body>'
    model = load(f"<mujoco><worldbody>{bodies}</worldbody></mujoco>", self_collisions=False)
    assert model.nexclude == 1
