"""A stand-in for CUDA graphs on the CPU, which shows what a replay would miss.

As a real graph does, it repeats the operators and kernels that it saw, on the same memory and with
the same numbers from the host. It runs none of the Python around them.
"""

from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from tenonlab.base.kernels import Launch

_launch = Launch.__call__
_SYNCS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


@contextmanager
def pretend_graphs():
    """Envs that are built and stepped inside capture their steps, unless `sim.capture=physics`."""
    with (
        patch("tenonlab.env.can_capture", lambda env: env.cfg.sim.capture != "physics"),
        patch("tenonlab.base.tape.CudaGraphs", _Graphs),
    ):
        yield


class _Graphs(TorchDispatchMode):
    def __init__(self, device):
        super().__init__()

    def begin(self):
        self._work = work = []

        def launch(kernel):
            work.append(partial(_launch, kernel))
            _launch(kernel)

        self._launches = patch.object(Launch, "__call__", launch)
        self._launches.start()
        self.__enter__()

    def end(self):
        self.__exit__(None, None, None)
        self._launches.stop()
        return partial(_replay, self._work) if self._work else None

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        by_ids = func is torch.ops.aten.index.Tensor and all(
            index.dtype != torch.bool for index in _tensors(args[1])
        )
        reads_value = func.overloadpacket.__name__ in ("item", "is_nonzero")
        if reads_value or (_SYNCS & {*func.tags} and not by_ids):
            raise RuntimeError(f"{func} is not permitted when a stream is capturing")
        kwargs = kwargs or {}
        frozen = _as_they_are((args, kwargs))
        result = func(*args, **kwargs)
        if torch.Tag.inplace_view in func.tags:
            return result
        call = partial(func, *frozen[0], **frozen[1])
        inputs = {_address(tensor) for tensor in _tensors(frozen)}
        if func._schema.is_mutable:
            self._work.append(call)
        elif any(_address(tensor) not in inputs for tensor in _tensors(result)):
            self._work.append(partial(_compute_into, _tensors(_as_they_are(result)), call))
        return result


@torch.inference_mode()
def _replay(work):
    for call in work:
        call()


def _compute_into(targets, call):
    for target, value in zip(targets, _tensors(call()), strict=True):
        target.copy_(value)


def _as_they_are(tree):
    """Views that a later `unsqueeze_` leaves alone."""
    return tree_map_only(Tensor, torch.ops.aten.alias, tree)


def _address(tensor):
    return tensor.untyped_storage().data_ptr()


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]
