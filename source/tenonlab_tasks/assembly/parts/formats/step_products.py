"""The names in a STEP file, kept through OpenCASCADE's export of it as glTF.

That export merges the bodies of a part, and calls a subassembly by its instance alone, which may be
`NAUO12`. So each body of a part that has several is made a part of its own first. Then each product
and each instance is renamed to its reference, such as "#33", by which its names are found again.
"""

from collections import defaultdict

from tenonlab_tasks.assembly.parts.formats.common import Names
from tenonlab_tasks.assembly.parts.formats.part21 import StepText, decode, listed, references

_BODIES = ("MANIFOLD_SOLID_BREP", "BREP_WITH_VOIDS", "FACETED_BREP", "TESSELLATED_SOLID")
_INSTANCE = "NEXT_ASSEMBLY_USAGE_OCCURRENCE"
_DEFINITIONS = ("PRODUCT_DEFINITION", "PRODUCT_DEFINITION_WITH_ASSOCIATED_DOCUMENTS")
_NO_NAMES = ("", "none", "next assembly relationship")


class Products:
    """Renames the products of a text, in place, and remembers their names.

    Attributes:
        parts: The references of the products that are no assemblies, each of which needs a shape.
    """

    def __init__(self, text: StepText) -> None:
        self._text = text
        self._names: dict[str, Names] = {}
        definitions = text.all(*_DEFINITIONS)
        self._product_of = {definition: self._rename(definition) for definition in definitions}
        self.parts = dict.fromkeys(self._product_of.values())
        bodies = self._bodies()
        for instance in text.all(_INSTANCE):
            self._rename_instance(instance)
        for definition, (representation, holders) in bodies.items():
            product = self._product_of[definition]
            if len(holders) > 1 or (holders and product not in self.parts):
                self._split(definition, representation, holders)
            else:
                self._names[product] += _named(*(text.arguments(body)[0] for body in holders))

    def names(self, references: Names) -> Names:
        """The file's names for the references that a node of the export is called by."""
        # A node is called by its instance and then by its product, whose name is the better.
        return tuple(name for key in reversed(references) for name in self._names.get(key, ()))

    def _rename(self, definition: str) -> str:
        formation = self._text.arguments(definition)[2]
        product = self._text.arguments(formation)[2]
        if product not in self._names:
            number, name, *_ = self._text.arguments(product)
            self._names[product] = _named(name, number)
            self._text.set(product, 0, f"'{product}'")
            self._text.set(product, 1, f"'{product}'")
        return product

    def _rename_instance(self, instance: str) -> None:
        _, name, description, parent, child, *_ = self._text.arguments(instance)
        self._names[instance] = self._names[self._product_of[child]] + _named(name, description)
        self.parts.pop(self._product_of[parent], None)
        for index in range(3):
            self._text.set(instance, index, f"'{instance}'")

    def _bodies(self) -> dict[str, tuple[str, dict[str, str]]]:
        """For each definition: its representation, and the one that holds each of its bodies."""
        text = self._text
        owners = {}
        for link in text.all("SHAPE_DEFINITION_REPRESENTATION"):
            shape, representation = text.arguments(link)
            definition = text.arguments(shape)[2]
            if definition in self._product_of:
                owners[representation] = definition
        # The bodies are often in a second representation, which is tied to the product's own.
        tied = defaultdict(list)
        for link in text.all("SHAPE_REPRESENTATION_RELATIONSHIP"):
            first, second = text.arguments(link)[2:]
            if not (first in owners and second in owners):
                tied[first].append(second)
                tied[second].append(first)

        all_bodies = set(text.all(*_BODIES))
        found: dict[str, tuple[str, dict[str, str]]] = {}
        for representation, definition in owners.items():
            _, holders = found.setdefault(definition, (representation, {}))
            for holder in (representation, *tied[representation]):
                items = references(text.arguments(holder)[1])
                holders.update((item, holder) for item in items if item in all_bodies)
        return found

    def _split(self, definition: str, representation: str, holders: dict[str, str]) -> None:
        """Turn a part into an assembly of its bodies, each where it was."""
        text = self._text
        self.parts.pop(self._product_of[definition], None)
        point = text.add("CARTESIAN_POINT('',(0.,0.,0.))")
        origin = text.add(f"AXIS2_PLACEMENT_3D('',{point},$,$)")
        for holder in {representation, *holders.values()}:
            kept = [item for item in references(text.arguments(holder)[1]) if item not in holders]
            text.set(holder, 1, listed([origin, *kept]))
        unmoved = text.add(f"ITEM_DEFINED_TRANSFORMATION('','',{origin},{origin})")
        for body, holder in holders.items():
            context = text.arguments(holder)[2]
            shape = text.add(f"SHAPE_REPRESENTATION('',({origin},{body}),{context})")
            part = self._add_part(definition, shape, _named(text.arguments(body)[0]))
            instance = text.add(f"{_INSTANCE}('','','',{definition},{part},$)")
            placement = text.add(f"PRODUCT_DEFINITION_SHAPE('','',{instance})")
            relation = text.add(
                f"(REPRESENTATION_RELATIONSHIP('','',{shape},{representation})"
                f"REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION({unmoved})"
                "SHAPE_REPRESENTATION_RELATIONSHIP())"
            )
            text.add(f"CONTEXT_DEPENDENT_SHAPE_REPRESENTATION({relation},{placement})")

    def _add_part(self, parent: str, shape: str, names: Names) -> str:
        """Add a product of that shape, in the contexts of another. Returns its definition."""
        text = self._text
        product = text.add(text[self._product_of[parent]])
        text.set(product, 0, f"'{product}'")
        text.set(product, 1, f"'{product}'")
        self._names[product] = names or ("solid",)
        self.parts[product] = None
        formation = text.add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
        context = text.arguments(parent)[3]
        definition = text.add(f"PRODUCT_DEFINITION('design','',{formation},{context})")
        described = text.add(f"PRODUCT_DEFINITION_SHAPE('','',{definition})")
        text.add(f"SHAPE_DEFINITION_REPRESENTATION({described},{shape})")
        return definition


def _named(*arguments: str) -> Names:
    names = [decode(argument).strip() for argument in arguments]
    return tuple(name for name in names if name.lower() not in _NO_NAMES)
