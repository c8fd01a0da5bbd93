"""Mild changes of pose and exposure. Never a flip: a report's left would become the picture's right."""

import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample


def augment(pictures: Tensor, strength: float) -> Tensor:
    """Pictures x side x side x RGB, from 0 to 255. At strength 1: up to 7 degrees, 4% of shift and 20% of zoom."""
    if not strength:
        return pictures
    draws = strength * (2 * torch.rand(8, len(pictures)) - 1).to(pictures.device)
    turn, zoom, wide, tall, across, down, gamma, gain = draws
    cos, sin, size = (0.12 * turn).cos(), (0.12 * turn).sin(), 1 - 0.08 * strength + 0.1 * zoom
    width, height = size + 0.04 * wide, size + 0.04 * tall
    matrices = torch.stack([width * cos, -height * sin, 0.08 * across, width * sin, height * cos, 0.08 * down], 1)
    pixels = pictures.permute(0, 3, 1, 2) / 255
    grid = affine_grid(matrices.view(-1, 2, 3), list(pixels.shape), align_corners=False)
    moved = grid_sample(pixels, grid, align_corners=False).permute(0, 2, 3, 1)
    exposed: Tensor = moved.pow((0.25 * gamma).exp().view(-1, 1, 1, 1)) * (1 + 0.12 * gain).view(-1, 1, 1, 1)
    return exposed.clamp(0, 1).mul(255)
