"""The estimators against scikit-learn's."""

import copy
import pickle

import hearth as ht
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import (
    base,
    cluster,
    decomposition,
    linear_model,
    naive_bayes,
    neighbors,
    pipeline,
    preprocessing as scalers,
)

RANDOM = np.random.default_rng(0)
LABELS = np.arange(61) % 3
X = RANDOM.normal(size=(61, 4)) * [3, 2, 1, 0.5] + 4 * LABELS[:, None]
TARGETS = X @ [1.0, 0, -2, 0] + 3
METHODS = ("predict", "predict_proba", "predict_log_proba", "transform")

CASES = [
    (ht.cluster, cluster, "KMeans", {"n_clusters": 3, "init": X[:3], "n_init": 1}, None),
    (ht.decomposition, decomposition, "PCA", {"n_components": 0.95, "whiten": True}, None),
    (ht.decomposition, decomposition, "IncrementalPCA", {"batch_size": 61}, None),
    (ht.regression, linear_model, "Lasso", {"alpha": 0.1, "tol": 1e-14}, TARGETS),
    (ht.naive_bayes, naive_bayes, "GaussianNB", {"priors": [0.2, 0.3, 0.5]}, LABELS),
    (ht.classification, neighbors, "KNeighborsClassifier", {"n_neighbors": 3}, LABELS),
    (ht.regression, neighbors, "KNeighborsRegressor", {"metric": "manhattan"}, TARGETS),
    (ht.preprocessing, scalers, "StandardScaler", {}, None),
    (ht.preprocessing, scalers, "MinMaxScaler", {"feature_range": (-1, 2)}, None),
    (ht.preprocessing, scalers, "MaxAbsScaler", {}, None),
    (ht.preprocessing, scalers, "RobustScaler", {"quantile_range": (10, 80)}, None),
    (ht.preprocessing, scalers, "Normalizer", {"norm": "l1"}, None),
]
each_estimator = pytest.mark.parametrize(
    ("ours", "theirs", "name", "options", "y"), CASES, ids=[case[2] for case in CASES]
)


def assert_same_results(model, reference, x):
    for method in METHODS:
        assert hasattr(model, method) == hasattr(reference, method)
        if hasattr(reference, method):
            assert_allclose(getattr(model, method)(x), getattr(reference, method)(X), atol=1e-7)


@each_estimator
def test_matches_scikit_learn(device, ours, theirs, name, options, y):
    x = ht.array(X, split=0)
    model = getattr(ours, name)(**options).fit(x, y)
    reference = getattr(theirs, name)(**options).fit(X, y)
    assert_same_results(model, reference, x)
    learnt = [key for key in dir(model) if key.endswith("_") and not key.startswith("_")]
    for key in set(learnt) & set(dir(reference)) - {"n_iter_", "dual_gap_"}:
        assert_allclose(getattr(model, key), getattr(reference, key), atol=1e-7, err_msg=key)
    if hasattr(model, "score"):
        assert model.score(x, y) == pytest.approx(reference.score(X, y))
    if hasattr(model, "inverse_transform"):
        expected = reference.inverse_transform(reference.transform(X))
        assert_allclose(model.inverse_transform(model.transform(x)), expected, atol=1e-7)


@each_estimator
def test_copies_and_states(shared_folder, ours, theirs, name, options, y):
    model = getattr(ours, name)(**options).fit(X, y)
    fresh = base.clone(model)
    assert not fresh.is_fitted()
    ht.save(model.state_dict(), shared_folder / "model.h5")
    fresh.load_state_dict(ht.io.load_state(shared_folder / "model.h5"))
    of_tensors = base.clone(model).fit(ht.tensor(X), y)
    for other in (fresh, copy.deepcopy(model), *pickle.loads(pickle.dumps([model, of_tensors]))):
        assert_same_results(other, model, ht.array(X, split=0))


def test_a_split_state_is_not_pickled():
    with pytest.raises(TypeError, match="split"):
        pickle.dumps(ht.cluster.KMeans(2).fit(ht.array(X, split=0)))


@pytest.mark.parametrize(
    ("kind", "init"),
    [("KMeans", "probability_based"), ("KMedians", "kmedians++"), ("KMedoids", "random")],
)
def test_clusters_are_found(device, kind, init):
    x = ht.array(X + 100 * LABELS[:, None], split=0)
    labels = getattr(ht.cluster, kind)(3, init, random_state=1).fit_predict(x).numpy()
    assert len(set(labels)) == 3
    assert_array_equal(labels, labels[LABELS])


def test_partial_fit_adds_up(device):
    model, scaler = ht.naive_bayes.GaussianNB(), ht.preprocessing.StandardScaler()
    for part in (slice(0, 20), slice(20, None)):
        model.partial_fit(ht.array(X[part], split=0), LABELS[part], classes=[0, 1, 2])
        scaler.partial_fit(ht.array(X[part], split=0), sample_weight=LABELS[part] + 1)
    assert_allclose(model.theta_, [X[k::3].mean(0) for k in range(3)])
    assert_allclose(scaler.mean_, np.average(X, 0, LABELS + 1))


def test_distances_and_neighbors(device):
    x = ht.array(X, split=0)
    assert_allclose(ht.spatial.cdist(x, quadratic_expansion=True), cdist(X, X))
    assert_allclose(ht.spatial.manhattan(x, X[:2]), cdist(X, X[:2], "cityblock"))
    assert_allclose(ht.spatial.rbf(x, x, 2), np.exp(-(cdist(X, X) ** 2) / 8))
    _, found = ht.classification.KNeighborsClassifier().fit(x, LABELS).kneighbors(x, 2)
    assert_array_equal(found, cdist(X, X).argsort()[:, :2])


def test_parameters():
    model = ht.regression.lasso.Lasso(lam=0.5, max_iter=7)
    assert repr(model) == "Lasso(alpha=0.5, max_iter=7)"
    assert model.set_params(lam=1e6).get_params()["alpha"] == model.lam == 1e6
    assert not model.fit(X, TARGETS).coef_.any()
    with pytest.raises(ValueError, match="alpha"):
        model.set_params(alpha=-1)
    with pytest.raises(ValueError, match="samples"):
        model.fit(X, TARGETS[1:])
    assert (model.alpha, model.n_features_in_) == (1e6, 4)


def test_in_a_pipeline():
    steps = ht.preprocessing.StandardScaler(), ht.naive_bayes.GaussianNB()
    x = ht.array(X, split=0)
    found = pipeline.make_pipeline(*steps).fit(x, LABELS).predict(x)
    assert_array_equal(found, naive_bayes.GaussianNB().fit(X, LABELS).predict(X))


def test_bad_arguments():
    for error, word, call in [
        (TypeError, "n_clusters", lambda: ht.cluster.KMeans("3")),
        (ValueError, "n_clusters", lambda: ht.cluster.KMeans(0)),
        (ValueError, "init", lambda: ht.cluster.KMeans(init="best")),
        (ValueError, "colour", lambda: ht.cluster.KMeans().set_params(colour=1)),
        (ValueError, "n_components", lambda: ht.decomposition.PCA(1.5)),
        (ValueError, "svd_solver", lambda: ht.decomposition.PCA(svd_solver="fast")),
        (TypeError, "y must", lambda: ht.regression.Lasso().fit(X, None)),
        (ht.NotFittedError, "fit", lambda: ht.cluster.KMeans().predict(X)),
        (ht.NotFittedError, "fit", lambda: ht.cluster.KMeans().labels_),
    ]:
        with pytest.raises(error, match=word):
            call()
