"""Which solids of an assembly file are the plug, and which the socket.

A name is that of a part, an instance, a body or a subassembly, in any case. `left/pin` is the `pin`
within `left`, and `pin+washer` is both.
"""

import shlex
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import nearest
from tenonlab_tasks.assembly.parts.folders import SETTINGS_FILE
from tenonlab_tasks.assembly.parts.formats.common import Names, Solid, tidy_names

_MOST_LISTED = 30

_Trail = tuple[Names, ...]


def split(
    path: Path, solids: Sequence[Solid], plug: Sequence[str], socket: Sequence[str]
) -> tuple[list[Solid], list[Solid]]:
    """The solids of the plug, and those of the socket.

    Args:
        path: The file, for messages.
        solids: All that it holds.
        plug: The names of the plug. With none, it is what is called "plug".
        socket: The names of the socket. With none, it is all the rest.

    Raises:
        ConfigError: If a name fits nothing or several things, or no solid is left for the socket.
    """
    if len({solid.trail for solid in solids}) < 2:
        raise ConfigError(
            f"{path} holds one solid, or does not tell its solids apart. Export the assembly as "
            "STEP with each part on its own, or the plug and the socket to a file each."
        )
    if not plug and not _find("plug", solids):
        example = shlex.quote(f"{path.name}:{_label(solids[0].trail, solids)}")
        raise ConfigError(
            f"{path} holds {listing(solids, solids)}. Say which is the plug: after the file's "
            f"name, as in {example}, or as `plug: NAME` in an {SETTINGS_FILE} beside it."
        )
    plug_solids = _select(path, solids, plug or ["plug"])
    candidates = _select(path, solids, socket) if socket else solids
    socket_solids = [solid for solid in candidates if solid not in plug_solids]
    if not socket_solids:
        raise ConfigError(
            f"{path}: no solid is left for the socket beside the plug's "
            f"{listing(plug_solids, solids)}. Name only what the robot holds as the plug."
        )
    return plug_solids, socket_solids


def listing(chosen: Sequence[Solid], solids: Sequence[Solid]) -> str:
    """The `chosen`, each by its shortest name that fits no other of the file's `solids`."""
    trails = list(dict.fromkeys(solid.trail for solid in chosen))
    text = ", ".join(_label(trail, solids) for trail in trails[:_MOST_LISTED])
    num_more = len(trails) - _MOST_LISTED
    return f"{text} and {num_more} more" if num_more > 0 else text


def _select(path: Path, solids: Sequence[Solid], names: Sequence[str]) -> list[Solid]:
    nodes = []
    for name in names:
        # A plus sign may also be part of a name.
        for single in [name] if _find(name, solids) else name.split("+"):
            nodes.append(_only_match(path, solids, single))
    return [solid for solid in solids if any(_is_within(solid.trail, node) for node in nodes)]


def _only_match(path: Path, solids: Sequence[Solid], name: str) -> _Trail:
    matches = _find(name, solids)
    if len(matches) > 1:
        choices = ", ".join(_label(node, solids) for node in matches[:_MOST_LISTED])
        raise ConfigError(f"{path} holds {len(matches)} of '{name}'. Name one of them: {choices}.")
    if not matches:
        known = {alias for solid in solids for names in solid.trail for alias in names}
        near = nearest(name, sorted(known))
        hint = f"Did you mean '{near}'?" if near else "Name one of these."
        raise ConfigError(
            f"{path} has no solid '{name}'. It holds {listing(solids, solids)}. {hint}"
        )
    return matches[0]


def _find(name: str, solids: Sequence[Solid]) -> list[_Trail]:
    """The outermost nodes of that name."""
    wanted = _folded("".join(tidy_names([name])))
    trails = [solid.trail for solid in solids]
    nodes = dict.fromkeys(trail[:depth] for trail in trails for depth in range(1, len(trail) + 1))
    matches = [node for node in nodes if _is_called(node, wanted)]
    # An assembly is often called after its main part.
    proper = [node for node in matches if not all(_is_within(trail, node) for trail in trails)]
    found = dict.fromkeys(proper or matches)
    return [node for node in found if not any(node[:depth] in found for depth in range(len(node)))]


def _is_called(node: _Trail, wanted: str) -> bool:
    for alias in node[-1] if node else ():
        name = _folded(alias)
        if wanted == name:
            return True
        if wanted.endswith(f"/{name}") and _is_called(node[:-1], wanted[: -len(name) - 1]):
            return True
    return False


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _is_within(trail: _Trail, node: _Trail) -> bool:
    return trail[: len(node)] == node


def _label(node: _Trail, solids: Sequence[Solid]) -> str:
    for depth in reversed(range(len(node))):
        label = "/".join(names[0] for names in node[depth:])
        if _find(label, solids) == [node]:
            break
    return label
