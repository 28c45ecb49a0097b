"""Everything that depends on the kind of device."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache

import torch

from swapstack.errors import InputError
from swapstack.progress import say


def devices(name: str) -> list[torch.device]:
    """The working devices that `auto`, `cpu`, `cuda` or `cuda:N` stands for."""
    count = 0 if name == "cpu" else torch.cuda.device_count()
    named = [i for i in range(count) if name in ("auto", "cuda", f"cuda:{i}")]
    gpus = [torch.device("cuda", i) for i in named if _works(i)]
    if not gpus and name not in ("auto", "cpu"):
        choices = ", ".join(["auto", "cpu", *(f"cuda:{i}" for i in range(count) if _works(i))])
        raise InputError(f"There is no working device {name!r} here. Choose from: {choices}.")
    return gpus or [torch.device("cpu")]


def pick_device(name: str) -> torch.device:
    return devices(name)[0]


def gpu_names(name: str) -> dict[str, str]:
    """Such as `{"cuda:0": "Tesla T4"}`; empty where there is only the CPU."""
    return {str(d): torch.cuda.get_device_name(d) for d in devices(name) if d.type == "cuda"}


@cache
def _works(gpu: int) -> bool:
    """torch also counts GPUs that it has no kernels for, so try one."""
    try:
        square = torch.ones(8, 8, device=f"cuda:{gpu}")
        return bool((square @ square).relu().sum().item() == 512)
    except (RuntimeError, AssertionError) as error:
        say(f"cuda:{gpu} does not work, and is left out: {str(error).splitlines()[0]}")
        return False


def half_precision(device: torch.device) -> torch.dtype:
    """bfloat16 where it is native. Without it, float16 on a GPU (a T4), and float32 on a CPU."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> AbstractContextManager[object]:
    return nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Make the random draws inside repeatable, and leave the caller's generators as they were."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield
