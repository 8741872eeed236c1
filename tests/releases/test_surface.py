"""All that a release made public is still there, and takes what it took."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

import griffe
import gymnasium as gym
import pytest

from tenonlab.base.names import lookup
from tenonlab.config.compose import compose
from tenonlab_cli.main import main
from tenonlab_rl.cfg import check_run
from tools.docs import reference
from tools.release import names, surface

ROOT = Path(__file__).parents[2]
POSITIONAL = ("positional_only", "positional_or_keyword")
VARIADIC = ("var_positional", "var_keyword")


@pytest.fixture(scope="module")
def released(release):
    snapshot = json.loads((release / "surface.json").read_text())
    assert snapshot["format_version"] == surface.FORMAT_VERSION
    return snapshot


def broken_calls(old, new):
    """The ways in which the parameters `new` refuse or misread a call that suited `old`."""
    now = {name: (place, kind, default) for place, (name, kind, *default) in enumerate(new)}
    for place, (name, kind, *default) in enumerate(old):
        if kind in VARIADIC:
            if kind not in [entry[1] for entry in new]:
                yield f"*{name} is gone"
            continue
        if name not in now:
            yield f"{name} is gone"
            continue
        new_place, new_kind, new_default = now[name]
        if new_kind not in (kind, "positional_or_keyword"):
            yield f"{name} has become {new_kind}"
        elif kind in POSITIONAL and new_place != place:
            yield f"{name} has moved"
        if default and new_default != default:
            yield f"{name} no longer defaults to {default[0]!r}"
    old_names = [entry[0] for entry in old]
    for name, (_, kind, default) in now.items():
        if name not in old_names and kind not in VARIADIC and not default:
            yield f"{name} is new, and has no default"


def broken_promises(old, new):
    if "parameters" in old and "parameters" not in new:
        yield "cannot be called"
    elif "parameters" in old:
        yield from broken_calls(old["parameters"], new["parameters"])
    if "tensor" in old and new.get("tensor") != old["tensor"]:
        yield f"was the tensor {old['tensor']}, and is {new.get('tensor')}"
    for base in old.get("caught_by", []):
        if base not in new.get("caught_by", []):
            yield f"is no longer a {base}"
    for method in new.get("abstract", []):
        if method not in old.get("abstract", []):
            yield f"a subclass must now define {method}"


@pytest.mark.parametrize(
    ("later", "is_broken"),
    [
        (lambda a, b=1, *, c=2: None, False),
        (lambda a=0, b=1, d=3, c=2, *, e=4: None, False),
        (lambda a, b=1: None, True),
        (lambda x, b=1, *, c=2: None, True),
        (lambda a, d=3, b=1, *, c=2: None, True),
        (lambda a, *, b=1, c=2: None, True),
        (lambda a, /, b=1, *, c=2: None, True),
        (lambda a, b, *, c=2: None, True),
        (lambda a, b=5, *, c=2: None, True),
        (lambda a, b=1, *, c=2, d: None, True),
    ],
)
def test_a_signature_may_only_grow(later, is_broken):
    old = names.parameters(lambda a, b=1, *, c=2: None)
    assert bool(list(broken_calls(old, names.parameters(later)))) == is_broken


def test_every_name_is_there_and_takes_the_calls_that_it_took(release, released):
    problems = []
    with names.live_objects(release) as objects:
        for name, old in released["names"].items():
            try:
                new = names.describe(name, names.resolve(name, objects))
            except (AttributeError, ImportError) as error:
                problems.append(f"{name}: {error}")
            else:
                problems += [f"{name}: {problem}" for problem in broken_promises(old, new)]
    assert not problems, "\n".join(problems)


def test_every_class_has_the_fields_that_the_reference_gave_it(released):
    if "fields" not in released:
        pytest.skip("the release had no reference")
    package = griffe.load("tenonlab", search_paths=[ROOT / "source"])
    for name, fields in released["fields"].items():
        today = names.resolve(name, {})  # It may have moved.
        source = package.modules_collection[f"{today.__module__}.{today.__qualname__}"]
        assert set(fields) <= set(reference.fields(source)), name


def test_a_config_can_name_every_term(released):
    for term in released["terms"]:
        assert lookup(term, "func") is names.resolve(term, {})


def test_every_term_can_be_imported_by_a_new_process(released):
    # Backwards, so that a task's module is the first thing of ours to be imported.
    pairs = [term.rsplit(".", 1) for term in reversed(released["terms"])]
    program = "\n".join(f"from {module} import {name}" for module, name in pairs)
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_every_command_has_its_flags(released):
    assert set(released["commands"]) <= set(surface.options())
    for command, flags in released["commands"].items():
        assert set(flags) <= set(surface.options(command)), command


def test_every_script_runs_its_command(released, monkeypatch, capsys):
    for script in released["scripts"]:
        monkeypatch.setattr(sys, "argv", [script, "--help"])
        with pytest.raises(SystemExit) as stop:
            runpy.run_path(str(ROOT / "scripts" / f"{script}.py"), run_name="__main__")
        assert stop.value.code == 0
        usage = capsys.readouterr().out.replace("-", "_")
        assert usage.startswith(f"usage: tenonlab {script} ")


def test_every_gym_id_is_registered_for_its_task(released):
    import tenonlab_tasks  # noqa: F401

    for task, gym_id in released["gym_ids"].items():
        assert gym.spec(gym_id).kwargs["task"] == task


def test_every_config_file_can_still_be_chosen_or_included(released):
    for name in released["config_files"]:
        assert (ROOT / "config" / f"{name}.yaml").is_file()


def test_every_config_key_is_accepted_as_an_override(released):
    for choice, keys in released["config_keys"].items():
        # With its `func`, a term that has gone would be taken for a new one.
        terms = [key.removesuffix(".func") for key in keys if key.endswith(".func")]
        values = {key: value for key, value in keys.items() if not key.endswith(".func")}
        # The command line has no way to write some patterns.
        tables = {key: value for key, value in values.items() if isinstance(value, dict)}
        typed = [f"{key}={json.dumps(values[key])}" for key in values if key not in tables]

        shipped = compose(choice.split())
        shipped.override(*(f"{term}=null" for term in terms))
        config = shipped.override(*typed)
        check_run(config.merge({key.lstrip("+"): table for key, table in tables.items()}))


def test_play_accepts_its_own_keys(released, tmp_path, capsys):
    """They are checked before the checkpoint is looked for, so that is all that it complains of."""
    keys = released["play_keys"] | {"checkpoint": str(tmp_path / "absent")}
    assert main(["play", *(f"{key}={json.dumps(value)}" for key, value in keys.items())]) == 2
    assert f"there is no {tmp_path / 'absent'}" in capsys.readouterr().err
