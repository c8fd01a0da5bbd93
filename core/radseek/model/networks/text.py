"""The text tower: token ids and their mask in, a vector for each piece of text out."""

from pathlib import Path
from typing import Any

from torch import Tensor, nn

from radseek.model.config import Clip, Lstm, TextTowerConfig
from radseek.model.networks.clip import ClipTextSide, dual_encoder
from radseek.model.networks.parts import projection, transformer


class MeanTransformer(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return _mean(self.model(input_ids=ids, attention_mask=mask).last_hidden_state, mask)


class MeanLstm(nn.Module):
    """It reads forwards only, so that padding changes nothing."""

    def __init__(self, config: Lstm) -> None:
        super().__init__()
        self.words = nn.Embedding(config.buckets, config.width)
        self.lstm = nn.LSTM(config.width, config.width, batch_first=True)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        return _mean(self.lstm(self.words(ids))[0], mask)


class TextTower(nn.Module):
    def __init__(self, config: TextTowerConfig, folder: Path, backbone: nn.Module | None = None) -> None:
        super().__init__()
        self.backbone = backbone or _backbone(config, folder)
        self.projection = projection(config.width, config.projection)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        vectors: Tensor = self.projection(self.backbone(ids, mask))
        return vectors.float()


def _backbone(config: TextTowerConfig, folder: Path) -> nn.Module:
    if isinstance(config.backbone, Clip):
        return ClipTextSide(dual_encoder(config.backbone, folder), masked=not config.always_padded)
    if isinstance(config.backbone, Lstm):
        return MeanLstm(config.backbone)
    return MeanTransformer(transformer(config.backbone.settings))


def _mean(states: Tensor, mask: Tensor) -> Tensor:
    weights = mask.unsqueeze(-1).float()
    return (states.float() * weights).sum(1) / weights.sum(1)
