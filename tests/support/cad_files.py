"""Writers of STEP, 3MF and GLB, for parts whose every dimension is known. Lengths are in mm."""

import io
import json
import struct
import zipfile
from dataclasses import dataclass, field
from xml.sax.saxutils import quoteattr

import numpy as np

from part_files import arrays


@dataclass
class Circle:
    diameter: float
    at: tuple = (0, 0)


def rectangle(x, y):
    return [(-x / 2, -y / 2), (x / 2, -y / 2), (x / 2, y / 2), (-x / 2, y / 2)]


@dataclass
class Prism:
    """An exact solid. An outline is a `Circle`, or corners that run anticlockwise."""

    outline: object
    bottom: float
    top: float
    holes: tuple = ()  # each an outline and its floor; at `bottom`, it goes through
    name: str = ""


@dataclass(eq=False)
class Product:
    """A part, or an assembly of (product, pose, the instance's name)."""

    name: str
    bodies: list = field(default_factory=list)
    children: list = field(default_factory=list)
    unit: str | None = None


def pose(at=(0, 0, 0), degrees=0):
    """(4, 4): turned about z, then moved."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin, 0, at[0]], [sin, cos, 0, at[1]], [0, 0, 1, at[2]], [0, 0, 0, 1]])


def assembly(name, *children):
    """Each child is a product, or a product with its pose and perhaps its instance's name."""
    full = [child if isinstance(child, tuple) else (child, pose()) for child in children]
    return Product(name, children=[(*child, "")[:3] for child in full])


def pin(name="pin", diameter=10):
    return Product(name, [Prism(Circle(diameter), 5, 45)])


def block(name="block", bore=10.8):
    return Product(name, [Prism(rectangle(34, 30), 0, 20, [(Circle(bore), 5)])])


def step(product, unit="mm"):
    return _Step(unit).file(product).encode()


class _Step:
    def __init__(self, unit):
        self.lines = []
        self.default_unit = unit
        self.written = {}
        application = self.add("APPLICATION_CONTEXT('automotive design')")
        self.product_context = self.add(f"PRODUCT_CONTEXT('',{application},'mechanical')")
        self.definition_context = self.add(
            f"PRODUCT_DEFINITION_CONTEXT('part definition',{application},'design')"
        )

    def file(self, product):
        self.product(product)
        return (
            "ISO-10303-21;\nHEADER;\nFILE_DESCRIPTION((''),'2;1');\n"
            "FILE_NAME('','',(''),(''),'','','');\nFILE_SCHEMA(('AUTOMOTIVE_DESIGN'));\nENDSEC;\n"
            f"DATA;\n{''.join(self.lines)}ENDSEC;\nEND-ISO-10303-21;\n"
        )

    def add(self, text):
        self.lines.append(f"#{len(self.lines) + 1}={text};\n")
        return f"#{len(self.lines)}"

    def context(self, unit):
        prefix = "$" if unit == "m" else ".MILLI."
        length = self.add(f"(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT({prefix},.METRE.))")
        if unit == "in":
            factor = self.add(f"LENGTH_MEASURE_WITH_UNIT(LENGTH_MEASURE(25.4),{length})")
            powers = self.add("DIMENSIONAL_EXPONENTS(1.,0.,0.,0.,0.,0.,0.)")
            length = self.add(
                f"(CONVERSION_BASED_UNIT('INCH',{factor})LENGTH_UNIT()NAMED_UNIT({powers}))"
            )
        angle = self.add("(NAMED_UNIT(*)PLANE_ANGLE_UNIT()SI_UNIT($,.RADIAN.))")
        solid_angle = self.add("(NAMED_UNIT(*)SI_UNIT($,.STERADIAN.)SOLID_ANGLE_UNIT())")
        return self.add(
            f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({length},{angle},"
            f"{solid_angle}))REPRESENTATION_CONTEXT('',''))"
        )

    def product(self, product):
        """As SolidWorks writes it: the bodies are in a representation of their own."""
        if product in self.written:
            return self.written[product]
        children = [self.product(child) for child, _, _ in product.children]
        unit = product.unit or self.default_unit
        self.scale = {"mm": 1, "m": 1e-3, "in": 1 / 25.4}[unit]
        context = self.context(unit)
        name = _string(product.name)
        entity = self.add(f"PRODUCT({name},{name},'',({self.product_context}))")
        formation = self.add(f"PRODUCT_DEFINITION_FORMATION('','',{entity})")
        definition = self.add(
            f"PRODUCT_DEFINITION('design','',{formation},{self.definition_context})"
        )
        origin = self.axes((0, 0, 0))
        places = [self.axes(at[:3, 3], at[:3, 2], at[:3, 0]) for _, at, _ in product.children]
        shape = self.add(f"SHAPE_REPRESENTATION('',({','.join([origin, *places])}),{context})")
        described = self.add(f"PRODUCT_DEFINITION_SHAPE('','',{definition})")
        self.add(f"SHAPE_DEFINITION_REPRESENTATION({described},{shape})")
        if product.bodies:
            bodies = ",".join(map(self.solid, product.bodies))
            holder = self.add(f"ADVANCED_BREP_SHAPE_REPRESENTATION('',({bodies}),{context})")
            self.add(f"SHAPE_REPRESENTATION_RELATIONSHIP('','',{shape},{holder})")
        for child, place, (_, _, label) in zip(children, places, product.children, strict=True):
            self.instance(child, (definition, shape, place), label)
        self.written[product] = (definition, shape, origin)
        return self.written[product]

    def instance(self, child, parent, label):
        instance = self.add(
            f"NEXT_ASSEMBLY_USAGE_OCCURRENCE('NAUO{len(self.lines)}',{_string(label)},' ',"
            f"{parent[0]},{child[0]},$)"
        )
        move = self.add(f"ITEM_DEFINED_TRANSFORMATION('','',{child[2]},{parent[2]})")
        relation = self.add(
            f"(REPRESENTATION_RELATIONSHIP('','',{child[1]},{parent[1]})"
            f"REPRESENTATION_RELATIONSHIP_WITH_TRANSFORMATION({move})"
            "SHAPE_REPRESENTATION_RELATIONSHIP())"
        )
        described = self.add(f"PRODUCT_DEFINITION_SHAPE('','',{instance})")
        self.add(f"CONTEXT_DEPENDENT_SHAPE_REPRESENTATION({relation},{described})")

    def solid(self, prism):
        faces, bottom, top = self.wall(prism.outline, prism.bottom, prism.top, outwards=True)
        below, above = [(bottom, False)], [(top, True)]
        for outline, floor in prism.holes:
            walls, low, high = self.wall(outline, floor, prism.top, outwards=False)
            faces += walls
            above.append((high, False))
            if floor == prism.bottom:
                below.append((low, True))
            else:
                faces.append(self.cap([(low, True)], floor, 1))
        faces += [self.cap(below, prism.bottom, -1), self.cap(above, prism.top, 1)]
        shell = self.add(f"CLOSED_SHELL('',({','.join(faces)}))")
        return self.add(f"MANIFOLD_SOLID_BREP({_string(prism.name)},{shell})")

    def wall(self, outline, bottom, top, outwards):
        """Its faces, and the edges round its bottom and its top. A cylinder has one seam."""
        is_round = isinstance(outline, Circle)
        corners = [np.add(outline.at, (outline.diameter / 2, 0))] if is_round else outline
        radius = _real(outline.diameter / 2 * self.scale) if is_round else None
        low, high = ([self.vertex((*xy, z)) for xy in corners] for z in (bottom, top))
        uprights = [self.edge(start, end) for start, end in zip(low, high, strict=True)]
        rims = []
        for ring, z in ((low, bottom), (high, top)):
            arc = is_round and self.add(f"CIRCLE('',{self.axes((*outline.at, z))},{radius})")
            pairs = zip(ring, [*ring[1:], ring[0]], strict=True)
            rims.append([self.edge(start, end, arc) for start, end in pairs])
        faces = []
        for i, corner in enumerate(corners):
            following = (i + 1) % len(corners)
            if is_round:
                surface = f"CYLINDRICAL_SURFACE('',{self.axes((*outline.at, bottom))},{radius})"
            else:
                x, y = np.subtract(corners[following], corner)
                surface = f"PLANE('',{self.axes((*corner, bottom), (y, -x, 0), (x, y, 0))})"
            edges = [rims[0][i], uprights[following], rims[1][i], uprights[i]]
            bound = self.bound(edges, (True, True, False, False), outwards)
            faces.append(self.face([bound], surface, outwards))
        return faces, *rims

    def cap(self, rims, z, up):
        bounds = [self.bound(edges, [True] * len(edges), sense) for edges, sense in rims]
        return self.face(bounds, f"PLANE('',{self.axes((0, 0, z), (0, 0, up))})", True)

    def face(self, bounds, surface, sense):
        return self.add(
            f"ADVANCED_FACE('',({','.join(bounds)}),{self.add(surface)},{_flag(sense)})"
        )

    def bound(self, edges, senses, sense):
        oriented = [
            self.add(f"ORIENTED_EDGE('',*,*,{edge},{_flag(forwards)})")
            for edge, forwards in zip(edges, senses, strict=True)
        ]
        loop = self.add(f"EDGE_LOOP('',({','.join(oriented)}))")
        return self.add(f"FACE_BOUND('',{loop},{_flag(sense)})")

    def edge(self, start, end, curve=None):
        if not curve:
            vector = self.add(f"VECTOR('',{self.direction(end[1] - start[1])},1.)")
            curve = self.add(f"LINE('',{self.point(start[1])},{vector})")
        return self.add(f"EDGE_CURVE('',{start[0]},{end[0]},{curve},.T.)")

    def vertex(self, at):
        return self.add(f"VERTEX_POINT('',{self.point(at)})"), np.array(at, float)

    def axes(self, at, z=(0, 0, 1), x=(1, 0, 0)):
        parts = f"{self.point(at)},{self.direction(z)},{self.direction(x)}"
        return self.add(f"AXIS2_PLACEMENT_3D('',{parts})")

    def point(self, at):
        return self.add(f"CARTESIAN_POINT('',({','.join(_real(x * self.scale) for x in at)}))")

    def direction(self, along):
        unit = np.divide(along, np.linalg.norm(along))
        return self.add(f"DIRECTION('',({','.join(map(_real, unit))}))")


def _real(number):
    return f"{number:.14E}"


def _flag(value):
    return ".T." if value else ".F."


def _string(text):
    escaped = (c if c.isascii() else f"\\X2\\{ord(c):04X}\\X0\\" for c in text.replace("'", "''"))
    return f"'{''.join(escaped)}'"


def mesh_object(number, name, solid, per_mm=1.0, kind="model"):
    vertices, faces = arrays(solid)
    rows = [f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in vertices * 1000 * per_mm]
    triangles = [f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in faces]
    return (
        f'<object id="{number}" name={quoteattr(name)} type="{kind}"><mesh>\n<vertices>'
        f"{''.join(rows)}</vertices>\n<triangles>{''.join(triangles)}</triangles></mesh></object>\n"
    )


def model(objects, items, unit="millimeter"):
    stated = f' unit="{unit}"' if unit else ""
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<model{stated} '
        'xmlns="http://schemas.microsoft.com/3dmanufacturing/core/2015/02" '
        'xmlns:p="http://schemas.microsoft.com/3dmanufacturing/production/2015/06">\n'
        f"<resources>{objects}</resources>\n<build>{items}</build></model>\n"
    )


def three_mf(root, others=None):
    """An archive of the root model, and of other models by their names."""
    relationships = (
        '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
        '<Relationship Target="/3D/Main%20part.model" Id="rel0" '
        'Type="http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"/></Relationships>'
    )
    members = {"_rels/.rels": relationships, "3D/main part.model": root, **(others or {})}
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return data.getvalue()


def plain_3mf(solids, unit="millimeter", per_mm=1.0):
    objects = [mesh_object(i, *item, per_mm) for i, item in enumerate(solids.items(), 1)]
    items = [f'<item objectid="{i}"/>' for i in range(1, len(solids) + 1)]
    return three_mf(model("".join(objects), "".join(items), unit))


def glb(solids, per_mm=1e-3, nodes=None, roots=None, **more):
    """A mesh for each solid, by name. Its positions are interleaved with another attribute."""
    data = b""
    tree = {"asset": {"version": "2.0"}, "meshes": [], "accessors": [], "bufferViews": []}
    for name, solid in solids.items():
        vertices, faces = arrays(solid)
        rows = np.hstack([np.ones_like(vertices), vertices * 1000 * per_mm]).astype("<f4")
        first = len(tree["accessors"])
        primitives = [{"attributes": {"POSITION": first}, "indices": first + 1}]
        edges = {"attributes": {"POSITION": first}, "mode": 3}
        tree["meshes"].append({"name": name, "primitives": [*primitives, edges]})
        for values, view, accessor in (
            (rows, {"byteStride": 24}, {"byteOffset": 12, "componentType": 5126, "type": "VEC3"}),
            (faces.astype("<u2").ravel(), {}, {"componentType": 5123, "type": "SCALAR"}),
        ):
            index = len(tree["bufferViews"])
            tree["accessors"].append({"bufferView": index, "count": len(values), **accessor})
            place = {"buffer": 0, "byteOffset": len(data), "byteLength": values.nbytes}
            tree["bufferViews"].append({**place, **view})
            data += values.tobytes()
    tree["buffers"] = [{"byteLength": len(data)}]
    tree["nodes"] = nodes or [{"mesh": index} for index in range(len(solids))]
    tree["scenes"] = [{"nodes": roots or list(range(len(tree["nodes"])))}]
    text = json.dumps({**tree, **more}).encode()
    text += b" " * (-len(text) % 4)
    body = struct.pack("<I4s", len(text), b"JSON") + text
    body += struct.pack("<I4s", len(data), b"BIN\0") + data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body
