"""Compile every Warp kernel in source/ for CUDA, down to machine code. It needs no GPU and no driver.

python tools/compile_kernels.py [FOLDER] [--arch 80 90 120] [--optimization 3]

Kernels are found by their decorator. A generic one is compiled for float32, which is what MuJoCo Warp's arrays hold.
A function that makes a kernel is called with every combination of its flags and of `real` precisions.
"""

import argparse
import ast
import inspect
import itertools
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any

from tenonlab.base.kernels import cpu_count, wp

SOURCE = Path(__file__).resolve().parents[1] / "source"


def is_kernel(node):
    decorators = (getattr(each, "func", each) for each in getattr(node, "decorator_list", ()))
    return any(ast.unparse(decorator).rpartition(".")[2] == "kernel" for decorator in decorators)


def find_kernels(folder):
    """Yield a label and a kernel for each instantiation. A definition that yields none is an error."""
    for path in sorted(folder.rglob("*.py")):
        name = ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
        for top in ast.parse(path.read_text(encoding="utf-8")).body:
            defined = [node.name for node in ast.walk(top) if is_kernel(node)]
            if not defined:
                continue
            holder = getattr(import_module(name), getattr(top, "name", ""), None)
            made = (
                dict(instantiate(holder))
                if isinstance(top, ast.FunctionDef) and not is_kernel(top)
                else {"": holder}
            )
            reached = {
                kernel.func.__name__ for kernel in made.values() if isinstance(kernel, wp.Kernel)
            }
            if missed := set(defined) - reached:
                sys.exit(
                    f"{path}: cannot reach {', '.join(missed)}. Define it at the top, or return it from a function."
                )
            yield from (
                (f"{name}.{top.name}{label}", specialise(kernel)) for label, kernel in made.items()
            )


def instantiate(factory):
    choices = []
    for name, parameter in inspect.signature(factory, eval_str=True).parameters.items():
        if name != "real" and parameter.annotation is not bool:
            sys.exit(
                f"{factory.__name__} makes a kernel from '{name}'. Teach {Path(__file__).name} its values."
            )
        choices.append((wp.float32, wp.float64) if name == "real" else (False, True))
    for values in itertools.product(*choices):
        yield (
            f"({', '.join(str(getattr(value, '__name__', value)) for value in values)})",
            factory(*values),
        )


def specialise(kernel):
    if kernel.is_generic:
        wp.overload(kernel, [with_float32(kind) for kind in kernel.adj.arg_types.values()])
    return kernel


def with_float32(kind):
    if getattr(kind, "dtype", None) is Any:
        return wp.array(dtype=wp.float32, ndim=kind.ndim)
    return wp.float32 if kind is Any else kind


def compile_module(module, labels, architecture):
    start = time.thread_time()
    (binary,) = wp.compile_aot_module(module, arch=architecture, use_ptx=False)
    if not binary.read_bytes().startswith(b"\x7fELF"):
        sys.exit(f"{binary} holds no machine code.")
    print(
        f"sm_{architecture:<3} {time.thread_time() - start:5.1f} s  {', '.join(labels)}", flush=True
    )


def main():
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
    args = parser.parse_args()
    wp.config.optimization_level = args.optimization
    sys.path.insert(0, str(args.folder))
    modules = {}
    for label, kernel in find_kernels(args.folder):
        modules.setdefault(kernel.module, []).append(label)
    if not modules:
        sys.exit(f"{args.folder} holds no kernel.")
    with ThreadPoolExecutor(cpu_count()) as pool:  # The compiler releases the GIL.
        for job in [
            pool.submit(compile_module, *module, arch)
            for arch in args.arch
            for module in modules.items()
        ]:
            job.result()
    targets = ", ".join(f"sm_{architecture}" for architecture in args.arch)
    print(f"Compiled {sum(map(len, modules.values()))} kernels for {targets}.")


if __name__ == "__main__":
    main()
