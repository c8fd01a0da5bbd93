import numpy as np
import torch

from radseek.model.networks.frozen import Codebook
from radseek_training.closed_form.image_features import ImageFeatures
from radseek_training.closed_form.regression import CanonicalCorrelation, KernelRidge, Linear
from radseek_training.views import find_views


def test_closed_form_finds_a_planted_factor_in_pairs_that_it_did_not_see():
    torch.manual_seed(0)
    factor = torch.randn(400, 1)
    images, texts = (5 + factor @ torch.randn(1, width) + torch.randn(400, width) for width in (50, 30))
    kernel, chosen = images @ images.T, torch.arange(400) < 300
    text = CanonicalCorrelation(kernel[:300, :300], texts[:300], 3).directions(2, 4)
    image = KernelRidge(kernel, chosen, 100).fit(text(texts))
    found = torch.stack([image(kernel)[~chosen, 0], text(texts)[~chosen, 0], factor[~chosen, 0]])
    assert torch.corrcoef(found).abs().min() > 0.9


def test_kernel_ridge_equals_ridge_regression_on_the_chosen_rows():
    torch.manual_seed(0)
    inputs, targets, chosen = torch.randn(30, 5), torch.randn(30, 2), torch.arange(30) % 3 > 0
    extended = torch.cat([inputs, torch.ones(30, 1)], 1)
    seen = extended[chosen]
    weights = torch.linalg.solve(seen.T @ seen + 2 * torch.eye(6), seen.T @ targets[chosen])
    kernel = inputs @ inputs.T
    assert torch.allclose(KernelRidge(kernel, chosen, 2).fit(targets)(kernel), extended @ weights, atol=1e-4)


def two_views():
    rng = np.random.default_rng(0)
    view = np.arange(700) % 2
    return view, (rng.normal(size=(700, 40)) + view[:, None] * rng.normal(size=40) * 4).astype(np.float32)


def test_views_are_found_from_the_features_and_not_invented():
    view, features = two_views()
    shares, _ = find_views(features, 0).standardise(features)
    assert shares.shape == (700, 2)
    assert abs(np.corrcoef(shares[:, 0], view)[0, 1]) > 0.999
    assert len(find_views(np.random.default_rng(0).normal(size=(700, 40)).astype(np.float32), 0).gate) == 1


def test_the_stored_image_head_equals_the_kernel_that_it_was_fitted_on():
    _, features = two_views()
    images = ImageFeatures(features, torch.arange(700) // 2, find_views(features, 0))
    weights, bias = torch.randn(700, 3), torch.randn(3)
    assert np.allclose(images.head(Linear(weights, bias), bias)(features), images.kernel() @ weights + bias, atol=1e-3)


def test_a_codebook_finds_a_patch_wherever_it_is():
    codebook = Codebook(2, 2).requires_grad_(False)
    codebook.load_state_dict(
        {"whiten.weight": torch.eye(2), "whiten.bias": torch.zeros(2), "codes.weight": torch.eye(2)}
    )
    patches = torch.tensor([[[5.0, 0], [2, 0], [1, 0], [0, 3]]])
    assert torch.allclose(codebook(patches), torch.tensor([[0.75**0.5, 0.5, 1, 1]]))
    assert torch.equal(codebook(patches.flip(1)), codebook(patches))
