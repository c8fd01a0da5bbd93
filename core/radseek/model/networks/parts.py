"""What the towers have in common."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from pydantic import JsonValue
from safetensors.torch import load_file, save
from torch import Tensor, nn

from radseek.model.config import Colours, Timm


def load_weights[Network: nn.Module](network: Network, path: Path) -> Network:
    network.load_state_dict(load_file(path))
    return network.eval()


def save_weights(network: nn.Module, path: Path, *, half: bool = False) -> None:
    # Copies, since safetensors refuses weights that are tied.
    weights = {name: each.detach().cpu().contiguous().clone() for name, each in network.state_dict().items()}
    path.write_bytes(save({name: w.half() if half and w.is_floating_point() else w for name, w in weights.items()}))


def transformer(settings: dict[str, JsonValue]) -> Any:
    """With random weights."""
    arguments: dict[str, Any] = settings
    config = transformers.AutoConfig.for_model(**arguments)
    return transformers.AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False)


def projection(width: int, sizes: Sequence[int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for size in sizes:
        layers += [nn.ReLU(), nn.Linear(width, size)]
        width = size
    return nn.Sequential(*layers[1:])


class Normalise(nn.Module):
    """Pictures (batch x side x side x RGB, from 0 to 255) to a backbone's input."""

    mean: Tensor
    std: Tensor

    def __init__(self, colours: Colours) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(colours.mean).view(-1, 1, 1), persistent=False)
        self.register_buffer("std", 255 * torch.tensor(colours.std).view(-1, 1, 1), persistent=False)

    def forward(self, pictures: Tensor) -> Tensor:
        return (pictures.permute(0, 3, 1, 2).float() - self.mean) / self.std


class TimmMaps(nn.Module):
    """A timm model, cut after the last block that is read. Gives each block's map: batch x width x rows x columns."""

    def __init__(self, config: Timm, model: Any = None) -> None:
        super().__init__()
        arguments: dict[str, Any] = config.arguments
        self.indices = [block - 1 for block in config.blocks]
        model = timm.create_model(config.architecture, **arguments) if model is None else model
        model.prune_intermediate_layers(self.indices, prune_head=True)
        self.model: Any = model

    def forward(self, pixels: Tensor) -> list[Tensor]:
        maps: list[Tensor] = self.model.forward_intermediates(
            pixels, indices=self.indices, norm=True, stop_early=True, intermediates_only=True
        )
        return maps
