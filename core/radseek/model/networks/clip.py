"""The two sides of a pretrained dual encoder, from transformers or open_clip, each without the other's weights."""

import logging
from copy import copy, deepcopy
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from radseek.extras import require
from radseek.model.config import TOKENIZER, Clip
from radseek.model.networks.parts import transformer

# It warns that a model has random weights, just before they are loaded.
logging.getLogger("open_clip").setLevel(logging.ERROR)


def dual_encoder(config: Clip, folder: Path) -> Any:
    """With random weights, and with no use of the network."""
    if config.library == "transformers-clip":
        return transformer(config.settings)
    text: Any = deepcopy(config.settings["text_cfg"])
    if text.get("hf_model_name"):  # else open_clip asks the hub for this model's settings
        text |= {"hf_model_name": str(folder / TOKENIZER), "hf_model_pretrained": False}
    open_clip = require("open_clip", "open-clip")
    name = f"local-dir:{folder / TOKENIZER}"
    return open_clip.create_model(name, load_weights=False, pretrained_text=False, text_cfg=text)


class ClipImageSide(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model.visual if hasattr(model, "visual") else _without(model, "text_model")

    def forward(self, pixels: Tensor) -> Any:
        if hasattr(self.model, "get_image_features"):
            return self.model.get_image_features(pixel_values=pixels).pooler_output
        return self.model(pixels)


class ClipTextSide(nn.Module):
    def __init__(self, model: Any, *, masked: bool) -> None:
        super().__init__()
        self.model, self.masked = _without(model, "visual", "vision_model"), masked

    def forward(self, ids: Tensor, mask: Tensor) -> Any:
        # The product keeps the mask among the inputs of a traced graph.
        ids = ids + 0 * mask
        if hasattr(self.model, "encode_text"):
            return self.model.encode_text(ids)
        return self.model.get_text_features(input_ids=ids, attention_mask=mask if self.masked else None).pooler_output


def _without(model: Any, *parts: str) -> Any:
    rest = copy(model)
    rest._modules = {name: module for name, module in model._modules.items() if name not in parts}
    return rest
