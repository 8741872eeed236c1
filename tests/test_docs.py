"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import re
import sys
from pathlib import Path
from types import ModuleType

import griffe
import pytest
import yaml

from tenonlab import mdp
from tenonlab.sim import sensors
from tenonlab.sim.entity import Entity
from tools.docs import links, reference

ROOT = Path(__file__).parents[1]
MANUAL = {path.relative_to(ROOT / "docs").as_posix(): path for path in ROOT.glob("docs/**/*.md")}
PAGES = {path.name: path for path in ROOT.glob("*.md")} | dict(sorted(MANUAL.items()))
SHAPE = re.compile(r"\((N|R|num_envs),")
NO_TENSOR = re.compile(r"\w+_(ids|names)|free_joint|image_shape|labels|depth_of_miss")


def text(page):
    return PAGES[page].read_text(encoding="utf-8")


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", text(page), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)))
def test_the_examples_run_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = ModuleType("example")  # So that a config can name what an example defines.
    monkeypatch.setitem(sys.modules, "example", module)
    for example in examples(page):
        exec(compile(example, page, "exec"), vars(module))


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return list(map(links.Anchors(), headings))


def test_anchors_are_those_of_a_git_host():
    headings = ["`env.state` and γ", "A sim-to-real gap", "3 + 4", "Limits", "Limits"]
    expected = ["envstate-and-γ", "a-sim-to-real-gap", "3--4", "limits", "limits-1"]
    assert list(map(links.Anchors(), headings)) == expected


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            assert anchor in anchors(path)


def pages_in(nav):
    if isinstance(nav, str):
        return [nav]
    branches = nav.values() if isinstance(nav, dict) else nav
    return [page for branch in branches for page in pages_in(branch)]


def test_the_nav_lists_every_page_once():
    nav = yaml.safe_load((ROOT / "mkdocs.yml").read_text(encoding="utf-8"))["nav"]
    assert sorted(pages_in(nav)) == sorted(MANUAL)


@pytest.fixture(scope="module")
def package():
    return griffe.load("tenonlab", search_paths=[ROOT / "source"])


@pytest.fixture(scope="module")
def entries(package):
    """All that the reference shows, by name."""
    found = [entry for page in MANUAL for entry in reference.entries(package, text(page))]
    return {entry.source.name: entry for entry in found}


def test_the_reference_has_every_stock_term_and_sensor(entries):
    assert {*mdp.__all__, *sensors.__all__} - entries.keys() == set()


def test_every_term_and_sensor_describes_itself_and_its_parameters(entries):
    undescribed = [name for name, entry in entries.items() if not entry.source.docstring]
    for name, entry in entries.items():
        if entry.is_configured:
            given = reference.parameters(entry.source, is_configured=True)
            undescribed += [f"{name}({each.name})" for each in given if not each.description]
    assert undescribed == []


@pytest.mark.parametrize(
    ("kind", "example"),
    [
        ("observations", "joint_pos_limit_normalized"),
        ("rewards", "feet_slide"),
        ("terminations", "time_out"),
    ],
)
def test_every_term_gives_the_shape_that_tells_its_kind(package, kind, example):
    terms = {entry.source.name: entry.source for entry in reference.groups(package)[kind]}
    assert example in terms
    assert [name for name in terms if not SHAPE.search(reference.result_of(terms[name]))] == []


def test_a_result_keeps_the_text_before_its_colon(entries):
    result = reference.result_of(entries["Sensor"].source["mujoco_readings"])
    assert result.startswith("A live view of shape (N, total size): the readings")
    assert result.endswith("the last substep.")


def test_the_data_of_every_sensor_is_in_the_reference(entries):
    for name in sensors.__all__:
        if "self.data = " in entries[name].source.source:
            assert f"{name}Data" in entries, f"Call the class of its data {name}Data."


def test_every_field_of_a_data_is_shown_with_its_shape(entries):
    assert "EntityData" in entries
    for name in [name for name in entries if name.endswith("Data")]:
        assert entries[name].members in (None, ())
        for field, description in reference.fields(entries[name].source).items():
            assert description, f"{name}.{field}"
            assert SHAPE.search(description) or NO_TENSOR.fullmatch(field), f"{name}.{field}"


def test_every_write_is_shown_with_its_parameters(entries):
    assert entries["Entity"].members is None
    for name in [name for name in dir(Entity) if name.startswith("write_")]:
        method = entries["Entity"].source[name]
        assert method.docstring, name
        for parameter in reference.parameters(method, is_configured=False):
            assert parameter.description, f"{name}({parameter.name})"
