"""Warnings that are given once, though a run composes its config and builds its env many times."""

import logging
from functools import cache


@cache
def warn_once(message: str) -> None:
    logging.getLogger("tenonlab").warning(message)
