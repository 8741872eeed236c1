from dataclasses import dataclass, field
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenonlab import ConfigError
from tenonlab.base.names import lookup, match, spread
from tenonlab.base.schema import arguments, parse


@dataclass(kw_only=True)
class Leaf:
    size: float
    span: tuple[int, int] = (0, 1)


@dataclass(kw_only=True)
class Tree:
    kind: Literal["oak", "elm"] = "oak"
    name: str | None = None
    gain: float | dict[str, float] = 1.0
    leaves: dict[str, Leaf] = field(default_factory=dict)


def test_data_becomes_typed_and_null_removes():
    tree = parse(
        Tree, {"gain": {"a": 2}, "leaves": {"one": {"size": 1, "span": [2, 3]}, "two": None}}
    )
    assert tree == Tree(gain={"a": 2.0}, leaves={"one": Leaf(size=1.0, span=(2, 3))})
    assert parse(Tree, {"leaves": None}) == Tree()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"knd": "oak"}, "tree.knd: unknown key. Did you mean 'kind'"),
        ({"kind": "oka"}, "tree.kind: 'oka' is not allowed. Did you mean 'oak'"),
        ({"name": 15}, "tree.name: expected text, got 15. Put it in quotes"),
        ({"gain": True}, "tree.gain: expected a number or a mapping"),
        ({"gain": float("nan")}, "tree.gain: expected a number"),
        ({"gain": {"a": "x"}}, "tree.gain.a: expected a number"),
        ({"leaves": {"one": {}}}, "tree.leaves.one.size: is missing"),
        (
            {"leaves": {"one": {"size": 1, "span": [1]}}},
            "tree.leaves.one.span: expected a list of 2",
        ),
        ({"leaves": {"one": {"size": 1, "span": [1, 2.5]}}}, r"span\[1\]: expected a whole number"),
    ],
)
def test_a_mistake_names_its_key(data, message):
    with pytest.raises(ConfigError, match=message):
        parse(Tree, data, "tree")


_KEYS = st.sampled_from(["kind", "name", "gain", "leaves", "size", "span"])
_ANY = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=3),
)


@given(_ANY)
def test_any_data_parses_or_is_refused_with_a_key(data):
    try:
        assert isinstance(parse(Tree, data, "tree"), Tree)
    except ConfigError as error:
        assert str(error).startswith("tree")


def test_a_default_gives_the_type_where_there_is_no_annotation():
    def term(env, std=0.5, anything=None): ...

    assert arguments(term, {"anything": [1]}, "p", skip=1) == {"std": 0.5, "anything": [1]}
    with pytest.raises(ConfigError, match=r"p\.std: expected a number"):
        arguments(term, {"std": "wide"}, "p", skip=1)


class Branch:
    def __init__(self, env, leaves: "list[Leaf] | None" = None, span: tuple[int, int] = (0, 1)):
        pass


class Bough(Branch):
    pass


class Twig(Bough):
    def __init__(self, env, **params):
        pass


def test_a_subclass_that_takes_any_name_gets_plain_data_to_convert_itself():
    given = {"leaves": [{"size": 2}], "span": 3, "own": {"size": 2}}
    assert arguments(Twig, given, "p", skip=1) == given


def test_an_inherited_annotation_is_read_in_the_module_that_wrote_it():
    elsewhere = type("Elsewhere", (Bough,), {"__module__": "json"})
    assert arguments(elsewhere, {"leaves": [{"size": 2}]}, "p", skip=1)["leaves"] == [Leaf(size=2)]


def test_patterns_match_whole_names_in_either_order():
    names = ["LF_HAA", "LF_HFE", "RF_HAA"]
    assert match(["RF.*", "LF_HAA"], names, "joint") == [0, 2]
    assert match(["RF.*", ".*HAA"], names, "joint", preserve_order=True) == [2, 0]
    assert spread({".*HAA": 1.0, "RF_HAA": 2.0}, names, "joint", 0.0) == [1.0, 0.0, 2.0]
    with pytest.raises(ConfigError, match=r"no joint matches 'LF_HA'\. Did you mean 'LF_HAA'"):
        match("LF_HA", names, "joint")
    with pytest.raises(ConfigError, match="not a regular expression"):
        match("*HAA", names, "joint")


@pytest.mark.parametrize(
    ("name", "message"),
    [("sqrt", "not a dotted name"), ("maths.sqrt", "cannot import"), ("math.sqtr", "'sqrt'")],
)
def test_a_wrong_dotted_name_is_explained(name, message):
    with pytest.raises(ConfigError, match=message):
        lookup(name, "func")
