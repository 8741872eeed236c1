"""Hydra's `--cfg job`: printing a command's config in place of running it."""

from dataclasses import dataclass

from omegaconf import OmegaConf

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.config.references import literal
from tenonlab.config.tree import Config


@dataclass(frozen=True)
class ShowConfig:
    resolve: bool
    """Replace each `${...}` by its value."""
    package: str | None
    """The dotted key of the one section to print."""

    def print(self, config: Config) -> None:
        section = literal(config.resolved) if self.resolve else config.source
        for name in self.package.split(".") if self.package else ():
            sections = [key for key, value in section.items() if isinstance(value, dict)]
            if str(section.get(name)).startswith("${"):
                raise ConfigError(f"--package: '{name}' is {section[name]}. Add --resolve.")
            if name not in sections:
                raise ConfigError(f"--package: '{name}' is no section. {suggest(name, sections)}")
            section = section[name]
        print(OmegaConf.to_yaml(section), end="")
