import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import entropy

import graphssl

torch = pytest.importorskip("torch")
ssl = pytest.importorskip("graphssl.torch")
nn, data = torch.nn, torch.utils.data


@pytest.fixture
def graph():
    rng = np.random.default_rng(0)
    return graphssl.Graph(rng.random((20, 20)) ** 4 * (rng.random((20, 20)) < 0.3))


@pytest.fixture
def f():
    return torch.from_numpy(np.random.default_rng(1).normal(size=(20, 3))).requires_grad_()


def test_smoothness_and_its_gradient_match_the_laplacian(graph, f):
    L, values = graph.laplacian().toarray(), f.detach().numpy()
    loss = ssl.smoothness_loss(f, graph)
    loss.backward()
    assert loss.item() == pytest.approx(np.trace(values.T @ L @ values))
    assert_allclose(f.grad, 2 * L @ values)
    assert ssl.smoothness_loss(f, graph, "mean").item() == pytest.approx(
        2 * loss.item() / L.trace()
    )


def test_minibatches_are_unbiased(graph, f):
    sampler = ssl.EdgeSampler(graph, batch_size=8, n_batches=3000)
    estimates = np.array([ssl.smoothness_loss(f[b.nodes], b).item() for b in sampler])
    error = estimates.std() / np.sqrt(len(sampler))
    assert abs(estimates.mean() - graph.smoothness(f.detach().numpy())) < 3 * error
    assert error < 0.01 * estimates.mean()


def test_samplers_repeat_by_seed_but_passes_differ(graph):
    def draw(sampler):
        return [batch.nodes.tolist() for batch in sampler]

    sampler = ssl.EdgeSampler(graph, 4)
    assert draw(ssl.EdgeSampler(graph, 4)) == draw(sampler) != draw(sampler)


def test_losses_follow_the_device_and_survive_half_precision(graph, f):
    elsewhere = torch.empty(20, 2, 2, device="meta")
    assert ssl.smoothness_loss(elsewhere, graph).device.type == "meta"
    assert ssl.entropy_loss(elsewhere).device.type == "meta"
    expected = ssl.smoothness_loss(f * 500, graph).item()
    assert ssl.smoothness_loss((f * 500).half(), graph).item() == pytest.approx(expected, rel=1e-2)


def test_bad_input_is_refused(graph, f):
    with pytest.raises(ValueError, match=r"X\[edges.nodes\]"):
        ssl.smoothness_loss(f, ssl.EdgeSampler(graph, 2).sample())
    with pytest.raises(ValueError, match="no edges"):
        ssl.EdgeSampler(graphssl.Graph(np.zeros((3, 3))))
    with pytest.raises(TypeError, match="Graph"):
        ssl.smoothness_loss(f, graph.W)
    with pytest.raises(ValueError, match="'0'"), ssl.layer_outputs(nn.Sequential(nn.ReLU()), "x"):
        pass


def test_hidden_layers_carry_gradients_and_hooks_go(graph, f):
    model = nn.Sequential(nn.Linear(3, 4), nn.ReLU(inplace=True), nn.Linear(4, 2)).double()
    with ssl.layer_outputs(model, "0") as hidden:
        model(f)
    model(f[:1])
    assert torch.equal(hidden["0"], model[0](f))
    ssl.smoothness_loss(hidden["0"], graph).backward()
    assert model[0].weight.grad.any()
    assert model[2].weight.grad is None


def test_entropy(f):
    expected = entropy(f.softmax(dim=1).detach(), axis=1)
    assert_allclose(ssl.entropy_loss(f, "none").detach(), expected)
    assert ssl.entropy_loss(f).item() == pytest.approx(expected.mean())
    assert ssl.entropy_loss(torch.zeros(5, 1)).item() == pytest.approx(np.log(2))
    extreme = torch.tensor([[1e4, -1e4, -np.inf]], requires_grad=True)
    ssl.entropy_loss(extreme).backward()
    assert extreme.grad.tolist() == [[0, 0, 0]]


LOGITS = torch.tensor([[0.66, 0.34], [0.36, 0.64], [0.1, 0.9]]).log()


def test_pseudo_labels_use_evaluation_mode_and_restore_each_layer():
    model = nn.Sequential(nn.Dropout(1), nn.Dropout(1).eval())
    chosen = ssl.PseudoLabelDataset(model, LOGITS, batch_size=2)
    assert (chosen.indices.tolist(), chosen.labels.tolist()) == ([0, 2], [0, 1])
    assert torch.equal(chosen[1][0], LOGITS[2])
    assert [layer.training for layer in model.modules()] == [True, True, False]
    broken = nn.Linear(5, 2)
    with pytest.raises(RuntimeError):
        ssl.PseudoLabelDataset(broken, LOGITS)
    assert broken.training


@pytest.mark.parametrize(("threshold", "expected"), [(0.65, [0, 1, 7]), (0.99, [7])])
@pytest.mark.parametrize("label", [7, np.int64(7), torch.tensor(7)])
def test_pseudo_labels_collate_with_labelled_items(label, threshold, expected):
    labelled = [(LOGITS[0], label)]
    chosen = ssl.PseudoLabelDataset(
        nn.Identity(), data.TensorDataset(LOGITS), threshold, like=labelled
    )
    for parts in itertools.permutations([labelled, chosen]):
        _, labels = next(iter(data.DataLoader(data.ConcatDataset(parts), 8)))
        assert sorted(labels.tolist()) == expected
