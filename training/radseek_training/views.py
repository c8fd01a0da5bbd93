"""Find an archive's views from the pixels, since real headers omit or misstate them."""

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from radseek.model.image_head import Views
from radseek.vectors import Vectors

_MAX_VIEWS = 4
_MIN_PICTURES = 300  # a view's own projection needs at least this many
_AXES = 16


def find_views(features: Vectors, seed: int, min_silhouette: float = 0.3) -> Views:
    """Cluster the pictures; where they form no clear clusters, there is one view."""
    data = torch.from_numpy(features)
    mean, scale = data.mean(0), _spread(data)
    standard = (data - mean).div_(scale)
    axes = torch.svd_lowrank(standard, min(_AXES, *data.shape))[2]
    points = standard @ axes
    labels = _cluster(points.numpy(), seed, min_silhouette)
    members = [torch.from_numpy(labels == view) for view in np.unique(labels)]
    centres = torch.stack([points[member].mean(0) for member in members])
    # The posterior of round Gaussians, which is linear in the features.
    variance = (points - centres[labels]).square().mean().clamp(min=1e-6)
    gate = centres @ axes.T / scale / variance
    gate_bias = -gate @ mean - centres.square().sum(1) / (2 * variance)
    means = torch.stack([data[member].mean(0) for member in members])
    scales = torch.stack([_spread(data[member]) for member in members])
    return Views(gate.numpy(), gate_bias.numpy(), means.numpy(), scales.numpy())


def _spread(data: torch.Tensor) -> torch.Tensor:
    """With a floor, so that a feature that never varied in training cannot swamp the rest."""
    deviation = data.std(0)
    return deviation.clamp(min=0.1 * float(deviation.mean()) + 1e-6)


def _cluster(points: Vectors, seed: int, min_silhouette: float) -> np.ndarray:
    best, labels = min_silhouette, np.zeros(len(points), np.int64)
    for count in range(2, min(_MAX_VIEWS, len(points) // _MIN_PICTURES) + 1):
        found = KMeans(count, n_init=3, random_state=seed).fit_predict(points).astype(np.int64)
        if np.bincount(found, minlength=count).min() >= _MIN_PICTURES:
            score = silhouette_score(points, found, sample_size=3000, random_state=seed)
            if score > best:
                best, labels = score, found
    return labels
