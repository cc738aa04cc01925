"""Semi-supervised losses and data for PyTorch: smoothness, entropy and pseudo-labels."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from graphssl.base.errors import check_choice, check_count, check_number
from graphssl.graph.graph import Graph

try:
    import torch
    from torch import Tensor, nn
    from torch.utils.data import DataLoader, Dataset
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'graphssl.torch needs PyTorch. In a clone of graphssl, run: pip install ".[torch]"'
    ) from error

__all__ = [
    "EdgeSampler",
    "Edges",
    "PseudoLabelDataset",
    "entropy_loss",
    "layer_outputs",
    "smoothness_loss",
]


class Edges(NamedTuple):
    """Weighted pairs of rows. Run the model on `X[nodes]`, and pass that to `smoothness_loss`."""

    nodes: Tensor  # rows of X, each once
    first: Tensor  # positions in `nodes`
    second: Tensor
    weights: Tensor  # shares of the graph's total weight
    total: float  # that weight

    @classmethod
    def of(cls, graph: Graph) -> "Edges":
        """Every node and edge. For full-batch training, make them once."""
        first, second, shares, total = _edge_list(graph)
        ends = torch.from_numpy(np.array([first, second], np.int64))
        return cls(torch.arange(graph.n_nodes), ends[0], ends[1], torch.from_numpy(shares), total)


class EdgeSampler:
    """Minibatches of edges, on each of which `smoothness_loss` estimates S without bias.

    Edges are drawn with replacement, in proportion to their weight. Each pass draws afresh.

    Args:
        batch_size: Edges in a batch, which so has at most twice as many nodes.
        n_batches: Batches in a pass; by default, enough for one edge to each node.
    """

    def __init__(
        self,
        graph: Graph,
        batch_size: int = 256,
        n_batches: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.batch_size = check_count("batch_size", batch_size)
        self._first, self._second, shares, self._total = _edge_list(graph)
        if len(shares) == 0:
            raise ValueError("The graph has no edges to sample. Build it with knn_graph(X).")
        default = math.ceil(graph.n_nodes / batch_size)
        self.n_batches = default if n_batches is None else check_count("n_batches", n_batches)
        self._cumulative, self._rng = np.cumsum(shares), np.random.default_rng(random_state)

    def sample(self) -> Edges:
        """One batch."""
        size = self.batch_size
        drawn = np.searchsorted(self._cumulative[:-1], self._rng.random(size), side="right")
        ends = np.concatenate([self._first[drawn], self._second[drawn]]).astype(np.int64)
        nodes, places = map(torch.from_numpy, np.unique(ends, return_inverse=True))
        weights = torch.full((size,), 1 / size, dtype=torch.float64)
        return Edges(nodes, places[:size], places[size:], weights, self._total)

    def __iter__(self) -> Iterator[Edges]:
        return (self.sample() for _ in range(self.n_batches))

    def __len__(self) -> int:
        return self.n_batches


def smoothness_loss(outputs: Tensor, edges: Edges | Graph, reduction: str = "sum") -> Tensor:
    """S = ½ Σᵢⱼ wᵢⱼ‖fᵢ − fⱼ‖² = tr(fᵀLf), or its estimate from sampled edges.

    Args:
        outputs: Probabilities or a layer's activations, of any shape, with a row for each of
            `edges.nodes`, or for each node of a graph.
        reduction: "sum" is S. "mean" divides it by the total weight, so that one λ suits graphs
            of any size.
    """
    check_choice("reduction", reduction, ("sum", "mean"))
    edges = edges if isinstance(edges, Edges) else Edges.of(edges)
    if len(outputs) != len(edges.nodes):
        raise ValueError(
            f"outputs has {len(outputs):,} rows, but the edges join {len(edges.nodes):,} nodes. "
            "Run the model on X[edges.nodes]."
        )
    # Half precision would overflow in the sum and lose the small weights.
    f = outputs.reshape(len(outputs), -1).to(torch.promote_types(outputs.dtype, torch.float32))
    first, second = (f.index_select(0, end.to(f.device)) for end in (edges.first, edges.second))
    mean = ((first - second).square().sum(dim=1) * edges.weights.to(f.dtype).to(f.device)).sum()
    return mean * edges.total if reduction == "sum" else mean


def entropy_loss(logits: Tensor, reduction: str = "mean") -> Tensor:
    """−Σ p log p for p = softmax(logits), with classes along dimension 1.

    `reduction` is "mean", "sum" or "none". A single column is a binary logit.
    """
    check_choice("reduction", reduction, ("mean", "sum", "none"))
    log_p = _class_logits(logits).log_softmax(dim=1)
    entropies = -(log_p.exp() * log_p.masked_fill(log_p.isneginf(), 0)).sum(dim=1)
    if reduction == "none":
        return entropies
    return entropies.sum() if reduction == "sum" else entropies.mean()


@contextmanager
def layer_outputs(model: nn.Module, *names: str) -> Iterator[dict[str, Tensor]]:
    """Within the block, a dict holds each named layer's latest output, with its gradient."""
    layers = dict(model.named_modules())
    for name in names:
        check_choice("A layer's name", name, layers)
    outputs: dict[str, Tensor] = {}

    def keeper(name: str) -> Any:
        # A copy, because the next layer may work in place.
        return lambda _layer, _inputs, output: outputs.update({name: _lead(output).clone()})

    hooks = [layers[name].register_forward_hook(keeper(name)) for name in names]
    try:
        yield outputs
    finally:
        for hook in hooks:
            hook.remove()


class PseudoLabelDataset(Dataset):
    """The unlabelled items that a model is sure of, each with its predicted class.

    Make a new one each epoch. It never changes length, which `ConcatDataset` relies on.

    Args:
        model: Returns logits. It runs in evaluation mode, on its own device, and every layer
            then gets its former mode back.
        unlabeled: A tensor of rows, or a dataset of inputs or of (input, ignored label).
        threshold: Items whose top probability is above this are kept.
        like: The labelled dataset that this one will join. Labels take the type of its labels,
            so that mixed batches collate. By default they take that of the ignored labels, or
            are tensors.

    Attributes:
        indices, labels, confidence: Each kept item's place in `unlabeled`, class and probability.
    """

    def __init__(
        self,
        model: nn.Module,
        unlabeled: Any,
        threshold: float = 0.65,
        *,
        like: Any = None,
        batch_size: int = 256,
    ) -> None:
        check_number("threshold", threshold, 0, 1, closed=True)
        self.unlabeled = unlabeled
        confidence, labels = _predict(model, unlabeled, batch_size)
        self.indices = torch.nonzero(confidence > threshold)[:, 0]
        self.labels, self.confidence = labels[self.indices], confidence[self.indices]
        example = unlabeled if like is None else like
        item = example[0] if len(example) else None
        has_label = isinstance(item, tuple | list) and len(item) > 1
        self._label_type = type(item[1]) if has_label else Tensor  # type: ignore[index]

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, at: int) -> tuple[Any, Any]:
        label: Any = self.labels[at]
        if issubclass(self._label_type, int | np.integer):
            label = self._label_type(label.item())
        return _lead(self.unlabeled[int(self.indices[at])]), label


def _predict(model: nn.Module, unlabeled: Any, batch_size: int) -> tuple[Tensor, Tensor]:
    """Each item's top probability and class, on the CPU."""
    held = [*model.parameters(), *model.buffers()]
    modes = {layer: layer.training for layer in model.modules()}
    confidence, labels = [torch.empty(0)], [torch.empty(0, dtype=torch.int64)]
    model.eval()
    try:
        with torch.no_grad():
            for batch in DataLoader(unlabeled, batch_size):
                inputs = _lead(batch).to(held[0].device) if held else _lead(batch)
                top = _class_logits(model(inputs)).float().softmax(dim=1).max(dim=1)
                confidence.append(top.values.cpu())
                labels.append(top.indices.cpu())
    finally:
        for layer, training in modes.items():  # parents come first, so children have the last word
            layer.train(training)
    return torch.cat(confidence), torch.cat(labels)


def _edge_list(graph: Graph) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Each edge's ends and share of the total weight, and that total."""
    if not isinstance(graph, Graph):
        raise TypeError(f"Expected a Graph, from knn_graph(X) or Graph(W); got {type(graph)}.")
    upper = sp.triu(graph.W, format="coo")
    weights = upper.data.astype(np.float64)
    return upper.row, upper.col, weights / weights.sum(), float(weights.sum())


def _class_logits(logits: Tensor) -> Tensor:
    logits = logits[:, None] if logits.ndim == 1 else logits
    return torch.cat([torch.zeros_like(logits), logits], dim=1) if logits.shape[1] == 1 else logits


def _lead(item: Any) -> Any:
    return item[0] if isinstance(item, tuple | list) else item
