"""The two towers, in torch."""

from pathlib import Path
from typing import Any, Self

import timm
import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn

from radseek.model.config import IMAGE_TOWER, TEXT_TOWER, ImageConfig

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class ImageTower(nn.Module):
    """Pictures (batch x side x side x RGB bytes) to a coarse map of several blocks' features, flattened."""

    mean: Tensor
    std: Tensor

    def __init__(self, backbone: Any, config: ImageConfig) -> None:
        super().__init__()
        self.indices, self.grid = [block - 1 for block in config.blocks], config.grid
        backbone.prune_intermediate_layers(self.indices, prune_head=True)
        self.backbone = backbone
        self.register_buffer("mean", 255 * torch.tensor(config.mean).view(-1, 1, 1))
        self.register_buffer("std", 255 * torch.tensor(config.std).view(-1, 1, 1))

    @classmethod
    def load(cls, folder: Path, config: ImageConfig) -> Self:
        arguments: dict[str, Any] = config.arguments
        tower = cls(timm.create_model(config.architecture, **arguments), config)
        tower.backbone.load_state_dict(load_file(folder / IMAGE_TOWER))
        return tower.eval()

    def forward(self, pictures: Tensor) -> Tensor:
        pixels = (pictures.permute(0, 3, 1, 2).float() - self.mean) / self.std
        maps = self.backbone.forward_intermediates(
            pixels, indices=self.indices, norm=True, stop_early=True, intermediates_only=True
        )
        return torch.cat([nn.functional.adaptive_avg_pool2d(each.float(), self.grid).flatten(1) for each in maps], 1)


class TextTower(nn.Module):
    """Token ids and their mask to the mean of the last layer."""

    def __init__(self, backbone: nn.Module) -> None:
        super().__init__()
        self.backbone = backbone

    @classmethod
    def load(cls, folder: Path) -> Self:
        backbone = transformers.AutoModel.from_pretrained(
            folder / TEXT_TOWER,
            dtype=torch.float32,
            local_files_only=True,
            use_safetensors=True,
            trust_remote_code=False,
        )
        return cls(backbone).eval()

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        states = self.backbone(input_ids=ids, attention_mask=mask).last_hidden_state.float()
        weights = mask.unsqueeze(-1).float()
        mean: Tensor = (states * weights).sum(1) / weights.sum(1)
        return mean
