"""The config keys of `guard.*`. config/term/nan_guard.yaml says what each does."""

from dataclasses import dataclass
from typing import Literal

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import suggest
from tenonlab.base.schema import require_positive

_MODES = ("contain", "raise", "off")
_LARGEST_LIMIT = 1e18  # Its square must fit in a float32.


@dataclass(kw_only=True)
class GuardCfg:
    mode: str | Literal[False] = "contain"
    limit: float = 1e6
    poll_interval: int = 100
    max_fault_rate: float = 1e-3
    burst: int | None = None
    history: int = 32
    max_dumps: int = 10

    def __post_init__(self) -> None:
        if self.mode is False:  # YAML reads a bare `off` as a boolean.
            self.mode = "off"
        if self.mode not in _MODES:
            raise BadKeyError("mode", f"{self.mode!r} is not allowed. {suggest(self.mode, _MODES)}")
        require_positive(self, "limit", "poll_interval", "history")
        if self.limit > _LARGEST_LIMIT:
            raise BadKeyError(
                "limit", f"must be at most {_LARGEST_LIMIT:g}, and is {self.limit:g}."
            )
        for name in ("max_fault_rate", "burst", "max_dumps"):
            value = getattr(self, name)
            if value is not None and value < 0:
                raise BadKeyError(name, f"must be 0 or more, and is {value}.")
