"""A Hydra config source for an extension's files, which may have been saved by any editor."""

from pathlib import Path

import yaml
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra.core.plugins import Plugins
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf

from tenonlab.base.errors import FileError
from tenonlab.base.files import read_text


class _TextSource(FileConfigSource):
    """Hydra's own reads UTF-8 alone, and misses the `# @package` line behind a byte-order mark."""

    @staticmethod
    def scheme() -> str:
        return "tenonlab"

    def load_config(self, config_path: str) -> ConfigResult:
        path = Path(self.path, self._normalize_file_name(config_path))
        text = read_text(path)
        try:
            config = OmegaConf.create(text)
        except (yaml.YAMLError, AssertionError) as error:
            raise FileError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
        return ConfigResult(
            self.provider, f"{self.scheme()}://{self.path}", config, self._get_header_dict(text)
        )


def search_path(folders: list[Path]) -> str:
    """The override that makes Hydra search these folders too."""
    Plugins.instance().register(_TextSource)
    entries = [
        f"'{_TextSource.scheme()}://" + folder.as_posix().replace("'", "\\'") + "'"
        for folder in folders
    ]
    return f"hydra.searchpath=[{','.join(entries)}]"
