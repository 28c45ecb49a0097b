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
    cards = [torch.device("cuda", i) for i in named if _works(i)]
    if not cards and name not in ("auto", "cpu"):
        choices = ", ".join(["auto", "cpu", *(f"cuda:{i}" for i in range(count) if _works(i))])
        raise InputError(f"There is no working device {name!r} here. Choose from: {choices}.")
    return cards or [torch.device("cpu")]


def card_names(name: str) -> dict[str, str]:
    """Such as `{"cuda:0": "Tesla T4"}`; empty on a processor."""
    return {str(d): torch.cuda.get_device_name(d) for d in devices(name) if d.type == "cuda"}


@cache
def _works(card: int) -> bool:
    """torch also counts cards that it has no kernels for, so try one."""
    try:
        square = torch.ones(8, 8, device=f"cuda:{card}")
        return bool((square @ square).relu().sum().item() == 512)
    except (RuntimeError, AssertionError) as error:
        say(f"cuda:{card} does not work, and is left out: {str(error).splitlines()[0]}")
        return False


def precision(device: torch.device, half: str = "on_cards") -> torch.dtype:
    """What to train in: bfloat16 where it is native, and float16 on a card without it (a T4).

    On a processor the conversions pay only for wide layers, which ask for it `always`.
    """
    if device.type == "cuda" and half != "never":
        with torch.cuda.device(device):
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if half == "always" and native else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> AbstractContextManager[object]:
    return nullcontext() if dtype == torch.float32 else torch.autocast(device.type, dtype)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Make the random draws inside repeatable, and leave the caller's generators as they were."""
    cards = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(cards):
        torch.default_generator.manual_seed(seed)
        for card in cards:
            with torch.cuda.device(card):
                torch.cuda.manual_seed(seed)
        yield
