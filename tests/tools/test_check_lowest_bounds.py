import pytest
from packaging.version import Version

from tools.check_lowest_bounds import constraints, lowest_bounds


def test_direct_dependencies_are_pinned_to_their_bounds_and_the_others_as_tested():
    bounds = lowest_bounds(["PyYAML>=6,<7", "trimesh>=4.8.3", "trimesh>=4.4"])
    assert bounds == {"pyyaml": Version("6"), "trimesh": Version("4.8.3")}
    tested = "# As tested.\nPyYAML==6.0.5\nsympy==1.14.0\n"
    assert constraints(bounds, tested) == ["pyyaml==6", "trimesh==4.8.3", "sympy==1.14.0"]


def test_a_dependency_without_a_lower_bound_is_refused():
    with pytest.raises(SystemExit, match="rich needs one lower bound"):
        lowest_bounds(["rich<15"])
