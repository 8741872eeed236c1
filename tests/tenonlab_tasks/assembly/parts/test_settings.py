import pytest

import tenonlab
from part_files import arrays, peg_and_block, save
from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.inputs import recording_inputs
from tenonlab_tasks.assembly.cell.assembly import load, load_once
from tenonlab_tasks.assembly.cell.gripper import FRANKA_HAND
from tenonlab_tasks.assembly.cell.mate import StraightMate
from tenonlab_tasks.assembly.parts.catalogue import find
from tenonlab_tasks.assembly.parts.settings import PartSettings, Tolerances, read_settings, settle

VOLUME = 12 * 8 * 45e-9  # m³


def part(folder, text=None, per_metre=1, turn=(0, 0, 0), name="assembly.yaml"):
    meshes = [arrays(solid.rotate(turn)) for solid in peg_and_block()]
    source = save(folder, *((vertices * per_metre, faces) for vertices, faces in meshes))
    if text is not None:
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return source


def test_all_works_on_a_mixed_folder(tmp_path, caplog):
    part(tmp_path / "a", "units: mm\naxis: -y\ndensity: 7850", 1000, (90, 0, 0))
    part(tmp_path / "b", "format_version: 1\nunits: m\ntolerances: {sideways: 5e-4}")
    part(tmp_path / "c", per_metre=100)
    overrides = ["task.assembly_id=all", f"task.assets_dir={tmp_path}", "task.units=cm"]
    overrides += ["task.rewards.imitation=null", "sim.threads=1"]
    with recording_inputs() as inputs, tenonlab.make("assembly", 3, overrides) as env:
        assemblies = env.scene["parts"].assemblies
    for assembly, density in zip(assemblies, (7850, 1200, 1200), strict=True):
        assert assembly.plug.extents == pytest.approx((0.012, 0.008, 0.045))
        assert assembly.mass == pytest.approx(density * VOLUME)
    assert [assembly.seat.sideways for assembly in assemblies] == [0.002, 0.0005, 0.002]
    assert caplog.text.count("That is used, and not the cm that was given.") == 2
    assert str((tmp_path / "a/assembly.yaml").resolve()) in inputs


def test_a_default_that_is_typed_gives_way_aloud(tmp_path, caplog):
    part(tmp_path, "units: mm", 1000)
    overrides = [f"task.assembly_id={tmp_path}", "task.rewards.imitation=null", "sim.threads=1"]
    tenonlab.make("assembly", 1, overrides).close()
    assert not caplog.text
    tenonlab.make("assembly", 1, [*overrides, "task.units=m"]).close()
    assert "not the m that was given" in caplog.text


def test_the_file_knows_its_meshes_and_the_run_has_the_last_word_on_the_rest(tmp_path, caplog):
    text = "units: mm\naxis: Z\ndensity: 2700\nsymmetry: 4\n"
    text += "tolerances: {sideways: 0.001, depth: 0.003}"
    given = PartSettings(
        units="in", axis="+z", symmetry="auto", tolerances=Tolerances(depth=0.001, yaw_degrees=5)
    )
    assert settle(part(tmp_path, text), given) == PartSettings(
        units="mm",
        axis="Z",
        density=2700,
        symmetry="auto",
        tolerances=Tolerances(sideways=0.001, depth=0.001, yaw_degrees=5),
    )
    assert [message.partition(" has ")[2] for message in caplog.messages] == [
        "`units: mm`. That is used, and not the in that was given.",
        "`symmetry: 4`. It is overruled by the auto that was given.",
        "`tolerances.depth: 0.003`. It is overruled by the 0.001 that was given.",
    ]


def test_an_edit_of_the_file_loads_the_part_again(tmp_path):
    for density in (1000, 2000):
        source = part(tmp_path, f"density: {density}")
        assembly = load_once(source, "m", StraightMate(), FRANKA_HAND)
        assert assembly.mass == pytest.approx(density * VOLUME)
    assert assembly.with_settings(PartSettings()).mass == pytest.approx(1200 * VOLUME)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("assembly.yml", "units: mm"),
        ("Assembly.YAML", "# Exported from CAD\r\nunits: 'mm'\r\ntolerances:\r\n"),
        ("assembly.yaml", "units: mm".encode("utf-16")),
        ("assembly.yaml", "units: mm".encode("utf-8-sig")),
    ],
)
def test_however_it_was_saved(tmp_path, name, text):
    assert read_settings(part(tmp_path, text, name=name)) == PartSettings(units="mm")


def test_an_empty_file_says_nothing(tmp_path):
    assert read_settings(part(tmp_path, "")) == PartSettings()


def test_the_file_belongs_to_the_plug_and_the_socket_beside_it(tmp_path, caplog):
    source = part(tmp_path, "units: mm")
    (named,) = find({"plug": str(source.plug), "socket": str(source.socket)})
    assert read_settings(named).units == "mm"
    (other,) = find(
        {"plug": str(source.plug.rename(tmp_path / "pin.obj")), "socket": str(source.socket)}
    )
    assert read_settings(other) == PartSettings()
    assert "assembly.yaml is not read" in caplog.text


def test_a_copy_of_the_tasks_config_is_passed_over_aloud(tmp_path, caplog):
    assert read_settings(part(tmp_path, "num_envs: 4\ntask: {units: mm}")) == PartSettings()
    assert "is a task's config" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("unit: mm", "unit: unknown key. Did you mean 'units'"),
        ("colour: red", "colour: unknown key"),
        ("tolerances: {tilt: 2}", "tolerances.tilt: unknown key. .*tilt_degrees"),
        ("tolerances: {sideways: 1 mm}", "tolerances.sideways: expected a number"),
        ("tolerances: {depth: [0.002, -0.002]}", "tolerances.depth: .*Swap the two"),
        ("density: .inf", "density: is in kg/m³"),
        ("symmetry: 2.5", "symmetry: expected a whole number or"),
        ("symmetry: no", "symmetry: expected .*none"),
        ("units: mm\nunits: cm", "is not valid YAML.*duplicate key"),
        ("units: [mm", "is not valid YAML"),
        ("- mm", "must hold keys and values, such as `units: mm`"),
        ("format_version: '1'", "format_version: expected a whole number"),
        ("format_version: 2", "Upgrade Tenon Lab"),
    ],
)
def test_a_mistake_in_the_file_is_refused(tmp_path, text, message):
    with pytest.raises(FileError, match=f"assembly.yaml.*{message}"):
        load(part(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("units: feet", "`units` cannot be 'feet'"),
        ("units: m", "set `units: mm`"),
        ("units: mm\naxis: up", "`axis` cannot be 'up'"),
        ("units: mm\naxis: -z", r"Set `axis: \+z`"),
    ],
)
def test_a_cure_names_the_file_where_a_setting_of_the_run_would_not_help(tmp_path, text, message):
    with pytest.raises(ConfigError, match=f"assembly.yaml: .*{message}"):
        load(part(tmp_path, text, 1000))


def test_two_files_of_settings_are_refused(tmp_path):
    part(tmp_path, "units: mm", name="assembly.yml")
    with pytest.raises(ConfigError, match="Keep one"):
        load(part(tmp_path, "units: m"))


@pytest.mark.parametrize(
    ("text", "given", "mass"),
    [
        ("mass: 0.02", {}, 0.02),
        ("mass: 0.02", {"density": 7850}, 7850 * VOLUME),
        ("density: 7850", {"mass": 0.01}, 0.01),
    ],
)
def test_the_mass_and_the_density_are_one_choice(tmp_path, caplog, text, given, mass):
    source = part(tmp_path, text)
    assembly = load(source).with_settings(settle(source, PartSettings(**given)))
    assert (assembly.mass, assembly.density) == pytest.approx((mass, mass / VOLUME))
    assert ("It is overruled by the" in caplog.text) == bool(given)
