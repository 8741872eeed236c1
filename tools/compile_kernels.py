"""Compile every Warp kernel in source/ for CUDA, down to machine code. It needs no GPU or driver.

python tools/compile_kernels.py [FOLDER] [--arch 80 90 120] [--optimization 3]

Kernels are found by their decorator. A generic one is compiled for float32, which is what MuJoCo
Warp's arrays hold. A function that makes a kernel is called with every combination of its flags
and of `real` precisions.
"""

import argparse
import ast
import inspect
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

from tenonlab.base.kernels import cpu_count, wp

SOURCE = Path(__file__).resolve().parents[1] / "source"


def is_kernel(node: ast.AST) -> bool:
    """Whether `node` defines a function under `@wp.kernel`, with or without arguments."""
    if not isinstance(node, ast.FunctionDef):
        return False
    for decorator in node.decorator_list:
        name = decorator.func if isinstance(decorator, ast.Call) else decorator
        if ast.unparse(name).rpartition(".")[2] == "kernel":
            return True
    return False


def find_kernels(folder: Path) -> Iterator[tuple[str, wp.Kernel]]:
    """Yield a label and a kernel for each variant. A definition that yields none is an error."""
    for path in sorted(folder.rglob("*.py")):
        steps = path.relative_to(folder).with_suffix("").parts
        module_name = ".".join(steps).removesuffix(".__init__")
        for statement in ast.parse(path.read_text(encoding="utf-8")).body:
            defined = {node.name for node in ast.walk(statement) if is_kernel(node)}
            if not defined:
                continue
            kernels = kernels_of(statement, module_name)
            missed = defined - {kernel.func.__name__ for kernel in kernels.values()}
            if missed:
                sys.exit(
                    f"{path}: cannot reach {', '.join(missed)}. "
                    "Define it at the top, or return it from a function."
                )
            for label, kernel in kernels.items():
                yield label, specialise(kernel)


def kernels_of(statement: ast.stmt, module_name: str) -> dict[str, wp.Kernel]:
    """The kernel that a module's statement defines, or those that its function makes, by label."""
    if not isinstance(statement, ast.FunctionDef):
        return {}
    label = f"{module_name}.{statement.name}"
    defined = getattr(import_module(module_name), statement.name)
    if is_kernel(statement):
        return {label: defined}
    kernels = {}
    for values in argument_combinations(defined):
        made = defined(*values)
        if isinstance(made, wp.Kernel):
            shown = [str(getattr(value, "__name__", value)) for value in values]
            kernels[f"{label}({', '.join(shown)})"] = made
    return kernels


def argument_combinations(factory: Callable[..., object]) -> Iterator[tuple[object, ...]]:
    choices: list[tuple[object, ...]] = []
    for name, parameter in inspect.signature(factory, eval_str=True).parameters.items():
        if name == "real":
            choices.append((wp.float32, wp.float64))
        elif parameter.annotation is bool:
            choices.append((False, True))
        else:
            sys.exit(
                f"{factory.__name__} makes a kernel from '{name}'. "
                f"Teach {Path(__file__).name} its values."
            )
    return itertools.product(*choices)


def specialise(kernel: wp.Kernel) -> wp.Kernel:
    """Give a generic kernel its float32 overload, without which nothing would be compiled."""
    if kernel.is_generic:
        wp.overload(kernel, [with_float32(kind) for kind in kernel.adj.arg_types.values()])
    return kernel


def with_float32(kind: Any) -> object:
    if getattr(kind, "dtype", None) is Any:
        return wp.array(dtype=wp.float32, ndim=kind.ndim)
    return wp.float32 if kind is Any else kind


def compile_module(module: "wp.Module", labels: list[str], architecture: int) -> None:
    start = time.thread_time()
    (binary,) = wp.compile_aot_module(module, arch=architecture, use_ptx=False)
    if not binary.read_bytes().startswith(b"\x7fELF"):
        sys.exit(f"{binary} holds no machine code.")
    seconds = time.thread_time() - start
    print(f"sm_{architecture:<3} {seconds:5.1f} s  {', '.join(labels)}", flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, default=SOURCE)
    parser.add_argument("--arch", nargs="+", type=int, default=[80, 90, 120])
    parser.add_argument(
        "--optimization",
        type=int,
        choices=[1, 2, 3],
        default=1,
        help="a run uses 3, which is slower",
    )
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    wp.config.optimization_level = args.optimization
    sys.path.insert(0, str(args.folder))
    labels_by_module: dict[wp.Module, list[str]] = {}
    for label, kernel in find_kernels(args.folder):
        labels_by_module.setdefault(kernel.module, []).append(label)
    if not labels_by_module:
        sys.exit(f"{args.folder} holds no kernel.")

    with ThreadPoolExecutor(cpu_count()) as pool:  # The compiler releases the GIL.
        jobs = []
        for architecture in args.arch:
            for module, labels in labels_by_module.items():
                jobs.append(pool.submit(compile_module, module, labels, architecture))
        for job in jobs:
            job.result()

    count = sum(len(labels) for labels in labels_by_module.values())
    targets = ", ".join(f"sm_{architecture}" for architecture in args.arch)
    print(f"Compiled {count} kernels for {targets}.")


if __name__ == "__main__":
    main()
