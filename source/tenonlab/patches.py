"""Standing around the calls inside an env for a while, as the profiler and the tracer do.

An observer is told that something has happened. These two must act before and after each single
call, so they wrap the methods of the live objects instead. An env without them pays nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tenonlab.base.schema import CallCfg
    from tenonlab.managers.term import Manager

Around = Callable[..., object]
"""Runs in place of a method as `around(method, *args, **kwargs)`, and calls the method itself."""

# What a manager calls on an action or a command, which is not called as a whole.
_TERM_METHODS = ("process_actions", "apply_actions", "resample", "update", "metrics")
_ABSENT = object()


class Patches:
    """Attributes that are replaced on single objects until `undo`. Classes are never touched."""

    def __init__(self) -> None:
        # The owner and its former value, by the owner's id and the attribute's name.
        self._originals: dict[tuple[int, str], tuple[object, object]] = {}

    def replace(self, owner: object, name: str, value: object) -> None:
        """Set an attribute, unless it has been replaced already."""
        if (id(owner), name) not in self._originals:
            self._originals[id(owner), name] = (owner, vars(owner).get(name, _ABSENT))
            vars(owner)[name] = value

    def wrap(self, owner: object, around: Around, *methods: str) -> None:
        """Put `around` around those of these methods that `owner` has."""
        for name in methods:
            method = getattr(owner, name, None)
            if callable(method):
                self.replace(owner, name, partial(around, method))

    def wrap_terms(self, manager: Manager, around_term: Callable[[str], Around]) -> None:
        """Put `around_term(name)` around every call that a manager makes into its term `name`."""
        set_term_cfg = manager.set_term_cfg

        def wrap_term(name: str) -> None:
            term = manager.terms[name]
            around = around_term(name)
            self.wrap(term, around, "call", "call_reset")
            if not callable(term.instance):
                self.wrap(term.instance, around, *_TERM_METHODS)

        def set_and_wrap(name: str, cfg: CallCfg) -> None:
            set_term_cfg(name, cfg)
            wrap_term(name)  # A curriculum may have built the term again.

        for name in manager.terms:
            wrap_term(name)
        self.replace(manager, "set_term_cfg", set_and_wrap)

    def undo(self) -> None:
        """Put everything back as it was."""
        for (_, name), (owner, original) in self._originals.items():
            if original is _ABSENT:
                vars(owner).pop(name, None)
            else:
                vars(owner)[name] = original
        self._originals.clear()
