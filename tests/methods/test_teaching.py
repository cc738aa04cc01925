import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.svm import LinearSVC

import graphssl
from graphssl.methods import CoTraining, SelfTraining


def reader():
    return make_pipeline(CountVectorizer(), MultinomialNB(alpha=0.1))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [({}, {"threshold": 0.65}), ({"k_best": 25}, {"criterion": "k_best", "k_best": 25})],
)
def test_accumulating_matches_scikit_learn(ours, theirs, blobs):
    X, _, partial = blobs
    model = SelfTraining(LogisticRegression(), **ours).fit(X, partial)
    peer = SelfTrainingClassifier(LogisticRegression(), max_iter=None, **theirs).fit(X, partial)
    assert_array_equal(model.labeled_iter_, peer.labeled_iter_)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X))


def test_relabelling_ends_at_a_fixed_point(blobs):
    X, _, partial = blobs
    model = SelfTraining(relabel=True, threshold=0.8).fit(X, partial)
    sure = model.predict_proba(X).max(axis=1) > 0.8
    assert_array_equal(model.labeled_iter_ >= 0, sure | (partial >= 0))
    assert_array_equal(model.transduction_, np.where(partial >= 0, partial, model.predict(X)))


def test_relabelling_by_best_k_reaches_every_row(blobs):
    model = SelfTraining(relabel=True, k_best=50).fit(blobs[0], blobs[2])
    assert (model.labeled_iter_ >= 0).all()
    assert model.n_iter_ >= 5


def test_raw_text_passes_through():
    texts = ["goal match", "vote law", "match striker", "law senate", "striker", "senate"]
    model = SelfTraining(reader()).fit(texts, ["sport", "news", None, None, None, None])
    assert model.predict(["striker", "senate"]).tolist() == ["sport", "news"]
    assert model.labeled_iter_.tolist() == [0, 0, 1, 1, 2, 2]


def test_margins_stand_in_for_probabilities(blobs):
    X, y, partial = blobs
    model = SelfTraining(LinearSVC()).fit(X, partial)
    assert (model.labeled_iter_ > 0).sum() > 100
    assert model.score(X, y) > 0.8
    assert not hasattr(model, "predict_proba")


@pytest.mark.parametrize("regressor", [Ridge(), make_pipeline(StandardScaler(), Ridge())])
def test_regressors_are_refused(regressor, blobs):
    with pytest.raises(ValueError, match="zero error"):
        SelfTraining(regressor).fit(blobs[0], blobs[2])


def test_the_graph_vetoes_wrong_pseudo_labels(moons):
    X, y, partial = moons
    assert (SelfTraining().fit(X, partial).transduction_ != y).sum() > 20
    model = SelfTraining().fit(X, partial, graph=graphssl.knn_graph(X))
    taught = model.labeled_iter_ > 0
    assert taught.sum() > 200
    assert_array_equal(model.transduction_[taught], y[taught])


def test_views_teach_each_other_along_a_chain():
    # The left view knows row 2 from row 0. Its right word then tells the right view of row 4.
    frame = pd.DataFrame(
        {
            "left": ["aa", "bb", "aa", "bb", "cc", "dd"],
            "right": ["pp", "qq", "rr", "ss", "rr", "ss"],
        }
    )
    model = CoTraining(("left", "right"), reader(), threshold=0.65, batch_size=2)
    model.fit(frame, [0, 1, -1, -1, -1, -1])
    assert model.taught_by_.tolist() == [-1, -1, 0, 0, 1, 1]
    assert model.transduction_.tolist() == [0, 1] * 3
    assert model.estimators_[0].predict(["cc", "dd"]).tolist() == [0, 1]


class Recorder(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.model_ = LogisticRegression().fit(X, y)
        return self

    def predict_proba(self, X):
        self.asked_ = [*getattr(self, "asked_", []), len(X)]
        return self.model_.predict_proba(X)


def test_the_pool_is_refilled(blobs):
    X, _, partial = blobs
    model = CoTraining(None, Recorder(), batch_size=3, pool_size=40)
    model.fit((X[:, :3], X[:, 3:]), partial)
    assert model.estimators_[0].asked_[:20] == [40] * 20


def test_independent_views_beat_the_labels_alone(few):
    rng, y = np.random.default_rng(0), np.arange(600) % 3
    X = rng.normal(0, 0.45, (3, 40))[y] + rng.normal(size=(600, 40))
    partial = few(y)
    alone = LogisticRegression().fit(X[partial >= 0], y[partial >= 0]).score(X, y)
    assert CoTraining((slice(20), slice(20, None))).fit(X, partial).score(X, y) > alone + 0.05


def test_views_are_checked(blobs):
    X, _, partial = blobs
    with pytest.raises(ValueError, match="needs two views"):
        CoTraining().fit(X, partial)
    with pytest.raises(ValueError, match="240 and 239 rows"):
        CoTraining().fit((X, X[1:]), partial)
