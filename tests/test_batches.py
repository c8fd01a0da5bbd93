from types import SimpleNamespace

import numpy as np
import pytest
import timm
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from radseek.model.networks.image import ViewProjection, glance
from radseek.model.series import SeriesHead
from radseek_cli.phantom import Findings, draw
from radseek_training.gradient.augment import augment
from radseek_training.gradient.batches import make_batch
from radseek_training.gradient.encoders import SeriesPooling
from radseek_training.gradient.examples import Examples, cache_pictures
from radseek_training.gradient.rates import parameter_groups, schedule
from radseek_training.gradient.sampling import deal, thin_normals
from radseek_training.recipe import Loop, Series
from radseek_training.views import find_views

LOOP = Loop(epochs=1, batch=2, image_rate=1, head_rate=8)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 12), min_size=1, max_size=80), st.integers(2, 10))
def test_a_batch_holds_no_patient_twice_and_only_what_cannot_fit_is_left_out(patients, size):
    patients = np.array(patients)
    batches = deal(np.arange(len(patients)), patients, size, np.random.default_rng(0))
    assert all(0 < len(batch) == len(set(patients[batch])) <= size for batch in batches)
    assert len(set(np.concatenate(batches))) == np.bincount(patients).clip(max=len(batches)).sum()


def examples_of(folder, texts, squares=None):
    squares = squares or [(place, np.full((4, 4, 3), place, np.uint8)) for place in range(len(texts))]
    cache_pictures(squares, folder / "cache")
    return Examples.read(folder / "cache", 4, texts, [str(place) for place in range(len(texts))])


@pytest.mark.parametrize(
    ("normal", "abnormal"),
    [
        ("The lungs are clear. No effusion.", "Small left effusion."),
        ("甲状腺大小形态如常，未见结节。", "右叶可见一结节。"),
    ],
)
def test_normal_reports_are_thinned_to_two_for_one_and_differ_between_epochs(tmp_path, normal, abnormal):
    examples, rng = examples_of(tmp_path, [abnormal] * 5 + [normal] * 45), np.random.default_rng(0)
    first, second = (set(thin_normals(examples.abnormal, 2, rng)) for _ in range(2))
    assert len(first) == len(second) == 15
    assert set(range(5)) <= first & second < first
    assert len(thin_normals(examples.abnormal, None, rng)) == 50


def test_the_cache_gives_back_grey_and_colour_pictures_and_skips_studies_without_any(tmp_path):
    colour = np.random.default_rng(0).integers(256, size=(4, 4, 3), dtype=np.uint8)
    grey = colour[..., [0, 0, 0]]
    examples = examples_of(tmp_path, ["a", "b", "c"], [(0, grey), (2, colour), (2, grey)])
    assert examples.texts == ["a", "c"]
    assert np.array_equal(examples.pictures(0), [grey])
    assert np.array_equal(examples.pictures(1), [colour, grey])


def test_what_is_true_of_a_study_is_never_its_negative(tmp_path):
    texts = [
        "INDICATION: Cough.\nFINDINGS: Clear lungs.\nIMPRESSION: No effusion.",
        "INDICATION: Fever.\nFINDINGS: Clear lungs.\nIMPRESSION: No effusion.",
        "FINDINGS: Old fracture.\nIMPRESSION: No effusion.",
        "IMPRESSION: Effusion.",
        "Another text for the image before.",
    ]
    examples = examples_of(tmp_path, texts, [(n, np.full((4, 4, 3), min(n, 3), np.uint8)) for n in range(5)])
    batch = make_batch(examples, np.arange(5), LOOP, {"impression"}, np.random.default_rng(0), torch.device("cpu"))
    assert batch.right["report"].tolist() == torch.block_diag(*(torch.ones(n, n) for n in (2, 1, 2))).tolist()
    assert batch.right["impression"].tolist() == torch.block_diag(torch.ones(3, 3), torch.ones(2, 2)).tolist()
    assert [[each.text for each in chunk.texts["impression"]] for chunk in batch.chunks][1:] == [
        ["No effusion.", "Effusion."],
        [texts[4]],
    ]


def test_augmentation_changes_every_picture_and_keeps_left_on_the_left():
    torch.manual_seed(0)
    pictures = torch.zeros(200, 32, 32, 3, dtype=torch.uint8)
    pictures[:, 8:16, 4:12] = 200
    changed = augment(pictures, 2)
    assert (changed - pictures).abs().flatten(1).amax(1).min() > 0
    assert changed[:, :, 20:].max() == 0 < changed[:, :, :16].flatten(1).amax(1).min()
    assert augment(pictures, 0) is pictures


def test_each_view_gets_its_own_projection_told_by_the_pixels_at_any_exposure():
    rng = np.random.default_rng(0)
    chests = [draw(Findings.random(rng), rng, 32) / 16 for _ in range(640)]
    pictures = torch.tensor(np.stack([np.rot90(each, n % 2) for n, each in enumerate(chests)]))[..., None].float()
    views, projection = find_views(glance(pictures).numpy(), 0), ViewProjection(1, 1, 2)
    projection.gate, projection.gate_bias = torch.from_numpy(views.gate), torch.from_numpy(views.gate_bias)
    assert not projection(torch.ones(640, 1), pictures).any()  # until it is trained
    torch.nn.init.normal_(projection.up.weight)
    upright, turned = projection(torch.ones(640, 1), 0.5 * pictures + 40).view(-1, 2).T
    assert max(upright.std(), turned.std()) < 0.01 * (upright[0] - turned[0]).abs()


def test_attention_keeps_the_key_frames_and_weighs_them():
    empty = np.empty((0, 0))
    head = SeriesHead(np.array([1, 0]), np.array([2]), empty, empty, empty)
    frames = np.array([[np.log(3), 4], [-5, 100], [0, 8]])
    assert head(frames)[1] == pytest.approx(0.75 * 4 + 0.25 * 8)


def test_temporal_pooling_knows_the_order_of_a_series_but_not_of_views_and_numpy_agrees_with_torch():
    rises = SeriesHead(np.empty(0), np.array([0]), np.array([[-1]]), np.array([[1]]), np.array([[1]]))
    frames = np.array([[0.0], [1], [2], [3]])
    assert (rises(frames), rises(frames[::-1])) == (1.5 + 1, 1.5)
    assert rises(frames[:2]) == rises(frames[1::-1]) == 0.5

    pooling, frames = SeriesPooling(Series(attended=4, temporal=True), 6), torch.randn(8, 6)
    torch.nn.init.normal_(pooling.back)
    served = SeriesHead(**{name: each.numpy() for name, each in pooling.state_dict().items()})
    assert np.allclose(served(frames.numpy()), pooling(frames).detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("decay", "expected"),
    [("none", [1, 1, 1, 1]), ("linear", [1, 0.75, 0.5, 0.25]), ("cosine", [1, 0.854, 0.5, 0.146])],
)
def test_the_rate_warms_up_and_then_decays(decay, expected):
    loop = SimpleNamespace(warm_up=1 / 3, decay=decay)
    assert [schedule(step, 6, loop) for step in range(6)] == pytest.approx([0.5, 1, *expected], abs=1e-3)


def test_each_tower_has_its_rate_which_falls_with_depth():
    image, text, head = timm.create_model("test_vit", num_classes=0), torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)
    loop = LOOP.model_copy(update={"layer_decay": 0.5, "frozen_layers": 3})
    groups = parameter_groups(torch.nn.ModuleList([image, text, head]), {image: 4, text: 0}, loop)
    rates = {parameter: group["lr"] for group in groups for parameter in group["params"]}
    assert [rates.get(block.mlp.fc1.weight) for block in image.blocks] == [None, None, None, 1, 2, 4]
    assert rates[head.weight] == 8
    assert not any(each.requires_grad for each in (text.weight, image.pos_embed))
