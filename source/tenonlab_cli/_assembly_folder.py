"""The folder of `benchmark-assemblies`, and its `sweep.json`, which says whose each run is."""

import itertools
import json
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NotRequired, TypedDict, cast

from filelock import FileLock, Timeout

import tenonlab
import tenonlab_tasks
from tenonlab.base.errors import BadKeyError, TenonError
from tenonlab.base.files import check_version, write_text
from tenonlab.base.origin import Origin
from tenonlab.base.outputs import holds, refuse_foreign
from tenonlab.config.tree import Config
from tenonlab.config.yaml_file import read_config_file
from tenonlab_cli._assembly_inputs import RunInputs, Settings, unnumbered
from tenonlab_cli._notices import log
from tenonlab_cli._sweep.engine import read_json
from tenonlab_rl import run_folder
from tenonlab_tasks.assembly.parts.catalogue import Source

FORMAT_VERSION = 1
_IS_RECORD = holds(rb'\A\{\s*"format_version": \d+,.*"overrides"')
_SHIPPED_FILES = Path(tenonlab_tasks.__file__).resolve().parent


class _Run(TypedDict):
    inputs: str
    """`RunInputs.digest`."""
    release: str


class _Record(TypedDict):
    format_version: int
    overrides: list[str]
    checkpoint: str | None
    runs: NotRequired[dict[str, _Run]]
    """By the name of the run's folder."""


@contextmanager
def held(out: Path) -> Iterator[None]:
    """Make the sweep's folder, and keep other sweeps out of it."""
    refuse_foreign(out / "sweep.json", _IS_RECORD, "--out")
    run_folder.make_folder(out, "--out")
    lock = FileLock(out / ".sweep.lock")
    with run_folder.writing(out):
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise BadKeyError(
                "--out", f"another sweep is running in {out}. Wait for it, or name another."
            ) from None
        try:
            yield
        finally:
            lock.release()


class SweepFolder:
    """Gives each assembly a run folder that holds nothing, or else a run of its very inputs.

    Args:
        out: The sweep's folder.
        overrides: The command's.
        settings: What they come to.
        compose: Gives the config that other overrides would come to.

    Raises:
        BadKeyError: The folder holds runs of other settings.
    """

    def __init__(
        self,
        out: Path,
        overrides: Sequence[str],
        settings: Settings,
        compose: Callable[[Sequence[str]], Config],
    ) -> None:
        self._out = out
        self._settings = settings
        self._record = _Record(
            format_version=FORMAT_VERSION,
            overrides=list(overrides),
            checkpoint=str(settings.policy) if settings.policy else None,
        )
        self._runs: dict[str, _Run] = {}
        self._taken: set[str] = set()
        path = out / "sweep.json"
        if path.exists() and path.stat().st_size:
            earlier = cast(_Record, read_json(path))
            check_version(path, earlier.get("format_version"), FORMAT_VERSION)
            self._runs = earlier.get("runs", {})
            # If every run failed at once, as for want of `task.units=mm`, there is nothing to mix.
            if any(out.glob("*/config.yaml")) or any(out.glob("*/summary.json")):
                self._require_same_settings(earlier, compose)

    def place(self, parts: dict[Source, RunInputs]) -> dict[Source, Path]:
        """Choose the run folder of each assembly, and record the choice."""
        # Earlier runs come first: one that has written nothing yet must keep its name.
        names = {source: self._earlier_run(source, inputs) for source, inputs in parts.items()}
        folders = {}
        for source, inputs in parts.items():
            name = names[source] or self._new_run(source, inputs)
            folders[source] = self._out / name
        text = json.dumps({**self._record, "runs": self._runs}, indent=2)
        write_text(self._out / "sweep.json", text)
        return folders

    def _require_same_settings(
        self, earlier: _Record, compose: Callable[[Sequence[str]], Config]
    ) -> None:
        if earlier.get("checkpoint") != self._record["checkpoint"]:
            differences = ["--checkpoint"]
        else:
            try:
                config = compose(earlier["overrides"])
                differences = self._settings.differences(
                    config, with_paths=False, with_new_keys=True
                )
            except TenonError:
                differences = ["the overrides"]
        if differences:
            words = list(earlier["overrides"])
            if earlier.get("checkpoint"):
                words += ["--checkpoint", str(earlier["checkpoint"])]
            raise BadKeyError(
                "--out",
                f"{self._out} holds a sweep with other settings (see {differences[0]}). "
                f"Name another, or repeat them: {shlex.join(words) or 'give no overrides'}",
            )

    def _earlier_run(self, source: Source, inputs: RunInputs) -> str | None:
        for name, run in self._runs.items():
            is_candidate = run["inputs"] == inputs.digest and name not in self._taken
            if is_candidate and self._has_same_settings(name, run):
                self._taken.add(name)
                return name
        for path in sorted(self._out.glob(f"{unnumbered(source)}*/config.yaml")):
            name = path.parent.name
            if name not in self._runs and self._is_unrecorded_run_of(path, source, inputs):
                self._take(name, _Run(inputs=inputs.digest, release="unknown"))
                return name
        return None

    def _new_run(self, source: Source, inputs: RunInputs) -> str:
        numbered = (f"{source.name}-{number}" for number in itertools.count(2))
        taken = {name.lower() for name in self._taken}  # Some file systems ignore case.
        name = next(
            name
            for name in itertools.chain([source.name], numbered)
            if name.lower() not in taken and _is_vacant(self._out / name)
        )
        if name != source.name:
            said = "%s runs in %s, since %s is not a run of these files and settings."
            log.info(said, source.name, self._out / name, self._out / source.name)
        self._take(name, _Run(inputs=inputs.digest, release=tenonlab.__version__))
        return name

    def _take(self, name: str, run: _Run) -> None:
        self._runs[name] = run
        self._taken.add(name)

    def _has_same_settings(self, name: str, run: _Run) -> bool:
        """A task's file may have been edited since, or the run resumed by hand with overrides."""
        path = self._out / name / "config.yaml"
        if not path.exists():  # It has not got so far.
            return not (self._out / name / "summary.json").exists()
        config = _saved_config(path)
        is_this_release = run["release"] == tenonlab.__version__
        return config is not None and not self._settings.differences(
            config, with_paths=False, with_new_keys=is_this_release
        )

    def _is_unrecorded_run_of(self, path: Path, source: Source, inputs: RunInputs) -> bool:
        """The first release kept no digests, so there the files' paths and ages have to tell."""
        config = _saved_config(path)
        if config is None:
            return False
        if config.resolved["task"].get("assembly_id") != source.id:
            return False
        has_trained = (path.parent / run_folder.CHECKPOINTS).is_dir()
        summary = path.with_name("summary.json")
        evaluated = read_json(summary).get("checkpoint") if summary.is_file() else None
        if evaluated != self._record["checkpoint"] or (evaluated and has_trained):
            return False
        own = [file for file in inputs.files if not file.resolve().is_relative_to(_SHIPPED_FILES)]
        if any(file.stat().st_mtime > path.stat().st_mtime for file in own):
            return False
        return not self._settings.differences(config, with_paths=True, with_new_keys=False)


def _saved_config(path: Path) -> Config | None:
    """None for a file that no run saved."""
    try:
        file = read_config_file(path)
        config = Config(file.data, origin=Origin(stored_in=path))
        return config if file.was_saved and "task" in config.resolved else None
    except TenonError:
        return None


def _is_vacant(folder: Path) -> bool:
    return not os.path.lexists(folder) or (folder.is_dir() and not any(folder.iterdir()))
