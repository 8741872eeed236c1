"""A config that is recursive, very deep or huge is refused by cause, wherever it comes from."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tenonlab
from extensions import write_extension  # noqa: F401
from tenonlab import TenonError
from tenonlab.config.compose import compose
from tenonlab.config.limits import MOST_LEVELS, read_yaml_text
from tenonlab.config.references import literal
from tenonlab.config.tree import Config
from toy import make_toy

DOUBLING = "a0: &a0 [1, 1]\n" + "".join(
    f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 25)
)
MERGING = "a0: &a0 {k: 1}\n" + "".join(
    f"a{i}: &a{i} {{<<: [{', '.join([f'*a{i - 1}'] * 9)}]}}\n" for i in range(1, 12)
)
BAD_YAML = {
    "holds itself": ("a: &loop {b: *loop}", "contains itself"),
    "deep": ("a: " + "[" * 500 + "]" * 500, "32 levels"),
    "deep enough to crash the parser": ("a: " + "[" * 100_000 + "]" * 100_000, "nest"),
    "deep by aliases": (
        "a0: &a0 [1]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}]\n" for i in range(1, 99)),
        "32 levels",
    ),
    "long number": ("seed: " + "1" * 4301, "4,300 digits"),
    "doubling": (DOUBLING, "100,000 keys"),
    "merging": (MERGING, "100,000 keys"),
}


@pytest.mark.parametrize("kind", BAD_YAML)
def test_a_file_of_overrides(kind, tmp_path):
    text, cause = BAD_YAML[kind]
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(TenonError, match=rf"bad\.yaml .*{cause}"):
        Config({}).merge_file(tmp_path / "bad.yaml")


@pytest.mark.parametrize("kind", BAD_YAML)
def test_an_extensions_files(kind, write_extension, caplog):  # noqa: F811
    text, cause = BAD_YAML[kind]
    folder = write_extension("deep") / "config"
    (folder / "robot" / "bad.yaml").write_text(text)
    (folder / "task" / "bad.yaml").write_text(text)
    with pytest.raises(TenonError, match=cause):
        compose(["task=ant", "robot=bad"])
    assert "The task 'bad'" in caplog.text and cause in caplog.text


def test_the_limit_itself_is_allowed_and_aliases_work(tmp_path):
    path = tmp_path / "deep.yaml"
    path.write_text("[" * MOST_LEVELS + "1" + "]" * MOST_LEVELS)
    assert read_yaml_text(path)
    path.write_text("[" * (MOST_LEVELS + 1) + "1" + "]" * (MOST_LEVELS + 1))
    with pytest.raises(TenonError):
        read_yaml_text(path)
    path.write_text("a: &shared {x: 1}\nb: {<<: *shared}")
    assert Config({"a": {"x": 0}, "b": {"x": 0}}).merge_file(path).resolved["b"] == {"x": 1}


def test_the_deepest_allowed_config_is_composed_and_resolved():
    deep = 1
    for _ in range(MOST_LEVELS - 2):
        deep = [deep]
    assert compose(["task=ant"]).merge({"task.deep": deep}).resolved["task"]["deep"] == deep


def test_data_that_holds_itself():
    data = {}
    data["task"] = {"a": data, "b": data}
    with pytest.raises(tenonlab.ConfigError, match=r"more than"):
        Config(data)
    with pytest.raises(tenonlab.ConfigError, match=r"more than"):
        Config({}).merge(data)


@pytest.mark.parametrize(
    "source", [{"a": {"b": "${a}"}}, {"a": ["${b}"], "b": ["${a}"]}, {"a": "${a}"}]
)
def test_a_reference_to_itself(source):
    with pytest.raises(tenonlab.ConfigError, match="Give it a value"):
        Config(source).resolved  # noqa: B018


def test_files_that_include_each_other(write_extension):  # noqa: F811
    folder = write_extension("circle") / "config" / "task"
    for name, other in ("ab", "ba"):
        header = f"# @package _global_\ndefaults: [/task/{other}, _self_]\n"
        (folder / f"{name}.yaml").write_text(f"{header}task: {{name: {name}}}")
    with pytest.raises(tenonlab.ConfigError, match="circle"):
        compose(["task=a"])


@given(st.lists(st.sampled_from(["${", "}", "\\", "$", "{", "a", "'", " ", ":"]), max_size=8))
def test_literal_text_comes_back_as_it_is_also_from_a_saved_file(tmp_path_factory, pieces):
    text = "".join(pieces)
    config = Config({"a": None, "b": "${a}"}).merge({"a": literal(text)})
    assert config.resolved == {"a": text, "b": text}
    path = tmp_path_factory.mktemp("saved") / "config.yaml"
    config.save(path)
    assert Config({"a": None, "b": "${a}"}).merge_file(path).resolved == config.resolved


@pytest.mark.parametrize(
    "override",
    [
        "seed=" + "[" * 500 + "]" * 500,
        "seed=" + "{a:" * 500 + "1" + "}" * 500,
        "seed=" + "int(" * 500 + "1" + ")" * 500,
        "+task" + ".a" * 2000 + "=1",
    ],
    ids=["lists", "mappings", "calls", "key"],
)
def test_a_deep_override(override):
    with pytest.raises(tenonlab.ConfigError, match="32 levels"):
        compose(["task=ant", override])


@pytest.mark.parametrize("form", ["seed={}", "seed=[1,-{}]", "seed=1_{}", "seed=int('{}')"])
def test_an_override_with_more_digits_than_python_reads(form):
    with pytest.raises(tenonlab.ConfigError, match="more than 4,300 digits"):
        compose(["task=ant", form.format("1" * 4301)])


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("task.episode_length_s=1e30", r"task.episode_length_s: is 2.0e\+31 steps"),
        ("task.episode_length_s=inf", "task.episode_length_s: must be finite"),
        ("task.physics.timestep=1e-30", "task.physics.timestep longer"),
        (f"task.decimation={2**31}", "task.decimation: must be at most"),
        (f"sim.iterations={2**31}", "sim.iterations: must be at most"),
        ("task.rewards.closeness.params.std=-1e300", "params.std: .* float32"),
        (f"task.rewards.closeness.weight={10**400}", "weight: .* float32"),
        (f"num_envs={10**400}", "num_envs: .* float32"),
        (f"sim.memory={10**30}", "sim.memory: .* Set it to"),
        ("task.physics.gravity=[0,0,-inf]", "gravity: must be finite"),
        ("robot.pos=[0,0,inf]", "robot.pos: must be finite"),
    ],
    ids=lambda text: text[:30],
)
def test_a_number_that_would_overflow(override, cause):
    with pytest.raises(tenonlab.ConfigError, match=cause):
        make_toy(override)
