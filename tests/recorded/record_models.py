#!/usr/bin/env python3
"""Rewrites model_values.txt: scikit-learn's scalers, Lasso and GaussianNB.

Needs scikit-learn and PyTorch. tests/ml/model_testing.hpp makes the same inputs.
"""

import warnings
from pathlib import Path

import numpy as np
import recording
import torch
from sklearn import preprocessing
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso
from sklearn.naive_bayes import GaussianNB


def wave(shape, phase):
    return recording.wave(shape, phase).numpy()


def store(name, *values):
    """Several values are joined."""
    recording.store(f"model.{name}", torch.from_numpy(np.concatenate(values, axis=None)))


X = wave((23, 4), 0) * [1, 5, 0, 0.5] + [0, -20, 0.1, 3]
UNSEEN = wave((5, 4), 1) * [2, 9, 0, 1] + [0, -20, 0.1, 3]
WEIGHTS = np.arange(23) % 4 * 0.5
LABELS = np.array([7] * 3 + [-2, 4, 4] * 6 + [9] * 2)


def record_scaler(name, scaler, attributes, **arguments):
    scaler.fit(X, **arguments)
    store(name, *(getattr(scaler, attribute) for attribute in attributes.split()))
    store(f"{name}.transform", scaler.transform(UNSEEN + 1))
    store(f"{name}.inverse", scaler.inverse_transform(UNSEEN + 1))


def record_scalers():
    standard, robust = preprocessing.StandardScaler, preprocessing.RobustScaler
    moments, ranges = "mean_ var_ scale_", "scale_ min_ data_min_ data_max_ data_range_"
    record_scaler("standard", standard(), moments)
    record_scaler("weighted", standard(), moments, sample_weight=WEIGHTS)
    record_scaler("centred", standard(with_std=False), "mean_")
    record_scaler("uncentred", standard(with_mean=False), moments)
    record_scaler("minmax", preprocessing.MinMaxScaler(), ranges)
    record_scaler("clipped", preprocessing.MinMaxScaler((-2, 3), clip=True), ranges)
    record_scaler("maxabs", preprocessing.MaxAbsScaler(), "max_abs_ scale_")
    record_scaler("maxabs_clipped", preprocessing.MaxAbsScaler(clip=True), "max_abs_ scale_")
    record_scaler("robust", robust(), "center_ scale_")
    unit = robust(with_centering=False, quantile_range=(10, 80), unit_variance=True)
    record_scaler("robust_unit", unit, "scale_")
    for norm in ("l1", "l2", "max"):
        store(f"normalizer.{norm}", preprocessing.normalize(X * WEIGHTS[:, None], norm))


def record_lasso(name, shape, **options):
    x = wave(shape, 2) + 0.5 * wave((shape[0], 1), 3) + 1
    x[:, 2] = 0.1
    y = x[:, [0, 1, -1]] @ [2, -3, 1] + 0.3 * wave(shape[:1], 4) + 5
    lasso = Lasso(**options).fit(x, y)
    store(f"lasso.{name}", lasso.coef_[:8], lasso.coef_[-1], lasso.intercept_, lasso.score(x, y))
    store(f"lasso.{name}.end", lasso.n_iter_, lasso.dual_gap_, np.count_nonzero(lasso.coef_))
    store(f"lasso.{name}.predict", lasso.predict(x[:6]))


def record_lassos():
    warnings.simplefilter("ignore", ConvergenceWarning)
    record_lasso("tall", (40, 8), alpha=0.05)
    record_lasso("origin", (40, 8), alpha=0.05, fit_intercept=False)
    record_lasso("positive", (40, 8), alpha=0.05, positive=True)
    record_lasso("empty", (40, 8), alpha=50)
    record_lasso("unfinished", (40, 8), alpha=0.05, max_iter=2)
    exact = {"alpha": 0.02, "tol": 1e-12, "max_iter": 100_000}
    record_lasso("long", (3000, 70), **exact)
    record_lasso("wide", (60, 300), **exact)
    record_lasso("wide_origin", (60, 300), fit_intercept=False, **exact)
    record_lasso("wide_positive", (60, 300), positive=True, **exact)


def record_bayes(name, model):
    store(f"bayes.{name}", model.class_count_, model.class_prior_, model.epsilon_)
    store(f"bayes.{name}.theta", model.theta_)
    store(f"bayes.{name}.var", model.var_)
    store(f"bayes.{name}.predict", model.predict(X))
    store(f"bayes.{name}.proba", model.predict_proba(UNSEEN))
    store(f"bayes.{name}.score", model.score(X, LABELS), model.score(X, LABELS, WEIGHTS))


def record_classifiers():
    plain = GaussianNB().fit(X, LABELS)
    record_bayes("plain", plain)
    store("bayes.plain.log_proba", plain.predict_log_proba(UNSEEN))
    weighted = GaussianNB(priors=[0.1, 0.2, 0.3, 0.4], var_smoothing=0.01)
    record_bayes("weighted", weighted.fit(X, LABELS, WEIGHTS))
    partial = GaussianNB(var_smoothing=0.01).partial_fit(X[:9], LABELS[:9], [9, 7, 4, 0, -2])
    with np.errstate(divide="ignore"):
        record_bayes("partial", partial.partial_fit(X[9:], LABELS[9:], sample_weight=WEIGHTS[9:]))


record_scalers()
record_lassos()
record_classifiers()
Path(__file__).with_name("model_values.txt").write_text("\n".join(recording.LINES) + "\n")
