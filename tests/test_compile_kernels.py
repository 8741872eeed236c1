"""The script with which CI compiles every kernel for CUDA."""

import runpy
import sys
from pathlib import Path

import pytest

from tenonlab.base.kernels import wp

SCRIPT = runpy.run_path(str(Path(__file__).parents[1] / "tools" / "compile_kernels.py"))
HEADER = (
    "from typing import Any\nimport warp as wp\nwp.set_module_options({'enable_backward': False})\n"
)


@pytest.fixture
def compile_source(tmp_path, monkeypatch, request):
    def run(source):
        (tmp_path / f"{request.node.originalname}.py").write_text(HEADER + source)
        monkeypatch.setattr(sys, "argv", ["compile_kernels.py", str(tmp_path), "--arch", "120"])
        monkeypatch.setattr(sys, "path", [*sys.path])
        monkeypatch.setattr(wp.config, "use_precompiled_headers", False)
        monkeypatch.setattr(
            wp.config, "optimization_level", None
        )  # The script sets it for the whole process.
        SCRIPT["main"]()

    return run


def test_it_finds_plain_generic_and_made_kernels():
    found = dict(SCRIPT["find_kernels"](SCRIPT["SOURCE"]))
    assert (
        "tenonlab.sim.warp.arrays.latch" in found
        and "tenonlab_tasks.assembly.demonstrations.imitation._match" in found
    )
    assert sum("sweep_kernel" in label for label in found) == 8
    overloads = found["tenonlab.sim.contact.substep.update_kernel(True)"].overloads.values()
    assert any(overload.adj.arg_types["qpos"].dtype is wp.float32 for overload in overloads)


def test_code_that_only_a_cpu_compiles_fails(compile_source):
    with pytest.raises(Exception, match="CUDA kernel build failed"):
        compile_source(
            "@wp.func_native('\\n#ifdef __CUDA_ARCH__\\n#error\\n#endif\\n')\ndef native(): ...\n"
            "@wp.kernel\ndef generic(values: wp.array[Any]):\n    native()\n"
        )


def test_a_kernel_that_cannot_be_reached_fails(compile_source):
    with pytest.raises(SystemExit, match="cannot reach hidden"):
        compile_source(
            "class Holder:\n    def make(self):\n        @wp.kernel\n        def hidden(): ...\n"
        )
