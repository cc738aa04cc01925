"""The classic semi-supervised methods, as scikit-learn estimators."""

from graphssl.methods.bayes import SemiSupervisedNB
from graphssl.methods.cluster_then_label import ClusterThenLabel
from graphssl.methods.co_training import CoTraining
from graphssl.methods.constrained_kmeans import ConstrainedKMeans
from graphssl.methods.constraints import ImpossibleConstraintsError, SearchLimitError
from graphssl.methods.em import UnlabeledDataWarning
from graphssl.methods.entropy import EntropyRegularizedLogistic
from graphssl.methods.gaussian import SemiSupervisedGMM
from graphssl.methods.laprls import LapRLS
from graphssl.methods.seeded_kmeans import SeededKMeans
from graphssl.methods.self_training import SelfTraining
from graphssl.methods.tsvm import TSVM

__all__ = [
    "TSVM",
    "ClusterThenLabel",
    "CoTraining",
    "ConstrainedKMeans",
    "EntropyRegularizedLogistic",
    "ImpossibleConstraintsError",
    "LapRLS",
    "SearchLimitError",
    "SeededKMeans",
    "SelfTraining",
    "SemiSupervisedGMM",
    "SemiSupervisedNB",
    "UnlabeledDataWarning",
]
