"""Writes pca_values.txt, from scikit-learn: python record_pca.py > pca_values.txt"""

import numpy as np
from sklearn.decomposition import PCA, IncrementalPCA


def samples(rows, features):
    positions = np.arange(rows * features, dtype=np.float64)
    wave = np.sin(positions * positions * 0.01 + positions).reshape(rows, features)
    return wave * np.arange(1, features + 1) + 100


def record(name, model, x):
    model.fit(x)
    scores = model.transform(x)
    values = [
        model.components_,
        model.explained_variance_,
        model.explained_variance_ratio_,
        model.singular_values_,
        model.mean_,
        model.noise_variance_,
        scores[-2:],
        model.inverse_transform(scores)[-1],
    ]
    print(f"pca.{name}", *(f"{value:.12g}" for part in values for value in np.ravel(part)))


record("tall", PCA(3, svd_solver="full"), samples(60, 5))
record("wide", PCA(2, whiten=True, svd_solver="full"), samples(5, 9))
record("share", PCA(0.7, svd_solver="full"), samples(60, 5))
record("incremental", IncrementalPCA(2, batch_size=12), samples(49, 5))
record("incremental_whole", IncrementalPCA(whiten=True), samples(60, 4))
