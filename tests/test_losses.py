import math

import numpy as np
import pytest
import torch

from radseek_training.gradient.accumulation import backward
from radseek_training.gradient.autoencoder import Autoencoder
from radseek_training.gradient.objective import grain_scores
from radseek_training.gradient.pair_weights import PairWeights
from radseek_training.gradient.queue import Queue, follow
from radseek_training.gradient.view_alignment import view_alignment
from radseek_training.infonce import both_ways, cosines, info_nce


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_info_nce_equals_a_naive_version_in_which_identical_reports_are_positives():
    images, texts, reports = torch.randn(4, 8), torch.randn(4, 8), torch.tensor([0, 1, 0, 2])

    def one_way(queries, candidates):
        for query, report in zip(queries, reports, strict=True):
            scores = [math.exp(torch.cosine_similarity(query, each, 0) / 0.07) for each in candidates]
            yield np.mean([-math.log(s / sum(scores)) for s, r in zip(scores, reports, strict=True) if r == report])

    naive = np.mean([list(one_way(images, texts)), list(one_way(texts, images))], 0)
    assert both_ways(cosines(images, texts), reports[:, None] == reports, 0.07).tolist() == pytest.approx(naive, 1e-4)


def test_hard_negatives_by_hand():
    scores, right = torch.tensor([[0, math.log(3), 0]]), torch.tensor([[True, False, False]])
    # The negatives' weights of 3 and 1 become 1.5 and 0.5.
    assert info_nce(scores, right, 1, hardness=1).item() == pytest.approx(math.log(1 + 1.5 * 3 + 0.5))


def test_a_batch_of_identical_reports_has_no_negatives_and_a_finite_gradient():
    scores = torch.zeros(3, 3, requires_grad=True)
    both_ways(scores, torch.ones(3, 3, dtype=torch.bool), 0.1, hardness=5).sum().backward()
    assert scores.grad.abs().max() < 1e-6


def test_a_sentence_scores_with_the_region_that_fits_it_best():
    regions = torch.tensor([[[2.0, 0], [0, 1]], [[-1, 0], [3, 4]]])
    assert torch.allclose(grain_scores(regions, torch.eye(2)), torch.tensor([[1, 1], [0.6, 0.8]]))


def test_accumulation_gives_the_gradients_of_the_whole_batch_even_with_dropout():
    network = torch.nn.Sequential(torch.nn.Linear(6, 8), torch.nn.Dropout(0.5), torch.nn.Linear(8, 4))
    chunks, seen = list(torch.randn(12, 2, 6).split(5)), []

    def encode(chunk):
        codes = network(chunk)
        return {"image": codes[:, 0], "text": codes[:, 1], "unused": codes}

    def loss_of(codes):
        return both_ways(cosines(codes["image"], codes["text"]), torch.eye(12, dtype=torch.bool), 0.2).mean()

    loss = backward(lambda chunk: seen.append(torch.get_rng_state()) or encode(chunk), chunks, loss_of, "cpu")
    accumulated = [each.grad.clone() for each in network.parameters()]
    network.zero_grad()
    parts = [torch.set_rng_state(state) or encode(chunk) for state, chunk in zip(seen, chunks, strict=False)]
    (whole := loss_of({name: torch.cat([each[name] for each in parts]) for name in parts[0]})).backward()
    assert loss == pytest.approx(whole.item())
    for ours, parameter in zip(accumulated, network.parameters(), strict=True):
        assert torch.allclose(ours, parameter.grad, atol=1e-6)


def test_the_queue_holds_the_latest_codes_and_no_unfilled_slot():
    queue, pushed = Queue(5, 1), []
    for size in (0, 3, 3, 4, 7):  # the second batch straddles the end, and the last is longer than the queue
        studies = torch.arange(len(pushed), len(pushed) + size)
        queue.push(studies[:, None] + 0.5, -studies[:, None].float(), studies)
        pushed += studies.tolist()
        images, reports, held = queue.filled()
        assert sorted(held.tolist()) == pushed[-5:]
        assert torch.equal(images[:, 0], held + 0.5)
        assert torch.equal(reports[:, 0], -held.float())


def test_the_slow_towers_follow_by_their_momentum():
    slow, fast = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)
    slow.weight.data.fill_(1)
    fast.weight.data.fill_(3)
    follow(slow, fast, 0.9)
    assert slow.weight.item() == pytest.approx(1.2)


def test_view_alignment_by_hand():
    pictures, reports = torch.tensor([[1.0, 0], [0, 2], [-3, 0]]), torch.tensor([[1.0, 0], [1, 0]])
    assert view_alignment(pictures, torch.tensor([0, 0, 1]), reports).item() == pytest.approx(1 + (0 + 1 + 2) / 3)
    assert view_alignment(pictures[:1], torch.tensor([0]), reports).item() == 0


def test_pair_weights_learn_to_discount_a_mismatched_pair_and_never_collapse():
    scores, right, network = 0.8 * torch.eye(8), torch.eye(8, dtype=torch.bool), PairWeights()
    scores[0, 0] = -0.8
    losses, optimiser = both_ways(scores, right, 0.07), torch.optim.Adam(network.parameters(), 0.1)
    assert network(scores, right, losses).item() == pytest.approx(losses.mean().item())
    for _ in range(200):
        optimiser.zero_grad()
        network(scores, right, losses).backward()
        optimiser.step()
    weights = network.weights(scores, right, losses)
    assert weights.mean().item() == pytest.approx(1)
    assert math.exp(-2) <= weights[0] < 0.2 < 1 < weights[1:].min()


@pytest.mark.parametrize(("rebuilds", "expected"), [("own", 0), ("other", 4), ("both", 2)])
def test_the_autoencoder_by_hand(rebuilds, expected):
    autoencoder = Autoencoder(2, (2, 2), rebuilds)
    for decoder in autoencoder.decoders:
        decoder.load_state_dict({"weight": torch.eye(2), "bias": torch.zeros(2)})
    image = torch.tensor([[1.0, -1]])  # each side's code is its own features, and the opposite of the other's
    assert autoencoder((image, -image), (7 * image, -image)).item() == pytest.approx(expected, abs=1e-3)
