"""A stand-in for a GPU, which catches what would fail or make the host wait on a CUDA device.

Tensors on `DEVICE` are CPU tensors whose storage carries a mark. They follow CUDA's rules: they do
not mix with the host's tensors, NumPy cannot see them, and whatever moves data or a data-dependent
shape across is a host sync.
"""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from warp._src import context as warp_context

from tenonlab.base.kernels import wp

DEVICE = torch.device("cpu", 1)
_FROM_DATA = (torch.tensor, torch.as_tensor, torch.asarray, Tensor.new_tensor)
_INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_")
_READ_THEIR_LAST_ARGUMENT = ("masked_fill", "masked_fill_", "index_fill", "index_fill_")
_WARP_WAITS = (
    *((wp, name) for name in ("synchronize", "synchronize_device", "synchronize_stream")),
    *((wp.array, name) for name in ("numpy", "_init_from_data")),
)


class HostSyncError(AssertionError):
    pass


class WrongDeviceError(AssertionError):
    pass


class PretendGpu:
    """Inside its `with` block, `sim=warp` runs on `DEVICE`. In `no_sync()`, a host sync fails."""

    def __init__(self):
        self.strict, self.capturing, self.warp_scopes = False, False, 0
        self.in_device_call = False

    def __enter__(self):
        self._stack = stack = ExitStack()
        stack.enter_context(patch("tenonlab.sim.warp.backend.choose_device", lambda wanted: DEVICE))
        for owner, name, replacement in self._rules():
            stack.enter_context(
                patch.object(owner, name, _around(getattr(owner, name), replacement))
            )
        stack.enter_context(_Operators(self))
        stack.enter_context(_Functions(self))
        return self

    def __exit__(self, *error):
        self._stack.close()

    def no_sync(self):
        return patch.object(self, "strict", True)

    def sync(self, what):
        if self.strict or self.capturing:
            raise HostSyncError(f"{what} makes the host wait for the device")

    def _rules(self):
        def waits(call, *args, **kwargs):
            self.sync(f"Warp's {call.__name__}")
            return call(*args, **kwargs)

        def branches(call, *args, **kwargs):
            if not self.capturing:
                self.sync(f"Warp's {call.__name__}, outside a graph,")
            return call(*args, **kwargs)

        def from_torch(call, tensor, *args, **kwargs):
            if not on_device(tensor):
                raise WrongDeviceError("a kernel is given a tensor of the host")
            return call(tensor, *args, **kwargs)

        def get_device(call, name=None):
            if name is None and not self.warp_scopes:
                raise WrongDeviceError(
                    "Warp's default device is used, which is not each rank's own"
                )
            return call("cpu" if name == str(DEVICE) else name)

        def enter_scope(call, *args):
            self.warp_scopes += 1
            return call(*args)

        def leave_scope(call, *args):
            call(*args)
            self.warp_scopes -= 1

        def capture(call, *args, **kwargs):
            if begins := call.__name__ == "capture_begin":
                self.sync("capturing a graph anew")
            self.capturing = begins
            return call(*args, **kwargs)

        def load_script(call, file, map_location=None):
            module = call(file, "cpu")
            _mark([*module.parameters(), *module.buffers()], map_location == DEVICE)
            return module

        yield torch.jit, "load", load_script
        yield from ((owner, name, waits) for owner, name in _WARP_WAITS)
        yield from ((wp, name, branches) for name in ("capture_while", "capture_if"))
        yield from ((wp, name, capture) for name in ("capture_begin", "capture_end"))
        yield wp, "from_torch", from_torch
        yield wp, "to_torch", lambda call, *args, **kwargs: _mark(call(*args, **kwargs), True)
        yield warp_context.runtime, "get_device", get_device
        yield wp.ScopedDevice, "__enter__", enter_scope
        yield wp.ScopedDevice, "__exit__", leave_scope


def on_device(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "on_device", False)


def _mark(result, on):
    with torch._C.DisableTorchFunction():
        for tensor in _tensors(result):
            tensor.untyped_storage().on_device = on
    return result


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _around(call, replacement):
    return lambda *args, **kwargs: replacement(call, *args, **kwargs)


class _Functions(TorchFunctionMode):
    """What Python says about devices."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        first_is_there = bool(args) and isinstance(args[0], Tensor) and on_device(args[0])
        if func == Tensor.device.__get__ and first_is_there:
            return DEVICE
        if func in (Tensor.numpy, Tensor.__array__) and first_is_there:
            raise WrongDeviceError("NumPy cannot see a tensor on the device")
        if func is Tensor.tolist and first_is_there:
            self.gpu.sync("tolist")
        if func is Tensor.cpu:
            return self._move(args[0], False)
        if func is Tensor.to:
            copy = kwargs.pop("copy", False)
            device, dtype, *_ = torch._C._nn._parse_to(*args[1:], **kwargs)
            there = first_is_there if device is None else device == DEVICE
            there = on_device(args[1]) if args[1:] and isinstance(args[1], Tensor) else there
            return self._move(args[0].to(dtype or args[0].dtype, copy=copy), there)

        there = first_is_there if func is Tensor.new_tensor else None
        if kwargs.get("device") is not None and torch.device(kwargs["device"]).type == "cpu":
            there, kwargs["device"] = torch.device(kwargs["device"]) == DEVICE, "cpu"
        if func in _FROM_DATA:
            result = func(*args, **kwargs)
            return result if there is None else self._move(result, there)
        with self._calling(first_is_there if there is None else there):
            result = func(*args, **kwargs)
        return result if there is None else _mark(result, there)

    def _move(self, tensor, there):
        if on_device(tensor) == there:
            return tensor
        self.gpu.sync("a copy between the host and the device")
        return _mark(tensor.clone(), there)

    @contextmanager
    def _calling(self, there):
        outer, self.gpu.in_device_call = self.gpu.in_device_call, there
        try:
            yield
        finally:
            self.gpu.in_device_call = outer


class _Operators(TorchDispatchMode):
    """What each operator does with its tensors, for Python, autograd and TorchScript alike."""

    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunction():
            with (
                self
            ):  # Under inference mode, operators arrive whole that otherwise arrive in parts.
                if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
            tensors, name = _tensors((args, kwargs)), func.overloadpacket.__name__
            if name in ("copy_", "_foreach_copy_"):
                if any(
                    on_device(a) != on_device(b)
                    for a, b in zip(*map(_tensors, args[:2]), strict=True)
                ):
                    self.gpu.sync("a copy between the host and the device")
                return func(*args, **kwargs)
            if any(map(on_device, tensors)):
                self._check(func, name, args, tensors)
            elif (
                tensors or not self.gpu.in_device_call
            ):  # What an operator makes for itself is where its input is.
                return func(*args, **kwargs)
            return _mark(func(*args, **kwargs), True)

    def _check(self, func, name, args, tensors):
        if name in _INDEXING:
            if not on_device(args[0]):
                raise WrongDeviceError("a tensor of the host is indexed from the device")
            if any(index.dtype == torch.bool for index in _tensors(args[1])):
                self.gpu.sync("indexing with a mask")
            if not all(map(on_device, tensors)):
                self.gpu.sync("an index or a value from the host")
        elif any(tensor.ndim and not on_device(tensor) for tensor in tensors):
            raise WrongDeviceError(f"{func} mixes tensors of the host and of the device")
        elif (
            {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*func.tags}
            or name == "_linalg_check_errors"
            or (name in _READ_THEIR_LAST_ARGUMENT and any(map(on_device, _tensors(args[-1]))))
        ):
            self.gpu.sync(func)
