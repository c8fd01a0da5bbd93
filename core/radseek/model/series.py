"""Pool a study's pictures with learned weights. It uses only what NumPy and torch share, so both run this code."""

import math
from dataclasses import dataclass
from typing import Any

from radseek.images.framing import MAX_VIEWS


@dataclass(frozen=True)
class SeriesHead:
    """A part whose arrays are empty is switched off."""

    attention: Any  # dimensions
    key_frames: Any  # how many pictures attention keeps
    # A temporal convolution over each two neighbours, and the way back to the vector's dimensions.
    earlier: Any
    later: Any
    back: Any

    def __call__(self, pictures: Any) -> Any:
        pooled, ordered = pictures.mean(0), len(pictures) > MAX_VIEWS
        if len(self.attention):
            scores = pictures @ self.attention
            kept = scores >= scores[scores.argsort()[-min(int(self.key_frames[0]), len(scores))]]
            pictures, weights = pictures[kept], math.e ** (scores[kept] - scores.max())
            pooled = weights @ pictures / weights.sum()
        if len(self.back) and ordered and len(pictures) > 1:
            steps = (pictures[:-1] @ self.earlier + pictures[1:] @ self.later).clip(min=0)
            pooled = pooled + steps.mean(0) @ self.back
        return pooled
