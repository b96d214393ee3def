"""Predictions, forecasts and merges, by an operator or by a key's current model."""

import pickle

import numpy as np
import pandas as pd
import pytest

import stillwell as sw
from support import assert_close, stillwell

RANDOM = np.random.default_rng(1)
X = RANDOM.normal(size=(4000, 2))
KEYS = np.arange(4000) % 1000
Y = 3 + X @ [1, -2] * KEYS


@pytest.mark.parametrize("limit", [None, "16KiB"])
def test_a_keys_model_predicts_without_learning_also_after_a_restart(limit):
    stages = {"fit": sw.Rls().on("a", "b", target="y")}
    with sw.Pipeline(key="k", stages=stages, store="state") as pipe:
        pipe.process({"k": KEYS, "a": X[:, 0], "b": X[:, 1], "y": Y})
    with sw.Pipeline(key="k", stages=stages, store="state", memory_limit=limit) as pipe:
        before = pipe.state(7)
        model = pipe.model("fit", 7)
        assert_close(model.predict([1, 1]).prediction, 3 - 7)
        assert_close(model.predict_many([[1, 0], [0, 1]])["prediction"], [3 + 7, 3 - 14])
        by_name = pd.DataFrame({"y": [0], "b": [0], "a": [1]})
        assert_close(model.predict_many(by_name)["prediction"], [3 + 7])
        assert model.state == before["fit"]
        model.update([1, 1], 1000)
        assert pipe.state(7) == before
        with pytest.raises(KeyError):
            pipe.model("fit", "nobody")
        with pytest.raises(sw.UsageError, match='unknown stage "fti"; did you mean "fit"'):
            pipe.model("fti", 7)


def test_keys_models_forecast_and_merge():
    stages = {
        "trend": sw.HoltWinters(alpha=1, beta=1).on("x"),
        "all": sw.Moments().on("x"),
        "motion": sw.Kinematic().on("x"),
    }
    pipe = sw.Pipeline(key="k", time="t", time_unit="s", stages=stages)
    x = np.array([0.0, 60, 1, 50, 2, 40, 3, 30])
    pipe.process({"k": list("abababab"), "t": [0, 0, 1, 1, 2, 2, 3, 3], "x": x})
    assert_close(pipe.model("trend", "b").forecast(2), [20, 10])
    assert_close(pipe.model("motion", "a").forecast("10s")["position"], [13])
    both = pipe.model("all", "a").merge(pipe.model("all", "b"))
    assert_close([both.state["mean"], both.state["var"]], [x.mean(), x.var(ddof=1)])


def test_each_prediction_of_a_chain_starts_from_the_same_state():
    chain = sw.Mean() | sw.Delta()
    chain.update(2)
    saved = pickle.dumps(chain)
    assert chain.predict_many([4, 8]).tolist() == [1, 3]
    assert pickle.dumps(chain) == saved


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sw.Ema(alpha=0.5).forecast(), "ema makes no forecasts"),
        (lambda: sw.Kalman().forecast(0), "whole number of rows in"),
        (lambda: sw.Kalman().forecast("1s"), "whole number of rows in"),
        (lambda: sw.Kinematic().forecast(3), "must be a positive duration"),
        (lambda: sw.Savgol(5).predict(1), "one result for each row at once"),
        (lambda: sw.Rls(forgetting=0.9).merge(sw.Rls(forgetting=0.9)), "cannot be merged"),
        (lambda: (sw.Mean() | sw.Mean()).merge(sw.Mean() | sw.Mean()), "cannot be merged"),
        (lambda: sw.Quantile(0.5).merge(sw.Quantile(0.9)), "q: 0.5 -> 0.9"),
        (lambda: sw.Mean().merge(3), "only an operator"),
    ],
)
def test_what_is_not_lawful_is_refused(call, message):
    with pytest.raises(sw.UsageError, match=message):
        call()


def test_a_scaler_has_as_many_outputs_as_it_is_given_inputs():
    expected = (X[9] - X[:9].mean(axis=0)) / X[:9].std(axis=0)
    scaler = sw.StandardScaler()
    scaler.update(X[0])
    scaler.update_many(X[1:9])
    assert_close(sw.StandardScaler().merge(scaler).predict(X[9]), expected)
    assert list(sw.StandardScaler().update_many(X)) == ["value0", "value1"]
    with pytest.raises(sw.UsageError, match="takes 2 inputs, not 3"):
        scaler.update([1, 2, 3])

    pipe = sw.Pipeline(stages={"z": sw.StandardScaler().on("a", "b")})
    pipe.process({"a": X[:9, 0], "b": X[:9, 1]})
    assert_close(pipe.model("z").predict(X[9]), expected)
    done = stillwell("run", "--stage", "z=standard_scaler(a, b)", stdin="a,b\n1,2\n")
    assert done.stdout.startswith("a,b,z_value0,z_value1\n")
