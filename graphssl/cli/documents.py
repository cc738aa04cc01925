"""Documents as vectors: tf-idf, or a sentence-transformers model."""

import sys
from typing import Any

import numpy as np


def vectorize(documents: list[str], model: str | None) -> Any:
    return _tf_idf(documents) if model is None else _embed(documents, model)


def _tf_idf(documents: list[str]) -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    # Chinese and Japanese have no spaces between words, so each of their characters is a term.
    unspaced = "\u3040-\u30ff\u3400-\u9fff"
    vectorizer = TfidfVectorizer(
        token_pattern=rf"[{unspaced}]|[^\W{unspaced}]{{2,}}",
        min_df=2,  # a word that one document has links it to no other
        sublinear_tf=True,
        dtype=np.float32,
    )
    try:
        return vectorizer.fit_transform(documents)
    except ValueError:
        raise ValueError(
            "No two documents share a word. Check --text, or compare meanings with --model."
        ) from None


def _embed(documents: list[str], model: str) -> np.ndarray:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError:
        raise ImportError(
            '--model needs sentence-transformers: run pip install ".[text]" in the graphssl folder.'
        ) from None
    try:
        encoder = SentenceTransformer(model)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"The model {model!r} could not be loaded. Check its name and your connection, or "
            f"give a folder that holds it. ({str(error).splitlines()[0]})"
        ) from None
    return encoder.encode(
        documents, normalize_embeddings=True, show_progress_bar=sys.stderr.isatty()
    )
