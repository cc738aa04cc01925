"""A small network with 100 labels, under each loss: python -m bench.methods_torch MNIST.npz"""

import argparse
from pathlib import Path

import torch
from sklearn.decomposition import PCA
from torch import nn

import graphssl
from bench.sets import keep, load, print_table
from graphssl.torch import EdgeSampler, entropy_loss, smoothness_loss

TRAIN = 60_000
STEPS = 2000
LOSSES = {"Labels only": (0, 0), "Smoothness": (10, 0), "Smoothness and entropy": (10, 0.1)}


def train(X: torch.Tensor, partial: torch.Tensor, graph: graphssl.Graph, loss: str) -> nn.Module:
    smoothness, doubt = LOSSES[loss]
    model = nn.Sequential(nn.Linear(X.shape[1], 256), nn.ReLU(), nn.Linear(256, 10))
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    inputs, targets = X[:TRAIN][partial >= 0], partial[partial >= 0]
    for step, edges in enumerate(EdgeSampler(graph, 256, STEPS)):
        total = nn.functional.cross_entropy(model(inputs), targets)
        if smoothness:
            logits, ramp = model(X[edges.nodes]), min(1, 2 * step / STEPS)
            total += ramp * smoothness * smoothness_loss(logits.softmax(dim=1), edges, "mean")
            total += ramp * doubt * entropy_loss(logits)
        optimizer.zero_grad()
        total.backward()
        optimizer.step()
    return model


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path)
    pixels, y = load(parser.parse_args().mnist)
    rows = PCA(50, random_state=0).fit(pixels[:TRAIN]).transform(pixels) / 255
    X, graph = torch.from_numpy(rows), graphssl.knn_graph(rows[:TRAIN])
    table = []
    for loss in LOSSES:
        table.append([loss])
        for seed in range(2):
            torch.manual_seed(seed)
            model = train(X, torch.from_numpy(keep(y[:TRAIN], 10, seed)), graph, loss)
            table[-1].append(100 * (model(X[TRAIN:]).argmax(dim=1).numpy() == y[TRAIN:]).mean())
    print_table(["Loss", "Test accuracy, first draw", "Second draw"], table, 1)
