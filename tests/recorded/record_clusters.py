"""Writes cluster_values.txt, which tests/ml compares clusterings and neighbours with."""

from pathlib import Path

import torch
from recording import LINES, labels, store, wave
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

X = wave((90, 3), 0).numpy()
QUERIES = wave((11, 3), 1).numpy()


def keep(name, values):
    store(f"clusters.{name}", torch.as_tensor(values, dtype=torch.float64))


def record_kmeans(name, start, **options):
    model = KMeans(len(start), init=start, **options).fit(X)
    keep(f"{name}.centers", model.cluster_centers_)
    keep(f"{name}.labels", model.labels_)
    keep(f"{name}.numbers", [model.inertia_, model.n_iter_, model.score(QUERIES)])
    keep(f"{name}.predict", model.predict(QUERIES))
    keep(f"{name}.transform", model.transform(QUERIES))


def record_neighbors(weights, metric):
    name = f"{weights}.{metric}"
    options = {"n_neighbors": 4, "weights": weights, "metric": metric}
    classifier = KNeighborsClassifier(**options).fit(X, labels((90,), 3).numpy() * 5 - 2)
    distances, indices = classifier.kneighbors(QUERIES)
    keep(f"{name}.distances", distances)
    keep(f"{name}.indices", indices)
    keep(f"{name}.predict", classifier.predict(QUERIES))
    keep(f"{name}.proba", classifier.predict_proba(QUERIES))
    regressor = KNeighborsRegressor(**options).fit(X, wave((90, 2), 2).numpy())
    keep(f"{name}.regression", regressor.predict(QUERIES))
    accuracy = classifier.score(QUERIES, labels((11,), 3).numpy() * 5 - 2)
    keep(f"{name}.scores", [accuracy, regressor.score(QUERIES, wave((11, 2), 3).numpy())])


def main():
    start = X[:5].copy()
    record_kmeans("settled", start, tol=0)
    record_kmeans("tolerant", start, tol=0.5)
    record_kmeans("stopped", start, max_iter=2)
    start[2] = 50
    record_kmeans("relocated", start)
    record_neighbors("uniform", "euclidean")
    record_neighbors("distance", "manhattan")
    Path(__file__).with_name("cluster_values.txt").write_text("\n".join([*LINES, ""]))


if __name__ == "__main__":
    main()
