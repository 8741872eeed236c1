"""Importing what only one driver needs."""

from importlib import import_module
from types import ModuleType

from tenonlab_deploy.driver import SetupError

_PACKAGES = {"franka": "franky-control, which is for Linux on x86-64"}


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError as error:
        raise SetupError(
            f"This needs the '{extra}' extra ({error}). With pip, install {_PACKAGES[extra]}."
        ) from None
