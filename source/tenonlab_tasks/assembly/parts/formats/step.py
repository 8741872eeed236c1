"""STEP: exact surfaces, which OpenCASCADE tessellates. The unit and the names are read here."""

import re
from pathlib import Path

from tenonlab.base.errors import FileError
from tenonlab.base.files import read_text
from tenonlab.base.notices import warn_once
from tenonlab_tasks.assembly.parts.formats import glb
from tenonlab_tasks.assembly.parts.formats.common import DamagedError, Names, Polygons, tidy_names
from tenonlab_tasks.assembly.parts.formats.opencascade import tessellate
from tenonlab_tasks.assembly.parts.formats.part21 import StepText, references
from tenonlab_tasks.assembly.parts.formats.step_products import Products

MAX_SURFACES = 50_000

# Colours and annotations hang from other entities, and a flaw in those does no harm.
_ROOTS_OF_SHAPES = (
    "SHAPE_DEFINITION_REPRESENTATION",
    "SHAPE_REPRESENTATION_RELATIONSHIP",
    "CONTEXT_DEPENDENT_SHAPE_REPRESENTATION",
)
_UNITS_OF_CONTEXT = re.compile(r"GLOBAL_UNIT_ASSIGNED_CONTEXT\s*\(\s*\(([^)]*)\)")
_UNIT = re.compile(r"CONVERSION_BASED_UNIT\s*\(\s*'([\w ]*)'|SI_UNIT\s*\(\s*(?:\.(\w+)\.|\$)")
_SHORT_NAMES = {
    "": "m",
    "metre": "m",
    "centi": "cm",
    "centimetre": "cm",
    "milli": "mm",
    "millimetre": "mm",
    "micro": "µm",
    "inch": "in",
    "foot": "ft",
}
_NO_SHAPE = "Export solid bodies, none hidden, and an assembly as one file that holds its parts."


def read(path: Path, deviation: float) -> Polygons:
    """The file's solids where its assemblies place them, within `deviation` m of their surfaces."""
    content = read_text(path)
    _check_size(content, path)
    text = StepText(content)
    text.check_whole(text.all(*_ROOTS_OF_SHAPES))
    try:
        products = Products(text)
        unit = _unit(text, path)
    except (DamagedError, FileError):
        raise
    except (LookupError, ValueError):
        raise DamagedError("its products are not described as STEP requires") from None
    if not any(kind in content for kind in ("_SHELL", "_FACE", "TESSELLATED")):
        raise FileError(f"{path} holds no solid. {_NO_SHAPE}")

    data, complaint = tessellate(text.to_bytes(), deviation)
    missing = dict(products.parts)

    def rename(keys: Names) -> Names:
        for key in keys:
            missing.pop(key, None)
        return products.names(keys)

    polygons = glb.parse(data, path, unit, rename)
    if not polygons.solids:
        raise DamagedError(
            f"OpenCASCADE makes no solid of it ({complaint or 'none has a surface'})"
        )
    if complaint:
        warn_once(f"{path} has a fault ({complaint}). See that `tenonlab inspect` draws it right.")
    if missing:
        names = ", ".join(tidy_names(products.names(tuple(missing)))[:10]) or "a part"
        warn_once(f"{path} holds no solid for {names}, which is left out. {_NO_SHAPE}")
    return polygons


def _check_size(content: str, path: Path) -> None:
    count = content.count("ADVANCED_FACE")
    if count > MAX_SURFACES:
        raise FileError(
            f"{path} has {count:,} surfaces, over the limit of {MAX_SURFACES:,}. "
            "Export only the plug and the parts round it."
        )


def _unit(text: StepText, path: Path) -> str:
    """The unit of length. The parts of an assembly may each have their own: "in and mm"."""
    names = set()
    for context in text.all(""):
        assigned = _UNITS_OF_CONTEXT.search(text[context])
        for unit in references(assigned[1]) if assigned else []:
            found = _UNIT.search(text[unit])
            if found and "LENGTH_UNIT" in text[unit]:
                name = (found[1] or found[2] or "").lower()
                names.add(_SHORT_NAMES.get(name.replace("meter", "metre"), name))
    if not names:
        raise FileError(f"{path} states no unit of length, as STEP must. Export it again.")
    return " and ".join(sorted(names))
