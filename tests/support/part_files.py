"""Small solids, and the many ways in which tools save them."""

import struct

import numpy as np
from manifold3d import CrossSection, Manifold, Mesh64

from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.parts.catalogue import Source


def box(x, y, bottom, top, at=(0, 0)):
    return Manifold.cube((x, y, top - bottom)).translate((at[0] - x / 2, at[1] - y / 2, bottom))


def rod(diameter, bottom, top, at=(0, 0)):
    return Manifold.cylinder(top - bottom, diameter / 2, diameter / 2, 24).translate((*at, bottom))


def peg_and_block():
    """In millimetres: a peg of 12 x 8 x 45 with a gap of 0.4, on the floor of a hole 15 deep."""
    return box(12, 8, 5, 50), box(34, 30, 0, 20) - box(12.8, 8.8, 5, 21)


def prism(sides, diameter, bottom, top):
    """A regular polygon with its corners on that circle."""
    return Manifold.cylinder(top - bottom, diameter / 2, diameter / 2, sides).translate(
        (0, 0, bottom)
    )


def gear(teeth, bottom, top, phase=0.0):
    """Of module 1, with straight flanks. A tooth points `phase` teeth past +x."""
    corners = np.array([(-0.27, -1.25), (-0.1, 1.0), (0.1, 1.0), (0.27, -1.25)])
    angles = 2 * np.pi / teeth * (np.arange(teeth)[:, None] + phase + corners[:, 0])
    points = ((teeth / 2 + corners[:, 1]) * np.exp(1j * angles)).ravel()
    outline = CrossSection([np.column_stack([points.real, points.imag])])
    return outline.extrude(top - bottom).translate((0, 0, bottom))


def gear_and_base(teeth=40):
    """A gear on a shaft at x = 20, in mesh with a fixed one of 20 teeth."""
    plug = gear(teeth, 5, 15) + rod(8, 5, 35) - rod(4.8, 0, 36)
    neighbour = gear(20, 4, 15, phase=0.5).translate((teeth / 2 + 10.5, 0, 0))
    socket = box(120, 70, 0, 5) + rod(4, 4, 20) + neighbour
    return plug.translate((20, 0, 0)), socket.translate((20, 0, 0))


def keyed_pin_and_block(key_top=20):
    """A pin of 10 with a key of 3 x 1.5 towards +x, from the floor of its hole up to `key_top`."""
    plug = rod(10, 5, 50) + box(3, 3, 5, key_top, at=(5, 0))
    return plug, box(34, 30, 0, 20) - rod(10.8, 5, 21) - box(3.8, 3.8, 5, 21, at=(5, 0))


def arrays(solid):
    """Vertices in metres, and triangles, of a solid in millimetres."""
    mesh = solid.to_mesh64()
    return (np.array(mesh.vert_properties) / 1000).round(6), np.array(mesh.tri_verts, int)


def joined(*meshes):
    offsets = np.cumsum([0, *(len(vertices) for vertices, _ in meshes)])
    return np.vstack([v for v, _ in meshes]), np.vstack(
        [f + offsets[i] for i, (_, f) in enumerate(meshes)]
    )


def obj(vertices, faces):
    lines = [f"v {x:.9f} {y:.9f} {z:.9f}" for x, y, z in vertices]
    return "\n".join(
        [*lines, *("f " + " ".join(str(i + 1) for i in face) for face in faces), ""]
    ).encode()


def text_stl(vertices, faces):
    loops = (
        "".join(f"  vertex {x:e} {y:e} {z:e}\n" for x, y, z in vertices[face]) for face in faces
    )
    facets = "".join(
        f"facet normal 0 0 0\n outer loop\n{loop} endloop\nendfacet\n" for loop in loops
    )
    return f"solid part\n{facets}endsolid part\n".encode()


def binary_stl(vertices, faces, header=b""):
    records = b"".join(struct.pack("<12fH", 0, 0, 0, *vertices[face].ravel(), 0) for face in faces)
    return header.ljust(80) + struct.pack("<I", len(faces)) + records


def ply(vertices, faces, form="ascii"):
    header = (
        f"ply\nformat {form} 1.0\ncomment element of a test\nelement vertex {len(vertices)}\n"
        "property float x\nproperty float y\nproperty float z\nproperty uchar red\n"
        f"element face {len(faces)}\nproperty list uchar int vertex_indices\n"
        "property uchar flags\nend_header\n"
    ).encode()
    if form == "ascii":
        rows = [*([*vertex, 7] for vertex in vertices), *([len(face), *face, 0] for face in faces)]
        return header + "".join(" ".join(map(str, row)) + "\n" for row in rows).encode()
    order = "<" if "little" in form else ">"
    body = [struct.pack(f"{order}3fB", *vertex, 7) for vertex in vertices]
    return header + b"".join(
        body + [struct.pack(f"{order}B{len(f)}iB", len(f), *f, 0) for f in faces]
    )


def save(folder, plug, socket, suffix=".obj"):
    """Write two parts, each given as bytes, as arrays or as a solid."""
    folder.mkdir(parents=True, exist_ok=True)
    for role, part in (("plug", plug), ("socket", socket)):
        part = arrays(part) if isinstance(part, Manifold) else part
        (folder / f"{role}{suffix}").write_bytes(part if isinstance(part, bytes) else obj(*part))
    return Source(folder.name, folder / f"plug{suffix}", folder / f"socket{suffix}", folder)


def loaded(folder, plug, socket, suffix=".obj", **settings):
    return load(save(folder, plug, socket, suffix), **settings)


def solid(mesh):
    """The solid that a trimesh encloses; an empty one if it is open."""
    if not mesh.is_watertight:
        return Manifold()
    return Manifold(Mesh64(np.array(mesh.vertices), np.array(mesh.faces, np.uint64)))
