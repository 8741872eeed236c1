"""A composed config, as a value."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tenonlab.base.errors import BadKeyError
from tenonlab.base.migrations import upgrade_config
from tenonlab.base.origin import Origin
from tenonlab.base.resources import explaining_exhaustion
from tenonlab.base.schema import ConfigData, ConfigValue
from tenonlab.config.apply import apply_overrides
from tenonlab.config.limits import require_within_limits
from tenonlab.config.overrides import Override, overrides_from, parse_overrides
from tenonlab.config.references import original_key, task_settings
from tenonlab.config.resolve import resolve
from tenonlab.config.yaml_file import read_config_file, restore_references, write_config_file


@dataclass(frozen=True, init=False)
class Config:
    """A run's tree of keys. It is never changed in place: each override gives a new one.

    Its data is upgraded as it is made, so nothing that reads a `Config` meets an earlier
    release's names or layout, wherever the data came from.

    Args:
        source: Plain data, as the files give it or as a checkpoint or a dump stores it.
        declared: Settings of the task that `source` no longer refers to.
        origin: Where the data came from. By default, from the user.
    """

    source: ConfigData
    """Plain data that keeps its `${...}`, so that they follow any later override."""
    settings: frozenset[str]
    """The task's own keys, such as `assembly_id`: those that something refers to, or once did."""
    origin: Origin

    def __init__(
        self,
        source: ConfigData,
        declared: frozenset[str] | None = None,
        origin: Origin | None = None,
    ) -> None:
        stored_in = origin and origin.stored_in
        require_within_limits(source, f"The config in {stored_in}" if stored_in else "The config")
        source = upgrade_config(source)
        object.__setattr__(self, "source", source)
        object.__setattr__(self, "settings", task_settings(source).union(declared or ()))
        object.__setattr__(self, "origin", origin or Origin())

    @cached_property
    def resolved(self) -> ConfigData:
        """Plain data with each `${...}` replaced by its value. Read it, and do not change it."""
        return resolve(self.source, self.origin)

    def with_source(self, source: ConfigData) -> "Config":
        """A config of the same origin and settings, with other data."""
        return Config(source, self.settings, self.origin)

    def with_trust(self, trust: bool) -> "Config":
        """The same config, as if the user had said `trust=true` or had not."""
        if trust == self.origin.trust:
            return self
        return Config(self.source, self.settings, replace(self.origin, trust=trust))

    def override(self, *overrides: str) -> "Config":
        """Override values as on the command line.

        Args:
            overrides: Such as `"seed=1"` and `"task.rewards.success=null"`.

        Returns:
            A new config.
        """
        return self.apply(parse_overrides(overrides))

    def merge(self, tree: Mapping[str, ConfigValue]) -> "Config":
        """Override values with a mapping, which needs no quoting.

        Args:
            tree: Nested, or with dotted keys at its top: `{"task.assets_dir": folder}`.

        Returns:
            A new config.
        """
        require_within_limits(dict(tree), "The mapping of overrides")
        return self.apply(overrides_from(tree))

    def merge_file(self, path: Path) -> "Config":
        """Override values with a YAML file.

        Args:
            path: A file of a few keys, or a run's whole `config.yaml`.

        Returns:
            A new config.
        """
        file = read_config_file(path)
        if not file.was_saved:
            return self.merge(file.data)
        stored = Config(self.source, self.settings, replace(self.origin, stored_in=path))
        merged = stored.merge(upgrade_config(file.data))
        source = restore_references(self.source, merged.source, merged.resolved, path)
        return merged.with_source(source)

    def apply(self, overrides: Iterable[Override]) -> "Config":
        """A new config, with overrides that are already parsed."""
        return self.with_source(apply_overrides(self.source, list(overrides)))

    def save(self, path: Path) -> None:
        """Write the resolved config to `path`, as YAML that `merge_file` reads back."""
        write_config_file(path, self.resolved)

    @contextmanager
    def tracing_keys(self) -> Iterator[None]:
        """A block that checks or builds from this config, with its origin in force.

        An error in a value that came by `${...}` is made to name the key that it came from.
        """
        try:
            with self.origin.in_force(), explaining_exhaustion():
                yield
        except BadKeyError as error:
            key = original_key(self.source, error.key)
            if key == error.key:
                raise
            raise BadKeyError(key, error.problem) from None
