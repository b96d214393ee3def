"""Features that have names are matched by name."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import stillwell as sw

X = pd.DataFrame(np.random.default_rng(1).random((300, 2)) * [1, 0.1], columns=["a", "b"])
Y = 2 * X.a - 30 * X.b
MODELS = [sw.Rls, sw.BayesianRegression, sw.LinearRegression, sw.LogisticRegression]


def first(outputs):
    if isinstance(outputs, dict):
        return next(iter(outputs.values()))
    return outputs[0] if isinstance(outputs, tuple) else outputs


@pytest.mark.parametrize("kind", [*MODELS, sw.HalfSpaceTrees, sw.StandardScaler])
def test_reordered_columns_give_what_ordered_arrays_do(kind):
    named, plain = kind(), kind()
    targets = [Y] if kind in MODELS else []
    named.update_many(X, *targets)
    plain.update_many(X.to_numpy(), *targets)
    expected = first(plain.predict_many(X.to_numpy()))
    for model in (named, pickle.loads(pickle.dumps(named))):
        for frame in (X[["b", "a"]], pl.from_pandas(X[["b", "a"]]), X.assign(c=1)[["c", "b", "a"]]):
            np.testing.assert_array_equal(first(model.predict_many(frame)), expected)
        for row in (X.loc[7, ["b", "a"]], {"b": X.b[7], "a": X.a[7]}):
            np.testing.assert_array_equal(first(model.predict(row)), expected[7])
        with pytest.raises(sw.UsageError, match='no column "b"'):
            model.predict_many(X.rename(columns={"b": "c"}))


def test_rows_teach_the_names_too():
    fit = sw.Rls()
    for i in range(20):
        fit.update(X.loc[i, ["a", "b"] if i % 2 == 0 else ["b", "a"]], Y[i])
    assert fit.predict({"b": 1, "a": 0}).prediction == pytest.approx(-30)
