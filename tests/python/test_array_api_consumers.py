"""Libraries that dispatch on the array API compute on split arrays."""

import hearth as ht
import numpy as np
import pytest

VALUES = np.random.default_rng(0).standard_normal((41, 4)) * [1, 2, 3, 4] + 5


@pytest.fixture
def sklearn():
    library = pytest.importorskip("sklearn")
    with library.config_context(array_api_dispatch=True):
        yield library


def test_scikit_learn_pca(sklearn, device):
    from sklearn.decomposition import PCA

    scores = PCA(2, svd_solver="full").fit_transform(ht.array(VALUES, split=0))
    assert scores.split == 0
    np.testing.assert_allclose(scores, PCA(2, svd_solver="full").fit_transform(VALUES), atol=1e-12)


def test_scikit_learn_ridge(sklearn, device):
    from sklearn.linear_model import Ridge

    targets = VALUES @ [1, 0, -1, 2]
    x = ht.array(VALUES, split=0)
    found = Ridge(solver="svd").fit(x, ht.array(targets, split=0)).predict(x)
    assert found.split == 0
    np.testing.assert_allclose(found, Ridge(solver="svd").fit(VALUES, targets).predict(VALUES))


def test_scipy_softmax(device):
    special = pytest.importorskip("scipy.special")
    found = special.softmax(ht.array(VALUES, split=0), axis=0)
    assert found.split == 0
    np.testing.assert_allclose(found, special.softmax(VALUES, axis=0))
