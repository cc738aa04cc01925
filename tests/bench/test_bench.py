import json

import numpy as np
import pytest

from graphssl.bench.__main__ import main
from graphssl.bench.datasets import KINDS
from graphssl.bench.pipelines import sampled_recall


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_reports_its_figures(kind, capsys):
    main(["--kind", kind, "-n", "3e3", "--json"])
    report = json.loads(capsys.readouterr().out)
    run = report["runs"]["graphssl"]
    assert report["shape"][0] == 3000
    assert {"neighbours", "weights", "solve"} <= set(run["stages"])
    assert run["accuracy"] > (0.4 if kind == "noise" else 0.8)


def test_a_file_beside_a_peer(digits, tmp_path, capsys):
    np.savez(tmp_path / "set.npz", X=digits[0], y=digits[1])
    main(["--data", str(tmp_path / "set.npz"), "--peers"])
    assert "scikit-learn LabelSpreading" in capsys.readouterr().out


def test_a_foreign_file_is_refused(tmp_path):
    (tmp_path / "set.npz").write_text("hello")
    with pytest.raises(SystemExit, match="arrays X and y"):
        main(["--data", str(tmp_path / "set.npz")])


def test_recall_counts_wrong_neighbours():
    X = np.arange(100, dtype=np.float32)[:, None] ** 1.5
    lists = np.abs(X - X.T).argsort()
    assert sampled_recall(X, lists[:, :11]) == 1
    assert sampled_recall(X, lists[:, 4:14]) == 0.7
