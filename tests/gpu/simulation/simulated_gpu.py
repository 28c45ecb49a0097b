"""Two pretend T4 GPUs with real values, for a CPU-only build of torch.

A `GpuTensor` says that it is on cuda:N and keeps its values in a CPU tensor. So torch's own CUDA
autocast, GradScaler and fused Adam run, and what CUDA would refuse raises here. It models no
kernels, memory or speed. sitecustomize.py imports it along with torch.
"""

from collections import Counter
from contextlib import nullcontext

import torch
import torch._dynamo  # before torch.cuda is patched, which it would object to
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

aten, CPU = torch.ops.aten, torch.device("cpu")
launches, syncs, flops = Counter(), Counter(), Counter()  # by operation; the last by dtype
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}  # take indices from the host
WAITS = {"_local_scalar_dense", "nonzero", "bincount", "masked_select", "equal", "_unique2"}
FREE = {"empty", "empty_like", "empty_strided", "new_empty", "_unsafe_view", "new_empty_strided"}
NO_HALF = ("linalg", "cholesky", "cdist", "triangular_solve", "lu_")


class GpuTensor(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host, device):
        self = cls._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=device
        )
        self.host = host
        return self

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return _run(op, args, kwargs or {})

    def __repr__(self):
        return f"{self.host} on {self.device}"

    def numpy(self, *, force=False):
        if not force:
            raise TypeError(f"can't convert {self.device} device type tensor to numpy")
        return self.detach().cpu().numpy()

    def tolist(self):
        return self.cpu().tolist()

    def __deepcopy__(self, memo):
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        copy._is_param = getattr(self, "_is_param", False)
        return memo.setdefault(id(self), copy)

    def __reduce_ex__(self, protocol):
        if not _saving:  # torch.save records the GPU, and torch.load can map it away
            raise RuntimeError(f"a tensor on {self.device} is being pickled")
        return self.detach().cpu().__reduce_ex__(protocol)


def _run(op, args, kwargs):
    name, tensors = op.overloadpacket.__name__, tree_leaves((args, kwargs))
    tensors = [x for x in tensors if isinstance(x, torch.Tensor)]
    gpus = {x.device for x in tensors if isinstance(x, GpuTensor)}
    target = kwargs.get("device") or next(iter(gpus), CPU)
    if not gpus and target.type != "cuda":
        return op(*args, **kwargs)
    hosts = [x for x in tensors if not isinstance(x, GpuTensor)]
    if name in INDEXING and isinstance(args[0], GpuTensor):
        hosts = [x for x in hosts if not any(x is i for i in args[1])]
        if any(i is not None and (i.dtype == torch.bool or i.is_cpu) for i in args[1]):
            syncs[name] += 1
    if name in ("copy_", "_to_copy"):
        target = args[0].device if name == "copy_" else target
        syncs["transfer"] += bool(hosts) or target == CPU
    else:
        # A scalar may come from the host, unless it is written to.
        strays = [x for x in hosts if x.ndim or (x is args[0] and name.endswith("_"))]
        if len(gpus) > 1 or (gpus and strays):
            raise RuntimeError(f"{op}: expected one device, not {[x.device for x in tensors]}")
    if kwargs.get("generator") is not None:
        raise RuntimeError(f"{op}: expected a 'cuda' device type for generator but found 'cpu'")
    needs_float = any(part in name for part in NO_HALF) and "norm" not in name
    if needs_float and tensors[0].element_size() == 2:
        raise RuntimeError(f"{op} is not implemented for 'Half'")

    plain = tree_map(lambda x: x.host if isinstance(x, GpuTensor) else x, (args, kwargs))
    if "device" in kwargs:
        plain[1]["device"] = CPU
    if name in ("mm", "bmm", "addmm", "baddbmm"):
        a, b = plain[0][-2:]
        flops[a.dtype] += 2 * a.numel() * b.shape[-1]
        if len({x.dtype for x in plain[0]}) > 1 or not a.is_floating_point():
            raise RuntimeError(f"{op}: CUDA needs one floating dtype")
        result = op(*(x.float() if x.element_size() == 2 else x for x in plain[0]), **plain[1])
        result = result.to(a.dtype)  # as tensor cores do: add in float32, round once
    elif name in ("_softmax", "_log_softmax") and args[2]:
        result = op(plain[0][0].float(), args[1], False)
    else:
        result = op(*plain[0], **plain[1])
    syncs[name] += name in WAITS
    launches[name] += not (op.is_view or name in FREE)

    given = {id(x.host): x for x in tensors if isinstance(x, GpuTensor)}
    if torch.Tag.inplace_view in op.tags:
        with torch.utils._mode_utils.no_dispatch():
            args[0].as_strided_(result.shape, result.stride(), result.storage_offset())
    target = torch.device("cuda", target.index or 0) if target.type == "cuda" else target

    def wrap(x):
        if not isinstance(x, torch.Tensor) or target == CPU:
            return x
        return given[id(x)] if id(x) in given and not op.is_view else GpuTensor(x, target)

    return tree_map(wrap, result)


class _Factories(TorchDispatchMode):
    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        return _run(op, args, kwargs or {})


_saving = []


def install(count=2):
    cuda, save = torch.cuda, torch.save
    cuda.is_available, cuda.device_count = lambda: True, lambda: count
    cuda.get_device_name, cuda.is_bf16_supported = lambda _: "Tesla T4", lambda **_: False
    cuda._lazy_init = cuda.manual_seed = cuda.set_rng_state = lambda *_: None
    cuda.get_rng_state = lambda _: None  # the host's generator serves the GPUs too
    cuda.is_current_stream_capturing = lambda: False
    cuda.device = type("device", (nullcontext,), {})

    def saving(*args, **kwargs):
        _saving.append(True)
        try:
            return save(*args, **kwargs)
        finally:
            _saving.pop()

    torch.save = saving
    torch.accelerator.current_accelerator = lambda *_, **__: None
    torch._C._set_only_lift_cpu_tensors(True)  # so that torch.tensor(device=) is seen
    torch.autograd.set_multithreading_enabled(False)
    torch.__future__.set_swap_module_params_on_conversion(True)  # .to() keeps each Parameter
    _Factories().__enter__()


install()
