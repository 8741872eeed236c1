"""Isaac-Lab-style robot learning tasks on MuJoCo and Warp.

Names load on first use, so that a command can refuse its arguments before torch is imported.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tenonlab.base.errors import ConfigError, TenonError
from tenonlab.base.moved import allow_released_imports

if TYPE_CHECKING:
    from tenonlab.config.build import make
    from tenonlab.env import ManagerBasedRLEnv
    from tenonlab.softdtw import SoftDTW

    __version__: str

__all__ = ["ConfigError", "ManagerBasedRLEnv", "SoftDTW", "TenonError", "make"]

_HOMES = {
    "make": "tenonlab.config.build",
    "ManagerBasedRLEnv": "tenonlab.env",
    "SoftDTW": "tenonlab.softdtw",
}

allow_released_imports()


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("tenonlab.base.extension").builtin_extension().version
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'tenonlab' has no attribute {name!r}")
