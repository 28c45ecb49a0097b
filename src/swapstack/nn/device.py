"""Everything that depends on the kind of device."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch

from swapstack.errors import InputError


def devices(name: str) -> list[torch.device]:
    """The devices that `auto`, `cpu`, `cuda` or `cuda:N` stands for."""
    cards = [torch.device("cuda", i) for i in range(torch.cuda.device_count())]
    if name == "cpu" or (name == "auto" and not cards):
        return [torch.device("cpu")]
    chosen = [card for card in cards if name in ("auto", "cuda", str(card))]
    if not chosen:
        choices = ", ".join(["auto", "cpu", *map(str, cards)])
        raise InputError(f"There is no device {name!r} here. Choose from: {choices}.")
    return chosen


def precision(device: torch.device) -> torch.dtype:
    """bfloat16 where the card has it, float16 on one that would emulate it (a T4), else float32."""
    if device.type != "cuda":
        return torch.float32
    with torch.cuda.device(device):
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float16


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
