"""Where torch trains, and at what precision."""

from typing import Literal

import torch

Precision = Literal["auto", "float32", "bfloat16"]
_MAX_PLAIN_SIDE = 256  # plain attention's memory grows with the fourth power


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def choose_attention(tower: torch.nn.Module, side: int) -> None:
    """On a processor with bfloat16 and no AMX, timm's plain attention is about twice as fast as torch's fused one."""
    slow = (
        training_device().type == "cpu"
        and torch.cpu._is_avx512_bf16_supported()
        and not torch.cpu._is_amx_tile_supported()
    )
    for module in tower.modules() if slow and side <= _MAX_PLAIN_SIDE else []:
        if hasattr(module, "fused_attn"):
            module.fused_attn = False  # type: ignore[assignment]


def autocast(device: torch.device, precision: Precision = "auto") -> torch.autocast:
    """`auto` takes bfloat16 where the processor has it; emulated, it is many times as slow as float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, precision == "bfloat16" or (precision == "auto" and native))
