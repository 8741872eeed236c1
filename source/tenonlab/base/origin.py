"""Where a config came from: from the user, or from a file that some run stored.

A stored file may be a stranger's, so it is trusted less. It may also be older than some of today's
checks, so it is forgiven more.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from tenonlab.base.errors import TenonError
from tenonlab.base.notices import warn_once


@dataclass(frozen=True)
class Origin:
    stored_in: Path | None = None
    """The checkpoint, dump or saved `config.yaml`. None: the user's own files."""
    trust: bool = False
    """The user said `trust=true`. No file can say it."""
    typed: tuple[str, ...] = ()
    """The overrides that the user gave. What they name is the user's own choice."""

    @property
    def typed_keys(self) -> list[str]:
        """The keys of those overrides."""
        return [override.lstrip("+").partition("=")[0] for override in self.typed]

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """Make this the `current_origin`, while its config is checked or its terms are built."""
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current: ContextVar[Origin | None] = ContextVar("origin", default=None)


def current_origin() -> Origin:
    return _current.get() or Origin()


def refuse_unless_stored(error: TenonError) -> None:
    """Raise `error`, for a setting that an earlier release accepted.

    A stored run must open in every later release, so for one of those it is only a warning, and
    the caller goes on as that release did.
    """
    stored_in = current_origin().stored_in
    if stored_in is None:
        raise error
    warn_once(f"{stored_in} is opened as it was stored, but a new run would be refused: {error}")
