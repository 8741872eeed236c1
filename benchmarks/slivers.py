"""What long thin triangles cost: each pair as a CAD tool exports it, and evenly meshed.

    python -m benchmarks.slivers
    python -m benchmarks.slivers cone plate --sides 512

The CAD mesh has `sides` full-length slivers round each circle, and no vertex inside a flat face.
The even mesh is the same solid in triangles of about 1 mm. Both are read from STL files, repaired,
fitted, grasped and baked, from an empty cache. The time is the CPU's, over all threads. The error
is the greatest at the nodes of the CAD meshes' fields, against the distance to the round solid,
so it includes the sag of the polygon.
"""

import argparse
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import manifold3d
import numpy as np
import trimesh
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation

from tenonlab.sim.contact import bake
from tenonlab.sim.contact.field import QUANTUM, SIDE, SPLIT
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.parts import catalogue

EDGE = 1.0  # mm, in the even meshes


@dataclass(frozen=True)
class Solid:
    """A cylinder or a cone on the z axis, with through holes, and then turned. In mm."""

    radius: float
    bottom: float
    top: float
    holes: tuple = ()  # x, y and radius
    pointed: bool = False
    turn: tuple = (0.0, 0.0, 0.0)  # degrees about x, y and z

    @property
    def rotation(self):
        return Rotation.from_euler("xyz", self.turn, degrees=True)

    def cad_mesh(self, sides):
        outlines = self._outlines(lambda radius: sides)
        points = np.vstack(outlines)
        if self.holes:
            return self._mesh(outlines, points, manifold3d.triangulate(outlines), layers=1)
        rim = np.arange(sides)
        fan = np.column_stack([np.full(sides, sides), rim, np.roll(rim, -1)])
        return self._mesh(outlines, np.vstack([points, [0, 0]]), fan, layers=1)

    def even_mesh(self):
        outlines = self._outlines(lambda radius: round(2 * np.pi * radius / EDGE))
        radii = np.arange(0, self.radius - EDGE / 2, EDGE)
        inner = np.vstack([circle(0, 0, r, max(round(2 * np.pi * r / EDGE), 1)) for r in radii])
        points = np.vstack([*outlines, inner[self._across(inner) < -EDGE / 2]])
        faces = Delaunay(points).simplices
        faces = faces[self._across(points[faces].mean(axis=1)) < 0]
        return self._mesh(outlines, points, faces, round((self.top - self.bottom) / EDGE))

    def distance(self, points):
        """Signed, to the round solid."""
        points = self.rotation.inv().apply(points)
        below = self.bottom - points[:, 2]
        if self.pointed:
            return self._cone_distance(np.hypot(points[:, 0], points[:, 1]), -below)
        beyond = np.stack([self._across(points[:, :2]), np.maximum(below, points[:, 2] - self.top)])
        return np.linalg.norm(beyond.clip(min=0), axis=0) + beyond.max(axis=0).clip(max=0)

    def _cone_distance(self, r, z):
        slope = np.array([-self.radius, self.top - self.bottom])
        from_rim = np.column_stack([r - self.radius, z])
        along = (from_rim @ slope / (slope @ slope)).clip(0, 1)
        to_side = np.linalg.norm(from_rim - along[:, None] * slope, axis=1)
        to_base = np.hypot((r - self.radius).clip(min=0), z)
        inside = (z > 0) & (r / self.radius + z / slope[1] < 1)
        return np.minimum(to_side, to_base) * np.where(inside, -1, 1)

    def _across(self, points):
        distance = np.linalg.norm(points, axis=1) - self.radius
        for x, y, radius in self.holes:
            distance = np.maximum(distance, radius - np.linalg.norm(points - [x, y], axis=1))
        return distance

    def _outlines(self, sides_for):
        holes = [
            circle(x, y, radius, sides_for(radius))[::-1].copy() for x, y, radius in self.holes
        ]
        return [circle(0, 0, self.radius, sides_for(self.radius)), *holes]

    def _mesh(self, outlines, points, faces, layers):
        top = np.full(len(points), self.top)
        if self.pointed:
            top = self.top - (self.top - self.bottom) * np.linalg.norm(points, axis=1) / self.radius
        triangles = [
            np.column_stack([points, top])[faces],
            np.column_stack([points, np.full(len(points), self.bottom)])[faces[:, ::-1]],
        ]
        levels = np.linspace(self.bottom, self.top, layers + 1)
        for outline in [] if self.pointed else outlines:
            rings = np.stack([np.column_stack([outline, np.full(len(outline), z)]) for z in levels])
            ahead = np.roll(rings, -1, axis=1)
            for corners in (
                [rings[:-1], ahead[:-1], ahead[1:]],
                [rings[:-1], ahead[1:], rings[1:]],
            ):
                triangles.append(np.stack(corners, axis=2).reshape(-1, 3, 3))
        vertices = self.rotation.apply(np.vstack(triangles).reshape(-1, 3))
        return trimesh.Trimesh(vertices, np.arange(len(vertices)).reshape(-1, 3))


def circle(x, y, radius, sides):
    angles = np.arange(sides) * 2 * np.pi / sides
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


HOLES = tuple((x, y, 3.0) for x in range(-20, 21, 10) for y in range(-20, 21, 10))
PAIRS = {
    "cylinder": (Solid(8, 0, 100), Solid(15, 0, 60, holes=((0, 0, 8.4),))),
    "cone": (Solid(15, 0, 50, pointed=True), Solid(22, 0, 10, holes=((0, 0, 15.4),))),
    "plate": (Solid(2.6, 0, 40), Solid(36, 0, 10, holes=HOLES)),
    "turned": (Solid(6, -40, 40, turn=(40, 0, 35)), Solid(40, -35, -20, holes=((0, 0, 34),))),
}


def first_use(meshes):
    """The CPU seconds to load and to bake, the assembly, and its two shapes."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TENONLAB_CACHE"] = folder
        for role, mesh in zip(("plug", "socket"), meshes, strict=True):
            mesh.export(Path(folder) / f"{role}.stl")
        began = time.process_time()
        assembly = load(catalogue.find(folder)[0], "mm")
        loaded = time.process_time()
        shapes = [bake(mesh.vertices, mesh.faces) for mesh in (assembly.plug, assembly.socket)]
        return loaded - began, time.process_time() - loaded, assembly, shapes


def greatest_error(solid, field, file_from_working):
    """In mm, over the nodes of the coarse grid and of the bricks."""
    in_brick = np.argwhere(np.ones((SIDE,) * 3)) / SPLIT
    fine_nodes = np.argwhere(field.brick_of_cell >= 0)[:, None] + in_brick
    nodes = np.vstack([np.argwhere(np.ones_like(field.coarse)), fine_nodes.reshape(-1, 3)])
    stored = np.append(field.coarse * field.quantum, field.bricks * QUANTUM) * field.cell
    points = trimesh.transform_points(field.origin + nodes * field.cell, file_from_working)
    return np.abs(stored * 1e3 - solid.distance(points * 1e3)).max()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pairs", nargs="*", default=list(PAIRS), help=", ".join(PAIRS))
    parser.add_argument("--sides", type=int, nargs="+", default=[64, 128, 512, 2000])
    args = parser.parse_args()

    # Kernels are compiled and loaded once, whatever the part.
    first_use([Solid(2, 0, 20).cad_mesh(200), Solid(4, 0, 2, holes=((0, 0, 3),)).cad_mesh(8)])
    print("| Pair | Sides | Faces | Load (s) | Bake (s) | Against even | Error (µm) |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    for name in args.pairs:
        solids = PAIRS[name]
        meshes = [solid.even_mesh() for solid in solids]
        loading, baking, _, _ = first_use(meshes)
        even = loading + baking
        faces = sum(len(mesh.faces) for mesh in meshes)
        print(f"| {name} | even | {faces:,} | {loading:.2f} | {baking:.2f} | | |", flush=True)
        for sides in args.sides:
            meshes = [solid.cad_mesh(sides) for solid in solids]
            loading, baking, assembly, shapes = first_use(meshes)
            error = max(
                greatest_error(solid, shape.field, assembly.file_from_working)
                for solid, shape in zip(solids, shapes, strict=True)
            )
            faces = sum(len(mesh.faces) for mesh in meshes)
            print(
                f"| {name} | {sides} | {faces:,} | {loading:.2f} | {baking:.2f} "
                f"| {(loading + baking) / even:.2f} | {error * 1e3:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
