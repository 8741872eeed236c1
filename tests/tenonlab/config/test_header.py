"""An extension's files mean the same, whatever stands above their `# @package` line."""

import pytest

from extensions import write_extension  # noqa: F401
from tenonlab.config import registry
from tenonlab.config.compose import compose
from tenonlab.config.header import package_in


@pytest.mark.parametrize("top", ["# Copyright Zoë\n\n", "---\n", "# @author Jane Doe\n"])
def test_lines_above_the_header_change_nothing(top, write_extension):  # noqa: F811
    path = write_extension("headed") / "config" / "task" / "headed.yaml"
    plain = compose(["task=headed"]).resolved
    path.write_text(top + path.read_text(encoding="utf-8"), encoding="utf-8")
    assert compose(["task=headed"]).resolved == plain


def test_a_header_may_have_a_comment_and_stands_before_the_keys():
    assert package_in("# @package _global_  # all keys\na: 1") == "_global_"
    assert package_in("a: 1\n# @package _global_") is None


@pytest.mark.parametrize("name", ["other.yml", "other.YAML"])
def test_a_file_that_hydra_would_miss_is_named(name, write_extension, caplog):  # noqa: F811
    (write_extension("missed") / "config" / "task" / name).touch()
    registry.tasks()
    assert f"{name} is left out" in caplog.text
