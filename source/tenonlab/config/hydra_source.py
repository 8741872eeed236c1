"""A Hydra config source for an extension's files, which may have been saved by any editor."""

from pathlib import Path

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from tenonlab.base.files import invalid_yaml
from tenonlab.config.header import package_in
from tenonlab.config.limits import read_yaml_text

_SCHEME = "tenonlab"


class _TextSource(FileConfigSource):
    """Hydra's own reads only UTF-8, and misses a `# @package` line that is not the first."""

    @staticmethod
    def scheme() -> str:
        return _SCHEME

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        text = read_yaml_text(path)
        try:
            config = OmegaConf.create(text)
        except (yaml.YAMLError, AssertionError) as error:
            raise invalid_yaml(path, error) from None
        header = {"package": package_in(text)}
        return ConfigResult(self.provider, f"{_SCHEME}://{self.path}", config, header)


def search_path(folders: list[Path]) -> str:
    """The override that makes Hydra search these folders too."""
    Plugins.instance().register(_TextSource)
    entries = []
    for folder in folders:
        escaped = folder.as_posix().replace("'", "\\'")
        entries.append(f"'{_SCHEME}://{escaped}'")
    return f"hydra.searchpath=[{','.join(entries)}]"
