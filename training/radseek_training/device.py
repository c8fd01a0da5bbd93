"""Where torch trains, and at what precision."""

from typing import Literal

import torch

Precision = Literal["auto", "float32", "bfloat16"]


def training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def autocast(device: torch.device, precision: Precision = "auto") -> torch.autocast:
    """`auto` takes bfloat16 where the processor has it; emulated, it is many times as slow as float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device.type, torch.bfloat16, precision == "bfloat16" or (precision == "auto" and native))
